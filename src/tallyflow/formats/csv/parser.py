"""Reads the blocks of a CSV file, once its layout is known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.formats.batch import shown
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.footer import CsvFooter
from tallyflow.formats.csv.layout import Layout, find_layout
from tallyflow.formats.parser import Head, Needs, Parser, require_text


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "CsvParser":
    layout = find_layout(dataset, head, needs.columns)
    top = head.data[: layout.offset]
    require_text(top, 1)
    parser = CsvParser(
        dataset.renamed(layout.names),
        Cutter(layout.dialect),
        layout.offset,
        len(top.splitlines()) + 1,
        skipped=tuple(shown(line) for line in layout.above.splitlines()),
        commas_may_be_decimal=layout.dialect.separator == b";",
        decimal_comma=layout.decimal_comma(),
        row_name=head.row_name,
        layout=layout,
    )
    aliased = len(set(parser.columns)) < len(set(layout.names))
    parser.refuse_twins(
        needs, "Mend aliases." if aliased else "Name them with columns and skip_rows."
    )
    return parser


@dataclass(frozen=True, kw_only=True)
class CsvParser(Parser):
    layout: Layout

    def parse(self, block: Block) -> CsvBatch:
        return CsvBatch(block, self.layout, self.positions)

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> CsvFooter:
        return CsvFooter(self.layout, self.parse, skip, reread)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {normalize_name(name): position for position, name in enumerate(self.columns)}
