"""Defines the job that queries datasets and other jobs' tables."""

from typing import Literal

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ComparedJob, table_of
from tallyflow.config.moments import Zone
from tallyflow.config.plot import Plot, PlotOrNone


class Sql(ComparedJob):
    """Runs one DuckDB query in which each dataset's and each other job's name is a table."""

    kind: Literal["sql"]
    query: str
    """One SELECT. It can read or write no file and load no extension."""
    timezone: Zone | None = None
    """The zone in which times are computed and written. Default: that of the first table with time."""
    expect: str | dict[str, str] | None = None
    """`empty`; a CSV file, dataset or job with the rows that the table must have; or values by column, such as `{rows: 12}`."""
    plot: PlotOrNone = None
    """`true` or plot settings, to draw the table."""

    def zone(self) -> str:
        return self.timezone or "UTC"

    def drawn(self) -> Plot | None:
        return self.plot

    def as_dataset(self, source: Dataset | None) -> Dataset:
        return table_of(None, timed=True)

    def expected(self) -> str | dict[str, str] | None:
        return self.expect
