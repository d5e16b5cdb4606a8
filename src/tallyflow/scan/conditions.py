"""Evaluates the conditions of `where` on columns."""

import operator
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from pathlib import Path

import numpy as np

from tallyflow.config.moments import is_moment
from tallyflow.config.where import Condition
from tallyflow.errors import TallyError
from tallyflow.formats import prefilter
from tallyflow.formats.wikipedia.titles import fixed_part, spellings
from tallyflow.kernels.codes import NO_TIME, Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.scan.selection import Selection
from tallyflow.values.zones import limits_of

TextTest = Callable[[Text], Mask]


class Filter:
    """One column's condition, ready to run."""

    def __init__(
        self, column: str, condition: Condition, root: Path, zone: str, titles: bool, trimmed: bool
    ) -> None:
        self.column, self.condition, self.zone, self.titles = column, condition, zone, titles
        self.wanted = {
            key: [unicodedata.normalize("NFC", each) for each in values] if trimmed else values
            for key in ("equals", "in_file", "contains", "starts_with")
            if (values := _values(condition, key, root)) is not None
        }
        self.tests = [self._text_test(key, values) for key, values in self.wanted.items()]
        if condition.regex is not None:
            from tallyflow.values.text_search import matches

            self.tests.append(matches(column, condition.regex))
        inner = condition.negated
        self.negated = Filter(column, inner, root, zone, titles, trimmed) if inner else None

    def literals(self) -> tuple[bytes, ...]:
        """Texts of which a matching line must hold one; none if there is no useful set."""
        options = [
            tuple({prefilter.searchable(fixed_part(v) if self.titles else v) for v in values})
            for values in self.wanted.values()
            if 0 < len(values) <= prefilter.MOST_LITERALS
        ]
        best = max(options, key=lambda option: min(map(len, option)), default=(b"",))
        return tuple(sorted(best)) if min(map(len, best)) >= prefilter.SHORTEST_LITERAL else ()

    def apply(self, rows: Selection) -> None:
        # Text first: a bad number is a reject only in a row that the rest lets through.
        for test in self.tests:
            rows.keep(test(rows.text(self.column)))
        for each in self.condition.nested():
            if bound := each.min or each.max:  # parsing drops rows, so it comes before any mask
                (rows.times if is_moment(bound) else rows.numbers)(self.column)
        for mask in self._other_mask(rows):
            rows.keep(mask)

    def _other_mask(self, rows: Selection) -> list[Mask]:
        """What the bounds and `not` let through, as one mask; none where there are neither."""
        masks = [
            self._bound_mask(rows, bound, lower)
            for bound, lower in ((self.condition.min, True), (self.condition.max, False))
            if bound is not None
        ]
        if inner := self.negated:
            held = [test(rows.text(self.column)) for test in inner.tests]
            masks.append(~reduce(operator.and_, [*held, *inner._other_mask(rows)]))
        return [reduce(operator.and_, masks)] if masks else []

    def _bound_mask(self, rows: Selection, bound: str, lower: bool) -> Mask:
        if not is_moment(bound):
            return rows.numbers(self.column).within(Fraction(bound), lower)
        times, (instant, clock) = rows.times(self.column), limits_of(bound, self.zone, lower)
        micros, limits = times >> 1, np.where(times & 1, clock, instant)
        holds: Mask = (micros >= limits if lower else micros <= limits) & (times != NO_TIME)
        return holds

    def _text_test(self, key: str, values: list[str]) -> TextTest:
        wanted = spellings(values) if self.titles else values
        if not wanted or key in ("equals", "in_file"):
            return Groups.of(Text.of(wanted)).holds

        from tallyflow.values.text_search import contains, starts_with

        return contains(wanted) if key == "contains" else starts_with(wanted)


def _values(condition: Condition, key: str, root: Path) -> list[str] | None:
    if key != "in_file" or condition.in_file is None:
        values: list[str] | None = getattr(condition, key)
        return values
    try:
        lines = (root / condition.in_file).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise TallyError(f"in_file {condition.in_file} is not UTF-8. Save it as UTF-8.") from None
    return [line.strip() for line in lines if line.strip()]
