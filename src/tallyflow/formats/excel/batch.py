"""Gives the rows of one block of a sheet, with what the workbook knows of their cells."""

from dataclasses import replace

import numpy as np

from tallyflow.errors import TallyError
from tallyflow.formats.batch import NotableRecord, RowNumbers
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.classifier import Evidence
from tallyflow.formats.csv.layout import Layout
from tallyflow.formats.excel.cells import INNER_LINE_END, NO_STORED_VALUE
from tallyflow.formats.excel.formulas import column_letters
from tallyflow.formats.excel.grid import COVERED, STRING, VALUELESS, Grid
from tallyflow.kernels.codes import INNER_LINES, LF, Integers, Offsets
from tallyflow.kernels.text import Text

RECALCULATE = "Open the workbook in a spreadsheet program and save it, which stores the values."


def no_stored_value(layout: Layout, grid: Grid, line: int, position: int) -> TallyError:
    """Return the error for a formula whose value the workbook does not store."""
    cell = f"{column_letters(grid.left + position)}{line}"
    return TallyError(
        f"{layout.place(line)}: the formula in {cell} has no stored value. {RECALCULATE}"
    )


class SheetBatch(CsvBatch):
    """Holds the rows of one block of a sheet, and knows its merged cells, strings and formulas."""

    def __init__(
        self, block: Block, layout: Layout, positions: dict[str, int], grid: Grid, is_sample: bool
    ) -> None:
        assert block.records is not None
        # A record is a line, also once its cells have got their line ends back.
        records = replace(block.records, split_flags=block.records.split_flags & ~INNER_LINES)
        super().__init__(replace(block, records=records), layout, positions)
        self.grid, self.is_sample = grid, is_sample
        text = block.data[: block.size]
        np.putmask(text, text == ord(INNER_LINE_END), LF)

    def column(self, name: str, rows: RowNumbers) -> Text:
        """Return a column's cells. Except in a sample, a formula without a stored value is refused."""
        records, position = self.records_of(rows), self.positions[name]
        cells = self.records.column(records, position)
        if position >= self.grid.kinds.shape[1]:  # `columns` names more than the sheet has
            return cells
        sheet_rows = self.lines_of(records) - 1
        sources = np.full(len(records), position)
        while (covered := self.grid.kinds[sheet_rows, sources] == COVERED).any():
            sources -= covered
        for source in np.unique(sources[sources != position]).tolist():
            merged = np.flatnonzero(sources == source)
            cells = cells.replaced(
                merged, Text.joined([self.records.column(records[merged], source)])
            )
        kinds = self.grid.kinds[sheet_rows, sources]
        if not self.is_sample:
            self._require_values(sheet_rows, sources)
            if self.layout.names[position].startswith(NO_STORED_VALUE):  # so look in the header too
                all_rows = np.arange(len(self.grid.kinds))
                self._require_values(all_rows, np.full_like(all_rows, position))
        return replace(cells, strings=(kinds == STRING) & cells.filled())

    def _require_values(self, sheet_rows: Integers, positions: Integers) -> None:
        for cell in np.flatnonzero(self.grid.kinds[sheet_rows, positions] == VALUELESS)[:1]:
            line, position = int(sheet_rows[cell]) + 1, int(positions[cell])
            raise no_stored_value(self.layout, self.grid, line, position)

    def sure_totals(self, counted: RowNumbers) -> list[NotableRecord]:
        by_formula = self.formula_totals(self.records_of(counted))
        return super().sure_totals(counted) + by_formula

    def totals_by_form(self, most: int) -> list[list[NotableRecord]] | None:
        by_label, by_formula = super().totals_by_form(most), self.formula_totals(self.kept)
        if by_label is None or len(by_formula) > most:
            return None
        return by_label + [[row] for row in by_formula]

    def formula_totals(self, records: Offsets) -> list[NotableRecord]:
        """Return those of the records that sum their column by formula."""
        if not self.grid.totals or not self.layout.refuses_totals:
            return []
        summing = records[np.isin(self.lines_of(records), list(self.grid.totals))]
        return [row for row in self._notable(summing, None) if not self._sums_beside(row)]

    def _sums_beside(self, row: NotableRecord) -> bool:
        """Tell whether the sum is in a side calculation, which an unnamed column parts from a row of data."""
        columns = self.layout.columns
        for gap in range(1, self.grid.totals[row.line] + 1):
            if gap >= len(self.layout.names) or columns[gap].is_unnamed:
                return any(place < gap for place in Evidence(row.cells, columns).fits)
        return False
