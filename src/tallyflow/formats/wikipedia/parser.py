"""Reads Wikimedia's four traffic formats, which are space-separated, hourly and in UTC."""

import re
from dataclasses import dataclass

import numpy as np

from tallyflow.config.dataset import Dataset
from tallyflow.config.formats import FORMATS, FormatName
from tallyflow.errors import TallyError
from tallyflow.formats.batch import RowNumbers, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.escapes import QUOTE, without_escapes
from tallyflow.formats.parser import Head, Needs, Parser, line_cutter, split_lines
from tallyflow.formats.wikipedia.coverage import iso
from tallyflow.formats.wikipedia.stamps import DAY, HOUR, hours_in_name, is_month
from tallyflow.formats.wikipedia.titles import decoded
from tallyflow.kernels.codes import (
    BLANK,
    BY_START,
    SPACE,
    TOO_LONG,
    UNUSUAL_TIME,
    WRONG_WIDTH,
    Integers,
    Offsets,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups, join_key, split_key
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.records import Dialect
from tallyflow.kernels.text import Text, offsets
from tallyflow.values.times import from_seconds
from tallyflow.values.types import TEXT, ColumnType

SPACED = Dialect(b" ")
STARTS_BLANK = np.tile(np.where(np.arange(256) <= SPACE, BY_START, 0).astype(np.uint8), 256)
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
MOST_LETTERS = 31  # a letter is an hour of a daily file, or a day of a monthly one


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "WikipediaParser":
    """Return the parser for a dump, with the hours that the file's name stands for."""
    traits = dataset.traits
    shift = traits.shift(dataset.stamp)
    hours = hours_in_name(needs.path, traits.hours_in_file, shift)
    if traits.hours_in_file and needs.time and not hours:
        example = "20121029-190000.gz" if traits.hours_in_file == 1 else "20230320-user.bz2"
        raise TallyError(
            f"the job uses time, but the name holds no stamp such as in pageviews-{example}. "
            "Rename the file, or leave it out with `exclude`."
        )
    return WikipediaParser(
        traits.columns,
        line_cutter(head),
        facts=hours,
        computed=("time",),
        types=dict.fromkeys(set(traits.columns) - set(traits.counts), TEXT)
        | {"time": ColumnType("timestamptz")},
        format=dataset.format,
        shift=shift,
    )


@dataclass(frozen=True)
class WikipediaParser(Parser):
    """Reads the blocks of one Wikimedia traffic file."""

    format: FormatName = "wikistats"
    shift: int = 0

    def parse(self, block: Block) -> "WikipediaBatch":
        return WikipediaBatch(block, self)

    def letter_times(self) -> Integers:
        """Return the time that each letter stands for. A file without a stamp may be daily or monthly."""
        if not self.facts:
            return np.zeros(MOST_LETTERS, np.int64)
        first, last = self.facts
        return np.arange(first, last + 1, DAY if is_month(first, last) else HOUR)


class WikipediaBatch(TextBatch):
    """Holds the rows of one block of a traffic dump, each with its hour."""

    def __init__(self, block: Block, parser: WikipediaParser) -> None:
        records = split_lines(block, SPACED)
        if loops.has_trailing_space(records.data, records.size):
            records = SPACED.split_bytes(re.sub(rb"(?<! ) +(\r?\n)", rb"\1", records.content()))
        super().__init__(block, records)
        self.parser, self.positions = parser, POSITIONS[parser.format]
        self.row_hours: Integers | None = None
        self.row_hits: Text | None = None
        self._check_widths(*WIDTHS[parser.format])
        for name in FORMATS[parser.format].counts:
            if not records.all_digits(self.kept, self.positions[name]):
                places = Numbers.parse(self._field(name, self.kept), None)[0].places
                self.drop((places != 0) & (places != TOO_LONG), f"{name} is not a whole number")
        if parser.format == "wikistats":
            self._read_stamps()
        elif parser.format == "pageview_complete":
            self._one_row_a_letter(parser.letter_times())

    def times(self, name: str, rows: RowNumbers) -> Integers | None:
        return from_seconds(self.hours(rows)) if name == "time" else None

    def hours(self, rows: RowNumbers) -> Integers:
        """Return the start of each row's hour, in Unix seconds."""
        if self.row_hours is not None:
            return self.row_hours if rows is None else self.row_hours[rows]
        hour = self.parser.facts[0] if self.parser.facts else 0
        return np.full(len(self if rows is None else rows), hour)

    def column(self, name: str, rows: RowNumbers) -> Text:
        records = self.records_of(rows)
        if name == "time":
            hours, places = np.unique(self.hours(rows), return_inverse=True)
            return Text.of(map(iso, hours.tolist()))[places]
        if name == "hits" and self.row_hits is not None:
            return self.row_hits if rows is None else self.row_hits[rows]
        if name == "language" and "wiki" in self.positions:
            return _language(self._field("wiki", records), self._field("access", records))
        if name == "title":
            return decoded(self._field("title", records))
        return self._field("title" if name == "raw_title" else name, records)

    def _field(self, name: str, records: Offsets) -> Text:
        cells = self.records.column(records, self.positions[name])
        return _unquoted(cells) if self.parser.format.startswith("pageview") else cells

    def _check_widths(self, narrowest: int, widest: int) -> None:
        if (states := self.records.states(narrowest, widest, STARTS_BLANK)) is None:
            return
        self.drop_blank(states == BLANK)
        wrong, fields = states[states != BLANK] & WRONG_WIDTH > 0, self.records.fields
        self.reject(
            self.kept[wrong], lambda record: f"{len(fields(record))} fields, expected {widest}"
        )
        self.kept = self.kept[~wrong]

    def _read_stamps(self) -> None:
        hours, lines = np.empty(len(self), np.int64), self.records.column(self.kept, 0)
        if loops.parse_hour_stamps(lines.data, lines.starts, hours):
            self.drop(hours == UNUSUAL_TIME, "the date or time is not valid")
            hours = hours[hours != UNUSUAL_TIME]
        self.row_hours = hours + self.parser.shift

    def _one_row_a_letter(self, times: Integers) -> None:
        """Make a row for each letter of a code such as `K1U2`."""
        codes = self._field("code", self.kept)
        most = int(codes.lengths().sum()) // 2
        counts, letters, starts, ends = offsets(len(codes)), *offsets(3 * most).reshape(3, -1)
        total = loops.split_letter_codes(*codes.spans, len(times), counts, letters, starts, ends)
        last = chr(ord("A") + len(times) - 1)
        self.drop(counts == 0, f"the counts are not letters A to {last} with numbers")
        self.kept = self.kept.repeat(counts[counts > 0])
        self.row_hours = times[letters[:total]]
        self.row_hits = Text(codes.data, starts[:total], ends[:total], 0)


def _unquoted(cells: Text) -> Text:
    """Return the cells without their quotes. Only between quotes is a backslash an escape."""
    data, starts, ends = cells.spans
    quoted = (data[starts] == QUOTE) & (ends - starts > 1)
    if not quoted.any() or not (quoted := quoted & (data[np.maximum(ends, 1) - 1] == QUOTE)).any():
        return cells
    return without_escapes(Text(data, starts + quoted, ends - quoted, cells.content_flags), quoted)


def _language(wiki: Text, access: Text) -> Text:
    """Spell a wiki as the other formats do: `en.wikibooks` on mobile is `en.m.b`.

    A project without a language, such as `wikidata`, is `www.wd`, or `m.wd` on mobile.
    """
    sites = Groups()
    numbers = sites.number(join_key([wiki, access], len(wiki)))
    pairs = zip(*(column.to_list() for column in split_key(sites.keys(), 2)), strict=True)
    return Text.of(_code(name.decode(), way.startswith(b"mobile")) for name, way in pairs)[numbers]


def _code(wiki: str, mobile: bool) -> str:
    site, _, project = wiki.removeprefix("www.").rpartition(".")
    suffix = PROJECT_SUFFIXES.get(project, f".{project}")
    if site:
        return site + (".m" if mobile else "") + suffix
    return ("m" if mobile else "www") + suffix
