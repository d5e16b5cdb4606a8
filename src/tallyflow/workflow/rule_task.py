"""Gives a step its task under Snakemake, where steps hand things on in marker files."""

from dataclasses import dataclass
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.stages.inventory import Inventory
from tallyflow.stages.run import Run
from tallyflow.stages.steps import STEPS
from tallyflow.stages.task import StepFacts, Task
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record
from tallyflow.workflow.markers import Markers


@dataclass
class RuleContext:
    """Holds the wildcards, the files and the resources that a rule gives to one step."""

    rule: str
    wildcards: dict[str, str]
    inputs: dict[str, list[str]]
    outputs: list[str]
    log: str
    threads: int
    mem_mb: int | None
    minutes: int | None


class RuleTask(Task):
    """Serves one Snakemake job. It is `remote` in a cluster job, and `imported` in a module."""

    def __init__(self, run: Run, order: RuleContext, imported: bool, remote: bool) -> None:
        wildcards = order.wildcards
        name = wildcards.get("job") or wildcards.get("dataset", "")
        super().__init__(run, name, int(wildcards.get("shard", 0)))
        self.order, self.imported, self.remote = order, imported, remote
        self.markers = Markers(run, imported)
        self.receipt = ""  # the digest of the inputs that it has worked on
        self._inventories: dict[str, Inventory] = {}  # those that it has kept itself

    def inventory(self, dataset: str) -> Inventory:
        if not (inventory := self._inventories.get(dataset) or self.markers.plan(dataset)):
            raise TallyError(f"the plan of {dataset} was deleted during the run. Run again.")
        return inventory

    def keep_inventory(self, inventory: Inventory) -> None:
        self._inventories[inventory.dataset] = inventory
        if self.order.rule == "plan":
            inventory.save(Path(self.order.outputs[0]))
        else:
            self.markers.amend_plan(inventory)

    def facts_of(self, step: str, dataset: str, shard: int | None = None) -> StepFacts:
        marker = f"{step}.json" if shard is None else f"{step}.{shard}.json"
        return read_record(self.markers.of_dataset(marker, dataset)) or {}

    def usages(self) -> list[StepFacts]:
        """Return the usage in each marker that has been written since the job was last published."""
        paths = list(Path(self.markers.of_job("", self.name)).glob("*.json"))
        for dataset in self.run.datasets_of(self.name):
            plan = Path(self.markers.of_dataset("plan.json", dataset))
            planned = plan.stat().st_mtime
            paths += [
                path for path in plan.parent.glob("*.json") if path.stat().st_mtime >= planned
            ]
        since = self.run.result(self.name).published_at()
        fresh = [path for path in paths if _is_metered(path) and path.stat().st_mtime > since]
        markers = map(read_record, sorted(fresh, key=lambda path: path.stat().st_mtime))
        return [marker["usage"] for marker in markers if marker and "usage" in marker]

    def announce_change(self) -> None:
        """Do nothing, since Snakemake knows which rules it runs."""

    def is_forced(self, *inputs: object) -> bool:
        """Tell whether the rule was forced: only then does it run again on the very same input."""
        triggers = [*self.receive("wanted"), *self.receive("tables")]
        self.receipt = digest(inputs, [marker.get("nonce") for marker in triggers])
        repeated: bool = read_record(self.receipt_path) == self.receipt
        self.receipt_path.unlink(missing_ok=True)
        return repeated

    def rescans(self) -> bool:
        return self.rescan_path.exists()

    def shard_count(self) -> int:
        shards: int = self.markers.wanted_plan(self.name).read()["shards"]
        return shards

    def receive(self, name: str) -> list[StepFacts]:
        """Return the markers of the input `name`, and take over what cluster jobs said, and their faults."""
        markers = []
        for path in map(Path, self.order.inputs.get(name, ())):
            markers.append(marker := read_record(path) or {})
            said = path.with_suffix(".said")
            if marker.get("messages") and read_record(said) != marker["nonce"]:
                write_record(said, marker["nonce"])
                for line in marker["messages"]:
                    self.run.console.say(line)
            if marker.get("fault"):
                raise TallyError(marker["fault"])
        return markers

    @property
    def receipt_path(self) -> Path:
        return Path(self.order.outputs[0]).with_suffix(".receipt")

    @property
    def rescan_path(self) -> Path:
        """Return the file by which the rule `cache` tells `plan` that it was forced."""
        return Path(self.markers.of_dataset("rescan", self.name))


def _is_metered(marker: Path) -> bool:
    """Tell whether a summary reports the use of the rule that wrote this marker."""
    rule = marker.name.partition(".")[0]
    if rule in STEPS:
        return STEPS[rule].is_metered
    return rule not in ("cache", "published")  # the others are the parts of a heavy `aggregate`
