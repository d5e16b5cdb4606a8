"""Evaluates the conditions of `where` on columns."""

import math
import operator
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from pathlib import Path

import polars as pl

from tallyflow.config.moments import is_moment
from tallyflow.config.where import Condition
from tallyflow.errors import TallyError
from tallyflow.formats import sieve
from tallyflow.formats.numbers import DIGITS, scale_of
from tallyflow.formats.titles import Titles, fixed_part
from tallyflow.formats.zones import limits_of
from tallyflow.kinds.filtering.selection import Selection

TextTest = Callable[[pl.Series], pl.Series]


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
            self.tests.append(_regex_test(column, condition.regex))
        inner = condition.negated
        self.negated = Filter(column, inner, root, zone, titles, trimmed) if inner else None

    def literals(self) -> tuple[bytes, ...]:
        """Texts of which a matching line must hold one; none if there is no useful set."""
        options = [
            tuple({sieve.searchable(fixed_part(v) if self.titles else v) for v in values})
            for values in self.wanted.values()
            if 0 < len(values) <= sieve.MOST_LITERALS
        ]
        best = max(options, key=lambda option: min(map(len, option)), default=(b"",))
        return tuple(sorted(best)) if min(map(len, best)) >= sieve.SHORTEST_LITERAL else ()

    def apply(self, rows: Selection) -> None:
        # Text first: a bad number is a reject only in a row that the rest lets through.
        for test in self.tests:
            rows.keep(test(rows.text(self.column)))
        for each in self.condition.nested():
            if bound := each.min or each.max:  # parsing drops rows, so it comes before any mask
                (rows.times if is_moment(bound) else rows.numbers)(self.column)
        for mask in self._other_mask(rows):
            rows.keep(mask)

    def _other_mask(self, rows: Selection) -> list[pl.Series]:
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

    def _bound_mask(self, rows: Selection, bound: str, lower: bool) -> pl.Series:
        if is_moment(bound):
            values = rows.times(self.column)
            instant, clock = limits_of(bound, self.zone, lower)
            value = pl.first() // 2
            limit = pl.when(pl.first() % 2 == 1).then(pl.lit(clock)).otherwise(pl.lit(instant))
        else:
            values = rows.numbers(self.column).values
            scaled = (math.ceil if lower else math.floor)(Fraction(bound) * 10 ** scale_of(values))
            value = pl.first().to_physical()
            limit = pl.lit(max(-(10**DIGITS), min(10**DIGITS, scaled)), pl.Int128)
        holds = value >= limit if lower else value <= limit
        return values.to_frame().select(holds.fill_null(False)).to_series()

    def _text_test(self, key: str, values: list[str]) -> TextTest:
        wanted = Titles(values).wanted if self.titles else values
        members = pl.Series(wanted, dtype=pl.String).implode()
        prefixes = (
            "^(?:" + "|".join(map(pl.escape_regex, wanted)) + ")" if key == "starts_with" else ""
        )

        def test(column: pl.Series) -> pl.Series:
            if not wanted or key in ("equals", "in_file"):
                return column == wanted[0] if len(wanted) == 1 else column.is_in(members)
            if prefixes:
                return column.str.contains(prefixes)
            if len(wanted) == 1:
                return column.str.contains(wanted[0], literal=True)
            return column.str.contains_any(wanted)

        return test


def _values(condition: Condition, key: str, root: Path) -> list[str] | None:
    if key != "in_file" or condition.in_file is None:
        values: list[str] | None = getattr(condition, key)
        return values
    try:
        lines = (root / condition.in_file).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise TallyError(f"in_file {condition.in_file} is not UTF-8. Save it as UTF-8.") from None
    return [line.strip() for line in lines if line.strip()]


def _regex_test(column: str, pattern: str) -> TextTest:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        problem = str(error).partition("\n\n")[0]
        raise TallyError(f"where.{column}.regex is not valid: {problem}") from None
    return lambda values: values.str.contains(pattern)
