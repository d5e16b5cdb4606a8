"""Writes a table as an xlsx workbook, in which text stays text and no digit is lost."""

import math
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter

from tallyflow.errors import TallyError
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.values.arrow_columns import is_number
from tallyflow.values.spelling import spelt

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_575, 16_384, 32_767  # Excel's limits
EXCEL_DIGITS = 15
FIRST_DAY = "1900-03-01"  # before it, Excel's calendar is wrong
MILLISECONDS = len("2024-01-31T23:59:59.999")
CREATED = datetime(2000, 1, 1)  # so that equal tables give equal files
CURE = "Write a .csv or .parquet file."


def write_workbook(parquet: Path, target: Path) -> None:
    """Write the table in a table.parquet as the only sheet of `target`."""
    table = StoredTable(parquet)
    if table.rows > MOST_ROWS or len(table.types) > MOST_COLUMNS:
        raise TallyError(
            f"the table has {table.rows:,} rows and {len(table.types):,} columns, and a sheet holds "
            f"{MOST_ROWS:,} and {MOST_COLUMNS:,}. {CURE}"
        )
    options = {"constant_memory": True, "tmpdir": str(target.parent), "use_zip64": True}
    with xlsxwriter.Workbook(target, options) as workbook:
        workbook.set_properties({"created": CREATED})
        writer, row = SheetWriter(workbook, table.types), 0
        for batch in table.batches(table.types):
            columns = map(spelt, batch.schema.names, batch.columns)
            for cells in zip(*(column.to_strings() for column in columns), strict=True):
                writer.write_row(row := row + 1, cells)


class SheetWriter:
    """Writes a header, and then rows from the text that table.csv has for them."""

    def __init__(self, workbook: Any, types: dict[str, pa.DataType]) -> None:
        self.workbook, self.sheet = workbook, workbook.add_worksheet("Table")
        self.names, self.types = list(types), list(types.values())
        self.formats: dict[str, Any] = {}
        self.sheet.freeze_panes(1, 0)
        bold = workbook.add_format({"bold": True})
        for column, (name, kind) in enumerate(types.items()):
            width = 20 if pa.types.is_timestamp(kind) else 12
            self.sheet.set_column(column, column, min(max(width, len(name) + 2), 50))
            self._write_text(0, column, name, bold)

    def write_row(self, row: int, cells: tuple[str, ...]) -> None:
        for column, (cell, kind) in enumerate(zip(cells, self.types, strict=True)):
            if not cell:
                continue
            if pa.types.is_boolean(kind):
                self.sheet.write_boolean(row, column, cell == "true")
            elif is_number(kind) and _fits(cell, kind):
                self.sheet.write_number(row, column, float(cell), self._number_format(cell, kind))
            elif moment := _moment(cell, kind):
                shown = "yyyy-mm-dd hh:mm:ss" if isinstance(moment, datetime) else "yyyy-mm-dd"
                self.sheet.write_datetime(row, column, moment, self._format(shown))
            else:
                self._write_text(row, column, cell)

    def _write_text(self, row: int, column: int, text: str, style: Any = None) -> None:
        if len(text) > LONGEST_CELL:
            raise TallyError(
                f"in row {row:,}, {self.names[column]} has {len(text):,} characters, and a cell "
                f"holds {LONGEST_CELL:,}. {CURE}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
            self.sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            self.sheet.write_string(row, column, text, style)

    def _number_format(self, cell: str, kind: pa.DataType) -> Any:
        """Return a format that shows an exact number as table.csv does, and never with an exponent."""
        if pa.types.is_floating(kind):
            return None
        places = len(cell.partition(".")[2])
        return self._format(f"0.{'0' * min(places, 30)}" if places else "0")

    def _format(self, pattern: str) -> Any:
        if pattern not in self.formats:
            self.formats[pattern] = self.workbook.add_format({"num_format": pattern})
        return self.formats[pattern]


def _fits(number: str, kind: pa.DataType) -> bool:
    """Tell whether Excel would keep the number whole."""
    if pa.types.is_floating(kind):
        return math.isfinite(float(number))
    return len("".join(map(str, Decimal(number).as_tuple().digits)).strip("0")) <= EXCEL_DIGITS


def _moment(cell: str, kind: pa.DataType) -> date | None:
    """Return a date, or a timestamp without a zone, if Excel can hold it."""
    if not (cell >= FIRST_DAY and cell[4:5] == "-"):
        return None
    if pa.types.is_date(kind):
        return date.fromisoformat(cell)
    is_plain = pa.types.is_timestamp(kind) and not kind.tz and not cell[MILLISECONDS:].strip("0")
    return datetime.fromisoformat(cell) if is_plain else None
