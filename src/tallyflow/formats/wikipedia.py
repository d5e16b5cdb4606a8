"""Wikimedia's four traffic formats: space-separated, hourly, in UTC."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tallyflow.config.dataset import Dataset
from tallyflow.config.formats import FORMATS, FormatName
from tallyflow.errors import TallyError
from tallyflow.formats.blocks import Block, Head, Mask, Rejections
from tallyflow.formats.fields import Fields, words_at
from tallyflow.formats.parser import Batch, LineParser, Needs
from tallyflow.formats.titles import decoded
from tallyflow.formats.wikipedia_stamps import DAY, HOUR, hours_in_name, is_month

# Where each column stands, counted from the end where a field before it may be absent.
POSITIONS = {
    "wikistats": {"language": 2, "title": 3, "hits": 4, "size": 5},
    "pagecounts": {"language": 0, "title": 1, "hits": 2, "size": 3},
    "pageviews": {"language": 0, "title": 1, "hits": 2},
    "pageview_complete": {"wiki": 0, "title": 1, "access": -3, "hits": -2, "code": -1},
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
# A letter is an hour of a daily file, or a day of a monthly one.
LETTERS = [chr(ord("A") + n) for n in range(31)]
LETTER = "[A-_]"


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "WikipediaParser":
    traits = dataset.traits
    shift = traits.shift(dataset.stamp)
    hours = hours_in_name(needs.path, traits.hours_in_file, shift)
    if traits.hours_in_file and needs.time and not hours:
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


@dataclass(frozen=True)
class WikipediaParser(LineParser):
    format: FormatName = "wikistats"
    shift: int = 0

    def parse(self, block: Block) -> Batch:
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
            ready["code"] = self._column_of_lines(lines, "code")
            letters = self._letter_times()
            pattern = f"^(?:[A-{re.escape(max(letters))}][0-9]{{1,30}})+$"
            drop(
                ~ready["code"].str.contains(pattern).to_numpy(),
                lambda _: f"the counts are not letters A to {max(letters)} with numbers",
            )
            line_of_row, ready = _one_row_a_letter(ready["code"], letters)

        def column(name: str) -> pl.Series:
            if name in ready:
                return ready[name]
            values = self._column_of_lines(lines, name)
            return values if line_of_row is None else values.gather(line_of_row)

        index = slice(None) if line_of_row is None else line_of_row.to_numpy()
        starts, ends = lines.starts[index], lines.ends[index]
        return Batch(lines.block, column, starts, ends, read, total - read, rejections)

    def _column_of_lines(self, lines: Fields, name: str) -> pl.Series:
        if name == "time":
            hour = self.hours[0] if self.hours else None
            return pl.repeat(hour, len(lines), dtype=pl.Int64, eager=True)
        if name == "language" and self.format == "pageview_complete":
            return _language(lines.text(0), lines.text(-3))
        if name == "title":
            titles = self._column_of_lines(lines, "raw_title")
            return decoded(titles) if b"%" in lines.block.data else titles
        values = lines.text(POSITIONS[self.format]["title" if name == "raw_title" else name])
        if self.format in ("pageviews", "pageview_complete") and b'"' in lines.block.data:
            return _unquoted(values)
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

    def _letter_times(self) -> dict[str, int | None]:
        """The time that each letter stands for. Without a stamp, the file may be of either kind."""
        if not self.hours:
            return dict.fromkeys(LETTERS)
        first, last = self.hours
        times = range(first, last + 1, DAY if is_month(first, last) else HOUR)
        return dict(zip(LETTERS, times, strict=False))


def _one_row_a_letter(
    codes: pl.Series, times: dict[str, int | None]
) -> tuple[pl.Series, dict[str, pl.Series]]:
    """For codes such as `K1U2`: the line of each row, and the rows' times and hits."""
    pairs = codes.str.extract_all(f"{LETTER}[0-9]+").to_frame("pair").with_row_index()
    pairs = pairs.explode("pair").drop_nulls()
    time = pairs["pair"].str.head(1).replace_strict(times, return_dtype=pl.Int64)
    return pairs["index"], {"time": time, "hits": pairs["pair"].str.slice(1)}


def _unquoted(values: pl.Series) -> pl.Series:
    """Between quotes a backslash escapes a quote or itself; elsewhere it is text."""
    quoted = values.str.contains(r'^".*"$').arg_true()
    if not len(quoted):
        return values
    bare = values.gather(quoted).str.slice(1).str.head(-1)
    return values.clone().scatter(quoted, bare.str.replace_many({'\\"': '"', "\\\\": "\\"}))


def _language(wiki: pl.Series, access: pl.Series) -> pl.Series:
    """`en.wikibooks` on mobile as the other formats spell it: `en.m.b`.

    A project without a language, such as `wikidata`, is `www.wd`, or `m.wd` on mobile.
    """
    mobile = access.str.starts_with("mobile")
    wikis = wiki.unique().to_list()
    on_desktop, on_mobile = (
        wiki.replace_strict(wikis, [_code(each, flag) for each in wikis], return_dtype=pl.String)
        for flag in (False, True)
    )
    return on_mobile.zip_with(mobile, on_desktop)


def _code(wiki: str, mobile: bool) -> str:
    site, _, project = wiki.removeprefix("www.").rpartition(".")
    suffix = PROJECT_SUFFIXES.get(project, f".{project}")
    if site:
        return site + ".m" * mobile + suffix
    return ("m" if mobile else "www") + suffix
