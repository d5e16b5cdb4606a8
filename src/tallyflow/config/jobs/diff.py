"""Defines the job that lists what has changed between two tables."""

from typing import Literal

from tallyflow.config.base import ColumnNames
from tallyflow.config.jobs.base import ComparedJob
from tallyflow.config.moments import Zone


class Diff(ComparedJob):
    """Lists the keys that were added or removed and the cells that changed, with values compared by type."""

    kind: Literal["diff"]
    old: str
    """The earlier dataset, or a job's table."""
    new: str
    """The later one."""
    key: ColumnNames = []
    """The columns that identify a row on both sides. Default: the datasets' `key`."""
    ignore: ColumnNames = []
    """Columns that are not compared, such as the time of a load."""
    timezone: Zone = "UTC"
    """The zone of times without an offset."""
    expect: str | dict[str, str] | None = None
    """`empty`; a CSV file, dataset or job with the rows that the table must have; or values by column, such as `{rows: 12}`."""

    def sources(self) -> dict[str, str]:
        return {"old": self.old, "new": self.new}

    def zone(self) -> str:
        return self.timezone

    def expected(self) -> str | dict[str, str] | None:
        return self.expect
