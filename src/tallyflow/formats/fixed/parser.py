"""Reads the blocks of a fixed-width file. Its header, totals and footer are judged as those of CSV are."""

from dataclasses import dataclass, replace

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.fixed_layout import FixedColumn
from tallyflow.formats.batch import shown
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.layout import find_layout
from tallyflow.formats.csv.parser import CsvParser
from tallyflow.formats.fixed.cutting import FixedLines
from tallyflow.formats.parser import Head, Needs, require_text
from tallyflow.kernels import codes
from tallyflow.kernels.records import Dialect, Records
from tallyflow.sources.signatures import HEAD_SIZE, refuse_markup
from tallyflow.wording import setting

LINES = Dialect(lone_cr=True)
CTRL_Z = b"\x1a"


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "FixedParser":
    """Return the parser for a file with this head."""
    assert isinstance(dataset.layout, dict)
    names, columns = list(dataset.layout), tuple(dataset.layout.values())
    refuse_markup(head.data[:HEAD_SIZE], has_header=False)
    records = LINES.split_bytes(head.data.rstrip(CTRL_Z), head.whole)
    lines = _lines_of(records, columns)
    as_csv = lines.as_csv()
    of_csv = dataset.model_copy(update={"columns": names, "separator": ",", "ragged": False})
    layout = find_layout(of_csv, head._replace(data=as_csv), needs.columns)
    lines_above = as_csv.count(b"\n", 0, layout.offset)
    offset = min(records.start(lines_above), len(head.data))
    require_text(head.data[:offset], 1)
    numeric = [name for name, column in dataset.layout.items() if column.places is not None]
    return FixedParser(
        tuple(names),
        Cutter(LINES),
        offset,
        lines_above + 1,
        skipped=tuple(map(shown, head.data[: offset if layout.above else 0].splitlines())),
        decimal_comma=layout.decimal_comma(),
        numeric=frozenset(map(normalize_name, numeric)),
        layout=layout,
        positions={normalize_name(name): position for position, name in enumerate(names)},
        places=columns,
        shortest=0 if dataset.ragged else _shortest_line(lines, lines_above),
    )


def _lines_of(records: Records, columns: tuple[FixedColumn, ...]) -> FixedLines:
    return FixedLines(records.column(np.arange(len(records), dtype=np.uint32), 0), columns)


def _shortest_line(head: FixedLines, lines_above: int) -> int:
    """Return the characters that a line needs: all, unless most lack the last column's padding."""
    end = max(column.end for column in head.columns)
    is_short = head.lack(end)[lines_above:][head.lines[lines_above:].filled()]
    is_padded = 2 * np.count_nonzero(is_short) < len(is_short)
    return end if is_padded else max(column.start for column in head.columns) + 1


@dataclass(frozen=True, kw_only=True)
class FixedParser(CsvParser):
    """Reads the blocks of one fixed-width file."""

    places: tuple[FixedColumn, ...]
    shortest: int  # a line with fewer characters is a reject

    def parse(self, block: Block) -> "FixedBatch":
        return FixedBatch(block, self)


class FixedBatch(CsvBatch):
    """Holds the rows of one block as CSV, and their lines as they were written."""

    def __init__(self, block: Block, parser: FixedParser) -> None:
        self.written = block.split(LINES)
        if self.written.content_flags & (codes.NOT_UTF8 | codes.LOW_BYTES):
            require_text(block.content(), block.first_line)
        lines = _lines_of(self.written, parser.places)
        records = parser.layout.dialect.split_bytes(lines.as_csv())
        if not len(self.written):
            records = records.head(0)
        as_csv = replace(block, data=records.data, size=records.size, records=records)
        super().__init__(as_csv, parser.layout, parser.positions)
        if parser.shortest:
            cure = f"set {setting('ragged', True)} if its last cells are empty"
            reason = f"it has fewer than {parser.shortest:,} characters ({cure})"
            self.drop(lines.lack(parser.shortest)[self.kept], reason)
        for name, column in zip(parser.columns, parser.places, strict=True):
            if column.places is not None:
                is_cut = lines.lack(column.end) & lines.cells(column).filled()
                self.drop(is_cut[self.kept], f"it ends inside the number in {name}")

    @property
    def as_written(self) -> Records:
        return self.written

    def block_before(self, record: int) -> Block:
        kept = self.written.head(record)
        return replace(self.block, data=kept.data, size=kept.size, records=kept)
