"""Lays out the folder that a run works in."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tallyflow.about import LIVE_FOLDER, STATE_FOLDER
from tallyflow.store.contents import ContentIndex, index_in
from tallyflow.store.files import make_private
from tallyflow.store.history_index import INDEX
from tallyflow.store.partials import PartialStore
from tallyflow.store.records import read_record
from tallyflow.store.results import ResultFolder
from tallyflow.store.snapshot import Snapshot

REPORT_MARK = '<meta name="generator" content="tallyflow">'
STATE_NAMES = ".state-names.json"  # among a one-line command's results
ROOM_TO_START = 128 << 10  # in bytes, for what a run writes before its first step
COPIES_OF_PIPES = re.compile(r"(?:^|/)\.tallyflow/commands/[^/]+/input/[^/]+/")


def is_piped(path: str) -> bool:
    """Tell whether a path lies in a one-line command's copy of a pipe."""
    return bool(COPIES_OF_PIPES.search(path))


@dataclass(frozen=True)
class Workspace:
    """Gives the paths of a run's state, logs and results."""

    root: Path  # absolute; the paths of a config start here
    results_folder: str = "results"
    logs_folder: str = "logs/tallyflow"

    @property
    def state(self) -> Path:
        return self.root / STATE_FOLDER

    @property
    def live(self) -> Path:
        """Return the folder for what lasts for one run only."""
        return self.root / LIVE_FOLDER

    @property
    def lock(self) -> Path:
        return self.state / "claims"

    @property
    def cache_lock(self) -> Path:
        """Return the lock that the steps of modules share, and that whatever deletes partials takes alone."""
        return self.state / "cache_claims"

    @property
    def markers(self) -> Path:
        """Return the folder of the files by which Snakemake knows what has run."""
        return self.state / "workflow"

    @property
    def logs(self) -> Path:
        return self.root / self.logs_folder

    @property
    def results(self) -> Path:
        return self.root / self.results_folder

    @property
    def report(self) -> Path:
        return self.results / "report.html"

    @property
    def is_private(self) -> bool:
        """Tell whether the results are those of a one-line command, which go when it ends."""
        return self.results.is_relative_to(self.state)

    def prepare(self) -> None:
        """Make the folder of the state. On a full disk, the cached columns give way."""
        make_private(self.state)
        if shutil.disk_usage(self.state).free < ROOM_TO_START:
            shutil.rmtree(self.columns, ignore_errors=True)

    def job_state(self, job: str) -> Path:
        """Return the folder of what is known about a job, such as the partials that it uses."""
        stated, dot, implied = job.partition(".")
        return self.state / "jobs" / f"{self._state_names.get(stated, stated)}{dot}{implied}"

    @cached_property
    def _state_names(self) -> dict[str, str]:
        """Return the name that the state of a one-line command's job has, by the job's name."""
        is_private = self.results.is_relative_to(self.state)
        return (read_record(self.results / STATE_NAMES) or {}) if is_private else {}

    def result(self, job: str) -> ResultFolder:
        return ResultFolder(self.results / job, self.job_state(job), self.shown(self.results / job))

    def partials(self, scan_key: str) -> PartialStore:
        return PartialStore(self.state / "partials" / scan_key)

    @property
    def columns(self) -> Path:
        """Return the folder of the cached columns, which has a store for each way of reading files."""
        return self.state / "columns"

    def snapshot(self, scan_key: str, dataset: str) -> Snapshot:
        return Snapshot(self.state / "snapshots" / f"{scan_key}.{dataset}")

    def line_sets(self, record: str) -> Path:
        """Return the path of a record that lists, for each file, the lines that some scans leave out."""
        return self.state / "forecasts" / record

    def contents(self) -> ContentIndex:
        return index_in(self.state / "contents")

    def log(self, *names: str) -> Path:
        """Return the path of a log file, after making its folder and keeping that private."""
        make_private(self.logs)
        path = self.logs.joinpath(*names)
        path.parent.mkdir(exist_ok=True)
        return path

    def shown(self, path: Path) -> str:
        """Return `path` as messages show it, which is relative if it lies in the workspace."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def report_is_ours(self) -> bool:
        if not self.report.exists():
            return True
        with self.report.open(errors="replace") as page:
            return REPORT_MARK in page.read(1000)

    def owns(self, folder: Path) -> bool:
        """Return whether everything in `folder` is tallyflow's own, and therefore never data."""
        real, results = folder.resolve(), self.results.resolve()
        if is_piped(f"{real}/"):
            return False
        if real.is_relative_to(results) and real != results:
            return self.result(real.relative_to(results).parts[0]).is_ours()
        if os.path.exists(real / INDEX):
            return True
        own = (self.state, self.logs, self.root / ".snakemake")
        return any(real.is_relative_to(path.resolve()) for path in own)
