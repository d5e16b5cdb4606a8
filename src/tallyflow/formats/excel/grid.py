"""Turns a sheet into CSV with one line for each row, and notes what that text does not tell."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import call
from typing import Any, NamedTuple

import numpy as np
import python_calamine as calamine

from tallyflow.formats.excel.cells import Covered, Valueless, formatted, spellers
from tallyflow.formats.excel.markup import FormattedCell, Markup
from tallyflow.formats.excel.merged import MergedRanges
from tallyflow.formats.excel.number_formats import Currency
from tallyflow.kernels.codes import Bytes

# The kinds of cell. An empty one counts as a string.
TYPED, STRING, VALUELESS, COVERED = range(4)
KINDS = {str: STRING, Valueless: VALUELESS, Covered: COVERED}
ROW_SHAPES = 256  # most rows have the types of an earlier one


class Grid(NamedTuple):
    """Holds a sheet as CSV text, with the kind of each cell and the lines that need special care."""

    text: bytes
    kinds: Bytes  # by row from 0, and by position in the text
    left: int  # the sheet's column at position 0
    totals: dict[int, int]  # the lines that sum a column by formula, each with its position
    unknown_lines: list[int]  # which hold nothing but formulas without a value
    continued_lines: set[int]  # into which a merged range reaches from the line above


def read_grid(
    sheet: calamine.CalamineSheet, markup: Markup, decimal_mark: str, most: int | None
) -> Grid:
    """Return the sheet as CSV, or its rows up to the first that ends after `most` bytes."""
    corners = [corner[1] for corner in (sheet.start, sheet.end) if corner]
    filled = {*corners, *chain.from_iterable(markup.valueless.values())}
    columns = range(min(filled), max(filled) + 1)
    spell, kinds, unknown_lines = spellers(decimal_mark), bytearray(), []

    @lru_cache(ROW_SHAPES)
    def spellers_and_kinds(*types: type) -> tuple[list[Callable[[Any], str]], bytes]:
        return [spell[cls] for cls in types], bytes(KINDS.get(cls, TYPED) for cls in types)

    text = io.StringIO(newline="")
    writer = csv.writer(text, lineterminator="\n")
    merged = MergedRanges(markup.merged, columns.start)
    for line, row in enumerate(_rows(sheet, markup, columns), 1):
        if markup.merged:
            merged.fill(line - 1, row)
        row_spellers, row_kinds = spellers_and_kinds(*map(type, row))
        cells = list(map(call, row_spellers, row))
        writer.writerow(cells if any(cells) else [])
        kinds += row_kinds
        if markup.valueless and {type(cell) for cell in row if cell != ""} == {Valueless}:
            unknown_lines.append(line)
        if most and text.tell() > most:
            break
    encoded = text.getvalue().encode(errors="backslashreplace")
    totals = {row + 1: column - columns.start for row, column in markup.totals.items()}
    by_row = np.frombuffer(kinds, np.uint8).reshape(-1, len(columns))
    return Grid(encoded, by_row, columns.start, totals, unknown_lines, merged.continued_lines)


def _rows(sheet: calamine.CalamineSheet, markup: Markup, columns: range) -> Iterator[list[Any]]:
    """Yield each row's cells in these columns, as their formats and formulas make them."""
    stored_height = sheet.end[0] + 1 if sheet.end else 0
    height = max(stored_height, max(markup.valueless, default=-1) + 1)
    stored: Iterable[list[Any]] = sheet.iter_rows(preserve_errors=True) if sheet.start else ()
    margin = [""] * (sheet.start[1] - columns.start if sheet.start else 0)
    formatted_cells = _formatted_cells(markup)
    upcoming = next(formatted_cells, None)
    for number, row in enumerate(islice(chain(stored, repeat(list[Any]())), height)):
        if len(row) < len(columns):
            row = margin + row + [""] * (len(columns) - len(margin) - len(row))
        while upcoming and upcoming.row <= number:
            if upcoming.row == number and upcoming.column in columns:
                position = upcoming.column - columns.start
                row[position] = formatted(row[position], upcoming.meaning)
            upcoming = next(formatted_cells, None)
        for column in markup.valueless.get(number, ()):
            row[column - columns.start] = Valueless()
        yield row


def _formatted_cells(markup: Markup) -> Iterator[FormattedCell]:
    """Yield the cells whose format changes their meaning.

    A currency in letters is left out if it is its column's only one, since `5 CHF` is no number.
    """
    if all(currency.is_sign for currency in markup.currencies):
        yield from markup.formatted_cells()
        return
    by_column = defaultdict[int, set[Currency]](set)
    for _, column, meaning in markup.formatted_cells():
        if isinstance(meaning, Currency):
            by_column[column].add(meaning)
    for cell in markup.formatted_cells():
        in_letters = isinstance(cell.meaning, Currency) and not cell.meaning.is_sign
        if not in_letters or len(by_column[cell.column]) > 1:
            yield cell
