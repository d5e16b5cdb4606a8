"""Evaluates the plain predicates of `where` on columns."""

import operator
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction
from functools import reduce
from pathlib import Path

import numpy as np

from tallyflow.config.moments import DATE, is_moment, nanos_of
from tallyflow.config.where import TRUTHS, Condition
from tallyflow.errors import TallyError
from tallyflow.formats import prefilter
from tallyflow.formats.rules import FormatRules, rules_of
from tallyflow.kernels.codes import ABSENT, NO_TIME, Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.plan.sql.ranges import EPOCH, Limit
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.selection import Selection
from tallyflow.values.equal_numbers import NumberSet
from tallyflow.values.zones import limits_of

RowTest = Callable[[Selection], Mask]
WHOLE_VALUES = ("equals", "in_file")
ZONE_DAYS = 2  # by which an offset and a zone together may move a bound
FEW_TEXTS = 6  # are searched for one by one, and more all at once


class PlainCondition:
    """Applies one column's predicate to the rows of a block."""

    def __init__(
        self, name: str, condition: Condition, columns: Columns, root: Path, zone: str
    ) -> None:
        self.name, self.ref, self.condition, self.zone = name, columns.ref(name), condition, zone
        self.rules = FormatRules() if self.ref.is_added else rules_of(columns.dataset)
        self.inputs, self.typed_inputs = [self.ref], list[Ref]()
        self.reads_values = condition.bounded
        self.wanted: dict[str, list[str]] = {}
        for key in (*WHOLE_VALUES, "contains", "starts_with"):
            if (values := _values(condition, key, root)) is not None:
                compared = columns.dataset.trim and not self.ref.is_added
                self.wanted[key] = (
                    [_as_compared(value, key) for value in values] if compared else values
                )
        self.tests = [self._text_test(key, values) for key, values in self.wanted.items()]
        if condition.regex is not None:
            from tallyflow.values.text_search import matches

            search = matches(name, condition.regex)
            self.tests.append(lambda rows: search(rows.text(self.ref)))
        inner = condition.negated
        self.negated = PlainCondition(name, inner, columns, root, zone) if inner else None
        self.typed_inputs += self.negated.typed_inputs if self.negated else []

    def literals(self) -> tuple[bytes, ...]:
        """Return texts of which a matching line must hold one; none if there is no useful set."""
        options = [
            tuple({prefilter.searchable(self.rules.fixed_part(self.ref.name, v)) for v in values})
            for values in self.wanted.values()
            if 0 < len(values) <= prefilter.MOST_LITERALS
        ]
        best = max(options, key=lambda option: min(map(len, option)), default=(b"",))
        return tuple(sorted(best)) if min(map(len, best)) >= prefilter.SHORTEST_LITERAL else ()

    def apply(self, rows: Selection) -> None:
        if self.ref.is_added:
            rows.written(self.ref)  # deriving it may drop rows
        # Text first: a bad number is a reject only in a row that the rest lets through.
        for test in self.tests:
            rows.keep(test(rows))
        for condition in self.condition.nested():
            # Parsing drops rows, so it comes before any mask.
            if is_moment(condition.min or condition.max or ""):
                rows.times(self.ref)
            elif condition.min or condition.max:
                rows.numbers(self.ref, may_be_infinite=True)
        for mask in self._other_mask(rows):
            rows.keep(mask)

    def limits_on(self, rows: Selection) -> list[Limit] | None:
        bounds = ((self.condition.min, True), (self.condition.max, False))
        limits = [_limit(self.name, bound, is_lower) for bound, is_lower in bounds if bound]
        is_other_kind = (
            self.negated
            and self.negated.reads_values
            and (not limits or limits[0].is_date != self.negated.condition.bounded_by_time)
        )
        return None if self.typed_inputs or is_other_kind else limits

    def _other_mask(self, rows: Selection) -> list[Mask]:
        """Return what the bounds and `not` let through, as one mask; none where there are neither."""
        masks = [
            self._bound_mask(rows, bound, lower)
            for bound, lower in ((self.condition.min, True), (self.condition.max, False))
            if bound is not None
        ]
        if inner := self.negated:
            held = [test(rows) for test in inner.tests]
            masks.append(~reduce(operator.and_, [*held, *inner._other_mask(rows)]))
        return [reduce(operator.and_, masks)] if masks else []

    def _bound_mask(self, rows: Selection, bound: str, lower: bool) -> Mask:
        if not is_moment(bound):
            within = rows.numbers(self.ref, may_be_infinite=True).within(Fraction(bound), lower)
            if (infinite := rows.cells(self.ref).infinities()) is not None:
                within |= infinite > 0 if lower else infinite < 0
            return within
        times, (instant, clock) = rows.times(self.ref), limits_of(bound, self.zone, lower)
        micros, limits = times >> 1, np.where(times & 1, clock, instant)
        holds: Mask = (micros >= limits if lower else micros <= limits) & (times != NO_TIME)
        if not re.fullmatch(DATE, bound) and (at_limit := micros == limits).any():
            nanos = rows.cells(self.ref).nanos()
            beyond = (0 if nanos is None else nanos[at_limit]) - nanos_of(bound)
            holds[at_limit] = beyond >= 0 if lower else beyond <= 0
        return holds

    def _text_test(self, key: str, values: list[str]) -> RowTest:
        wanted = self.rules.spellings(self.ref.name, values)
        if not wanted or key in WHOLE_VALUES:
            return self._equality(wanted)

        if key == "contains" and len(wanted) <= FEW_TEXTS and all(wanted):
            encoded = [text.encode() for text in wanted]
            return lambda rows: rows.text(self.ref).holds_any(encoded)
        from tallyflow.values.text_search import contains, starts_with

        search = contains(wanted) if key == "contains" else starts_with(wanted)
        return lambda rows: search(rows.text(self.ref))

    def _equality(self, values: list[str]) -> RowTest:
        texts, numbers, ref = Groups.of(Text.of(values)), NumberSet(values), self.ref
        truths = {value.lower() for value in values}.intersection(TRUTHS)
        self.typed_inputs += [ref] if numbers or truths else []

        def equals(rows: Selection) -> Mask:
            as_text = texts.contains(cells := rows.text(ref))
            if truths and rows.types.holds(ref, ("boolean",)):
                true, false, _ = rows.cells(ref, "typing").truths()
                return as_text | (true & ("true" in truths)) | (false & ("false" in truths))
            if not numbers or not rows.types.holds_numbers(ref):
                return as_text
            places = numbers.find(rows.cells(ref, "typing").numbers()[0].numbers)
            as_number = (places != ABSENT) & cells.filled()
            for row in np.flatnonzero(as_number & ~as_text)[:1].tolist():
                rows.file.note_equal_numbers(ref, numbers.spellings[places[row]], cells.shown(row))
            equal: Mask = as_text | as_number
            return equal

        return equals


def _limit(column: str, bound: str, is_lower: bool) -> Limit:
    if not is_moment(bound):
        return Limit(column, Fraction(bound), False, is_lower, False)
    day = (datetime.fromisoformat(bound).date() - EPOCH).days
    return Limit(
        column, Fraction(day - ZONE_DAYS if is_lower else day + ZONE_DAYS), True, is_lower, False
    )


def _as_compared(value: str, key: str) -> str:
    return unicodedata.normalize("NFC", value.strip() if key in WHOLE_VALUES else value)


def _values(condition: Condition, key: str, root: Path) -> list[str] | None:
    if key != "in_file" or condition.in_file is None:
        values: list[str] | None = getattr(condition, key)
        return values
    try:
        lines = (root / condition.in_file).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise TallyError(f"in_file {condition.in_file} is not UTF-8. Save it as UTF-8.") from None
    return [line.strip() for line in lines if line.strip()]
