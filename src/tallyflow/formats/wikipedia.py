"""Wikimedia's four traffic formats: space-separated, hourly, in UTC."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.formats import FORMATS, FormatName
from tallyflow.reading.blocks import Block, Head, Mask, Rejections
from tallyflow.reading.fields import Fields, words_at
from tallyflow.reading.parser import LineParser, Needs, Parsed

HOUR = 3600
# Where each column stands, counted from the end where a field before it may be absent.
POSITIONS = {
    "wikistats": {"language": 2, "title": 3, "hits": 4, "size": 5},
    "pagecounts": {"language": 0, "title": 1, "hits": 2, "size": 3},
    "pageviews": {"language": 0, "title": 1, "hits": 2},
    "pageview_complete": {"wiki": 0, "title": 1, "access": -3, "hits": -2, "hours": -1},
}
WIDTHS = {
    "wikistats": (6, 6),
    "pagecounts": (4, 4),
    "pageviews": (4, 4),
    "pageview_complete": (5, 6),
}
PROJECT_SUFFIXES = {
    "wikipedia": "",
    "wikibooks": ".b",
    "wiktionary": ".d",
    "wikimediafoundation": ".f",
    "wikimedia": ".m",
    "wikinews": ".n",
    "wikiquote": ".q",
    "wikisource": ".s",
    "wikiversity": ".v",
    "wikivoyage": ".voy",
    "mediawiki": ".w",
    "wikidata": ".wd",
}
STAMP_DIGITS = [*range(8), *range(9, 15)]
HOUR_OF_LETTER = {chr(ord("A") + hour): hour for hour in range(24)}


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "WikipediaParser":
    traits = dataset.traits
    shift = -HOUR if (dataset.stamp or traits.stamp) == "end" else 0
    hours = None
    if traits.hours_in_file:
        stamp = _stamp_in_name(needs.path, hourly=traits.hours_in_file == 1)
        if stamp is not None:
            hours = stamp + shift, stamp + shift + (traits.hours_in_file - 1) * HOUR
        elif needs.time:
            example = "20121029-190000.gz" if traits.hours_in_file == 1 else "20230320-user.bz2"
            raise TallyError(
                f"the job uses time, but the name holds no stamp such as in pageviews-{example}. "
                "Rename the file, or leave it out with exclude."
            )
    return WikipediaParser(
        ("time", *traits.columns),
        hours=hours,
        cr_only=LineParser.ends_lines_with_cr(head),
        format=dataset.format,
        shift=shift,
    )


def _stamp_in_name(path: str, hourly: bool) -> int | None:
    pattern = (
        r"(?<!\d)(\d{8})[-_T](\d\d)(?:\d\d){0,2}(?!\d)" if hourly else r"(?<!\d)(\d{8})()(?!\d)"
    )
    for day, hour in re.findall(pattern, os.path.basename(path)):
        with suppress(ValueError):
            moment = datetime(int(day[:4]), int(day[4:6]), int(day[6:]), int(hour or 0), tzinfo=UTC)
            return int(moment.timestamp())
    return None


@dataclass(frozen=True)
class WikipediaParser(LineParser):
    format: FormatName = "wikistats"
    shift: int = 0

    def parse(self, block: Block) -> Parsed:
        narrowest, widest = WIDTHS[self.format]
        lines = Fields.split(self.as_text(block), b" ", widest)
        if (lines.block.array.take(lines.ends - 1) == ord(" ")).any():
            trimmed = re.sub(rb"(?<! ) +\n", b"\n", lines.block.data)
            lines = Fields.split(replace(block, data=trimmed), b" ", widest)
        total, rejections = len(lines), Rejections()
        ready: dict[str, pl.Series] = {}

        def drop(bad: Mask, why: Callable[[int], str]) -> None:
            nonlocal lines
            if bad.any():
                rejections.add(lines.block, lines.starts[bad], lines.ends[bad], why)
                lines = lines.only(~bad)
                ready.update({name: values.filter(~bad) for name, values in ready.items()})

        if not lines.width:
            lines = lines.only(lines.ends - lines.starts >= lines.field_counts())
        read = len(lines)
        counts = lines.field_counts()
        wrong = (counts < narrowest) | (counts > widest)
        drop(wrong, lambda n: f"{counts[np.flatnonzero(wrong)[n]]} fields, expected {widest}")
        positions = POSITIONS[self.format]
        for name in FORMATS[self.format].counts:
            ready[name] = lines.text(positions[name])
            if ready[name].cast(pl.UInt64, strict=False).has_nulls():
                bad = ~ready[name].str.contains(r"^\+?[0-9]+$").to_numpy()
                drop(bad, lambda _, name=name: f"{name} is not a whole number")  # type: ignore[misc]
        if self.format == "wikistats":
            ready["time"], bad = self._row_hours(lines)
            drop(bad, lambda _: "the date or time is not valid")
        line_of_row = None
        if self.format == "pageview_complete":
            ready["hours"] = lines.text(-1)
            coded = ready["hours"].str.contains(r"^(?:[A-X][0-9]{1,30})+$").to_numpy()
            drop(~coded, lambda _: "the hourly counts are not letters A to X with numbers")
            line_of_row, ready = self._one_row_an_hour(ready["hours"])

        def column(name: str) -> pl.Series:
            if name in ready:
                return ready[name]
            values = self._column_of_lines(lines, name)
            return values if line_of_row is None else values.gather(line_of_row)

        index = slice(None) if line_of_row is None else line_of_row.to_numpy()
        starts, ends = lines.starts[index], lines.ends[index]
        return Parsed(lines.block, column, starts, ends, read, total - read, rejections)

    def _column_of_lines(self, lines: Fields, name: str) -> pl.Series:
        if name == "time":
            hour = self.hours[0] if self.hours else None
            return pl.repeat(hour, len(lines), dtype=pl.Int64, eager=True)
        if name == "language" and self.format == "pageview_complete":
            return _language(lines.text(0), lines.text(-3))
        values = lines.text(POSITIONS[self.format][name])
        if self.format in ("pageviews", "pageview_complete") and b'"' in lines.block.data:
            quoted = values.str.contains(r'^".*"$')
            bare = values.str.slice(1).str.head(-1).str.replace_all('\\"', '"', literal=True)
            return bare.zip_with(quoted, values)
        return values

    def _row_hours(self, lines: Fields) -> tuple[pl.Series, Mask]:
        """Each row's hour from its `20081104 110000`, and which rows have none."""
        stamps = words_at(lines.block.data, lines.starts)
        day, clock = stamps.T
        # Neighbouring rows mostly share a stamp, so each run of them is worked out once.
        changes = np.ones(len(day), bool)
        changes[1:] = (day[1:] != day[:-1]) | (clock[1:] != clock[:-1])
        runs = np.flatnonzero(changes)
        text = stamps[runs].view(np.uint8)
        digits = text[:, STAMP_DIGITS] - ord("0")
        century, year, month, date, hour, minute, second = (
            digits[:, ::2].astype(int) * 10 + digits[:, 1::2]
        ).T
        months = ((century * 100 + year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (date - 1)
        valid = (
            (digits <= 9).all(1)
            & (text[:, 8::7] == ord(" ")).all(1)
            & (days.astype(months.dtype) == months)
        )
        valid &= (century >= 19) & (century <= 21) & (month >= 1) & (month <= 12)
        valid &= (hour < 24) & (minute < 60) & (second <= 60)
        lengths = np.diff(runs, append=len(day))
        hours = (days.astype(np.int64) * 24 + hour) * HOUR + self.shift
        return pl.Series(np.repeat(hours, lengths)), np.repeat(~valid, lengths)

    def _one_row_an_hour(self, codes: pl.Series) -> tuple[pl.Series, dict[str, pl.Series]]:
        pairs = codes.str.extract_all("[A-X][0-9]+").to_frame("pair").with_row_index()
        pairs = pairs.explode("pair").drop_nulls()
        hour = pairs["pair"].str.head(1).replace_strict(HOUR_OF_LETTER, return_dtype=pl.Int64)
        time = hour * HOUR + self.hours[0] if self.hours else hour.clear(len(hour))
        return pairs["index"], {"time": time, "hits": pairs["pair"].str.slice(1)}


def _language(wiki: pl.Series, access: pl.Series) -> pl.Series:
    """`en.wikibooks` on mobile as the other formats spell it: `en.m.b`."""
    parts = wiki.str.splitn(".", 2).struct.unnest()
    site, project = parts.to_series(0), parts.to_series(1)
    suffix = project.replace_strict(PROJECT_SUFFIXES, default="." + project).fill_null("")
    mobile = pl.when(access.str.starts_with("mobile")).then(pl.lit(".m")).otherwise(pl.lit(""))
    return pl.select(pl.concat_str(site, mobile, suffix)).to_series()
