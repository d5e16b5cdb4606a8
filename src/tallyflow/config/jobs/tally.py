"""Defines the job that counts, sums and measures the rows of each key."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from tallyflow.config.base import ColumnNames, as_list, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ComparedJob, ConfigErrors, RowJob, table_of
from tallyflow.config.jobs.buckets import CYCLES
from tallyflow.config.plot import Plot, PlotOrNone

Period = Literal["minute", "hour", "day", "week", "month", "year", "hour_of_day", "weekday"]
Percentile = Annotated[Decimal, Field(ge=0, le=100, decimal_places=4)]
Percentiles = Annotated[
    list[Percentile],
    Field(min_length=1),
    BeforeValidator(as_list, json_schema_input_type=float | list[float]),
]


def rank_name(percentile: Decimal) -> str:
    return f"p{percentile.normalize():f}"


class Tally(RowJob, ComparedJob):
    """Counts the matching rows for each key, with exact sums and other measures."""

    kind: Literal["tally"]
    by: ColumnNames = []
    """The key columns."""
    every: Period | None = None
    """Also group by time. Weeks start on Monday, which is `weekday` 1."""
    sum: ColumnNames = []
    """Columns to add up; each keeps its name in the table, but `rows` becomes `sum_rows`."""
    min: ColumnNames = []
    """Columns whose least number or earliest time is wanted, as `min_<column>`."""
    max: ColumnNames = []
    """Columns whose greatest number or latest time is wanted, as `max_<column>`."""
    mean: ColumnNames = []
    """Columns to average, as `mean_<column>`, rounded half-even 12 places past the inputs."""
    quantiles: dict[str, Percentiles] = {}
    """For a column, the percentiles wanted, as `p50_<column>`: exact, by nearest rank."""
    distinct: ColumnNames = []
    """Columns whose different values are counted exactly, as `distinct_<column>`."""
    top: PositiveInt | None = None
    """Keep, in each time bucket, this many keys with the largest first sum, or else `rows`."""
    expect: str | dict[str, str] | None = None
    """Control totals: a CSV file, dataset or job with key and value columns, a mapping of key to row count, or `empty`."""
    plot: PlotOrNone = Field(default_factory=Plot)
    """How to draw the table."""

    def measures(self) -> list[tuple[str, str]]:
        """Return each number wanted, as (measure, column), in the table's order."""
        plain = [(m, column) for m in ("sum", "min", "max", "mean") for column in getattr(self, m)]
        return plain + [(rank_name(p), c) for c, wanted in self.quantiles.items() for p in wanted]

    def drawn_by_default(self) -> list[str]:
        values = self.value_columns()
        if self.sum or not (self.top or self.quantiles):
            return values[1:2] or values
        if self.top:
            return ["rows"]
        column, wanted = next(iter(self.quantiles.items()))
        return [f"{rank_name(percentile)}_{column}" for percentile in wanted]

    def columns_by_key(self) -> dict[str, list[str]]:
        keys = ("by", "sum", "min", "max", "mean", "quantiles", "distinct")
        return super().columns_by_key() | {key: list(getattr(self, key)) for key in keys}

    def key_columns(self) -> list[str]:
        timed = [self.every if self.every in CYCLES else "time"] if self.every else []
        return [*timed, *self.by]

    def value_columns(self) -> list[str]:
        measured = [
            column
            if measure == "sum" and normalize_name(column) != "rows"
            else f"{measure}_{column}"
            for measure, column in self.measures()
        ]
        return ["rows", *measured, *(f"distinct_{column}" for column in self.distinct)]

    def config_errors(self, dataset: Dataset) -> ConfigErrors:
        if self.every and not dataset.has_time:
            yield "every", f"dataset {self.dataset} has no time. Give it `time: <column>`."
        if self.every == "minute" and dataset.traits.has_own_time:
            yield "every", f"format {dataset.format} counts by the hour. Use every: hour."
        if self.top and not self.by:
            yield (
                "top",
                "ranks the keys of `by`, and there are none. To rank times, use an sql job.",
            )
        for key, problem in super().config_errors(dataset):
            if key not in ("min", "max"):  # these two take `time`
                yield key, problem

    def as_dataset(self, source: Dataset | None) -> Dataset:
        return table_of(source, timed=self.every not in (None, *CYCLES))

    def drawn(self) -> Plot | None:
        return self.plot

    def expected(self) -> str | dict[str, str] | None:
        return self.expect

    def period(self) -> str | None:
        return self.every
