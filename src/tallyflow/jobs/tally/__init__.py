"""Counts, sums and other measures for each key."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.tally import Tally
from tallyflow.config.jobs.validate import ReferredKeys
from tallyflow.config.root import Config
from tallyflow.jobs.base import RowKind
from tallyflow.plan.heads import Heads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


@dataclass(frozen=True)
class Keyed(Output):
    """An output with an entry for each key. Times are stored finely enough for any zone's buckets."""

    module: ClassVar[str] = "tallyflow.jobs.tally.partial"
    restores_places: ClassVar[bool] = True

    by: tuple[str, ...]
    timed: bool
    _: KW_ONLY
    by_minute: bool = False  # otherwise by the quarter hour, which all longer periods share
    ordered: tuple[str, ...] = ()  # of `min` and `max`, read as numbers or times by their types

    def reads_time(self) -> bool:
        return True

    def keys(self) -> list[str]:
        return ["time", *self.by] if self.timed else list(self.by)

    def typed_columns(self) -> list[str]:
        return [*self.by, *self.ordered]


@dataclass(frozen=True)
class Groups(Keyed):
    """For each key, the count of its rows, and the states of its measures."""

    totals: tuple[str, ...] = ()  # the columns that are added up
    extremes: tuple[str, ...] = ()  # and those whose least and greatest number is kept

    def number_columns(self) -> list[str]:
        return list(once_each([*self.totals, *self.extremes]))

    def columns(self) -> list[str]:
        return [*self.keys(), *self.number_columns(), *self.ordered]

    def ranged(self) -> tuple[str, ...]:
        """Return all the columns whose least and greatest value is kept."""
        return once_each([*self.extremes, *self.ordered])

    def stays_small(self) -> bool:
        return not (self.by or self.by_minute)

    def describe(self) -> str:
        states = ["count(*)", *(f"sum({each})" for each in self.totals)]
        states += (f"min({each}), max({each})" for each in self.ranged())
        keys = f" by {', '.join(self.keys())}" if self.keys() else ""
        return f"aggregate: {', '.join(states)}{keys}"


@dataclass(frozen=True)
class Values(Keyed):
    """For each key and each value of one column, the count of its rows."""

    column: str
    as_number: bool
    numbers: tuple[str, ...]  # the columns in which other text makes a row a reject

    def columns(self) -> list[str]:
        return [*self.keys(), self.column, *self.numbers, *self.ordered]

    def typed_columns(self) -> list[str]:
        return list(self.ordered)

    def number_columns(self) -> list[str]:
        return list(self.numbers)

    def describe(self) -> str:
        return f"values: count(*) by {', '.join([*self.keys(), self.column])}"


def once_each(columns: list[str]) -> tuple[str, ...]:
    return tuple({normalize_name(column): column for column in columns}.values())


class TallyKind(RowKind):
    job: Tally

    def outputs(self, name: str, root: Path) -> list[Output]:
        """Return the scan of its groups, then one of values for each `quantiles` and each `distinct`."""
        job, keys = self.job, (tuple(self.job.by), bool(self.job.every))
        by_minute, ordered = job.every == "minute", once_each([*job.min, *job.max])
        totals, extremes = once_each([*job.sum, *job.mean]), once_each([*job.quantiles])
        groups = Groups(*keys, totals, extremes, by_minute=by_minute, ordered=ordered)
        wanted = [
            *((each, True) for each in job.quantiles),
            *((each, False) for each in job.distinct),
        ]
        numbers = tuple(groups.number_columns())
        values = (
            Values(*keys, *each, numbers, by_minute=by_minute, ordered=ordered) for each in wanted
        )
        return [groups, *values]

    def plan(self, name: str, config: Config, root: Path, heads: Heads) -> JobPlan:
        plan = super().plan(name, config, root, heads)
        if not (self.job.min or self.job.max):
            return plan
        # Whether a column holds numbers or times is a guess until all files are read.
        return replace(plan, scans=tuple(replace(each, guesses_types=True) for each in plan.scans))

    def reading(self, dataset: Dataset) -> Dataset:
        return (
            dataset.model_copy(update={"trim": False})
            if isinstance(self.job, ReferredKeys)
            else dataset
        )

    def steps(self) -> list[str]:
        job, steps = self.job, ["combine the states of each key"]
        if job.every:
            steps.insert(0, f"put each time into its {job.every}, in {job.timezone}")
        steps.append(f"finish {', '.join(job.value_columns())}")
        return [*steps, f"keep the top {job.top}" if job.top else "sort by key"]

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.tally.merge import merge

        merge(self.job, merging)


KIND = TallyKind
