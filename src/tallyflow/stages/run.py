"""What every stage is given."""

import os
import secrets
import time
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from tallyflow.config.root import Config
from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.jobs import kind_of
from tallyflow.jobs.base import Kind
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.sql import memo
from tallyflow.store.results import CHECK_FILES, PLOT_FILES, TABLE_FILES, ResultFolder
from tallyflow.store.workspace import Workspace


def new_id() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(3)}"


@dataclass
class Run:
    root: Path
    config: Config
    sources: list[str] = field(default_factory=list)  # the config's files, which are never data
    console: Console = field(default_factory=Console)
    threads: int = 1
    mem_mb: int = 1000
    on_cluster: bool = False
    owner: int = field(default_factory=os.getpid)  # scratch folders end with this process
    log: Path = Path(os.devnull)  # for what other programs print

    def __post_init__(self) -> None:
        self.config = self.config.with_implied_jobs(self.root)
        memo.keep_in(self.workspace.state)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.root, self.config.results, self.config.logs)

    @cached_property
    def upstream(self) -> dict[str, list[str]]:
        """Return, for each job, the jobs whose results it reads; a job comes after those."""
        needs = {name: self.kind(name).upstream(name, self.config) for name in self.config.jobs}
        try:
            return {name: needs[name] for name in TopologicalSorter(needs).static_order()}
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise TallyError(f"jobs: these read each other in a cycle: {cycle}.") from None

    def load_kernels(self) -> None:
        """Load the compiled loops. Here, and not at their first use, a compilation can be announced and kept."""
        from tallyflow.kernels.compiled import loops

        loops.load(self.workspace.state / "kernels", self.console)

    def listed_datasets(self) -> list[str]:
        """Return the datasets that some job reads, but for the outputs of other jobs."""
        return [name for name in self.config.datasets if self.jobs_on(name)]

    def datasets_of(self, job: str) -> list[str]:
        """Return the datasets that a job scans."""
        return self.kind(job).datasets(job, self.config)

    def jobs_on(self, dataset: str) -> list[str]:
        return [name for name in self.config.jobs if dataset in self.datasets_of(name)]

    def scanned_datasets(self) -> list[str]:
        """Return all that some job scans, the outputs of other jobs too."""
        return list(
            dict.fromkeys(each for job in self.config.jobs for each in self.datasets_of(job))
        )

    def plan(self, job: str) -> JobPlan:
        """Return the job's plan, made anew, since it has the digests of the files that the job names."""
        return self.kind(job).plan(job, self.config, self.root)

    def kind(self, job: str) -> Kind:
        return kind_of(self.config.jobs[job])

    def result(self, job: str) -> ResultFolder:
        return self.workspace.result(job)

    def table_files(self, job: str) -> list[str]:
        return [*TABLE_FILES, *self.kind(job).extra_results()]

    def result_files(self, job: str) -> list[str]:
        drawn, checked = bool(self.config.jobs[job].drawn()), self.config.is_checked(job)
        return self.table_files(job) + PLOT_FILES * drawn + CHECK_FILES * checked

    def merged(self, job: str) -> Path:
        """Return where a result is put together before it is published."""
        return self.workspace.job_state(job) / "merged"

    def mark_stale(self, job: str) -> None:
        """Mark a result and all made from it as stale. Done before any work, that holds however the run ends."""
        self.result(job).mark_stale()
        for other, needs in self.upstream.items():
            if job in needs:
                self.mark_stale(other)
