"""Lowers the YAML jobs to nodes."""

from dataclasses import dataclass

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.rows import Rows
from tallyflow.config.jobs.tally import Tally
from tallyflow.plan.nodes import (
    ROW_COUNT,
    Aggregate,
    ColumnForm,
    ColumnRef,
    CountedValue,
    Project,
    State,
)

EXTREMES = ("min", "max")


@dataclass(frozen=True)
class TopN:
    """Keeps, in each time bucket, the keys with the largest sum of a column, or with the most rows."""

    count: int
    column: str | None

    def __str__(self) -> str:
        return f"keep the top {self.count}"


def lower_rows(job: Rows) -> Project:
    return Project(tuple(job.select), takes_all=job.takes_all(), as_written=True)


def lower_top(job: Tally) -> TopN | None:
    return TopN(job.top, next(iter(job.sum), None)) if job.top else None


def lower_tally(job: Tally, dataset: Dataset) -> Aggregate:
    """Return what a tally stores. A sum and a mean need the same, as do a `min` and a `max`."""
    totals, ranked, ordered = map(
        _once_each, ([*job.sum, *job.mean], [*job.quantiles], [*job.min, *job.max])
    )
    wanted: list[tuple[list[str], ColumnForm, tuple[str, ...]]] = [
        (totals, "number", ("sum", "count", "places")),
        (ranked, "number", (*EXTREMES, "places")),
        (ordered, "ordered", (*EXTREMES, "places")),
        (ordered, "instants", EXTREMES),
        (ordered, "clocks", EXTREMES),
    ]
    states = [
        State(function, ColumnRef(column, form))
        for columns, form, functions in wanted
        for column in columns
        for function in functions
    ]
    values = [CountedValue(ColumnRef(column, "number"), True) for column in job.quantiles]
    values += (CountedValue(ColumnRef(column, "written")) for column in job.distinct)
    keys = [
        ColumnRef(column, "written" if dataset.declared_type(column) in (None, "text") else "typed")
        for column in job.by
    ]
    return Aggregate(
        tuple(keys),
        (ROW_COUNT, *dict.fromkeys(states)),
        tuple(values),
        None if not job.every else "minute" if job.every == "minute" else "quarter hour",
    )


def _once_each(columns: list[str]) -> list[str]:
    return list({normalize_name(column): column for column in columns}.values())
