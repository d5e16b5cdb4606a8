"""CSV as people save it. Every row is checked: its quoting, its width and its encoding."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.formats.csv_layout import Layout, find_layout
from tallyflow.partials import LISTED_REJECTS, Reject
from tallyflow.reading.blocks import Block, Cut, Head, Mask, Rejections, shown
from tallyflow.reading.fields import Fields, is_utf8, spans_as_text
from tallyflow.reading.parser import Needs, Parsed, Parser
from tallyflow.reading.source import wrong_encoding

TOTAL = re.compile(r"(grand )?total[se]?:?|sum:?|summe:?|(ins)?gesamt:?|totaal:?", re.IGNORECASE)
FIGURE = re.compile(r"[\d\s.,'()+-]+")


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "CsvParser":
    layout = find_layout(dataset, head, needs.columns)
    top = head.data[: layout.offset]
    _require_utf8(Block(top, cr_ends_lines=True))
    folded = list(map(fold, layout.names))
    for name in layout.names if needs.all_columns else needs.columns:
        if folded.count(fold(name)) > 1:
            raise TallyError(
                f"has two columns named {name!r}. Name them with columns and skip_rows."
            )
    return CsvParser(
        layout.names,
        layout.offset,
        len(top.splitlines()) + 1,
        tuple(shown(line) for line in layout.above.splitlines()),
        commas_may_be_decimal=layout.dialect.separator == b";",
        layout=layout,
    )


def _require_utf8(block: Block) -> None:
    if not is_utf8(block.data):
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            (line,) = block.lines_at(np.array([error.start]))
            detail = f"byte {block.data[error.start]:#x} on line {line:,}"
            raise wrong_encoding("utf-8", detail) from None


@dataclass(frozen=True, kw_only=True)
class CsvParser(Parser):
    layout: Layout

    def cut(self) -> Cut:
        return self.layout.dialect.cut

    def parse(self, block: Block) -> Parsed:
        _require_utf8(block)
        width, rejections = self.layout.width, _stray_quotes(block)
        rows = Fields.split(block, self.layout.dialect.separator, width)
        total = len(rows)
        rows, repeats = self._without_blanks(rows)
        read = len(rows) + len(block.strays)

        def without(bad: Mask, reason: str) -> Fields:
            counts = rows.field_counts()[bad]
            starts, ends = rows.starts[bad], rows.ends[bad]
            rejections.add(block, starts, ends, lambda n: reason.format(counts[n]))
            return rows.only(~bad)

        if repeats is not None:
            rows = without(repeats, "repeats the header")
        if not rows.width:
            rows = without(rows.field_counts() != width, f"{{}} fields, expected {width}")
        for surplus in range(len(self.columns), width):
            filled = (self._cells(rows, surplus) != "").to_numpy()
            rows = without(filled, f"a value after the last of {len(self.columns)} columns")

        def column(name: str) -> pl.Series:
            cells = self._cells(rows, self._positions[name])
            return (
                cells.str.strip_prefix(" ")
                if self.layout.spaced and self._positions[name]
                else cells
            )

        parsed = Parsed(block, column, rows.starts, rows.ends, read, total - read, rejections)
        if len(rows):
            parsed.total = self._total_label(block.data[rows.starts[-1] : rows.ends[-1]])
        return parsed

    def _total_label(self, record: bytes) -> tuple[str, str] | None:
        cells = zip(self.columns, self.layout.dialect.cells(record), strict=False)
        filled = [(name, cell) for name, cell in cells if cell.strip()]
        figures = len(filled) > 1 and all(FIGURE.fullmatch(cell) for _, cell in filled[1:])
        return filled[0] if figures and TOTAL.fullmatch(filled[0][1].strip()) else None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {fold(name): position for position, name in enumerate(self.columns)}

    def _cells(self, rows: Fields, position: int) -> pl.Series:
        if rows.block.delimiters is None:
            return rows.text(position)
        quote = self.layout.dialect.quote.decode()
        starts, ends = rows.span(position)
        quoted = rows.block.array.take(starts) == ord(quote)
        cells = spans_as_text(rows.block.data, starts + quoted, ends - quoted)
        if quoted.any() and cells.str.contains(quote, literal=True).any():
            return cells.str.replace_all(quote * 2, quote, literal=True)
        return cells

    def _without_blanks(self, rows: Fields) -> tuple[Fields, Mask | None]:
        """`rows` without those of empty cells only, and which of the rest repeat the header."""
        dialect, header = self.layout.dialect, self.layout.header
        first = rows.block.array.take(rows.starts)
        suspect = (first <= ord(" ")) | (first == ord(dialect.separator))
        if rows.block.delimiters is not None:
            second = rows.block.array.take(rows.starts + 1, mode="clip")
            suspect |= (first == ord(dialect.quote)) & (second == first)
        if suspect.any():
            s, q = (
                f"\\x{each[0]:02x}" if each else "" for each in (dialect.separator, dialect.quote)
            )
            cell = f"(?:[ \\t]*|{q}{q})"
            blank = rows.only(suspect).records().str.contains(f"^{cell}(?:{s}{cell})*$")
            suspect[suspect] = blank.to_numpy()
            rows, first = rows.only(~suspect), first[~suspect]
        if self.layout.width == 1 or not header:
            return rows, None
        repeats = (first == header[0]) & (rows.ends - rows.starts == len(header))
        if repeats.any():
            repeats[repeats] = (rows.only(repeats).records() == header.decode()).to_numpy()
        return rows, repeats if repeats.any() else None


def _stray_quotes(block: Block) -> Rejections:
    first = block.strays[:LISTED_REJECTS]
    lines = block.lines_at(np.array([start for start, _ in first])) if first else []
    reason = "a stray quote (set `quote: null` if quotes are plain text here)"
    listed = [
        Reject(line, reason, shown(text)) for line, (_, text) in zip(lines, first, strict=True)
    ]
    return Rejections(len(block.strays), listed)
