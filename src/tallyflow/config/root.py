"""Defines the whole config, and the checks that span its parts."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from tallyflow.about import STATE_FOLDER
from tallyflow.config.base import Model, mistake
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import EMPTY_TABLE, RowJob, ScanJob
from tallyflow.config.jobs.buckets import CYCLES, Buckets
from tallyflow.config.jobs.collisions import Collisions
from tallyflow.config.jobs.diff import Diff
from tallyflow.config.jobs.export import Export
from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.config.jobs.profile import Profile
from tallyflow.config.jobs.rows import ControlRows, Rows
from tallyflow.config.jobs.sql import Sql
from tallyflow.config.jobs.tally import Tally
from tallyflow.config.jobs.validate import Validate
from tallyflow.config.where import conditions_of, list_files
from tallyflow.errors import nearest

AnyJob = Tally | Rows | Profile | Validate | Collisions | MapReduce | Sql | Diff | Export
NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"


def _folder(path: str) -> str:
    if re.search(r"[{}<>\n]", path) or os.path.normpath(path) in (".", "..", "/"):
        raise mistake("name a folder of its own, without { } < or >.")
    return os.path.normpath(path)


Folder = Annotated[str, AfterValidator(_folder)]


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


def _scheduler_address(address: str) -> str:
    if not re.fullmatch(r"\w+://\S+|\S+:\d+", address):
        raise mistake("give the scheduler's address, such as tcp://host:8786.")
    return address


class Dask(Model):
    """Where the scans run. Default: on this machine's threads, which opens no port."""

    scheduler: Annotated[str, AfterValidator(_scheduler_address)] | None = None
    """An existing cluster, such as `tcp://host:8786`, whose workers see the inputs and have this tallyflow."""


class Config(Model):
    """A config names its inputs in `datasets`, and what to ask of them in `jobs`."""

    title: str | None = None
    """Heads the report."""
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
    dask: Dask = Field(default_factory=Dask)
    """Where the scans run."""
    memory_mb: PositiveInt | None = None
    """The memory for merges and queries on this machine. Default: half of it; an eighth on a login node."""
    spare_cache_mb: NonNegativeInt | None = None
    """The room for cached columns, and for partials that no job uses. Default: 10 GB, or a tenth of the free disk if less."""
    results: Folder = "results"
    """The folder for the results."""
    logs: Folder = "logs/tallyflow"
    """The folder for the logs, which is made private."""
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
        readers = {name: job for name, job in self.jobs.items() if isinstance(job, ScanJob)}
        for name, reader in self.jobs.items():
            for key, source in reader.sources().items():
                if source not in self.names():
                    hint = nearest(source, [other for other in self.names() if other != name])
                    raise mistake(f"unknown dataset {source!r}. {hint}", "jobs", name, key)
        for name in readers:
            chain = [name]
            while (read := self.dataset_of(chain[-1])) in self.jobs.keys() - self.datasets.keys():
                if read in chain:
                    cycle = " -> ".join([*chain, read])
                    raise mistake(f"these read each other in a cycle: {cycle}.", "jobs")
                chain.append(read or "")
        for name, job in readers.items():
            errors = list(job.config_errors(self.dataset(job.dataset)))
            if isinstance(job, RowJob) and (buckets := self.buckets_of(job.dataset)):
                errors += buckets.cuts_by(job, list(conditions_of(job.where).items()))
            for key, problem in errors:
                raise mistake(problem, "jobs", name, key)
        return self

    @model_validator(mode="after")
    def _exports_fit(self) -> Self:
        taken = {self.results: "results", self.logs: "logs", STATE_FOLDER: "the cache"}
        taken |= {f"history/{n}": f"{n}'s history" for n, own in self.datasets.items() if own.keep}
        for name, job in self.jobs.items():
            if not isinstance(job, Export):
                continue
            others = [other for other in self.jobs if other != name]
            for other in (other for other in job.requires if other not in others):
                raise mistake(
                    f"unknown job {other!r}. {nearest(other, others)}", "jobs", name, "requires"
                )
            rules = self.jobs.get(job.without or "")
            if job.without and not (isinstance(rules, Validate) and rules.dataset == job.dataset):
                raise mistake(f"name a validate job on {job.dataset}.", "jobs", name, "without")
            for folder in job.folders():
                for other, owner in taken.items():
                    if Path(folder).is_relative_to(other) or Path(other).is_relative_to(folder):
                        problem = (
                            f"{folder} overlaps {other}, the folder of {owner}. Choose another."
                        )
                        raise mistake(problem, "jobs", name, "to")
                taken[folder] = name
        return self

    def buckets_of(self, name: str) -> Buckets | None:
        """Return the buckets of time that the rows of a dataset or table stand for, if any."""
        if name in self.datasets or not isinstance(job := self.jobs[name], RowJob):
            return None
        if isinstance(job, Rows):
            return self.buckets_of(job.dataset)
        period = job.period()
        if period == "hour" and self.dataset(job.dataset).traits.has_own_time:
            return None  # the input is no finer, and its hours are never cut
        return Buckets(name, period, job.zone()) if period and period not in CYCLES else None

    def with_layouts_read(self, root: Path) -> Self:
        """Return the config with the content of each layout file in place of its name."""
        datasets = {name: dataset.with_layout_read(root) for name, dataset in self.datasets.items()}
        return self.model_copy(update={"datasets": datasets})

    def with_implied_jobs(self, root: Path) -> Self:
        implied = {
            key: further
            for name, job in self.jobs.items()
            for key, further in job.implied_jobs(name, self.names(), root).items()
        }
        for name, job in self.jobs.items():
            if (control := self.control_of(name)) and control not in self.jobs:
                implied[control] = self._control_rows(name, str(job.expected()))
        return self.model_copy(update={"jobs": self.jobs | implied}) if implied else self

    def control_of(self, name: str) -> str | None:
        """Return the job whose table a job's `expect` stands for. A dataset is read by an implied one."""
        expected = self.jobs[name].expected()
        if not isinstance(expected, str) or expected == EMPTY_TABLE:
            return None
        if expected in self.datasets:
            return f"{name}.expected"
        return expected if expected in self.jobs else None

    def _control_rows(self, name: str, dataset: str) -> ControlRows:
        job, from_path = self.jobs[name], self.datasets[dataset].from_path
        keys = job.key_columns() or list(re.compile(from_path or "").groupindex)
        title = f"The control figures for {job.title or name}"
        return ControlRows(
            kind="rows",
            dataset=dataset,
            select=keys,
            timezone=job.zone(),
            title=title,
            report=False,
        )

    def dataset(self, name: str) -> Dataset:
        """Return a dataset of the config, or the output of the job of that name."""
        if name in self.datasets:
            return self.datasets[name]
        return self.table_of(name)

    def table_of(self, name: str) -> Dataset:
        """Return a job's output as a dataset."""
        source = self.dataset_of(name)
        return self.jobs[name].as_dataset(self.dataset(source) if source else None)

    def dataset_of(self, name: str) -> str | None:
        job = self.jobs[name]
        return job.dataset if isinstance(job, ScanJob) else None

    def names(self) -> list[str]:
        return [*self.jobs, *self.datasets]

    def named_files(self) -> list[str]:
        """Return the files that the config names for another purpose, and that are therefore never data."""
        named: list[object] = [dataset.manifest for dataset in self.datasets.values()]
        for dataset in self.datasets.values():
            named += list_files(dataset.where)
        for job in self.jobs.values():
            named += job.other_files()
        return [path for path in named if isinstance(path, str)]
