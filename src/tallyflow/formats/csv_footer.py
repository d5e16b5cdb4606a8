"""Finds totals and notes among a file's last rows.

No one sign is enough, since a firm may be called Total, a cell may be empty and a value may equal
a sum by chance. The signs are a label, arithmetic, and a shape that the other rows do not have.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tallyflow.formats.csv_cells import (
    Cells,
    all_numeric,
    amount,
    is_figure,
    is_missing,
    is_numeric,
    likely_mark,
)

TAIL_ROWS = 30
TYPED_ROWS = 12  # enough to tell what a column holds
_TOTAL = r"(?:sub-?)?total(?:s|e|es|t)?|sum(?:me|ma)?|(?:ins)?gesamt|totaal|итого|合計|合计"
LABEL = re.compile(rf"\b(?:{_TOTAL}|average|mean|count)\b", re.I)
BARE_LABEL = re.compile(rf"(?:grand )?(?:{_TOTAL}):?", re.I)
SURE_LABEL = re.compile(rf"grand total:?|(?:grand )?(?:{_TOTAL})(?: \w+)?:[\s\d.,]*", re.I)
ROW_COUNT = re.compile(r"\(\d+ rows?(?: affected)?\)|\d+ (?:rows?|records?) \w+\.?", re.I)
NOTE = re.compile(
    r"(?:sources?|notes?|quelle) ?:|page \d|©|\(c\) |\*+ ?\w|end of (?:file|report|data)"
    r"|(?:report )?(?:created|generated|printed|exported) ",
    re.I,
)


@dataclass(frozen=True)
class Ending:
    """Rows are lists of cells; one of another width, or with none, is a reject."""

    width: int
    head: list[Cells]  # the file's first rows
    tail: list[Cells]  # and its last, which may be the same ones
    rows: int  # in the whole file
    column_sum: Callable[[int, str], float]  # of `amount` with this mark; reads the whole file
    decimal_mark: str | None = None

    def footer_start(self, wanted: Callable[[int], bool]) -> int | None:
        """Where in `tail` a footer starts. A start that is not `wanted` is not looked into."""
        usual = [row for row in self.head[: max(1, self.rows // 2)] if len(row) == self.width]
        start = len(self.tail) - 1
        while start >= 0 and self._is_odd(self.tail[start], usual):
            start -= 1
        if start < 0 and self.rows > len(self.tail):
            start = 1  # so many odd rows are the usual ones here, and the first vouches for them
        for index in range(max(start, 0), len(self.tail)):
            whole = len(self.tail[index]) == self.width
            if whole and wanted(index) and _Candidate(self, index).is_footer():
                return index
        return None

    def looks_like_footer(self, start: int) -> bool | None:
        """Whether `tail` is a footer from `start` on, as the user says; None if it may be either."""
        if len(self.tail[start]) != self.width:
            return True
        row = _Candidate(self, start)
        if row.is_footer() or row.odd_cells or row.summed(least_terms=2):
            return True
        if row.lacks:
            later = range(start + 1, len(self.tail))
            return any(_Candidate(self, n).is_footer() for n in later if self._fits(n)) or None
        return None if row.labelled or not row.body else False

    def _fits(self, index: int) -> bool:
        return len(self.tail[index]) == self.width

    def _is_odd(self, row: Cells, usual: list[Cells]) -> bool:
        if len(row) != self.width or LABEL.search(" ".join(row)) or NOTE.match(row[0]):
            return True
        empty = (n for n, cell in enumerate(row) if not cell.strip())
        return any(all(other[n].strip() for other in usual) for n in empty)


class _Candidate:
    """One of the last rows, set against those above it."""

    def __init__(self, ending: Ending, index: int) -> None:
        self.ending, self.index = ending, index
        self.cells = [cell.strip() for cell in ending.tail[index]]
        self.filled = [n for n, cell in enumerate(self.cells) if cell]
        self.above = ending.rows - len(ending.tail) + index
        beyond_head = max(0, self.above - len(ending.head))
        body = ending.head[: self.above] + ending.tail[max(0, index - beyond_head) : index]
        self.body = [row for row in body if len(row) == ending.width]
        self.texts = [n for n in self.filled if not is_numeric(self.cells[n])]
        self.labelled = any(LABEL.search(self.cells[n]) for n in self.texts)

    def is_footer(self) -> bool:
        return bool(self.filled) and (self._is_note() or self._is_total())

    def _is_note(self) -> bool:
        first = self.cells[self.filled[0]]
        if len(self.filled) == 1 and not self._is_known(self.filled[0]):
            if ROW_COUNT.fullmatch(first) or SURE_LABEL.fullmatch(first):
                return True
            if self.lacks and (NOTE.match(first) or self.odd_cells):
                return True
        mostly_empty = len(self.lacks) > max(1, len(self.filled))
        return mostly_empty and len(self.body) > 1 and not (self._is_anchored() or self._is_named())

    def _is_named(self) -> bool:
        """Whether it starts with a name like those above it, and not with a sentence."""
        if 0 not in self.texts or self.labelled or self._holds_numbers(0):
            return False
        return len(self.cells[0].split()) <= 1 + max(len(row[0].split()) for row in self.body)

    def _is_total(self) -> bool:
        if self.labelled:
            if any(LABEL.search(self.cells[n]) for n in self.odd_cells):
                return True
            first = self.cells[self.filled[0]]
            if self.texts == self.filled[:1] and BARE_LABEL.fullmatch(first):
                odd = self.lacks or not self.body or SURE_LABEL.fullmatch(first)
                if odd and not self._is_known(self.filled[0]):
                    return True
                # Rounding, or rows that were withheld, keep a true total from being exact.
                counts = len(self.filled) == 2 and self.cells[self.filled[1]] == str(self.above)
                return counts or bool(self.summed(least_terms=1, tolerance=0.05))
            if self.lacks or not self._is_anchored():
                return bool(self.summed(least_terms=2, tolerance=1e-4))
        if self.odd_cells or any(n == 0 or not self._holds_numbers(n) for n in self.lacks):
            return not self._is_next_in_line(0) and bool(self.summed(least_terms=2))
        if self._is_next_in_line(0) or (self.texts and all(map(self._is_known, self.texts))):
            return False
        # Arithmetic alone speaks against this row, so it must be beyond chance.
        summed = self.summed(least_terms=3)
        digits = sum(len(re.sub(r"\D", "", self.cells[n]).lstrip("0")) for n in summed)
        return digits >= (2 if self.texts == self.filled[:1] == [0] else 4)

    @cached_property
    def lacks(self) -> list[int]:
        """Its empty cells that every other row fills."""
        empty = (n for n, cell in enumerate(self.cells) if not cell and self.body)
        return [n for n in empty if all(row[n].strip() for row in self.body)]

    @cached_property
    def odd_cells(self) -> list[int]:
        """Its words in columns of numbers or dates. A code such as A12 is no word."""
        return [
            n
            for n in self.texts
            if self._holds_numbers(n)
            and not is_missing(self.cells[n])
            and re.search(r"^\D+$|\s", self.cells[n])
            and all_numeric(row[n] for row in self.body)
        ]

    def summed(self, least_terms: int, tolerance: float = 1e-12) -> list[int]:
        """The columns in which it holds the sum of the rows above."""
        figures = (n for n in self.filled if is_figure(self.cells[n]))
        return [n for n in figures if self._is_sum(n, least_terms, tolerance)]

    def _is_sum(self, n: int, least_terms: int, tolerance: float) -> bool:
        ending, cell = self.ending, self.cells[n]
        if len(self.body) < least_terms or self._is_next_in_line(n):
            return False
        column = [row[n] for row in self.body]
        mark = ending.decimal_mark or likely_mark([cell, *column[:TYPED_ROWS]])
        value, terms, reached = amount(cell, mark), [], 0.0
        # A total under subtotals is half of the sum.
        shares = (1, 2) if self.labelled else (1,)
        may_cancel = any(sign in "".join(column) for sign in "-(\u2212")
        for term in (amount(each, mark) for each in column):
            terms.append(term)
            reached += abs(term)
            too_small = reached > 1.1 * shares[-1] * abs(value)
            if too_small and not may_cancel:
                return False
            if abs(term) > abs(value) and not (self.labelled or self.lacks or self.odd_cells):
                return False
        if not value or sum(map(bool, terms)) < least_terms:
            return False
        total = sum(terms)
        if self.above > len(ending.head) + self.index:
            below = (row for row in ending.tail[self.index :] if len(row) == ending.width)
            total = ending.column_sum(n, mark) - sum(amount(row[n], mark) for row in below)
        return any(math.isclose(value * share, total, rel_tol=tolerance) for share in shares)

    def _holds_numbers(self, n: int) -> bool:
        return all_numeric(row[n] for row in self.body[:TYPED_ROWS])

    def _is_known(self, n: int) -> bool:
        return any(row[n].strip() == self.cells[n] for row in self.body)

    def _is_next_in_line(self, n: int) -> bool:
        """Whether the cell carries on a serial number."""
        last = [*(row[n].strip() for row in self.body[-2:]), self.cells[n]]
        if len(last) < 3 or not all(cell.isdecimal() and len(cell) < 20 for cell in last):
            return False
        return int(last[0]) + 2 == int(last[1]) + 1 == int(last[2])

    def _is_anchored(self) -> bool:
        """Whether it starts with an id or a date as the others do, or shares a word with one."""
        return (is_numeric(self.cells[0]) and self._holds_numbers(0)) or any(
            map(self._is_known, self.texts)
        )
