"""A query over other jobs' tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tallyflow.config.jobs.sql import Sql
from tallyflow.config.root import Config
from tallyflow.jobs.base import Kind
from tallyflow.jobs.sql.tables import tables_in

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


class SqlKind(Kind):
    job: Sql

    def upstream(self, name: str, config: Config) -> list[str]:
        return tables_in(self.job.query, name, config.jobs)

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        return 3000, 900, 0

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.sql.merge import merge

        merge(self.job, merging)


KIND = SqlKind
