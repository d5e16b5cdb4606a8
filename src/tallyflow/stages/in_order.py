"""Runs the steps one after another, in this process."""

import shutil
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from tallyflow.errors import TallyError, addressed, faults_explained
from tallyflow.stages import report
from tallyflow.stages.column_cache import despite_cached_columns
from tallyflow.stages.inventory import Inventory
from tallyflow.stages.peek import peek
from tallyflow.stages.run import Run
from tallyflow.stages.steps import STEPS, Phase
from tallyflow.stages.task import StepFacts, Task
from tallyflow.system.meter import Meter


class InOrder:
    """Makes each job after those that it reads. A job that fails stops only those that read it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.doing = "Starting"  # in words
        self.unmade: set[str] = set()  # the jobs without a current table
        self.failures: list[str] = []
        self.inventories: dict[str, Inventory] = {}
        self.facts: dict[tuple[str, str, int | None], StepFacts] = {}  # by step, name and shard
        self.usages = defaultdict[str, list[StepFacts]](list)  # by job
        self._done: set[tuple[Phase, str, int | None]] = set()

    def run_all(self) -> None:
        run, started = self.run, time.time()
        report.require_free_report(run)
        self._perform(Phase.START)
        for job, upstream in run.upstream.items():
            self.unmade.add(job)
            if self.unmade.isdisjoint(upstream):
                self._make_or_note_failure(job)
        with suppress(*[OSError] if self.failures else []):
            self._perform(Phase.END)
        for line in report.closing_lines(run, started):
            run.console.show(line)

    def _make_or_note_failure(self, job: str) -> None:
        try:
            with faults_explained():
                self._make(job)
        except TallyError as error:
            if (failure := addressed(error, job, self.run.config.names())) not in self.failures:
                self.failures.append(failure)
            if job in self.unmade:
                with suppress(OSError):
                    self.run.mark_stale(job)

    def _make(self, job: str) -> None:
        if peek(self.run, job):
            STEPS["publish"].work(_InMemoryTask(self, job, 0))
            self.unmade.remove(job)
            return
        for dataset in self.run.datasets_of(job):
            for downloaded in self.run.planned_with(dataset):
                self._perform(Phase.DOWNLOAD, downloaded)
            self._perform(Phase.DATASET, dataset)
            for shard in range(len(self.inventories[dataset].shards)):
                self._perform(Phase.SHARD, dataset, shard)
        self._perform(Phase.TABLE, job)
        self.unmade.remove(job)
        self._perform(Phase.RESULT, job)

    def _perform(self, phase: Phase, name: str = "", shard: int | None = None) -> None:
        """Run the steps of a phase, unless they have already run for another job."""
        if (phase, name, shard) in self._done:
            return
        run = self.run
        for step in STEPS.values():
            if step.phase is phase and step.applies(run, name):
                self.doing = step.doing.format(name)
                task, meter = _InMemoryTask(self, name, shard or 0), Meter()
                despite_cached_columns(run, partial(step.work, task))
                self.facts[step.name, name, shard] = task.facts
                if step.is_metered:
                    self._note_usage(meter, step.name, name, phase)
        self._done.add((phase, name, shard))

    def _note_usage(self, meter: Meter, rule: str, name: str, phase: Phase) -> None:
        run = self.run
        if phase is Phase.TABLE:
            rule, jobs = run.kind(name).merge_rule, [name]
        else:
            jobs = run.jobs_on(name)
        usage = meter.usage(rule, name, run.threads)
        for job in jobs:
            self.usages[job].append(usage)


class _InMemoryTask(Task):
    """Gives a step the inventories and the facts that `InOrder` holds in memory."""

    def __init__(self, runner: InOrder, name: str, shard: int) -> None:
        super().__init__(runner.run, name, shard)
        self.runner = runner

    def inventory(self, dataset: str) -> Inventory:
        return self.runner.inventories[dataset]

    def keep_inventory(self, inventory: Inventory) -> None:
        self.runner.inventories[inventory.dataset] = inventory

    def facts_of(self, step: str, dataset: str, shard: int | None = None) -> StepFacts:
        return self.runner.facts.get((step, dataset, shard), {})

    def usages(self) -> list[StepFacts]:
        return self.runner.usages[self.name]

    def announce_change(self) -> None:
        """Remove the job's markers, so that a later workflow run looks at it afresh, and name its log."""
        run, job = self.run, self.name
        shutil.rmtree(run.workspace.markers / "jobs" / job, ignore_errors=True)
        run.log = run.workspace.log(job, f"{run.kind(job).merge_rule}.log")

    def failures(self) -> list[str]:
        return self.runner.failures
