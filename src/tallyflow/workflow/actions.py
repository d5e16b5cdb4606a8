"""Holds the rules' actions: what they add to the steps, and the work that only the workflow has."""

from functools import partial

from tallyflow.errors import TallyError
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.stages import clean as cleaning
from tallyflow.stages import merge, steps
from tallyflow.stages import trial as trying
from tallyflow.store.records import write_record
from tallyflow.workflow.rule_task import RuleTask


def cache(task: RuleTask) -> None:
    """Note that the rule was forced, so that `plan` has all the dataset's files read again."""
    if task.is_forced():
        write_record(task.rescan_path, True)


def plan(task: RuleTask) -> None:
    steps.plan(task)
    task.rescan_path.unlink(missing_ok=True)
    inventory, markers = task.inventory(task.name), task.markers
    # With the files that this run has made, and the forms that it has chosen.
    markers.wanted_plan(task.name).amend(digest=markers.plan_digest(inventory))
    for shard in range(len(inventory.shards)):
        sizes = [file.size for file in inventory.unread_files(shard)]
        ProgressNotes(task.run.workspace, f"{task.name}.{shard}", len(sizes), sum(sizes))


def trial(task: RuleTask) -> None:
    faults = [
        fault
        for inventory in map(task.inventory, task.run.listed_datasets())
        for fault in trying.trial(task.run, inventory, asked=True).values()
    ]
    if faults:
        raise TallyError("\n".join(dict.fromkeys(faults)))


def samples_hold(task: RuleTask) -> None:
    """Fail if any dataset's trial has found a fault."""
    faults = [fault for marker in task.receive("samples") for fault in marker["faults"].values()]
    if faults:
        for dataset in task.run.config.datasets:
            task.markers.wanted_plan(dataset).ask_again_next_time()
        raise TallyError("\n".join(dict.fromkeys(faults)))


def stage(task: RuleTask) -> None:
    steps.stage(task)
    # For the end of a run whose scan never starts.
    if (folder := task.facts["folder"]) and not task.remote:
        write_record(task.run.workspace.live / "staged" / folder.name, folder)


def scan(task: RuleTask) -> None:
    task.receive("copies")
    steps.scan(task)


def verify(task: RuleTask) -> None:
    """Begin a heavy `aggregate`, by naming its faults before the merge waits in a queue."""
    task.receive("scans")
    run, job, inventories = task.run, task.name, steps.scanned_inventories(task)
    if digest := steps.pending_digest(task, inventories):
        merge.verify(run, job, inventories, checks_parts=False)
    task.facts |= {"pending": bool(digest), "digest": merge.wanted_digest(run, job, inventories)}


def merge_heavy(task: RuleTask) -> None:
    """Go on with a heavy `aggregate`, in a process or a cluster job of its own."""
    (verified,) = task.receive("verified")
    if task.is_forced(verified["nonce"]) or verified["pending"]:
        run, job, inventories = task.run, task.name, steps.scanned_inventories(task)
        task.facts["digest"] = verified["digest"]
        opened = partial(merge.open_ledgers, run, job, inventories, checks_parts=True)
        _, task.facts["facts"] = merge.merged(run, job, inventories, opened)


def aggregate(task: RuleTask) -> None:
    """Make the table, or only its summary if a heavy rule has merged it."""
    run, job = task.run, task.name
    task.receive("scans")
    if not (merged := task.receive("merged")):
        steps.aggregate(task)
    elif "facts" in merged[0] and run.merged(job).exists():
        inventories = steps.scanned_inventories(task)
        ledgers = merge.open_ledgers(run, job, inventories)
        merge.summarise(run, job, inventories, ledgers, merged[0]["digest"], merged[0]["facts"])


def publish(task: RuleTask) -> None:
    steps.publish(task)
    result, wanted = task.run.result(task.name), task.markers.wanted("table", task.name)
    if result.stamp("table") and not result.summary()["stale"]:
        wanted.amend(digest=task.markers.job_digest("table", task.name))
    else:
        wanted.ask_again_next_time()


def check(task: RuleTask) -> None:
    steps.check(task)
    task.markers.wanted("check", task.name).amend(
        digest=task.markers.job_digest("check", task.name)
    )


def verdict(task: RuleTask) -> None:
    if task.imported and task.run.result(task.name).summary()["stale"]:
        raise TallyError(
            "its files changed during the run, so its table is out of date. Run again; and name "
            "the files that another rule makes in the dataset's `after`."
        )
    steps.verdict(task)


def clean(task: RuleTask) -> None:
    cleaning.clean(task.run)


def purge(task: RuleTask) -> None:
    cleaning.purge(task.run)
