"""Describes what a sheet says of its cells beside their values, which are all that calamine gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from tallyflow.formats.excel.number_formats import Currency, Padding

TOO_LARGE = "the limit for a workbook. Save its sheet as CSV, which has none."

CellAddress = tuple[int, int]  # a row and a column, from 0
CellRange = tuple[CellAddress, CellAddress]  # its first cell and its last
CellMeaning = Currency | Padding | datetime | timedelta | float


class FormattedCell(NamedTuple):
    """Locates a number whose format changes its meaning, and holds that format or the true value."""

    row: int
    column: int
    meaning: CellMeaning


@dataclass
class Markup:
    """Holds a sheet's merged ranges, its number formats, and what its formulas tell."""

    merged: list[CellRange] = field(default_factory=list)
    # The columns of each row's formulas that have no stored value.
    valueless: dict[int, list[int]] = field(default_factory=dict)
    # For each row that sums a column by formula, the first such column.
    totals: dict[int, int] = field(default_factory=dict)
    currencies: set[Currency] = field(default_factory=set)  # at least those of its cells
    formatted_cells: Callable[[], Iterable[FormattedCell]] = tuple  # in the order of their rows
