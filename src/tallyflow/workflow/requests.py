"""Works out the cores, memory, time and scratch that the heavy rules ask for."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from tallyflow.stages import sizing
from tallyflow.stages.inventory import Inventory, is_staged
from tallyflow.stages.run import Run
from tallyflow.system import allocation, machine
from tallyflow.workflow.invocation import Invocation
from tallyflow.workflow.markers import Markers
from tallyflow.workflow.site import ClusterSite

HELD_CORES = "tallyflow_cores"
STAGING_SHARE = 0.25  # the most of a job's time limit


class Requests:
    """Gives the rules their threads and resources, and chooses the rule that merges a job."""

    def __init__(
        self,
        run: Run,
        call: Invocation,
        markers: Markers,
        inventories: dict[str, Inventory | None],
        site: ClusterSite,
    ) -> None:
        self.run, self.call, self.markers, self.inventories = run, call, markers, inventories
        self.site = site
        self.most_cores = (
            run.config.cluster.max_cores if run.on_cluster else machine.cores(call.cores)
        )
        self.capped = run.on_cluster or self.most_cores < call.cores
        if self.capped and call.in_main_process:
            call.limit(HELD_CORES, self.most_cores)
        if call.in_main_process:  # two datasets may be on one host
            call.limit("tallyflow_downloads", 1)

    def merge_rule(self, job: str) -> str:
        rule = self.run.kind(job).merge_rule
        return "aggregate_large" if rule == "aggregate" and self._is_large(job) else rule

    def _is_large(self, job: str) -> bool:
        """Tell whether the job's merge is too heavy for a login node."""
        if not self.run.on_cluster:
            return False
        datasets = self.run.datasets_of(job)
        inventories = list(map(self.inventories.get, datasets))
        if datasets and sizing.has_large_merge(self.run, job, inventories):
            return True
        upstream = self.run.upstream[job] if self.run.config.jobs[job].kind == "sql" else []
        return sizing.are_large_tables(self.run, upstream) or any(map(self._is_large, upstream))

    def nodes(self, rule: str) -> int:
        return self.run.config.spark.nodes if self.run.on_cluster and rule == "collide" else 1

    def threads(self, rule: str) -> int:
        return max(1, min(self.run.threads, self.most_cores // self.nodes(rule)))

    def scan_threads(self, wildcards: Any) -> int:
        """Return a scan's threads. On this machine, the shards that are read in place share the cores."""
        if self.run.on_cluster or is_staged(self.run, wildcards.dataset):
            return self.threads("scan")
        shards: int = self.markers.wanted_plan(wildcards.dataset).read()["shards"]
        return max(1, min(self.threads("scan"), self.most_cores // shards))

    def local_memory(self, _: Any, threads: int) -> int:
        """Return a local step's share of the memory, beside the steps that run with it."""
        share = machine.memory_share_mb(self.run.config.memory_mb, self.run.on_cluster)
        return share if self.run.on_cluster else share * threads // self.most_cores

    def resources(self, rule: str) -> dict[str, Any]:
        def asked(field: str) -> Callable[[Any, int], Any]:
            return lambda wildcards, attempt: getattr(self._demand(rule, wildcards, attempt), field)

        def slurm_extra(wildcards: Any) -> str:
            disk_mb = asked("disk_mb")(wildcards, 1)
            # SLURM refuses --tmp for good on nodes that do not declare their disk.
            fits = 0 < disk_mb <= allocation.declared_scratch_mb()
            own = self.call.default_resource("slurm_extra")
            return f"{own} {f'--tmp={disk_mb}' if fits else ''}".strip()

        nodes = self.nodes(rule)
        resources: dict[str, Any] = {"mem_mb": self.local_memory}
        if self.run.on_cluster:
            resources = {field: asked(field) for field in sizing.Demand._fields}
            resources["slurm_extra"] = slurm_extra
        if self.capped:
            resources[HELD_CORES] = lambda _, threads: min(self.most_cores, threads * nodes)
        return resources | ({"nodes": nodes, "tasks": nodes} if nodes > 1 else {})

    def _demand(self, rule: str, wildcards: Any, attempt: int) -> sizing.Demand:
        """Snakemake asks again just before it submits a job, when the plan and forecast exist."""
        if rule in ("stage", "scan"):
            return self._shard_demands(wildcards.dataset, int(wildcards.shard), attempt)[rule]
        inventories = filter(None, map(self._plan, self.run.datasets_of(wildcards.job)))
        need = sizing.merge_need(self.run, wildcards.job, list(inventories))
        return self.site.demand(need, attempt, self.threads(rule))

    def _shard_demands(self, dataset: str, shard: int, attempt: int) -> dict[str, sizing.Demand]:
        """Return what staging and scanning ask for. They share a cluster job, so their times add up."""
        needs = (
            sizing.shard_need(self.run, self._plan(dataset), shard, s) for s in ("stage", "scan")
        )
        stage, scan = (self.site.demand(need, attempt, self.threads("scan")) for need in needs)
        limit = self.site.limits.minutes
        most_staging = int(STAGING_SHARE * limit) if is_staged(self.run, dataset) else 0
        staging = min(stage.runtime, most_staging)
        return {
            "stage": stage._replace(runtime=staging),
            "scan": scan._replace(runtime=min(scan.runtime, limit - staging)),
        }

    def _plan(self, dataset: str) -> Inventory | None:
        path = Path(self.markers.of_dataset("plan.json", dataset))
        return _load(path, path.stat().st_mtime_ns) if path.exists() else None


@lru_cache(maxsize=8)
def _load(path: Path, version: int) -> Inventory | None:
    return Inventory.load(path)
