"""Reads a shard's files. A fault in the data is stored as a result, which the merge then judges."""

from collections import Counter
from pathlib import Path

from tallyflow.errors import KilledError
from tallyflow.jobs import scan_kind_of
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.sources.watch import Watch
from tallyflow.stages.inventory import Plan, current_specs
from tallyflow.stages.run import Run
from tallyflow.system import scratch


def scan(
    run: Run, plan: Plan, shard: int, staged: Path | None = None, again: bool = False
) -> dict[str, int]:
    """Store a partial for each file and spec that lacks one. Gives each job's count of them."""
    try:
        read = _scan(run, plan, shard, staged, again)
    finally:
        scratch.release_if_here(staged)
    return {job: read[key] for job, key in plan.specs.items()}


def _scan(run: Run, plan: Plan, shard: int, staged: Path | None, again: bool) -> Counter[str]:
    specs = current_specs(run, plan)
    stores = {spec.key: run.workspace.partials(spec.key) for spec in specs.values()}
    numbers = set(plan.shards[shard])
    lacking: dict[str, set[int]] = {}
    for job, spec in specs.items():
        store = stores[spec.key]
        if again:
            store.drop_all({plan.files[number].id for number in numbers})
        # An attempt that was killed has finished some; and the cache may have lost others.
        stored, doubtful = store.names(), set(plan.unread[job])
        lacking[spec.key] = {
            number
            for number in numbers
            if (file_id := plan.files[number].id) not in stored
            or (number in doubtful and not store.holds(file_id))
        }
    work = {
        n: [key for key in lacking if n in lacking[key]] for n in set().union(*lacking.values())
    }
    sizes = [plan.files[number].size for number in work]
    progress = ProgressNotes(run.workspace, f"{plan.dataset}.{shard}", len(sizes), sum(sizes))
    if not work:
        return Counter()

    from tallyflow.engines.dask.scans import run_scans
    from tallyflow.scan.file_scan import FileScan, ScanOptions, Target

    run.load_kernels()
    targets = {
        spec.key: Target(
            scan_kind_of(spec.job).collector(spec, run.root),
            stores[spec.key],
            Watch(spec.files, run.root),
        )
        for job, spec in specs.items()
        if lacking[spec.key]
    }
    options, scans = ScanOptions(run.root, progress.advance), []
    for number, keys in work.items():
        file = plan.files[number]
        copy = staged / file.id if staged and (staged / file.id).exists() else None
        scans.append(FileScan(file, [targets[key] for key in keys], options, copy))
    run_scans(scans, run.threads, lambda: progress.advance(0, 1))
    if run.on_cluster and (killed := [each.killed for each in scans if each.killed]):
        raise KilledError("\n".join(f"{plan.dataset}: {each}" for each in killed))
    return Counter({key: len(numbers) for key, numbers in lacking.items()})
