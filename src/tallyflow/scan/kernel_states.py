"""Keeps the kernels' states of each group, as a row of 64-bit words that starts with its count."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.kernels.codes import (
    COUNT,
    EMPTY,
    GREATEST,
    LEAST,
    NO_TIME,
    PLACES,
    SUM,
    Integers,
    Offsets,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import Numbers
from tallyflow.plan.nodes import ColumnRef, State
from tallyflow.scan.columns import Ref
from tallyflow.scan.selection import Selection
from tallyflow.values.numbers import too_precise
from tallyflow.values.resemblance import DATE_LIKE
from tallyflow.values.typed_arrays import decimal_array, fixed_array
from tallyflow.values.types import DIGITS, NARROW_DIGITS, TEMPORAL

FIRST_WORDS = {"sum": SUM, "min": LEAST, "max": GREATEST}
# Each of these keeps a greatest value, so a first time is negated. 0 stands for none.
TIME_WORDS = [("instants", "min"), ("instants", "max"), ("clocks", "min"), ("clocks", "max")]
BIAS = 1 << 62  # more than any time
FLOAT_ROUNDING = 1 + 1e-9


class Scale(NamedTuple):
    """Bounds the stored numbers of one state, so that the Finish can choose their type."""

    places: int = 0
    largest: float = 0
    total: float = 0  # of their magnitudes, which no sum can pass

    def join(self, other: "Scale") -> "Scale":
        places, largest = max(self.places, other.places), max(self.largest, other.largest)
        return Scale(places, largest, self.total + other.total)


def stored_numbers(numbers: Numbers, name: str) -> tuple[pa.Array, Scale]:
    """Return the numbers in the narrowest type that has the places of all."""
    places, valid = int(numbers.places.max(initial=0)), numbers.places >= 0
    sizes = np.abs(numbers.lows.astype(np.float64))
    if not numbers.is_narrow().all():
        sizes = np.abs((numbers.highs - (numbers.lows >> 63)) * 2.0**64 + numbers.lows)
    if places:
        sizes *= (0.1 ** np.arange(places + 1)).take(numbers.places, mode="clip")
    scale = Scale(places, float(sizes.max(initial=0)), float(sizes.sum()))
    bound = scale.largest * 10**places * FLOAT_ROUNDING
    if bound >= 10**DIGITS and numbers.whole_digits() + places > DIGITS:
        raise too_precise(name)
    if bound >= 10**NARROW_DIGITS or places > NARROW_DIGITS:
        return decimal_array(numbers, places, name), scale
    if not places:
        return fixed_array(pa.int64(), numbers.lows, valid), scale
    return fixed_array(pa.decimal64(NARROW_DIGITS, places), numbers.scaled(places), valid), scale


class ColumnStates:
    """Keeps all the states of one column, in the words from `start` to `end`."""

    def __init__(self, states: dict[str, State], start: int) -> None:
        """Take the states by their stored names."""
        self.states, self.start = states, start
        operands = [s.operand for s in states.values() if isinstance(s.operand, ColumnRef)]
        self.column, self.forms = operands[0].name, {operand.form for operand in operands}
        functions = {state.function for state in states.values()}
        self.has_sum, self.has_extremes = "sum" in functions, bool(functions & {"min", "max"})
        self.times_start = start + (GREATEST + 2 if self.has_extremes else LEAST)
        self.end = self.times_start + (len(TIME_WORDS) if "ordered" in self.forms else 0)

    def reject_unfit(self, rows: Selection) -> None:
        if "number" in self.forms:
            rows.numbers(self.column)
        if "ordered" in self.forms:
            _read_ordered(rows, self.column)

    def fold(self, rows: Selection, groups: Offsets, table: Integers) -> None:
        """Take each row into the states of its group."""
        if "ordered" in self.forms and _holds_times(rows, rows.ref(self.column)):
            self._fold_times(rows.times(self.column), groups, table)
            if "number" not in self.forms:
                return
        numbers = self._numbers(rows)
        words = *numbers.words, table.ravel(), table.shape[1]
        if loops.accumulate(groups, *words, self.start, self.has_sum, self.has_extremes):
            raise too_precise(self.column)

    def _numbers(self, rows: Selection) -> Numbers:
        if "typed" not in self.forms:
            return rows.numbers(self.column).exact(self.column)
        ref = rows.ref(self.column)
        rows.types.of(ref, whole=False)  # which checks the guess
        return rows.typed_cells(ref).numbers()[0].numbers

    def _fold_times(self, times: Integers, groups: Offsets, table: Integers) -> None:
        for word, (form, function) in enumerate(TIME_WORDS, self.times_start):
            chosen = (times & 1 == (form == "clocks")) & (times != NO_TIME)
            micros = times[chosen] >> 1
            biased = BIAS - micros if function == "min" else BIAS + micros
            np.maximum.at(table[:, word], groups[chosen], biased)

    def arrays(self, table: Integers) -> tuple[dict[str, pa.Array], dict[str, Scale]]:
        """Return the groups' states as they are stored, and the scales of those that are numbers."""
        words, arrays, scales = table[:, self.start :], {}, {}
        counts = words[:, COUNT].copy()
        places = np.where(counts > 0, words[:, PLACES], EMPTY)
        for name, state in self.states.items():
            assert isinstance(state.operand, ColumnRef)
            if (kind := (state.operand.form, state.function)) in TIME_WORDS:
                biased = table[:, self.times_start + TIME_WORDS.index(kind)]
                micros = BIAS - biased if state.function == "min" else biased - BIAS
                arrays[name] = fixed_array(pa.int64(), micros, biased > 0)
            elif state.function == "count":
                arrays[name] = fixed_array(pa.int64(), counts)
            elif state.function == "places":
                arrays[name] = fixed_array(pa.int8(), places.astype(np.int8), counts > 0)
            else:
                first = FIRST_WORDS[state.function]
                numbers = Numbers(words[:, first].copy(), words[:, first + 1].copy(), places)
                shown = f"the {state.function} of {self.column}"
                arrays[name], scales[name] = stored_numbers(numbers, shown)
        return arrays, scales


def states_by_column(states: tuple[State, ...]) -> list[ColumnStates]:
    """Lay out all states but the first, which is the count of rows."""
    by_column: dict[str, dict[str, State]] = {}
    for number, state in enumerate(states[1:], 1):
        assert isinstance(state.operand, ColumnRef)
        by_column.setdefault(normalize_name(state.operand.name), {})[f"s{number}"] = state
    laid_out: list[ColumnStates] = []
    for named in by_column.values():
        laid_out.append(ColumnStates(named, laid_out[-1].end if laid_out else 1))
    return laid_out


def _read_ordered(rows: Selection, column: str) -> None:
    """Read a column of `min` or `max`, and reject what does not fit."""
    ref = rows.ref(column)
    if _holds_times(rows, ref):
        rows.times(ref)
        return
    _, unfit = rows.cells(ref).numbers()
    if unfit is not None and unfit.any():
        from tallyflow.values.regexes import has_match  # it loads Polars

        cells = rows.text(ref)
        if (dates := unfit & has_match(cells.trimmed(), DATE_LIKE)).any():
            problem = "is not a number, and not all of its column reads as dates (see `types`)"
            rows.reject(dates, column, cells, problem)
    rows.numbers(ref)


def _holds_times(rows: Selection, ref: Ref) -> bool:
    if ref.is_time:
        return True
    if kind := rows.columns.declared_kind(ref):
        return kind in TEMPORAL
    if ref.is_added:
        return rows.types.type(ref, whole=False).kind in TEMPORAL
    # One block of other values settles it, so that only a block of times relies on the guess.
    is_open = rows.types.of_cells(ref).kind in TEMPORAL
    return is_open and rows.types.of(ref, whole=False).kind in TEMPORAL
