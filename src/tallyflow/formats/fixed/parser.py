"""Reads the blocks of a fixed-width file. Its header, totals and footer are judged as those of CSV are."""

from dataclasses import dataclass, replace

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.fixed_layout import FixedColumn
from tallyflow.formats.batch import shown
from tallyflow.formats.blocks import CTRL_Z, Block, Cutter
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.layout import find_layout
from tallyflow.formats.csv.parser import CsvParser
from tallyflow.formats.fixed.cutting import as_csv
from tallyflow.formats.parser import Head, Needs, require_text
from tallyflow.kernels import codes
from tallyflow.kernels.codes import Offsets
from tallyflow.kernels.records import Dialect, Records
from tallyflow.sources.signatures import HEAD_SIZE, refuse_markup
from tallyflow.wording import setting

LINES = Dialect(lone_cr=True)


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "FixedParser":
    """Return the parser for a file with this head."""
    assert isinstance(dataset.layout, dict)
    names, columns = list(dataset.layout), tuple(dataset.layout.values())
    refuse_markup(head.data[:HEAD_SIZE], has_header=False)
    records = LINES.split_bytes(head.data.rstrip(bytes([CTRL_Z])), head.whole)
    lines = as_csv(records, columns)
    text = lines.data[: lines.size].tobytes()
    of_csv = dataset.model_copy(update={"columns": names, "separator": ",", "ragged": False})
    layout = find_layout(of_csv, head._replace(data=text), needs.columns)
    lines_above = text.count(b"\n", 0, layout.offset)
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
        shortest=0 if dataset.ragged else _shortest_line(lines.lengths[lines_above:], columns),
    )


def _shortest_line(lengths: Offsets, columns: tuple[FixedColumn, ...]) -> int:
    """Return the characters that a line needs: all, unless most of the head lacks the last column's padding."""
    end, lengths = max(column.end for column in columns), lengths[lengths > 0]
    is_padded = 2 * np.count_nonzero(lengths < end) < len(lengths)
    return end if is_padded else max(column.start for column in columns) + 1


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
        data, size, lengths = as_csv(self.written, parser.places)
        records = parser.layout.dialect.split(data, size)
        converted = replace(block, data=data, size=size, records=records)
        super().__init__(converted, parser.layout, parser.positions)
        if (lengths < max(column.end for column in parser.places)).any():
            self._reject_short_lines(lengths, parser)

    def _reject_short_lines(self, lengths: Offsets, parser: FixedParser) -> None:
        cure = f"set {setting('ragged', True)} if its last cells are empty"
        reason = f"it has fewer than {parser.shortest:,} characters ({cure})"
        self.drop(lengths[self.kept] < parser.shortest, reason)
        for name, column in zip(parser.columns, parser.places, strict=True):
            if column.places is not None:
                is_cut = (column.start < lengths) & (lengths < column.end)
                self.drop(is_cut[self.kept], f"it ends inside the number in {name}")

    @property
    def as_written(self) -> Records:
        return self.written

    def block_before(self, record: int) -> Block:
        kept = self.written.head(record)
        return replace(self.block, data=kept.data, size=kept.size, records=kept)
