"""The measures of a tally. Each folds a batch into states, combines two states, and finishes one.

A scan keeps a state as words, as `kernels.codes` lays them out. The merge brings all numbers of a
column to one scale, and keeps each part of a state as a column of integers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.kernels.codes import (
    COUNT,
    EMPTY,
    GREATEST,
    LEAST,
    PLACES,
    SUM,
    Integers,
    Mask,
    Offsets,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import WORD
from tallyflow.scan.selection import Selection
from tallyflow.values.numbers import too_precise
from tallyflow.values.types import DIGITS

MEAN_PLACES = 12
NO_INPUT = -1  # the written places of a sum of nothing

Column = np.ndarray[Any, Any]  # of int64, or of Python's integers where those could overflow
States = dict[str, Column]


class Scale(NamedTuple):
    """What all numbers of a state have in common."""

    places: int = 0
    magnitude_bound: float = 0  # that no total can pass

    @property
    def is_narrow(self) -> bool:
        return bool(self.magnitude_bound * 10**self.places < 9e18)

    def join(self, other: "Scale") -> "Scale":
        return Scale(max(self.places, other.places), self.magnitude_bound + other.magnitude_bound)


class Finished(NamedTuple):
    """A column of exact numbers, as integers with `places` decimal places."""

    integers: Column
    known: Mask
    places: int = 0
    written_places: Column | None = None  # the most that each key's inputs had


class Measure(ABC):
    width: ClassVar[int]
    """The words of its state."""

    @property
    @abstractmethod
    def state(self) -> str:
        """Return the name of its state. Measures with the same one share it."""

    @abstractmethod
    def fold(self, rows: Selection, groups: Offsets, table: Integers, start: int) -> None:
        """Take each row into the state of its group, which is the words from `start` in its row of `table`."""

    @abstractmethod
    def fold_states(self, words: Integers, groups: Offsets, table: Integers, start: int) -> None:
        """Take stored states in, as `fold` takes rows."""

    @abstractmethod
    def combine(self) -> dict[str, str]:
        """Return, for each part of its state, the aggregation that combines two."""

    def scale_of(self, words: Integers) -> Scale:
        return Scale()

    @abstractmethod
    def unpack(self, words: Integers, scale: Scale) -> States:
        """Return stored states in the form that is combined."""


class Count(Measure):
    width = 1
    state = "rows"

    def fold(self, rows: Selection, groups: Offsets, table: Integers, start: int) -> None:
        """Do nothing, since the rows are counted as their keys are numbered."""

    def fold_states(self, words: Integers, groups: Offsets, table: Integers, start: int) -> None:
        np.add.at(table[:, start], groups, words[:, 0])

    def combine(self) -> dict[str, str]:
        return {"rows": "sum"}

    def unpack(self, words: Integers, scale: Scale) -> States:
        return {"rows": words[:, 0]}


@dataclass(frozen=True)
class OfNumbers(Measure):
    """A measure of a column of numbers. Its state also counts them, and keeps their most places."""

    pairs: ClassVar[dict[str, int]]  # where each number of the state stands, by its aggregation
    column: str

    @property
    def state(self) -> str:
        return f"{'+'.join(self.pairs)} of {normalize_name(self.column)}"

    def part(self, name: str) -> str:
        return f"{self.state}: {name}"

    def fold(self, rows: Selection, groups: Offsets, table: Integers, start: int) -> None:
        numbers = rows.numbers(self.column).exact(self.column)
        self._accumulate((numbers.lows, numbers.highs, numbers.places), groups, table, start)

    def fold_states(self, words: Integers, groups: Offsets, table: Integers, start: int) -> None:
        counts = words[:, COUNT]
        places = np.where(counts > 0, words[:, PLACES], EMPTY)
        for first in self.pairs.values():
            lows, highs = words[:, first].copy(), words[:, first + 1].copy()
            self._accumulate((lows, highs, places), groups, table, start)
        # Each of a state's numbers has been counted as one row.
        np.add.at(table[:, start + COUNT], groups, counts - len(self.pairs) * (counts > 0))

    def _accumulate(
        self, words: tuple[Integers, ...], groups: Offsets, table: Integers, start: int
    ) -> None:
        sums = "sum" in self.pairs
        if loops.accumulate(groups, *words, table.ravel(), table.shape[1], start, sums, not sums):
            raise too_precise(self.column)

    def combine(self) -> dict[str, str]:
        ways = {"count": "sum", "places": "max"} | {each: each for each in self.pairs}
        return {self.part(name): way for name, way in ways.items()}

    def scale_of(self, words: Integers) -> Scale:
        places, bound = words[:, PLACES], 0.0
        for first in self.pairs.values():
            lows, highs = words[:, first], words[:, first + 1]
            sizes = np.abs((highs - (lows >> 63)) * 2.0**64 + lows)
            bound += float(
                np.bincount(places, sizes) @ 0.1 ** np.arange(places.max(initial=-1) + 1)
            )
        return Scale(int(places.max(initial=0)), bound)

    def unpack(self, words: Integers, scale: Scale) -> States:
        counts, places = words[:, COUNT].copy(), words[:, PLACES].copy()
        states = {self.part("count"): counts, self.part("places"): places}
        for name, first in self.pairs.items():
            pairs = words[:, first : first + 2].copy()
            if loops.rescale(pairs.ravel(), places, scale.places):
                raise too_precise(f"the {name} of {self.column}")
            integers, beyond = pairs[:, 0], 2**63 - 1
            if not scale.is_narrow:
                integers, beyond = (
                    pairs[:, 1].astype(object) * WORD + integers.astype(object) % WORD,
                    WORD**2,
                )
            if name != "sum":  # an entry without a number must lose against any other
                integers[counts == 0] = beyond if name == "min" else -beyond
            states[self.part(name)] = integers
        return states

    @abstractmethod
    def finish(self, states: States, scale: Scale) -> Finished: ...

    def finished(self, integers: Column, states: States, places: int) -> Finished:
        """Return the integers as known for each key that has a number."""
        known = states[self.part("count")] > 0
        return Finished(np.where(known, integers, 0), known, places, states[self.part("places")])


class Sum(OfNumbers):
    width, pairs = LEAST, {"sum": SUM}

    def finish(self, states: States, scale: Scale) -> Finished:
        totals = self.finished(states[self.part("sum")], states, scale.places)
        written = np.where(totals.known, states[self.part("places")], NO_INPUT)
        return Finished(totals.integers, np.ones(len(written), np.bool_), totals.places, written)


class Mean(Sum):
    def finish(self, states: States, scale: Scale) -> Finished:
        """Return the means, rounded half to even."""
        room = DIGITS - len(str(int(scale.magnitude_bound)))
        places = max(scale.places, min(scale.places + MEAN_PLACES, room))
        totals = states[self.part("sum")].astype(object) * 10 ** (places - scale.places)
        counts = states[self.part("count")].clip(1).astype(object)
        quotients, twice_left = totals // counts, 2 * (totals % counts)
        up = (twice_left > counts) | ((twice_left == counts) & (quotients % 2 == 1))
        return self.finished(quotients + up.astype(object), states, places)


class Min(OfNumbers):
    width, pairs = GREATEST + 2, {"min": LEAST, "max": GREATEST}

    def finish(self, states: States, scale: Scale) -> Finished:
        return self.finished(states[self.part("min")], states, scale.places)


class Max(Min):
    def finish(self, states: States, scale: Scale) -> Finished:
        return self.finished(states[self.part("max")], states, scale.places)


BY_NAME: dict[str, type[OfNumbers]] = {"sum": Sum, "min": Min, "max": Max, "mean": Mean}
