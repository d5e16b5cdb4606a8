"""Defines what a runner gives a step: its subject, and what earlier steps have left for it."""

from abc import ABC, abstractmethod
from typing import Any

from tallyflow.stages.inventory import Inventory
from tallyflow.stages.run import Run

StepFacts = dict[str, Any]


class Task(ABC):
    """Stands for one step's work on one dataset, shard or job.

    The API hands things from step to step in memory, and the workflow in files.
    """

    def __init__(self, run: Run, name: str = "", shard: int = 0) -> None:
        self.run, self.name, self.shard = run, name, shard  # `name` is a dataset's or a job's
        self.facts: StepFacts = {}  # what it leaves for later steps

    @abstractmethod
    def inventory(self, dataset: str) -> Inventory:
        """Return the inventory that was last kept for the dataset."""

    @abstractmethod
    def keep_inventory(self, inventory: Inventory) -> None:
        """Keep a dataset's inventory for later steps."""

    @abstractmethod
    def facts_of(self, step: str, dataset: str, shard: int | None = None) -> StepFacts:
        """Return what an earlier step has left for a dataset or a shard; nothing if it did not run."""

    @abstractmethod
    def usages(self) -> list[StepFacts]:
        """Return the time and memory that each step has used for the job's new table."""

    @abstractmethod
    def announce_change(self) -> None:
        """Tell the runner that the step is about to change the job's result."""

    def is_forced(self, *inputs: object) -> bool:
        """Tell whether the user wants work on these inputs done again, even if it is current."""
        return False

    def rescans(self) -> bool:
        """Tell whether the user wants all the dataset's files read again."""
        return False

    def shard_count(self) -> int | None:
        """Return how many shards the dataset must have, if the runner has settled that."""
        return None

    def failures(self) -> list[str]:
        """Return the faults of the jobs that have failed so far."""
        return []
