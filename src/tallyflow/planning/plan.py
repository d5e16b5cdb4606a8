"""The plan of one run. The main process makes it once; rules and cluster jobs only read it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallyflow import state
from tallyflow.inputs import InputFile
from tallyflow.partials import PartialStore

if TYPE_CHECKING:
    from tallyflow.config.root import Config


@dataclass
class JobPlan:
    name: str
    dataset: str | None
    upstream: list[str]
    results: list[str]  # the files that `publish` puts in results/<name>/
    wide_rule: str | None
    reading: str = ""  # the digest of all that changes a partial, but for the file itself
    trial: str = ""
    checksum: str | None = None
    reading_files: dict[str, str] = field(default_factory=dict)  # content digests, by path
    merge_files: dict[str, str] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # of table, plot and check
    pending: list[str] = field(default_factory=list)  # those of the three that must be made
    reason: str = ""
    unread_files: int = 0
    unread_bytes: int = 0
    stored_bytes: int = 0
    large: bool = False  # its merge is too heavy for a login node

    @property
    def store(self) -> PartialStore:
        return PartialStore.of(self.name, self.reading)

    @property
    def folder(self) -> Path:
        return state.RESULTS / self.name


@dataclass
class Shard:
    dataset: str
    jobs: list[str]
    files: int
    bytes: int
    largest: int
    staged: bool


@dataclass
class Plan:
    run_id: str
    folder: str  # holds all that lasts for this run only
    settings: dict[str, Any]
    on_cluster: bool
    threads: int
    pid: int
    jobs: dict[str, JobPlan] = field(default_factory=dict)
    shards: dict[str, Shard] = field(default_factory=dict)
    trials: dict[str, list[str]] = field(default_factory=dict)  # job names by dataset
    report_digest: str = ""
    report_pending: bool = False

    def __post_init__(self) -> None:
        # Too large for every step to load, so they are stored apart and read on demand.
        self._files: dict[str, list[InputFile]] = {}
        self._work: dict[str, list[tuple[InputFile, list[str]]]] = {}

    @cached_property
    def config(self) -> Config:
        from tallyflow.config.root import Config

        return Config.model_validate(self.settings)

    @property
    def path(self) -> Path:
        return Path(self.folder) / "plan.json"

    def marker(self, step: str, name: str = "all") -> Path:
        """The output of a rule: what the step used, what it said, and any fault."""
        return Path(self.folder) / step / f"{name}.json"

    def merged(self, job: str) -> Path:
        """Where a result is put together before it is published."""
        return Path(self.folder) / "merged" / job

    def shards_of(self, job: str) -> list[str]:
        return [name for name, shard in self.shards.items() if job in shard.jobs]

    def is_chained(self, dataset: str) -> bool:
        return dataset not in self.settings.get("datasets", {})

    def set_files(self, dataset: str, files: list[InputFile]) -> None:
        self._files[dataset] = files

    def files(self, dataset: str) -> list[InputFile]:
        if dataset not in self._files:
            stored = state.read_json(self.marker("files", dataset))
            self._files[dataset] = [InputFile(*each) for each in stored]
        return self._files[dataset]

    def set_work(self, shard: str, work: list[tuple[InputFile, list[str]]]) -> None:
        self._work[shard] = work

    def work(self, shard: str) -> list[tuple[InputFile, list[str]]]:
        """A shard's files, each with the jobs that have yet to read it."""
        stored = state.read_json(self.marker("work", shard))
        return [(InputFile(*file), jobs) for file, jobs in stored]

    def save(self) -> None:
        needed = {job.dataset for job in self.jobs.values() if "table" in job.pending}
        for dataset, files in self._files.items():
            if dataset in needed or dataset in self.trials:
                state.write_json(self.marker("files", dataset), files)
        for shard, work in self._work.items():
            state.write_json(self.marker("work", shard), work)
        state.write_whole(self.path, json.dumps(asdict(self), default=str))

    @classmethod
    def load(cls, path: Path) -> Plan:
        plan = cls(**(stored := json.loads(path.read_bytes())))
        plan.jobs = {name: JobPlan(**job) for name, job in stored["jobs"].items()}
        plan.shards = {name: Shard(**shard) for name, shard in stored["shards"].items()}
        return plan
