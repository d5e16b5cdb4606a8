"""A tally's first and last times as columns of its table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tallyflow.jobs.tally.buckets import came_twice
from tallyflow.jobs.tally.extremes import TimeRange
from tallyflow.jobs.tally.measures import States
from tallyflow.kernels.codes import Integers, Mask
from tallyflow.values.types import Kind
from tallyflow.values.zones import DAY, instants_of, offsets_at


@dataclass(frozen=True)
class TimeExtremes:
    """Gives `min` and `max` in the column's own type. A time without an offset is in `zone`."""

    measure: TimeRange
    kind: Kind
    zone: str
    repeated_hour: str | None  # None if the config must say which, where that matters

    def column(self, wanted: str, states: States) -> pl.Series:
        instants, has_instant = self.measure.extreme(states, wanted, "instants")
        clocks, has_clock = self.measure.extreme(states, wanted, "clocks")

        def best(one: Integers, other: Integers) -> Integers:
            of_both = (np.minimum if wanted == "min" else np.maximum)(one, other)
            return np.where(has_instant, np.where(has_clock, of_both, one), other)

        if self.kind != "timestamptz":
            micros = best(instants + offsets_at(instants, self.zone), clocks)
        else:
            first, second = (best(instants, each) for each in instants_of(clocks, self.zone))
            if not self.repeated_hour and (first != second).any():
                raise came_twice(clocks[first != second], self.zone)
            micros = second if self.repeated_hour == "second" else first
        return self._typed(micros, has_instant | has_clock)

    def _typed(self, micros: Integers, known: Mask) -> pl.Series:
        times = pl.Series(micros).set(pl.Series(~known), None)
        if self.kind == "date":
            return (times // DAY).cast(pl.Date)
        if self.kind == "timestamp":
            return times.cast(pl.Datetime("us"))
        return times.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.zone)
