"""Tells a header from a row of data, by the rows around it."""

import re
from itertools import pairwise

from tallyflow.errors import TallyError, shorten
from tallyflow.formats.csv_cells import Cells, all_numeric, is_missing, is_numeric

COMPARED_ROWS = 20
YEAR = re.compile(r"(?:19|20)\d\d")


def refuse_data_as_header(header: Cells, above: list[Cells], below: list[Cells]) -> None:
    """For a header that nothing but its place speaks for."""
    rows = [row for row in below[:COMPARED_ROWS] if len(row) == len(header) and row != header]
    columns = [[row[n] for row in rows] for n in range(len(header))]
    pairs = list(zip(header, columns, strict=True))
    if any(_names_numbers(name, column) for name, column in pairs):
        return
    numeric = [(name.strip(), column) for name, column in pairs if is_numeric(name)]
    like_its_column = any(all_numeric(column) or not rows for _, column in numeric)
    recurs = len(header) > 1 and any(name and column.count(name) > 1 for name, column in pairs)
    filled_above = sum(bool(cell.strip()) for cell in above[-1]) if above else 0
    rival = filled_above >= max(2, sum(bool(name.strip()) for name in header) - 1)
    if (like_its_column and not _is_scale(numeric)) or recurs or rival:
        raise TallyError(
            f"the row {shorten(','.join(header))!r} would be its header, but looks like data. "
            "If the header is missing or lacks a name, list every name in columns. Set skip_rows "
            "to the number of lines above the header (0 for none), or with columns, above the data."
        )


def stands_over_numbers(first: Cells, below: list[Cells]) -> bool:
    """Whether a row holds only words, some of them at the top of a column of numbers."""
    rows = [row for row in below[:COMPARED_ROWS] if len(row) == len(first) and row != first]
    if len(rows) < 2 or any(map(is_numeric, first)):
        return False
    return any(_names_numbers(name, [row[n] for row in rows]) for n, name in enumerate(first))


def _names_numbers(name: str, column: Cells) -> bool:
    return not is_missing(name) and not is_numeric(name) and all_numeric(column)


def _is_scale(numeric: list[tuple[str, Cells]]) -> bool:
    """Whether numeric names are such as head a wide table: years, dates, or 0, 1, 2."""
    if all(_is_period(name) and not any(map(_is_period, column)) for name, column in numeric):
        return True
    names = [name for name, _ in numeric]
    if len(names) < 2 or not all(name.isdecimal() and len(name) < 5 for name in names):
        return False
    counts_up = all(int(b) == int(a) + 1 for a, b in pairwise(names))
    return counts_up and (names[0] == "0" or bool(YEAR.fullmatch(names[0])) or len(names) > 3)


def _is_period(cell: str) -> bool:
    return bool(YEAR.fullmatch(cell) or re.fullmatch(r"\d+([-/.])\w+\1\d+", cell))
