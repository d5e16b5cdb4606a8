"""Starts and ends a run: the lock, signals, progress and the closing words.

Snakemake calls these hooks only when it is about to run jobs, and never for a `module`.
"""

import gc
import os
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict

import psutil

from tallyflow.about import WORKFLOW
from tallyflow.console import Console
from tallyflow.errors import TallyError, faults_explained
from tallyflow.outputs.progress import ProgressDisplay
from tallyflow.stages import report
from tallyflow.stages.exclusive import exclusive
from tallyflow.stages.run import Run
from tallyflow.store.files import make_private
from tallyflow.store.records import read_record, write_record
from tallyflow.system import machine, scratch
from tallyflow.system.stopping import INTERRUPTED, Stop
from tallyflow.workflow import runner
from tallyflow.workflow.invocation import Invocation
from tallyflow.workflow.slurm_watch import SlurmWatch

# Between two full ones. With Python's ten, those over 20,000 partials take a fifth of a rerun.
YOUNG_COLLECTIONS = 200


class Hooks:
    """Takes the lock and shows progress when a run starts, and reports the outcome at its end."""

    def __init__(
        self, run: Run, setting: runner.RunContext, call: Invocation, watch: SlurmWatch
    ) -> None:
        self.run, self.setting, self.call, self.watch = run, setting, call, watch
        self.console = Console(runner.terminal())
        self.held = ExitStack()
        self.started = time.time()
        self.stop = Stop(self.console, cancel=self._cancel_steps, may_abandon=not run.on_cluster)

    def start(self) -> None:
        workspace = self.run.workspace
        try:
            with faults_explained():
                self.held.enter_context(exclusive(workspace, self.console))
                if (options := self.call.sbatch_options()) is not None:
                    self.watch.require_acceptance(options)
                make_private(workspace.logs)
                write_record(runner.SETTING_FILE, asdict(self.setting))
                # A URL in it may be secret.
                self.held.callback(runner.SETTING_FILE.unlink, missing_ok=True)
        except TallyError as error:
            self.held.close()
            runner.explained(self.console, [str(error)])
            sys.exit(1)
        self.held.enter_context(ProgressDisplay(workspace, runner.terminal()))
        if runner.UNDER_CLI in os.environ:
            os.environ[runner.UNDER_CLI] = runner.STARTED
        if not self.run.on_cluster:
            os.environ.setdefault("POLARS_MAX_THREADS", str(self.run.threads))
            os.environ.update(machine.ARROW_POOL | os.environ)
        gc.freeze()  # spares each collection all that Snakemake has loaded
        gc.set_threshold(*gc.get_threshold()[:2], YOUNG_COLLECTIONS)
        if threading.current_thread() is threading.main_thread():
            # Snakemake itself would let the running jobs finish after SIGTERM.
            self.held.enter_context(self.stop.awaited())

    def _cancel_steps(self) -> None:
        self.watch.cancel_all()
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if any(word.startswith(str(WORKFLOW / "scripts")) for word in child.cmdline()):
                    child.terminate()

    def end(self, succeeded: bool) -> None:
        run, live = self.run, self.run.workspace.live
        for timer in threading.enumerate():
            # The scheduler leaves one behind for each job, and Python would wait a second for it.
            if isinstance(timer, threading.Timer):
                timer.cancel()
        for staged in live.glob("staged/*"):
            scratch.release_if_here(read_record(staged))
        failures = sorted({path.read_text("utf-8") for path in live.glob("failures/[!.]*")})
        with self.held:
            if not succeeded:
                self.watch.cancel_all()
            if self.stop.has_come:
                self.stop.announce()
                sys.exit(INTERRUPTED)
            self.watch.forget()
            fresh = (
                run.workspace.report.exists()
                and run.workspace.report.stat().st_mtime > self.started
            )
            if not succeeded and not fresh:
                self._report_failures(failures)
        if fresh or not succeeded:
            for line in report.closing_lines(run, self.started):
                self.console.show(line)
        runner.explained(self.console, _each_once(failures))

    def _report_failures(self, failures: list[str]) -> None:
        with suppress(OSError, TallyError):
            report.report(self.run, _each_once(failures))
            # The page is now newer than its inputs, and must not pass for current.
            (self.run.workspace.markers / "report.wanted").unlink(missing_ok=True)


def _each_once(failures: list[str]) -> list[str]:
    """Drop repeated faults, as the trial's verdict and several jobs on one dataset give them."""
    kept, said = [], set[str]()
    for failure in sorted(failures, key=len, reverse=True):
        if not said.issuperset(lines := failure.splitlines()):
            kept.append(failure)
            said.update(lines)
    return sorted(kept)
