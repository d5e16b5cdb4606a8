"""A query over other jobs' tables."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Literal

from tallyflow.config.moments import Zone
from tallyflow.config.plot import Plot, PlotOrNone
from tallyflow.kinds.base import Job

if TYPE_CHECKING:
    from tallyflow.results.merging import Merging


class Sql(Job):
    """Runs one DuckDB query in which each other job's table is a view under the job's name."""

    kind: Literal["sql"]
    query: str
    """One SELECT. It can read or write no file and load no extension."""
    timezone: Zone | None = None
    """The zone in which times are computed and written. Default: that of the first table with time."""
    plot: PlotOrNone = None
    """`true` or plot settings, to draw the table."""

    def upstream(self, name: str, datasets: Collection[str], jobs: Mapping[str, Job]) -> list[str]:
        from tallyflow.kinds.sql.tables import tables_in

        return tables_in(self.query, name, jobs)

    def merge(self, merging: Merging) -> None:
        from tallyflow.kinds.sql.merge import merge

        merge(self, merging)

    def drawn(self) -> Plot | None:
        return self.plot
