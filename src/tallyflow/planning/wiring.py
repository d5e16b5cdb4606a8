"""The plan as the rules see it: which of them apply, what they wait for, what they ask for."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tallyflow import WORKFLOW, state
from tallyflow.cluster import slurm
from tallyflow.errors import TallyError, explain_os_error
from tallyflow.messages import complain
from tallyflow.planning import invocation, sizing
from tallyflow.planning.plan import JobPlan
from tallyflow.planning.session import CLUSTER_CORES, open_plan
from tallyflow.results import folder

Inputs = list[str]


class Wiring:
    """Rules exist only for what the plan found out of date, and all take the plan as an input.

    So Snakemake's own rerun triggers, which miss an input replaced by an older one, decide nothing.
    """

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        try:
            self.plan = plan = open_plan(workflow, config)
        except (TallyError, OSError) as error:
            complain(explain_os_error(error) if isinstance(error, OSError) else str(error))
            sys.exit(1)
        self.threads = plan.threads
        self.wanted = str(plan.path)
        self.environment = str(WORKFLOW / "environment.yaml")
        self._slurm_extra = invocation.user_slurm_extra(workflow) if plan.on_cluster else ""

    def command(self, step: str, name: str = "all", sized: bool = False) -> str:
        script = shlex.join([sys.executable, str(WORKFLOW / "scripts" / "step.py")])
        literal = script.replace("{", "{{").replace("}", "}}")
        asked = "--mem-mb {resources.mem_mb} --runtime {resources.runtime} " if sized else ""
        return (
            f"exec {literal} {step} {name} --threads {{threads}} {asked}--log {{log:q}} {{input:q}}"
        )

    def marker(self, step: str, name: str = "all") -> str:
        return str(self.plan.marker(step, name))

    def log(self, step: str, name: str = "") -> str:
        return str(state.LOGS / name / f"{step}.log")

    # Which jobs and shards each rule applies to.

    def pending(self, product: str) -> list[JobPlan]:
        return [job for job in self.plan.jobs.values() if product in job.pending]

    def jobs_for(self, product: str) -> str:
        return _one_of(job.name for job in self.pending(product))

    def jobs_merged(self, large: bool) -> str:
        jobs = self.pending("table")
        return _one_of(job.name for job in jobs if (job.large and not job.wide_rule) == large)

    def results(self, job: JobPlan) -> list[str]:
        return [str(job.folder / name) for name in job.results]

    # What each rule waits for.

    def for_all(self) -> Inputs:
        if not self.plan.report_pending:
            return [str(state.REPORT)]
        return [self.marker("verdict" if self.pending("check") else "cleanup")]

    def for_chained_trial(self, wildcards: Any) -> Inputs:
        return self._tables([wildcards.dataset])

    def for_stage(self, wildcards: Any) -> Inputs:
        dataset = self.plan.shards[wildcards.shard].dataset
        return self._trial(dataset) + self._tables(
            [dataset] if self.plan.is_chained(dataset) else []
        )

    def for_scan(self, wildcards: Any) -> Inputs:
        staged = self.plan.shards[wildcards.shard].staged
        return self.for_stage(wildcards) + [self.marker("stage", wildcards.shard)] * staged

    def for_verify(self, wildcards: Any) -> Inputs:
        job = self.plan.jobs[wildcards.job]
        scans = [self.marker("scan", shard) for shard in self.plan.shards_of(job.name)]
        return self._trial(job.dataset or "") + scans + self._tables(job.upstream)

    def for_aggregate(self, wildcards: Any) -> Inputs:
        job = self.plan.jobs[wildcards.job]
        if job.dataset is None:
            return self._tables(job.upstream)
        return [self.marker(job.wide_rule or "verify", job.name)]

    def for_report(self) -> Inputs:
        files = {
            "table": folder.TABLE_FILES,
            "plot": folder.PLOT_FILES,
            "check": folder.CHECK_FILES,
        }
        return [str(job.folder / files[each][0]) for each in files for job in self.pending(each)]

    def report_path(self) -> str:
        """Where the report is current, the rule must not match it."""
        return str(state.REPORT) if self.plan.report_pending else self.marker("report")

    def _trial(self, dataset: str) -> Inputs:
        if dataset not in self.plan.trials:
            return []
        return [
            self.marker("trial_chained", dataset)
            if self.plan.is_chained(dataset)
            else self.marker("trial")
        ]

    def _tables(self, jobs: list[str]) -> Inputs:
        return [str(state.RESULTS / job / "table.parquet") for job in jobs]

    # What each heavy rule asks for.

    def spark_nodes(self) -> int:
        return self.plan.config.spark.nodes if self.plan.on_cluster else 1

    def collide_threads(self) -> int:
        if not self.plan.on_cluster:
            return self.threads
        return max(1, min(self.threads, self.plan.config.cluster.max_cores // self.spark_nodes()))

    def resources(self, step: str) -> dict[str, Any]:
        def asked(field: str) -> Callable[[Any, int], Any]:
            return lambda wildcards, attempt: getattr(
                sizing.demand(self.plan, step, wildcards[0], attempt), field
            )

        def slurm_extra(wildcards: Any) -> str:
            disk_mb = asked("disk_mb")(wildcards, 1)
            # SLURM refuses --tmp for good on nodes that do not declare their disk.
            fits = 0 < disk_mb <= slurm.declared_scratch_mb()
            return f"{self._slurm_extra} {f'--tmp={disk_mb}' if fits else ''}".strip()

        resources: dict[str, Any] = {field: asked(field) for field in sizing.Demand._fields}
        if self.plan.on_cluster:
            nodes = self.spark_nodes() if step == "collide" else 1
            most = self.plan.config.cluster.max_cores
            resources[CLUSTER_CORES] = lambda wildcards, threads: min(most, threads * nodes)
            resources["slurm_extra"] = slurm_extra
            if nodes > 1:
                resources |= {"nodes": nodes, "tasks": nodes}
        return resources


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"
