"""What each rule does: it reads its inputs' markers, calls a stage, and notes what came of it."""

import threading
from pathlib import Path
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.stages import check as checking
from tallyflow.stages import clean as cleaning
from tallyflow.stages import demo, digests, merge
from tallyflow.stages import fetch as fetching
from tallyflow.stages import plot as plotting
from tallyflow.stages import publish as publishing
from tallyflow.stages import report as reporting
from tallyflow.stages import scan as scanning
from tallyflow.stages import stage as staging
from tallyflow.stages import trial as trying
from tallyflow.stages.inventory import Inventory, take_inventory
from tallyflow.stages.replan import is_live, steady_inventory
from tallyflow.store.records import read_record, write_record
from tallyflow.system import scratch
from tallyflow.workflow.runner import Step

_replanning = threading.Lock()


def demo_data(step: Step) -> None:
    demo.write_demo_data(step.run.workspace)


def fetch(step: Step) -> None:
    fetching.fetch(step.run, step.dataset)


def cache(step: Step) -> None:
    if step.is_forced():
        write_record(Path(step.markers.of_dataset("rescan", step.dataset)), True)


def plan(step: Step) -> None:
    wanted = step.markers.wanted_plan(step.dataset)
    rescan = Path(step.markers.of_dataset("rescan", step.dataset))
    made = take_inventory(step.run, step.dataset, wanted.read()["shards"], rescan.exists())
    made.save(Path(step.order.outputs[0]))
    rescan.unlink(missing_ok=True)
    wanted.amend(digest=step.markers.plan_digest(made))  # with the files that this run has made
    for shard in range(len(made.shards)):
        sizes = [file.size for file in made.unread_files(shard)]
        ProgressNotes(step.run.workspace, f"{made.dataset}.{shard}", len(sizes), sum(sizes))


def sample(step: Step) -> None:
    made = _inventory(step, step.dataset, tried=False)
    step.facts["faults"] = trying.trial(step.run, made, step.is_forced(made.id))


def trial(step: Step) -> None:
    plans = (_inventory(step, name, tried=False) for name in step.run.listed_datasets())
    faults = [
        fault for made in plans for fault in trying.trial(step.run, made, asked=True).values()
    ]
    if faults:
        raise TallyError("\n".join(dict.fromkeys(faults)))


def samples_hold(step: Step) -> None:
    faults = [fault for marker in step.receive("samples") for fault in marker["faults"].values()]
    if faults:
        for dataset in step.run.config.datasets:
            step.markers.wanted_plan(dataset).ask_again_next_time()
        raise TallyError("\n".join(dict.fromkeys(faults)))


def stage(step: Step) -> None:
    folder = staging.stage(step.run, _inventory(step, step.dataset), step.shard)
    step.facts["folder"] = folder
    if folder and not step.remote:  # for the end of a run whose scan never starts
        write_record(step.run.workspace.live / "staged" / folder.name, folder)


def scan(step: Step) -> None:
    folders = [marker["folder"] for marker in step.receive("copies")]
    staged = Path(folders[0]) if any(folders) else None
    try:
        made = _inventory(step, step.dataset)
        again = step.is_forced(made.id)
        scanning.scan(step.run, made, step.shard, staged, again)
    finally:
        scratch.release_if_here(staged)


def verify(step: Step) -> None:
    made = _inventories(step)
    if digest := _pending_digest(step, made):
        merge.verify(step.run, step.job, made, checks_parts=False)
    step.facts |= {"pending": bool(digest), "digest": merge.wanted_digest(step.run, step.job, made)}


def merge_heavy(step: Step) -> None:
    (verified,) = step.receive("verified")
    if step.is_forced(verified["nonce"]) or verified["pending"]:
        made = _inventories(step)
        step.facts["digest"] = verified["digest"]
        ledgers = merge.open_ledgers(step.run, step.job, made, checks_parts=True)
        step.facts["facts"] = merge.merge(step.run, step.job, ledgers)


def aggregate(step: Step) -> None:
    run, name, made = step.run, step.job, _inventories(step)
    if merged := step.receive("merged"):
        if "facts" not in merged[0] or not run.merged(name).exists():
            return
        digest, facts = merged[0]["digest"], merged[0]["facts"]
        ledgers = merge.open_ledgers(run, name, made)
    else:
        if not (digest := _pending_digest(step, made)):
            return
        ledgers = merge.verify(run, name, made)
        facts = merge.merge(run, name, ledgers)
    merge.summarise(run, name, made, ledgers, digest, facts)


def publish(step: Step) -> None:
    run, name, wanted = step.run, step.job, step.markers.wanted("table", step.job)
    usages = [marker["usage"] for marker in _fresh_markers(step) if "usage" in marker]
    publishing.publish(run, name, usages)
    result = run.result(name)
    if result.stamp("table") and not result.summary()["stale"]:
        wanted.amend(digest=step.markers.job_digest("table", name))
    else:
        wanted.ask_again_next_time()


def check(step: Step) -> None:
    checking.check(step.run, step.job)
    step.markers.wanted("check", step.job).amend(digest=step.markers.job_digest("check", step.job))


def verdict(step: Step) -> None:
    if step.imported and step.run.result(step.job).summary()["stale"]:
        raise TallyError(
            "its files changed during the run, so its table is out of date. Run again; and name "
            "the files that another rule makes in the dataset's `after`."
        )
    checking.verdict(step.run, step.job)


def plot(step: Step) -> None:
    plotting.plot(step.run, step.job)


def report(step: Step) -> None:
    reporting.report(step.run, [])


def cleanup(step: Step) -> None:
    cleaning.cleanup(step.run)


def clean(step: Step) -> None:
    cleaning.clean(step.run)


def purge(step: Step) -> None:
    cleaning.purge(step.run)


def _inventory(step: Step, dataset: str, tried: bool = True) -> Inventory:
    made = step.markers.plan(dataset)
    if not made:
        raise TallyError(f"the plan of {dataset} was deleted during the run. Run again.")
    if tried:
        sampled = read_record(Path(step.markers.of_dataset("sample.json", dataset))) or {}
        made.faults |= sampled.get("faults", {})
    return made


def _inventories(step: Step) -> list[Inventory]:
    """Return the inventories of the job's datasets. The first job to ask plans live files again."""
    inventories = []
    for dataset in step.run.datasets_of(step.job):
        with _replanning:
            made = _inventory(step, dataset)
            if is_live(step.run, dataset) and not made.is_steady:
                made = steady_inventory(step.run, made)
                step.markers.amend_plan(made)
        inventories.append(made)
    return inventories


def _pending_digest(step: Step, made: list[Inventory]) -> str:
    """Return what the table is to be made from; nothing if it is current, and the rule is not forced."""
    run, name = step.run, step.job
    step.receive("scans")
    digest = merge.wanted_digest(run, name, made)
    asked = step.markers.wanted("table", name).read().get("nonce")
    tables = [marker["nonce"] for marker in step.receive("tables")]
    forced = step.is_forced([each.id for each in made], asked, tables)
    return digest if forced or digests.why_pending(run, name, digest) else ""


def _fresh_markers(step: Step) -> list[dict[str, Any]]:
    """Return the markers of the steps that have worked for this job since it was last published."""
    markers = step.markers
    paths = list(Path(markers.of_job("", step.job)).glob("*.json"))
    for dataset in step.run.datasets_of(step.job):
        plan_path = Path(markers.of_dataset("plan.json", dataset))
        planned = plan_path.stat().st_mtime
        paths += [p for p in plan_path.parent.glob("s*.json") if p.stat().st_mtime >= planned]
    since = step.run.result(step.job).published_at()
    after_publishing = ("published.json", "verdict.json")
    fresh = (p for p in paths if p.stat().st_mtime > since and p.name not in after_publishing)
    return [read_record(path) for path in sorted(fresh, key=lambda path: path.stat().st_mtime)]
