"""Splits a block of text into records and fields."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallyflow.kernels import codes
from tallyflow.kernels.codes import PADDING, Bytes, Integers, Offsets, Words
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.recycling import recycled
from tallyflow.kernels.text import Text, offsets, padded


@dataclass(frozen=True)
class Dialect:
    """Describes how delimited text is written. An empty mark means that the text has none."""

    separator: bytes = b""
    quote: bytes = b""
    escape: bytes = b""
    comment: bytes = b""
    lone_cr: bool = False  # ends a line too
    spaced: bool = False  # a space follows each separator
    aligned: bool = False  # any run of spaces and tabs separates; `separator` is then a space

    @cached_property
    def spacing(self) -> int:
        if self.aligned:
            return codes.ALIGNED
        return codes.SPACED if self.spaced else 0

    @cached_property
    def quote_byte(self) -> int:
        return self.quote[0] if self.quote else -1

    @cached_property
    def escape_byte(self) -> int:
        return self.escape[0] if self.escape else -1

    @cached_property
    def _marks(self) -> tuple[object, ...]:
        texts = (np.array(list(text), np.uint8) for text in (self.separator, self.comment))
        return *texts, self.quote_byte, self.escape_byte, self.lone_cr, self.spacing

    def split(self, data: Bytes, size: int, last: bool = True) -> "Records":
        """Split data[:size], which must end in a line end, into records.

        Unless the block is the `last`, a record with an open quote is left for the next block.
        """
        most = (size + PADDING) // 2 * 2
        bounds, firsts, spare = recycled(12 * most).view(np.uint32).reshape(3, most)
        odd, met = spare.view(np.int64), np.empty(3, np.int64)
        count = loops.split(data, size, last, *self._marks, bounds, firsts, odd, met)
        irregular_count, flags, holds = met.tolist()
        return Records(
            self, data, bounds, firsts[: count + 1], odd[:irregular_count].copy(), flags, holds
        )

    def split_bytes(self, text: bytes, last: bool = True) -> "Records":
        if last and not text.endswith(b"\n"):
            text += b"\n"
        data = padded(text)
        return self.split(data, loops.end_of_lines(data, len(data) - PADDING, self.lone_cr), last)

    def plain(self, field: bytes) -> bytes:
        """Return a field's text without its quotes and escapes."""
        quote = self.quote
        field = field.strip(b" \t") if self.aligned else field
        field = field[1:] if self.spaced and quote and field.startswith(b" " + quote) else field
        quoted = bool(quote) and len(field) > 1 and field.startswith(quote)
        field = field[1:-1] if quoted else field
        marks = re.escape(quote + self.escape if quoted else self.escape)
        return re.sub(b"(?s)[%s](.)" % marks, rb"\1", field) if marks else field


class LabelSearch(NamedTuple):
    """Says where in a record to look for the label of a total."""

    position: int  # of the first text column
    may_end_the_record: bool
    has_ids: bool  # the first column holds a serial number
    required: Offsets  # the columns that are always filled


@dataclass(frozen=True)
class Records:
    """Holds a block of text with the offsets of its records and fields. See `loops.split`."""

    dialect: Dialect
    data: Bytes
    bounds: Offsets
    firsts: Offsets
    irregular: Integers  # strays and comments, as `loops.split` gives them
    split_flags: int  # the bits of `codes` for what splitting found: QUOTED and so on
    content_flags: int  # the content flags of `codes`: NON_ASCII and so on
    even_width: int = 0  # if every record is known to have that many fields

    def __len__(self) -> int:
        return len(self.firsts) - 1

    @property
    def size(self) -> int:
        return self.start(len(self))

    def content(self) -> bytes:
        return self.data[: self.size].tobytes()

    def start(self, record: int) -> int:
        return self.bounds.item(self.firsts.item(record))

    def width(self, record: int) -> int:
        """Return the number of fields in a record."""
        return self.firsts.item(record + 1) - self.firsts.item(record)

    def head(self, count: int) -> "Records":
        """Return the first `count` records."""
        return replace(
            self,
            firsts=self.firsts[: count + 1],
            irregular=self.irregular[self.irregular < 32 * count],
        )

    def lines_before(self, records: Offsets) -> Offsets:
        """Return the number of lines before each of the records, which must be ascending."""
        if not self.split_flags & codes.INNER_LINES:
            return records
        counts = offsets(len(records))
        loops.count_lines(
            self.data, self.bounds[self.firsts[records]], self.dialect.lone_cr, counts
        )
        return counts

    def states(self, narrowest: int, widest: int, suspects: Bytes) -> Bytes | None:
        """Return a code for each record that says why it is not plainly a row, or None if all are."""
        states, dialect = np.empty(len(self), np.uint8), self.dialect
        odd = loops.check_records(
            *self._fields, dialect.quote_byte, narrowest, widest, suspects, states
        )
        if len(self.irregular):
            states[self.irregular >> 5] = self.irregular & 31
        return states if odd or len(self.irregular) else None

    @property
    def _fields(self) -> tuple[Bytes, Offsets, Offsets, int]:
        return self.data, self.bounds, self.firsts, len(self.dialect.separator)

    def column(self, records: Offsets, position: int) -> Text:
        """Return one field of each record, unquoted. It is empty where the record is too short."""
        dialect, starts, ends = self.dialect, offsets(len(records)), offsets(len(records))
        quote = dialect.quote_byte if self.split_flags & codes.QUOTED else -1
        spacing, joined = dialect.spacing, self.content_flags & codes.BOM and position == 0
        if 0 <= position < self.even_width and not (spacing or joined):
            layout = self.data, self.bounds, self.even_width, len(dialect.separator)
            has_quotes = loops.find_even_cells(*layout, records, position, quote, starts, ends)
        else:
            where = records, position, quote, spacing, joined
            has_quotes = loops.find_cells(*self._fields, *where, starts, ends)
        if not (self.split_flags & codes.ESCAPED and (has_quotes or dialect.escape)):
            return Text(self.data, starts, ends, self.content_flags)
        data = recycled(self.size + PADDING)
        loops.unescape(self.data, starts, ends, quote, dialect.escape_byte, data)
        return Text(data, starts, ends, self.content_flags)

    def possible_totals(self, search: LabelSearch, labels: Bytes) -> tuple[Offsets, Words]:
        """Return the records that may be totals, and their patterns. See `loops.find_labels`."""
        quote, position = self.dialect.quote_byte, search.position
        records, required = offsets(len(self)), search.required
        if self.content_flags & codes.BOM or self.dialect.spacing:
            records, count = np.arange(len(self), dtype=np.uint32), len(self)
        elif search.has_ids and not self.split_flags & codes.EMPTY_CELLS:
            # An id is a witness, so a row with one is no total.
            count = loops.screen_ids(self.data, self.bounds, self.firsts, quote, records)
            required = required[:0]
        else:
            is_full = not (self.split_flags & codes.EMPTY_CELLS or search.may_end_the_record)
            required = required[:0] if is_full else required
            wanted = position, search.may_end_the_record, search.has_ids, required
            met_quote = quote if self.split_flags & codes.QUOTED else -1
            count = loops.screen_labels(*self._fields, met_quote, *wanted, labels, records)
        candidates, patterns = offsets(count), np.empty(count, np.uint64)
        where = records[:count], position, search.has_ids, required
        count = count and loops.find_labels(
            *self._fields, quote, *where, labels, candidates, patterns
        )
        return candidates[:count], patterns[:count]

    def all_digits(self, records: Offsets, position: int) -> bool:
        return bool(loops.all_digits(*self._fields, records, position))

    def whole(self, records: Offsets | slice) -> Text:
        """Return the records as they were written, without the last byte of their line ends."""
        edges = self.bounds.take(self.firsts)
        return Text(self.data, edges[:-1][records], edges[1:][records] - 1)

    # The methods below return Python values, for the few records that are examined one by one.

    def texts(self, records: Offsets) -> list[bytes]:
        """Return the bytes of each record, without its line end or BOM."""
        starts, ends = (self.bounds[self.firsts[records + n]].tolist() for n in (0, 1))
        view = self.data.data
        return [
            _strip_line_end_and_bom(bytes(view[start:end]))
            for start, end in zip(starts, ends, strict=True)
        ]

    def rows(self, records: Offsets) -> list[list[str]]:
        """Return the decoded cells of each record."""
        if self.split_flags & ~codes.EMPTY_CELLS or self.dialect.escape or self.dialect.aligned:
            return [self.cells(record) for record in records.tolist()]
        separator = self.dialect.separator.decode()
        return [line.split(separator) for line in self._lines(records)]

    def _lines(self, records: Offsets) -> list[str]:
        """Return the decoded text of ascending records, none of which has a line end within it."""
        is_a_run = len(records) > 1 and records[-1] - records[0] == len(records) - 1
        if is_a_run and not self.content_flags & codes.BOM:
            run = self.data[self.start(records.item(0)) : self.start(records.item(-1) + 1)]
            lines = run.tobytes().decode(errors="backslashreplace").replace("\r\n", "\n")
            if "\r" not in lines:
                return lines.split("\n")[:-1]
        return [text.decode(errors="backslashreplace") for text in self.texts(records)]

    def text(self, record: int) -> bytes:
        return _strip_line_end_and_bom(
            bytes(self.data.data[self.start(record) : self.start(record + 1)])
        )

    def fields(self, record: int) -> list[bytes]:
        """Return a record's fields as they were written, with their quotes."""
        # A view, since a list would take 40 bytes for each of what may be millions of fields.
        edges = self.bounds[self.firsts[record] : self.firsts[record + 1] + 1].data
        text, separator = self.text(record), self.dialect.separator
        if len(separator) == 1 and text.count(separator) == len(edges) - 2:
            return text.split(separator)
        view, gap = self.data.data, len(separator)
        fields = [bytes(view[a : b - gap]) for a, b in pairwise(edges[:-1])]
        fields.append(bytes(view[edges[-2] : edges[-1]]).removesuffix(b"\n").removesuffix(b"\r"))
        fields[0] = fields[0].removeprefix(BOM_UTF8)
        return fields

    def cells(self, record: int) -> list[str]:
        """Return a record's fields, unquoted and decoded."""
        plain, fields = self.dialect.plain, self.fields(record)
        return [plain(field).decode(errors="backslashreplace") if field else "" for field in fields]


def _strip_line_end_and_bom(record: bytes) -> bytes:
    return record.removesuffix(b"\n").removesuffix(b"\r").removeprefix(BOM_UTF8)
