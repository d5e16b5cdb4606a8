"""`min` and `max` of a column of dates or timestamps, and how a scan tells that a column is one."""

from dataclasses import dataclass

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.jobs.tally.measures import Measure, Scale, States
from tallyflow.kernels.codes import NO_TIME, Integers, Mask, Offsets
from tallyflow.scan.columns import Ref
from tallyflow.scan.selection import Selection
from tallyflow.values.inference import DATE_LIKE
from tallyflow.values.types import TEMPORAL

BIAS = 1 << 62  # more than any time, so that a state's words are positive and 0 means none
PARTS = ("min of instants", "max of instants", "min of clocks", "max of clocks")


@dataclass(frozen=True)
class TimeRange(Measure):
    """The first and last time. Each word keeps a greatest value, so the first time is negated.

    Times with an offset stay apart from those without, which meet the job's zone only in the merge.
    """

    width = len(PARTS)
    column: str

    @property
    def state(self) -> str:
        return f"times of {normalize_name(self.column)}"

    def part(self, name: str) -> str:
        return f"{self.state}: {name}"

    def fold(self, rows: Selection, groups: Offsets, table: Integers, start: int) -> None:
        times = rows.times(self.column)
        for is_clock in (0, 1):
            chosen = (times & 1 == is_clock) & (times != NO_TIME)
            micros, owners, first = times[chosen] >> 1, groups[chosen], start + 2 * is_clock
            np.maximum.at(table[:, first], owners, BIAS - micros)
            np.maximum.at(table[:, first + 1], owners, BIAS + micros)

    def fold_states(self, words: Integers, groups: Offsets, table: Integers, start: int) -> None:
        for place in range(self.width):
            np.maximum.at(table[:, start + place], groups, words[:, place])

    def combine(self) -> dict[str, str]:
        return dict.fromkeys(map(self.part, PARTS), "max")

    def unpack(self, words: Integers, scale: Scale) -> States:
        return {self.part(name): words[:, place].copy() for place, name in enumerate(PARTS)}

    def extreme(self, states: States, wanted: str, of: str) -> tuple[Integers, Mask]:
        """Return each key's `min` or `max` of `instants` or `clocks`, and which keys have one."""
        words = states[self.part(f"{wanted} of {of}")]
        known = words > 0
        return np.where(known, BIAS - words if wanted == "min" else words - BIAS, 0), known


def read_ordered(rows: Selection, column: str) -> bool:
    """Read a column of `min` or `max`, and reject what does not fit. Tell whether it holds times."""
    ref = rows.ref(column)
    if _holds_times(rows, ref):
        rows.times(ref)
        return True
    _, unfit = rows.cells(ref).numbers()
    if unfit is not None and unfit.any():
        from tallyflow.values.polars_series import to_polars

        cells = rows.text(ref)
        dates = unfit & to_polars(cells).str.strip_chars().str.contains(DATE_LIKE).to_numpy()
        if dates.any():
            problem = "is not a number, and not all of its column reads as dates (see types)"
            rows.reject(dates, column, cells, problem)
    rows.numbers(ref)
    return False


def _holds_times(rows: Selection, ref: Ref) -> bool:
    if ref.is_time:
        return True
    if kind := rows.columns.declared_kind(ref):
        return kind in TEMPORAL
    if ref.is_added:
        column = rows.columns.added[ref.name]
        return (column.own_type() or column.type_in(rows)).kind in TEMPORAL
    # One block of other values settles it, so that only a block of times relies on the guess.
    is_open = rows.types.of_cells(ref).kind in TEMPORAL
    return is_open and rows.types.of(ref, whole=False).kind in TEMPORAL
