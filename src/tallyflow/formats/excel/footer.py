"""Refuses a sheet in which a job would count a total by formula, or a row that may be empty."""

from collections.abc import Callable, Iterable
from copy import copy

import numpy as np

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.batch import NotableRecord, shown
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv.cells import is_value
from tallyflow.formats.csv.footer import CsvFooter
from tallyflow.formats.csv.layout import Layout
from tallyflow.formats.csv.outline import IF_IT_IS_DATA
from tallyflow.formats.excel.batch import SheetBatch, no_stored_value
from tallyflow.formats.excel.grid import VALUELESS, Grid
from tallyflow.formats.notable_rows import NotableRows
from tallyflow.store.partials import Partial
from tallyflow.wording import setting


class SheetFooter(CsvFooter):
    """Judges a sheet's rows as those of CSV, and also by their formulas."""

    parse: Callable[[Block], SheetBatch]

    def __init__(
        self,
        layout: Layout,
        parse: Callable[[Block], SheetBatch],
        skip: int,
        reread: Callable[[], Iterable[Block]],
        grid: Grid,
        path: str,
    ) -> None:
        super().__init__(layout, parse, skip, reread)
        self.grid, self.path = grid, path

    def judge(self, dataset: Dataset, partial: Partial, notable: NotableRows) -> None:
        if notable.first:
            self._refuse_unknown_rows(range(notable.first.line, notable.last()[-1].line + 1))
        elif not self.dropped:  # such rows all look like a header that is one of them
            self._refuse_unknown_rows(range(len(self.grid.kinds) + 1))
        by_label = copy(notable)
        by_label.totals = [row for row in notable.totals if row.line not in self.grid.totals]
        super().judge(dataset, partial, by_label)
        if by_formula := [row for row in notable.totals if row.line in self.grid.totals]:
            text = shorten(shown(by_formula[0].text))
            raise TallyError(
                f"{self.layout.place(by_formula[0].line)} sums its column by formula, so it is a "
                f"total, not a row: {text!r}. {self._cure(by_formula, notable)}, or {IF_IT_IS_DATA}."
            )

    def _refuse_unknown_rows(self, lines: range) -> None:
        """Refuse a row of nothing but formulas without a value, since it may or may not be empty."""
        for line in self.grid.unknown_lines:
            if line in lines:
                position = int(np.argmax(self.grid.kinds[line - 1] == VALUELESS))
                raise no_stored_value(self.layout, self.grid, line, position)

    def _cure(self, counted: list[NotableRecord], notable: NotableRows) -> str:
        last_lines = [row.line for row in notable.last()[-len(counted) :]]
        if last_lines == [row.line for row in counted]:
            rows = len(counted) + len(self.dropped)
            return f"Leave it out with the dataset's `skip_footer: {rows}`"
        return f"Leave such rows out with the job's {setting('where', self._condition(counted))}"

    def _condition(self, counted: list[NotableRecord]) -> object:
        """Return a `where` that leaves out the totals and no other row: by their labels, or by their lines."""
        batches = list(map(self.parse, self.reread()))
        totals = [row for batch in batches for row in batch.formula_totals(batch.kept)]
        lines = sorted({row.line for row in totals + counted})
        for position, name in enumerate(self.layout.names):
            labels, others = set[str](), set[str]()
            for batch in batches:
                cells = batch.cells(position).trimmed()
                is_total = np.isin(batch.lines_of(batch.kept), lines)
                labels.update(cells[is_total].to_strings())
                others.update(cells[~is_total].to_strings())
            if labels.isdisjoint(others) and not any(map(is_value, labels)):
                return {name: {"not": sorted(labels)}}
        path = self.path.replace("'", "''")
        return f"not (file = '{path}' and line_number in ({', '.join(map(str, lines))}))"
