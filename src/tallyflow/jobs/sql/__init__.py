"""Runs a query over datasets and other jobs' tables."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.sql import Sql
from tallyflow.config.root import Config
from tallyflow.config.where import list_files
from tallyflow.errors import TallyError, nearest
from tallyflow.jobs.base import JobKind
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.nodes import Project
from tallyflow.plan.passes import optimized
from tallyflow.plan.query_plan import QueryPlan
from tallyflow.plan.reads import plain_plan
from tallyflow.plan.row_scans import named, plan_rows
from tallyflow.plan.scan import Filter, Scan
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.predicates import split_condition
from tallyflow.plan.sql.row_expression import names_the_hour, require_known_function

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging

LONE_QUERY = "query"  # the job of `tallyflow sql` and `tallyflow.sql`


class SqlKind(JobKind):
    """Plans and merges an `sql` job."""

    job: Sql

    def datasets(self, name: str, config: Config) -> list[str]:
        return self._tables(name, config)[0]

    def upstream(self, name: str, config: Config) -> list[str]:
        return self._tables(name, config)[1]

    def _tables(self, name: str, config: Config) -> tuple[list[str], list[str]]:
        """Return the datasets and the jobs that it names. Another job wins a clash of names."""
        datasets, jobs = (
            {key.lower(): key for key in section} for section in (config.datasets, config.jobs)
        )
        if name.lower() in datasets:
            del jobs[name.lower()]
        with named(_place(name)):
            tables = {table.lower(): table for table in _table_names(self.job.query)}
            for key in tables.keys() - jobs.keys() - datasets.keys():
                hint = nearest(key, [other for other in config.names() if other != name])
                raise TallyError(f"unknown dataset or job {tables[key]!r}. {hint}")
        return (
            [datasets[key] for key in tables if key not in jobs],
            [jobs[key] for key in tables if key in jobs],
        )

    def zone(self, name: str, config: Config) -> str:
        """Return the zone of the scans: the job's own, or else the first other than UTC of the jobs it reads."""
        zones = (config.jobs[job].zone() for job in self.upstream(name, config))
        return self.job.timezone or next((zone for zone in zones if zone != "UTC"), "UTC")

    def with_query(self, sql: str) -> SqlKind:
        return SqlKind(self.job.model_copy(update={"query": sql}))

    def plain_plan(self, name: str, config: Config, heads: DatasetHeads) -> QueryPlan:
        """Return the plan of its query before any pass."""
        datasets = {dataset: config.datasets[dataset] for dataset in self.datasets(name, config)}
        jobs = {
            job: [*config.jobs[job].key_columns(), *config.jobs[job].value_columns()]
            for job in self.upstream(name, config)
        }
        with named(_place(name)):
            for node in tree.all_nodes(tree.parse_query(self.job.query)) if datasets else ():
                require_known_function(node)
            return plain_plan(self.job.query, datasets, jobs, heads)

    def scans(self, name: str, plan: QueryPlan, config: Config, root: Path) -> dict[str, Scan]:
        """Return the scan for the table of each read."""
        scans, zone = dict[str, Scan](), self.zone(name, config)
        for read in plan.reads:
            dataset = config.datasets[read.dataset]
            with named(_place(name)):
                where = split_condition(read.condition, dataset) if read.condition else Filter()
                scan = plan_rows(read.dataset, dataset, read.output, where, zone, root)
            scans[read.table] = replace(scan, keeps_empty_text=dataset.traits.is_nested)
        return scans

    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan:
        plain = self.plain_plan(name, config, heads)
        nodes = list(tree.all_nodes(plain.written))
        is_sampled = any(node.get("sample") and not node["sample"]["repeatable"] for node in nodes)
        is_volatile = is_sampled or any(map(functions.changes_between_runs, nodes))

        def job_plan(plan: QueryPlan) -> JobPlan:
            scans = self.scans(name, plan, config, root)
            forms = (
                f"{r.table} is the scan {scans[r.table].key[:8]}, since {r.reason}"
                for r in plan.reads
            )
            finish = self.finish(*str(plan).splitlines(), *forms, is_volatile=is_volatile)
            distinct = tuple({(scan.dataset, scan.key): scan for scan in scans.values()}.values())
            return JobPlan(distinct, replace(finish, query=plan))

        split = optimized(plain)
        if split.rest == plain.rest and all(isinstance(r.output, Project) for r in split.reads):
            return job_plan(split)
        return replace(job_plan(split), plain=job_plan(optimized(plain, is_plain=True)))

    def may_name_files(self, name: str, config: Config) -> bool:
        datasets = map(config.dataset, self.datasets(name, config))
        return any(d.lookup or d.manifest or list_files(d.where) for d in datasets)

    def users_of_the_hour(self) -> list[str]:
        return ["the query"] if names_the_hour(tree.parse_query(self.job.query)) else []

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        return 3000, 900 + stored / 5e6, 4 * stored

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.sql.merge import merge

        plan = merging.plan.finish.query
        assert plan
        scans = self.scans(merging.name, plan, merging.config, merging.root)
        zone = self.zone(merging.name, merging.config) if plan.reads else self.job.timezone
        merge(plan, scans, zone, merging)


def _place(name: str) -> str:
    """Return where a message places a fault in the job's query."""
    return name if name == LONE_QUERY else f"jobs.{name}.query"


@lru_cache(maxsize=256)
def _table_names(query: str) -> tuple[str, ...]:
    return tuple(table["table_name"] for table in tree.tables_named(tree.parse_query(query)))


KIND = SqlKind
