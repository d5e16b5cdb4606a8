"""Writes a web server's rotated logs."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from workloads.drawing import as_bytes, skewed, text, words


def logs(data: Path, files: int, rows: int, rng: np.random.Generator) -> Iterable[tuple]:
    """Combined Log Format; hour.log beside data/ has the next hour. Answer: errors in each minute."""
    octets = rng.integers(1, 255, (4, 200_000))
    clients = pc.binary_join_element_wise(*map(text, octets), ".")
    paths = words(rng, 20_000, ["", ".html", ".png", "/"])
    systems = ("Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Android 14; Mobile")
    agents = pa.array([f"Mozilla/5.0 ({each}) Gecko/20100101 Firefox/128.0" for each in systems])

    def write(start: datetime, seconds: int, count: int) -> tuple[bytes, Counter]:
        clock = [start + timedelta(seconds=second) for second in range(seconds)]
        times = np.sort(rng.integers(0, seconds, count))
        status = rng.choice([200, 304, 404, 500, 503], count, p=[0.85, 0.1, 0.04, 0.007, 0.003])
        lines = pc.binary_join_element_wise(
            clients.take(skewed(rng, len(clients), count)), " - - [",
            pa.array([f"{each:%d/%b/%Y:%H:%M:%S}" for each in clock]).take(times), ' +0000] "GET /',
            paths.take(skewed(rng, len(paths), count)), ' HTTP/1.1" ', text(status), " ",
            text(rng.integers(200, 90_000, count)), ' "https://example.org/" "',
            agents.take(rng.integers(0, len(agents), count)), '"', "",
        )  # fmt: skip
        return as_bytes(lines), Counter(f"{clock[n]:%Y-%m-%d %H:%M}" for n in times[status >= 500])

    today = datetime(2024, 3, 31)
    (data.parent / "hour.log").write_bytes(write(today + timedelta(days=1), 3600, rows // 24)[0])
    for age in range(files):
        content, errors = write(today - timedelta(days=age), 86_400, rows)
        name = ["access.log", "access.log.1", f"access.log.{age}.gz"][min(age, 2)]
        (data / name).write_bytes(igzip.compress(content, 2) if age > 1 else content)
        yield from errors.items()
