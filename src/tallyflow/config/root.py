"""The whole config, and the checks that span its parts."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from tallyflow.config.base import Model, mistake
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.kinds.base import Job, ScanJob
from tallyflow.kinds.collisions import Collisions
from tallyflow.kinds.mapreduce import MapReduce
from tallyflow.kinds.rows import Rows
from tallyflow.kinds.sql import Sql
from tallyflow.kinds.tally import Tally

AnyJob = Tally | Rows | Collisions | MapReduce | Sql
NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"


class Scratch(Model):
    """Node-local disk, for staged inputs and for what Spark and sorts spill."""

    dir: str | None = None
    """Where the private folders go; `$VARIABLES` expand on the node. Default: `$TMPDIR`."""
    budget_mb: PositiveInt = 20_000
    """The most that one scan stages. A file that does not fit is read in place."""


class Cluster(Model):
    """How work is cut up under `--profile slurm`. Account and partition are in the profile."""

    cores_per_job: PositiveInt = 4
    """The cores that each scan, and each other heavy job, asks for."""
    max_cores: PositiveInt = 16
    """The most cores that the workflow holds at once."""
    min_shard_mb: float = Field(default=500, gt=0)
    """Input is not cut into shards smaller than this, since each one waits in the queue."""


class Spark(Model):
    """Where collision jobs run. Default: a local session on the rule's cores."""

    nodes: PositiveInt = 1
    """Under SLURM, run a private standalone Spark over this many nodes."""
    master: str | None = None
    """An existing cluster, such as `spark://host:7077`, that sees this folder and this Python."""
    conf: dict[str, str] = {}
    """Spark properties; they override tallyflow's own."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.master and self.nodes > 1:
            raise mistake("set either master or nodes, not both.")
        return self


class Config(Model):
    """The top level."""

    datasets: dict[str, Dataset] = {}
    """The inputs, by name."""
    jobs: dict[str, Annotated[AnyJob, Field(discriminator="kind")]] = Field(min_length=1)
    """The questions, by name. Each writes `results/<name>/`."""
    scratch: Scratch = Field(default_factory=Scratch)
    """Node-local disk."""
    cluster: Cluster = Field(default_factory=Cluster)
    """Sizes of SLURM jobs."""
    spark: Spark = Field(default_factory=Spark)
    """Where collision jobs run."""
    demo: bool = False
    """Write the demo's synthetic inputs to `demo_data/` first."""

    @model_validator(mode="before")
    @classmethod
    def _plain_names(cls, given: Any) -> Any:
        for section in ("datasets", "jobs"):
            entries = given.get(section) if isinstance(given, dict) else None
            seen: set[str] = set()
            for name in map(str, entries if isinstance(entries, dict) else ()):
                if not re.fullmatch(NAME, name):
                    raise mistake("use only letters, digits, _ and - in a name.", section, name)
                if name.lower() in seen:
                    raise mistake("differs from another name in letter case only.", section, name)
                seen.add(name.lower())
        return given

    @model_validator(mode="after")
    def _jobs_fit(self) -> Self:
        sources = [*self.datasets, *(n for n, j in self.jobs.items() if isinstance(j, MapReduce))]
        for name, job in self.jobs.items():
            if isinstance(job, ScanJob):
                if job.dataset not in sources:
                    problem = f"unknown dataset {job.dataset!r}. {nearest(job.dataset, sources)}"
                    raise mistake(problem, "jobs", name, "dataset")
                for key, problem in job.misfits(self.dataset(job.dataset)):
                    raise mistake(problem, "jobs", name, key)
        return self

    def dataset(self, name: str) -> Dataset:
        """A dataset of the config, or the output of the map/reduce job of that name."""
        return self.datasets.get(name) or Dataset(files=[], format="lines")

    def job(self, name: str) -> Job:
        return self.jobs[name]

    def scan_job(self, name: str) -> ScanJob:
        job = self.jobs[name]
        assert isinstance(job, ScanJob)
        return job

    def upstream(self) -> dict[str, list[str]]:
        """For each job, the jobs whose results it reads; a job comes after those."""
        needs = {n: job.upstream(n, self.datasets, self.jobs) for n, job in self.jobs.items()}
        try:
            return {name: needs[name] for name in TopologicalSorter(needs).static_order()}
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise TallyError(f"jobs: these read each other in a cycle: {cycle}.") from None
