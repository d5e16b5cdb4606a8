"""Lists a run's steps in order. The API goes through `STEPS`; the workflow has a rule for each."""

import shutil
import threading
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tallyflow.stages import check as checking
from tallyflow.stages import clean, demo, digests, merge, split_check, trial
from tallyflow.stages import fetch as fetching
from tallyflow.stages import plot as plotting
from tallyflow.stages import publish as publishing
from tallyflow.stages import report as reporting
from tallyflow.stages import scan as scanning
from tallyflow.stages import stage as staging
from tallyflow.stages.forms import choose_forms
from tallyflow.stages.inventory import Inventory, is_staged, take_inventory
from tallyflow.stages.replan import is_live, steady_inventory
from tallyflow.stages.run import Run
from tallyflow.stages.task import Task
from tallyflow.system import scratch

_replanning = threading.Lock()


def demo_data(task: Task) -> None:
    demo.write_demo_data(task.run.workspace)


def fetch(task: Task) -> None:
    fetching.fetch(task.run, task.name)


def plan(task: Task) -> None:
    choose_forms(task.run, task.name, split_check.split_difference)
    task.keep_inventory(take_inventory(task.run, task.name, task.shard_count(), task.rescans()))


def sample(task: Task) -> None:
    inventory = task.inventory(task.name)
    task.facts["faults"] = trial.trial(task.run, inventory, task.is_forced(inventory.id))


def stage(task: Task) -> None:
    task.facts["folder"] = staging.stage(task.run, _tried_inventory(task, task.name), task.shard)


def scan(task: Task) -> None:
    copies = STEPS["stage"].applies(task.run, task.name)
    folder = task.facts_of("stage", task.name, task.shard)["folder"] if copies else None
    staged = Path(folder) if folder else None
    try:
        inventory = _tried_inventory(task, task.name)
        scanning.scan(task.run, inventory, task.shard, staged, task.is_forced(inventory.id))
    finally:
        scratch.release_if_here(staged)


def aggregate(task: Task) -> None:
    run, job, inventories = task.run, task.name, scanned_inventories(task)
    if digest := pending_digest(task, inventories):
        task.announce_change()
        ledgers, facts = merge.merged(
            run, job, inventories, partial(merge.verify, run, job, inventories)
        )
        merge.summarise(run, job, inventories, ledgers, digest, facts)


def publish(task: Task) -> None:
    publishing.publish(task.run, task.name, task.usages())


def plot(task: Task) -> None:
    if not plotting.plot_is_current(task.run, task.name):
        task.announce_change()
        plotting.plot(task.run, task.name)


def check(task: Task) -> None:
    if not checking.check_is_current(task.run, task.name):
        task.announce_change()
        checking.check(task.run, task.name)


def verdict(task: Task) -> None:
    checking.verdict(task.run, task.name)


def report(task: Task) -> None:
    reporting.report(task.run, task.failures())


def cleanup(task: Task) -> None:
    clean.cleanup(task.run)


class Phase(Enum):
    """Says what a step works on. The step runs once for each run, dataset, shard or job."""

    START = auto()  # the run
    DOWNLOAD = auto()  # a dataset, before any that a job reads beside it is planned
    DATASET = auto()
    SHARD = auto()
    TABLE = auto()  # a job, until its table is current
    RESULT = auto()  # a job, from then on
    END = auto()  # the run, even if jobs have failed


class Step(NamedTuple):
    """Holds a step's function and its place in a run. The function is named as its rule is."""

    work: Callable[[Task], None]
    phase: Phase
    doing: str  # in words, with a place for the dataset's or the job's name
    applies: Callable[[Run, str], object] = lambda run, name: True
    is_metered: bool = False  # a summary says what it used

    @property
    def name(self) -> str:
        return self.work.__name__


STEPS = {
    step.name: step
    for step in (
        Step(demo_data, Phase.START, "Starting", lambda run, _: run.config.demo),
        Step(
            fetch, Phase.DOWNLOAD, "Fetching {}", lambda run, name: run.config.dataset(name).fetch
        ),
        Step(plan, Phase.DATASET, "Listing {}"),
        Step(sample, Phase.DATASET, "Reading {}", is_metered=True),
        Step(stage, Phase.SHARD, "Copying {}", is_staged, is_metered=True),
        Step(scan, Phase.SHARD, "Reading {}", is_metered=True),
        Step(aggregate, Phase.TABLE, "Making the table of {}", is_metered=True),
        Step(publish, Phase.TABLE, "Making the table of {}"),
        Step(plot, Phase.RESULT, "Drawing {}", lambda run, job: run.config.jobs[job].drawn()),
        Step(check, Phase.RESULT, "Checking {}", Run.is_checked),
        Step(verdict, Phase.RESULT, "Checking {}"),
        Step(report, Phase.END, "Writing the report", lambda run, _: not run.workspace.is_private),
        Step(cleanup, Phase.END, "Trimming the cache"),
    )
}


def scanned_inventories(task: Task) -> list[Inventory]:
    """Return the inventories of the job's datasets. The first job to ask plans live files again."""
    inventories = []
    for dataset in task.run.datasets_of(task.name):
        with _replanning:
            inventory = _tried_inventory(task, dataset)
            if is_live(task.run, dataset) and not inventory.is_steady:
                inventory = steady_inventory(task.run, inventory)
                task.keep_inventory(inventory)
        inventories.append(inventory)
    return inventories


def pending_digest(task: Task, inventories: list[Inventory]) -> str:
    """Return what the table is to be made from; nothing if it is current, and not forced."""
    run, job = task.run, task.name
    digest = merge.wanted_digest(run, job, inventories)
    is_forced = task.is_forced([inventory.id for inventory in inventories])
    if is_forced or digests.why_pending(run, job, digest):
        checking.require_checks(run, job)
        return digest
    shutil.rmtree(run.merged(job), ignore_errors=True)  # or `publish` would take it for new
    return ""


def _tried_inventory(task: Task, dataset: str) -> Inventory:
    """Return the dataset's inventory, with the faults that its trial has found."""
    inventory = task.inventory(dataset)
    inventory.faults |= task.facts_of("sample", dataset).get("faults", {})
    return inventory
