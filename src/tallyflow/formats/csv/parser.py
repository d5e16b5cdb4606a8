"""Reads the blocks of a CSV file, once its layout is known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.formats.batch import shown
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.cells import is_value
from tallyflow.formats.csv.footer import CsvFooter
from tallyflow.formats.csv.layout import Layout, find_layout
from tallyflow.formats.parser import Head, Needs, Parser, require_text
from tallyflow.values.no_value import MARKS

ALL_MARKS = frozenset(MARKS)


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "CsvParser":
    """Return the parser for a CSV file with this head, and refuse a needed name that is ambiguous."""
    layout = find_layout(dataset, head, needs.columns)
    top = head.data[: layout.offset]
    require_text(top, 1)
    names, used = dataset.renamed(layout.names), len(layout.names) - layout.spare
    firsts = dataset.renamed(tuple(twins.first for twins in layout.twins))
    parser = CsvParser(
        names[:used],
        Cutter(layout.dialect),
        layout.offset,
        len(top.splitlines()) + 1,
        skipped=tuple(shown(line) for line in layout.above.splitlines()),
        commas_may_be_decimal=layout.dialect.separator == b";",
        decimal_comma=layout.decimal_comma(),
        row_name=head.row_name,
        unlisted=(*names[used:], *firsts),
        ambiguous={
            normalize_name(names[twins.position]): twins.refusal(layout.names[twins.position])
            for twins in layout.twins
            if normalize_name(names[twins.position])
            not in map(normalize_name, firsts)  # by an alias
        },
        layout=layout,
        positions={normalize_name(name): position for position, name in enumerate(names)}
        | {
            normalize_name(n): twins.position for n, twins in zip(firsts, layout.twins, strict=True)
        },
    )
    parser.refuse_twins(needs, "Mend `aliases`.")
    for name in (*needs.columns, *needs.optional):
        if refusal := parser.ambiguous.get(normalize_name(name)):
            raise TallyError(refusal)
    return parser


@dataclass(frozen=True, kw_only=True)
class CsvParser(Parser):
    """Reads the blocks of one CSV file by its layout."""

    layout: Layout
    positions: dict[str, int]  # by normalized name

    def parse(self, block: Block) -> CsvBatch:
        return CsvBatch(block, self.layout, self.positions)

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> CsvFooter:
        return CsvFooter(self.layout, self.parse, skip, reread)

    def with_all_columns(self, reread: Callable[[], Iterable[Block]]) -> Self:
        """Return the parser with any unnamed last columns that have a value below the file's head."""
        first, more = len(self.columns), 0
        for batch in map(self.parse, reread() if self.layout.spare else ()):
            filled = (n for n in range(self.layout.spare) if batch.cells(first + n).filled().any())
            more = max(more, max(filled, default=-1) + 1)
        columns = (*self.columns, *self.unlisted[:more])
        return replace(self, columns=columns, unlisted=self.unlisted[more:])

    def missing_marks(self) -> set[str]:
        marks: set[str] = set()
        for column in self.layout.columns:
            own = ALL_MARKS.intersection(map(str.strip, column.cells))
            if own and column.kind != "text" and any(map(is_value, column.cells)):
                marks |= own
        return marks
