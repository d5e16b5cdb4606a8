"""Tests whether rows hold the sum, the mean or the count of the rows around them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from tallyflow.formats.csv.cells import amount, likely_mark
from tallyflow.formats.csv.classifier import Evidence
from tallyflow.kernels.codes import EMPTY, Floats, Integers, Offsets
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text


class RowRun(Protocol):
    """Gives the cells and the line numbers of consecutive rows."""

    def __len__(self) -> int: ...

    def cells(self, position: int) -> Text: ...

    def lines(self, rows: Offsets) -> Integers: ...


class ColumnRun(NamedTuple):
    """Holds the sum and the counts of one column over consecutive rows."""

    total: float
    terms: int  # values other than 0
    values: int
    rows: int


def digits_that_add_up(
    suspects: dict[int, Evidence],
    cuts: list[int],
    reread: Callable[[], Iterable[RowRun]],
    decimal_mark: str | None,
    last_line: float,
) -> dict[int, int]:
    """Return, for the line of each suspect, how many of its digits other rows account for.

    The rows on the lines `cuts`, the suspects among them, divide the file into groups and count in
    none. A suspect is held against the group above it, the group below it, and all groups on either
    side. Reading stops after `last_line`.
    """
    marks: dict[int, str] = {}
    for row in suspects.values():
        for n in row.figures:
            marks.setdefault(n, decimal_mark or likely_mark([row.cells[n], *row.columns[n].cells]))
    sums = _group_sums(marks, cuts, reread, last_line)
    digits = dict.fromkeys(suspects, 0)
    for line, row in suspects.items():
        for n in row.figures:
            spans = _spans_around(sums[n], cuts.index(line), both_sides=bool(row.labels))
            if any(_accounts_for(span, row, n, marks[n]) for span in spans):
                digits[line] += len(re.sub(r"\D", "", row.cells[n]).lstrip("0"))
    return digits


def _spans_around(groups: Floats, cut: int, both_sides: bool) -> Iterator[ColumnRun]:
    runs = [groups[cut : cut + 1], groups[: cut + 1]]
    if both_sides:
        runs += [groups[cut + 1 : cut + 2], groups[cut + 1 :]]
    for run in runs:
        total, *counts = run.sum(axis=0).tolist()
        yield ColumnRun(total, *map(int, counts))


def _accounts_for(span: ColumnRun, row: Evidence, position: int, mark: str) -> bool:
    cell = row.cells[position]
    value = amount(cell, mark)
    if not value:
        return False
    if any(label.kind == "statistic" for label in row.labels.values()):
        places = len(re.sub(r"\D", "", cell.partition(mark)[2]))
        is_mean = abs(value - span.total / max(span.values, 1)) <= 0.5001 * 10**-places
        return span.rows > 1 and (is_mean or value in (span.rows, span.values))
    least_terms = 2 if row.labels or row.gaps or row.misfits else 3
    return span.terms >= least_terms and math.isclose(value, span.total, rel_tol=1e-11)


def _group_sums(
    marks: dict[int, str], cuts: list[int], reread: Callable[[], Iterable[RowRun]], last_line: float
) -> dict[int, Floats]:
    """Return, for each column, a `ColumnRun` for each group as a row of an array."""
    sums = {n: np.zeros((len(cuts) + 1, len(ColumnRun._fields))) for n in marks}
    for batch in reread():
        lines = batch.lines(np.arange(len(batch), dtype=np.uint32))
        groups, counts = np.searchsorted(cuts, lines), ~np.isin(lines, cuts)
        for n, mark in marks.items():
            cells = batch.cells(n)
            values = _amounts(cells, mark)
            for field, weights in enumerate((values, values != 0, cells.filled(), counts)):
                sums[n][:, field] += np.bincount(groups, weights * counts, len(cuts) + 1)
        if len(lines) and lines[-1] >= last_line:
            break
    return sums


def _amounts(cells: Text, mark: str) -> Floats:
    numbers, _ = Numbers.parse(cells, mark)
    plain = (numbers.places >= 0) & (numbers.highs == numbers.lows >> 63)
    values = np.zeros(len(cells))
    values[plain] = numbers.lows[plain] / 10.0 ** numbers.places[plain]
    others = np.flatnonzero(~plain & (numbers.places != EMPTY))
    values[others] = [amount(cells.shown(row), mark) for row in others.tolist()]
    return values


def may_be_the_sum(row: Evidence, decimal_mark: str | None) -> bool:
    """Tell from the sample alone whether a last row could add up, to spare most files a second read."""
    for n in row.figures:
        cells = row.columns[n].cells
        mark = decimal_mark or likely_mark([row.cells[n], *cells])
        limit, reached = abs(amount(row.cells[n], mark)) * (1 + 1e-9), 0.0
        may_cancel = re.search("[(\u2212-]", "".join(cells))
        for cell in cells:
            size = abs(amount(cell, mark))
            reached = max(reached, size) if may_cancel else reached + size
            if reached > limit:
                break
        if 0 < reached <= limit:
            return True
    return False
