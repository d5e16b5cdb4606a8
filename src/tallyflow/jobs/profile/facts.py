"""Gathers what is known of a column's values, whichever type it turns out to have."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallyflow.jobs.profile.candidates import Candidates
from tallyflow.jobs.profile.spread import Spread
from tallyflow.kernels.codes import ABSENT, Integers
from tallyflow.kernels.text import Text
from tallyflow.values.inference import are_codes
from tallyflow.values.no_value import MARKS
from tallyflow.values.schema_types.base import FieldType, Values
from tallyflow.values.schema_types.numbers import NumberValues
from tallyflow.values.schema_types.times import TimeValues

PROBED = 4  # cells that a type must read before it is tried on all
FEW = 100  # cells, which cost less to read than to probe first
LONGEST_MARK = max(map(len, MARKS))
LONGEST_SHOWN = 200


@dataclass
class CellFacts:
    """Holds what a column's filled cells have shown."""

    marks: Counter[str] = field(default_factory=Counter)
    # By the index of each candidate that has read every value; None until there is a value.
    spreads: dict[int, Spread | None] | None = None
    extremes: list[str] = field(default_factory=list)  # the first and last as text

    def add(self, cells: Text, weights: Integers | None, candidates: Candidates) -> None:
        """Take cells in. `weights` says how often each occurs, if not once."""
        if not len(cells):
            return
        self._widen(_extremes(cells))
        if self.spreads == {}:
            return
        if (
            cells.lengths().min() <= LONGEST_MARK
            and (mark_numbers := candidates.marks.find(cells)).min() != ABSENT
        ):
            plain = mark_numbers == ABSENT
            counts = np.bincount(mark_numbers[~plain], None if weights is None else weights[~plain])
            self.marks += Counter(dict(zip(MARKS, map(int, counts), strict=False)))
            cells, weights = cells[plain], None if weights is None else weights[plain]
        if len(cells):
            self._narrow(self._spreads_of(cells, weights, candidates))

    def join(self, other: "CellFacts") -> None:
        self._widen(other.extremes)
        self.marks += other.marks
        if other.spreads is not None:
            self._narrow(other.spreads)

    def _widen(self, extremes: list[str]) -> None:
        known = sorted(self.extremes + extremes)
        self.extremes = known[:1] + known[-1:]

    def _narrow(self, spreads: dict[int, Spread | None]) -> None:
        if self.spreads is not None:
            pairs = {n: (self.spreads[n], spreads[n]) for n in self.spreads if n in spreads}
            spreads = {n: one and other and one + other for n, (one, other) in pairs.items()}
        self.spreads = spreads

    def _spreads_of(
        self, cells: Text, weights: Integers | None, candidates: Candidates
    ) -> dict[int, Spread | None]:
        spreads: dict[int, Spread | None] = {}
        by_point: dict[str, Spread | None] = {}  # what needed no grouping reads alike with any
        numbers = candidates.fitting(cells.shown(0)) if self.spreads is None else self.spreads
        is_code = bool(numbers) and are_codes(cells).any()
        for number in numbers:
            kind = candidates.types[number]
            is_number = kind.field.type in ("integer", "number")
            if is_number and kind.field.decimal_char in by_point:
                spreads[number] = by_point[kind.field.decimal_char]
            elif not (is_number and is_code) and _may_read(kind, cells):
                values = kind.read(cells)
                if values.valid.all() and not (isinstance(values, NumberValues) and values.others):
                    spreads[number] = _spread_of(values, weights)
            if number in spreads and is_number and not kind.field.group_char:
                points = ".," if kind.field.type == "integer" else kind.field.decimal_char
                by_point |= dict.fromkeys(points, spreads[number])
        return spreads

    def to_json(self) -> list[Any]:
        spreads = None
        if self.spreads is not None:
            spreads = {
                n: spread.to_json() if spread else None for n, spread in self.spreads.items()
            }
        return [sorted(self.marks.items()) if spreads != {} else [], spreads, self.extremes]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "CellFacts":
        marks, spreads, extremes = stored
        spreads = spreads and {
            int(n): spread and Spread.from_json(spread) for n, spread in spreads.items()
        }
        return cls(Counter(dict(marks)), spreads, extremes)


def _may_read(kind: FieldType, cells: Text) -> bool:
    """Tell whether the type reads the first few cells. Each cell that it cannot read is slow."""
    return len(cells) <= FEW or bool(kind.read(cells[:PROBED]).valid.all())


def _spread_of(values: Values, weights: Integers | None) -> Spread | None:
    if isinstance(values, NumberValues):
        return Spread.of_numbers(values.numbers, weights)
    return Spread.of(values.times, weights) if isinstance(values, TimeValues) else None


def _extremes(cells: Text) -> list[str]:
    """Return the first and last cell. Only those with the extreme first eight bytes need sorting."""
    words = np.ndarray(len(cells.data) - 8, ">u8", cells.data.data, strides=(1,))[cells.starts]
    spare = (8 * (8 - np.minimum(cells.lengths(), 8))).astype(np.uint64)
    words = words.astype(np.uint64) >> spare << spare
    least, greatest = cells[words == words.min()], cells[words == words.max()]
    both = least.shown(int(least.order()[0])), greatest.shown(int(greatest.order()[-1]))
    return [cell[:LONGEST_SHOWN] for cell in both]
