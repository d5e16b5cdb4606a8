"""A query over other jobs' tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.sql import Sql
from tallyflow.config.root import Config
from tallyflow.errors import TallyError, nearest
from tallyflow.jobs.base import Kind
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.row_scans import named
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.tables import tables_named

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


class SqlKind(Kind):
    job: Sql

    def datasets(self, name: str, config: Config) -> list[str]:
        return []

    def upstream(self, name: str, config: Config) -> list[str]:
        by_lower_case, found = {each.lower(): each for each in config.jobs}, []
        with named(f"jobs.{name}.query"):
            for use in tables_named(tree.parse_query(self.job.query)):
                if (table := use["table_name"]).lower() not in by_lower_case:
                    others = [each for each in config.jobs if each != name]
                    raise TallyError(f"unknown job {table!r}. {nearest(table, others)}")
                found.append(by_lower_case[table.lower()])
        return list(dict.fromkeys(found))

    def plan(self, name: str, config: Config, root: Path) -> JobPlan:
        nodes = tree.all_nodes(tree.parse_query(self.job.query))
        is_volatile = any(map(functions.changes_between_runs, nodes))
        tables = ", ".join(self.upstream(name, config)) or "no table"
        return JobPlan(
            (), self.finish(f"run the query in DuckDB, on {tables}", is_volatile=is_volatile)
        )

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        return 3000, 900, 0

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.sql.merge import merge

        merge(self.job, merging)


KIND = SqlKind
