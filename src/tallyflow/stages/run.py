"""Defines `Run`, which every stage is given."""

import os
import secrets
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from tallyflow.config.root import Config
from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.jobs import kind_of
from tallyflow.jobs.base import JobKind
from tallyflow.plan.heads import DatasetHead
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.keys import with_key_scans
from tallyflow.plan.scan import Scan
from tallyflow.plan.scan_partials import LineSet, LineSets, ScanPartials
from tallyflow.plan.sql import memo
from tallyflow.sources.archives import Archives
from tallyflow.sources.exclusions import Exclusions, exclusions
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.listing import OwnFiles, find_files
from tallyflow.sources.object_listing import ObjectListing
from tallyflow.stages.heads import head_of
from tallyflow.stages.history import keep_and_list, with_kept
from tallyflow.store import delivered
from tallyflow.store.records import read_record, write_record
from tallyflow.store.results import CHECK_FILES, TABLE_FILES, ResultFolder
from tallyflow.store.workspace import Workspace

FORM = "form.json"  # in a job's state


def new_id() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(3)}"


@dataclass
class Run:
    """Holds a run's config, workspace and resources, and answers questions about its jobs."""

    root: Path
    config: Config
    sources: list[str] = field(default_factory=list)  # the config's files, which are never data
    console: Console = field(default_factory=Console)
    threads: int = 1
    mem_mb: int = 1000
    on_cluster: bool = False
    owner: int = field(default_factory=os.getpid)  # scratch folders end with this process
    log: Path = Path(os.devnull)  # for what other programs print
    client: Any = None  # of a Dask cluster, in place of the config's

    def __post_init__(self) -> None:
        layouts = (path for own in self.config.datasets.values() for path in own.layout_files)
        self.sources = [*self.sources, *layouts]
        self.config = self.config.with_layouts_read(self.root).with_implied_jobs(self.root)
        self._plans: dict[str, JobPlan] = {}
        self._exclusions: dict[str, Exclusions] = {}
        self._objects = ObjectListing()
        memo.keep_in(self.workspace.state)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.root, self.config.results, self.config.logs)

    @cached_property
    def upstream(self) -> dict[str, list[str]]:
        """Return, for each job, the jobs whose results it reads; a job comes after those, and after its control."""
        needs = {name: self.kind(name).upstream(name, self.config) for name in self.config.jobs}
        before = {n: [*own, *filter(None, [self.config.control_of(n)])] for n, own in needs.items()}
        try:
            return {name: needs[name] for name in TopologicalSorter(before).static_order()}
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise TallyError(f"jobs: these read each other in a cycle: {cycle}.") from None

    def load_kernels(self) -> None:
        """Load the compiled loops. Here, and not at their first use, a compilation can be announced and kept."""
        from tallyflow.kernels.compiled import loops

        loops.load(self.workspace.state / "kernels", self.console)

    def reads_on_dask(self, dataset: str) -> bool:
        """Tell whether a Dask cluster scans the dataset. Another job's table lies in this folder."""
        return bool(self.client or self.config.dask.scheduler) and dataset in self.config.datasets

    def listed_datasets(self) -> list[str]:
        """Return the datasets that some job reads, but for the outputs of other jobs."""
        return [name for name in self.config.datasets if self.jobs_on(name)]

    def datasets_of(self, job: str) -> list[str]:
        """Return the datasets that a job scans."""
        return self._datasets[job]

    @cached_property
    def _datasets(self) -> dict[str, list[str]]:
        return {job: self.kind(job).datasets(job, self.config) for job in self.config.jobs}

    def jobs_on(self, dataset: str) -> list[str]:
        return [name for name in self.config.jobs if dataset in self.datasets_of(name)]

    def scanned_datasets(self) -> list[str]:
        """Return all datasets that some job scans, including the outputs of other jobs."""
        return list(
            dict.fromkeys(dataset for job in self.config.jobs for dataset in self.datasets_of(job))
        )

    def plan(self, job: str) -> JobPlan:
        """Return the plan that the job runs: its plain form, if its split has failed the check."""
        plan = self.offered_plan(job)
        return plan.plain if plan.plain and self.takes_plain_form(job, plan) else plan

    def takes_plain_form(self, job: str, offered: JobPlan) -> bool | None:
        """Tell whether the offered plan has failed its split check; None if it is unchecked."""
        choices: dict[str, bool] = read_record(self.workspace.job_state(job) / FORM) or {}
        return choices.get(offered.key)

    def note_form(self, job: str, offered: JobPlan, is_plain: bool) -> None:
        write_record(self.workspace.job_state(job) / FORM, {offered.key: is_plain})

    def offered_plan(self, job: str) -> JobPlan:
        """Return the plan that the job's kind makes; anew if it may have the digest of a file that the job names."""
        if job in self._plans:
            return self._plans[job]
        plan = self.kind(job).plan(job, self.config, self.root, self.head)
        plan = with_key_scans(plan, self.config, self.root)
        if not self.kind(job).may_name_files(job, self.config):
            self._plans[job] = plan
        return plan

    def partials(self, scan: Scan) -> ScanPartials:
        """Return what the scan has stored so far."""
        workspace = self.workspace
        snapshot = workspace.snapshot(scan.key, scan.dataset)
        lines = self.line_sets(scan.line_sets) if scan.line_sets else None
        return ScanPartials(
            scan, workspace.partials(scan.key), workspace.contents(), snapshot, lines
        )

    def line_sets(self, record: str) -> LineSets:
        """Return the lines that a record has listed so far. A merge first brings it up to date."""
        stored = read_record(self.workspace.line_sets(record)) or {}
        return {path: LineSet(*lines) for path, lines in stored.get("lines", {}).items()}

    def head(self, dataset: str, of_all_files: bool = False) -> DatasetHead:
        """Return the columns that the first rows of the dataset's files show."""

        def files_to_read() -> list[InputFile]:
            files = self.find_files(dataset, lists_tars=True, warns=False)
            self.load_kernels()
            return files

        return head_of(self.config.datasets[dataset], self.workspace, files_to_read, of_all_files)

    def find_files(
        self, dataset: str, lists_tars: bool, warns: bool, keeps: bool = False
    ) -> list[InputFile]:
        """Return a dataset's inputs. Unless it `lists_tars`, a new compressed tar stands for its members.

        If it `keeps`, it first brings the dataset's history up to date.
        """
        config, workspace, settings = self.config, self.workspace, self.config.datasets[dataset]
        never = [*self.sources, *config.named_files(), str(workspace.report)]
        own = OwnFiles(workspace.owns, never + [lookup.file for lookup in settings.lookup])
        archives = Archives(self.root, workspace.state / "archives", lists_tars)
        warn = self.console.say if warns else None
        is_excluded = exclusions(settings, self.root)
        objects = None if settings.may_grow else self._objects  # a live dataset is listed anew
        place = dataset, settings, self.root, is_excluded
        history = (
            partial(keep_and_list, *place, self.console) if keeps else partial(with_kept, *place)
        )
        files = find_files(
            dataset,
            settings,
            self.root,
            own,
            archives,
            warn,
            is_excluded,
            objects,
            history if settings.keep else None,
        )
        self._exclusions[dataset] = is_excluded
        return files

    def excluded_files(self, dataset: str) -> set[str]:
        """Return the paths that `exclude` left out when the dataset was last listed."""
        if not self.config.dataset(dataset).exclude:
            return set()
        return self._last_exclusions(dataset).left_out

    def own_outputs(self, dataset: str) -> set[str]:
        """Return the paths that the last listing left out because a one-line command wrote them."""
        if dataset not in self.config.datasets or not (self.root / delivered.RECORDS).is_dir():
            return set()
        return self._last_exclusions(dataset).own_outputs

    def _last_exclusions(self, dataset: str) -> Exclusions:
        if dataset not in self._exclusions:
            self.find_files(dataset, lists_tars=False, warns=False)
        return self._exclusions[dataset]

    def planned_with(self, dataset: str) -> list[str]:
        """Return the dataset and all that a job reads beside it, whose files its plan may look into."""
        beside = (other for job in self.jobs_on(dataset) for other in self.datasets_of(job))
        return list(dict.fromkeys([dataset, *beside]))

    def is_checked(self, job: str) -> bool:
        settings, datasets = self.config.jobs[job], map(self.config.dataset, self.datasets_of(job))
        has_manifest = any(dataset.manifest for dataset in datasets)
        return settings.expected() is not None or settings.checks_itself() or has_manifest

    def kind(self, job: str) -> JobKind:
        return kind_of(self.config.jobs[job])

    def result(self, job: str) -> ResultFolder:
        return self.workspace.result(job)

    def is_intact(self, job: str) -> bool:
        """Tell whether all that the job has published is as it was."""
        return self.result(job).is_intact() and self.kind(job).is_delivered(self.root)

    def required_checks(self, job: str) -> list[str]:
        """Return the jobs with a check, among those that `job` requires and their upstream jobs."""
        required, pending = dict[str, None](), list(self.config.jobs[job].required_jobs())
        while pending:
            if (other := pending.pop(0)) not in required:
                required[other] = None
                pending += self.upstream[other]
        return list(filter(self.is_checked, required))

    def table_files(self, job: str) -> list[str]:
        return [*TABLE_FILES, *self.kind(job).extra_results()]

    def plot_files(self, job: str) -> list[str]:
        plot = self.config.jobs[job].drawn()
        return plot.files() if plot else []

    def result_files(self, job: str) -> list[str]:
        check_files = CHECK_FILES if self.is_checked(job) else []
        return self.table_files(job) + self.plot_files(job) + check_files

    def merged(self, job: str) -> Path:
        """Return where a result is put together before it is published."""
        return self.workspace.job_state(job) / "merged"

    def mark_stale(self, job: str) -> None:
        """Mark a result and all made from it as stale. Done before any work, that holds however the run ends."""
        self.result(job).mark_stale()
        for other, needs in self.upstream.items():
            if job in needs:
                self.mark_stale(other)
