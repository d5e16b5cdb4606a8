"""Writes Wikipedia's traffic dumps."""

import subprocess
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from workloads.drawing import CHUNK_ROWS, as_bytes, skewed, text, words


def traffic(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """Six space-separated columns. Answer: hits an hour on `en` titles holding Barack_Obama."""
    vocabulary = words(rng, 60_000, ["", "", "", "s", "%C3%A9", "_(film)", '"'])
    languages = pa.array(["en", "en", "en", "en", "de", "fr", "ja", "es", "en.b", "commons.m"])
    obama = pa.array(["Barack_Obama", "Barack_Obama,_Sr.", '"Barack_Obama', "Talk:Barack_Obama"])
    for index in range(files):
        hour = datetime(2008, 11, 4) + timedelta(hours=index)
        language = np.sort(rng.integers(0, len(languages), rows))
        first = np.sort(skewed(rng, len(vocabulary), rows).reshape(-1, 10), axis=0).T.ravel()
        title = pc.binary_join_element_wise(
            vocabulary.take(first), vocabulary.take(skewed(rng, len(vocabulary), rows)), "_"
        )
        match = rng.random(rows) < 2e-4
        title = pc.if_else(match, obama.take(rng.integers(0, len(obama), rows)), title)
        hits = np.minimum(rng.zipf(2.0, rows), 500_000)
        lines = pc.binary_join_element_wise(
            f"{hour:%Y%m%d %H%M%S}", languages.take(language), title,
            text(hits), text(hits * rng.integers(400, 90_000, rows)), " ",
        )  # fmt: skip
        short = ~match & (rng.random(rows) < 1e-5)
        lines = pc.if_else(short, f"{hour:%Y%m%d %H%M%S} en 1 412", lines)
        (data / f"part-{index:05}.gz").write_bytes(igzip.compress(as_bytes(lines), 2))
        yield f"{hour:%Y-%m-%dT%H}", int(hits[match & (language < 4)].sum())


def pageviews(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """One bzip2 stream a day. Answer: hits a day on en.wikipedia titles holding Barack_Obama."""
    vocabulary = words(rng, 60_000, ["", "", "", "s", "é", "_(film)"])
    wikis = pa.array(["de.wikipedia", "en.wikipedia", "en.wikipedia", "fr.wikipedia"])
    accesses = pa.array(["desktop", "mobile-web", "mobile-app"])
    hours = [np.sort(rng.choice(24, n, replace=False)) for n in 1 + skewed(rng, 6, 5000)]
    hourly = [{chr(65 + hour): 1 + int(skewed(rng, 9, 1)[0]) for hour in each} for each in hours]
    totals = np.array([sum(each.values()) for each in hourly])
    codes = pa.array(["".join(f"{hour}{n}" for hour, n in each.items()) for each in hourly])
    for index in range(files):
        day, hits = datetime(2023, 3, 20) + timedelta(days=index), 0
        with (
            (data / f"pageviews-{day:%Y%m%d}-user.bz2").open("wb") as out,
            subprocess.Popen(["lbzip2"], stdin=subprocess.PIPE, stdout=out) as compressor,
        ):
            for start in range(0, rows, CHUNK_ROWS):
                count = min(CHUNK_ROWS, rows - start)
                wiki = np.sort(rng.integers(0, len(wikis), count))
                first, second = skewed(rng, len(vocabulary), (2, count))
                title = pc.binary_join_element_wise(
                    vocabulary.take(np.sort(first)), vocabulary.take(second), "_"
                )
                match, code = rng.random(count) < 2e-4, rng.integers(0, len(codes), count)
                match[count // 2] = True
                lines = pc.binary_join_element_wise(
                    wikis.take(wiki), pc.if_else(match, "Barack_Obama", title),
                    text(rng.integers(1, 10**7, count)),
                    accesses.take(skewed(rng, len(accesses), count)),
                    text(totals).take(code), codes.take(code), " ",
                )  # fmt: skip
                compressor.stdin.write(as_bytes(lines))
                hits += int(totals[code[match & np.isin(wiki, (1, 2))]].sum())
        if compressor.returncode:
            raise SystemExit("lbzip2 failed")
        yield f"{day:%Y-%m-%d}", hits
