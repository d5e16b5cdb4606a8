"""A query over datasets and other jobs' tables."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.sql import Sql
from tallyflow.config.root import Config
from tallyflow.config.where import list_files
from tallyflow.errors import TallyError, nearest
from tallyflow.jobs.base import Kind
from tallyflow.jobs.sql.forms import FormChooser, SplitQuery
from tallyflow.plan.heads import Heads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.row_scans import named
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.row_expression import names_the_hour, require_known_function
from tallyflow.plan.sql.tables import tables_named

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging

LONE_QUERY = "query"  # the job of `tallyflow sql` and `tallyflow.sql`


class SqlKind(Kind):
    job: Sql

    def datasets(self, name: str, config: Config) -> list[str]:
        return self._tables(name, config)[0]

    def upstream(self, name: str, config: Config) -> list[str]:
        return self._tables(name, config)[1]

    def _tables(self, name: str, config: Config) -> tuple[list[str], list[str]]:
        """Return the datasets and the jobs that it names. Another job wins a clash of names."""
        datasets, jobs = (
            {each.lower(): each for each in of} for of in (config.datasets, config.jobs)
        )
        if name.lower() in datasets:
            del jobs[name.lower()]
        with named(_place(name)):
            tables = {each.lower(): each for each in _table_names(self.job.query)}
            for key in tables.keys() - jobs.keys() - datasets.keys():
                hint = nearest(key, [each for each in config.names() if each != name])
                raise TallyError(f"unknown dataset or job {tables[key]!r}. {hint}")
        return (
            [datasets[key] for key in tables if key not in jobs],
            [jobs[key] for key in tables if key in jobs],
        )

    def zone(self, name: str, config: Config) -> str:
        """Return the zone of its scans: its own, or that of the first job that it reads with one."""
        zones = (config.jobs[each].zone() for each in self.upstream(name, config))
        return self.job.timezone or next((each for each in zones if each != "UTC"), "UTC")

    def split(self, name: str, config: Config, root: Path, heads: Heads) -> SplitQuery:
        datasets, zone = self.datasets(name, config), self.zone(name, config)
        with named(_place(name)):
            for node in tree.all_nodes(tree.parse_query(self.job.query)) if datasets else ():
                require_known_function(node)
            return FormChooser(config, root, heads, datasets, zone).split(self.job.query)

    def plan(self, name: str, config: Config, root: Path, heads: Heads) -> JobPlan:
        forms = self.split(name, config, root, heads).forms
        nodes = list(tree.all_nodes(tree.parse_query(self.job.query)))
        is_sampled = any(each.get("sample") and not each["sample"]["repeatable"] for each in nodes)
        is_volatile = is_sampled or any(map(functions.changes_between_runs, nodes))
        tables = ", ".join([*self.datasets(name, config), *self.upstream(name, config)])
        steps = [each.describe() for each in forms]
        steps.append(
            f"run {'the rest of ' * bool(forms)}the query in DuckDB, on {tables or 'no table'}"
        )
        scans = {each.scan.key: each.scan for each in forms}
        return JobPlan(tuple(scans.values()), self.finish(*steps, is_volatile=is_volatile))

    def may_name_files(self, name: str, config: Config) -> bool:
        datasets = map(config.dataset, self.datasets(name, config))
        return any(each.lookup or each.manifest or list_files(each.where) for each in datasets)

    def users_of_the_hour(self) -> list[str]:
        return ["the query"] * names_the_hour(tree.parse_query(self.job.query))

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        return 3000, 900 + stored / 5e6, 4 * stored

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.sql.merge import merge

        split = self.split(merging.name, merging.config, merging.root, merging.heads)
        zone = self.zone(merging.name, merging.config) if split.forms else self.job.timezone
        merge(split, zone, merging)


def _place(name: str) -> str:
    """Return where a message places a fault in the job's query."""
    return name if name == LONE_QUERY else f"jobs.{name}.query"


@lru_cache(maxsize=256)
def _table_names(query: str) -> tuple[str, ...]:
    return tuple(use["table_name"] for use in tables_named(tree.parse_query(query)))


KIND = SqlKind
