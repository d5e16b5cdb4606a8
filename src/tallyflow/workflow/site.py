"""Finds what a cluster allows. It is asked once, so that a job sizes itself as it was submitted."""

import json
import os
from typing import NamedTuple

from tallyflow.engines.slurm.limits import Limits, SubmitTarget, limits_at
from tallyflow.stages import sizing
from tallyflow.stages.run import Run
from tallyflow.workflow.invocation import CLUSTER_RESOURCES, Invocation

VARIABLE = "TALLYFLOW_SITE"


class ClusterSite(NamedTuple):
    """Holds a cluster's limits for one job, and whether its scratch folder is in memory."""

    limits: Limits = Limits()
    scratch_in_memory: bool = False

    @classmethod
    def of(cls, run: Run, call: Invocation) -> "ClusterSite":
        """Ask the cluster in the main process, and pass the answer on in the environment."""
        if call.in_main_process:
            limits = limits_at(_destination(call), run.config.cluster.cores_per_job)
            os.environ[VARIABLE] = json.dumps(cls(limits, sizing.chose_memory_for_scratch(run)))
        numbers, in_memory = json.loads(os.environ.get(VARIABLE) or json.dumps(cls()))
        return cls(Limits(*numbers), in_memory)

    def demand(self, need: sizing.Need, attempt: int, cores: int) -> sizing.Demand:
        """Return what a job asks for to meet its need, within the cluster's limits."""
        memory, seconds, disk = need
        if self.scratch_in_memory:
            memory, disk = memory + disk / sizing.MB, 0
        wanted, limits = sizing.demand((memory, seconds, disk), attempt), self.limits
        return wanted._replace(
            mem_mb=min(wanted.mem_mb, limits.mem_mb, limits.mem_mb_per_core * cores),
            runtime=min(wanted.runtime, limits.minutes),
        )


def _destination(call: Invocation) -> SubmitTarget:
    def chosen(resource: str, variable: str) -> str:
        return call.default_resource(resource) or os.environ.get(variable, "")

    return SubmitTarget(
        max(map(call.default_resource, CLUSTER_RESOURCES)),
        chosen("slurm_partition", "SBATCH_PARTITION"),
        chosen("slurm_account", "SBATCH_ACCOUNT"),
        chosen("qos", "SBATCH_QOS"),
    )
