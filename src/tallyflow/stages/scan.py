"""Reads a shard's files. A fault in the data is stored as a result, which the merge then judges."""

import threading
from collections import defaultdict
from pathlib import Path

from tallyflow.errors import KilledError, TallyError
from tallyflow.jobs import collector_of
from tallyflow.merge.ledger import Ledger
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.plan.scan import Scan
from tallyflow.sources.watch import Watch
from tallyflow.stages import guesses
from tallyflow.stages.inventory import Inventory, current_scans
from tallyflow.stages.run import Run
from tallyflow.store.files import read_json, write_json
from tallyflow.system import scratch

MOST_READS = 5  # the dataset's `where` and then the job may each find a guess wrong

Lacking = dict[str, set[int]]  # for the key of each scan, the files to read, by their numbers
_settling = threading.Lock()


def scan(
    run: Run, inventory: Inventory, shard: int, staged: Path | None = None, again: bool = False
) -> dict[str, int]:
    """Store a partial for each file and scan that lacks one. Return how many files each job had read."""
    try:
        scans = current_scans(run, inventory)
        lacking = _lacking(run, inventory, scans, shard, again)
        _read(run, inventory, scans, lacking, f"{inventory.dataset}.{shard}", staged)
    finally:
        scratch.release_if_here(staged)
    if run.on_cluster and _is_all_read(run, inventory, scans):
        settle_types(run, inventory)  # here, since the merge may run on a login node
    return {
        job: len(set[int]().union(*(lacking.get(key, ()) for key in keys)))
        for job, keys in inventory.scans.items()
    }


def _lacking(
    run: Run, inventory: Inventory, scans: dict[str, list[Scan]], shard: int, again: bool
) -> Lacking:
    numbers, lacking = set(inventory.shards[shard]), Lacking()
    for job, own in scans.items():
        for each in own:
            store = run.workspace.partials(each.key)
            if again:
                store.drop_all({inventory.files[number].id for number in numbers})
            # An attempt that was killed has finished some; and the cache may have lost others.
            stored, doubtful = store.names(), set(inventory.unread[job])
            lacking[each.key] = {
                number
                for number in numbers
                if (file_id := inventory.files[number].id) not in stored
                or (number in doubtful and not store.contains(file_id))
            }
    return lacking


def _read(
    run: Run,
    inventory: Inventory,
    scans: dict[str, list[Scan]],
    lacking: Lacking,
    label: str,
    staged: Path | None = None,
) -> None:
    """Read each file once, for all the scans that lack it."""
    work = defaultdict[int, list[str]](list)
    for key, numbers in lacking.items():
        for number in numbers:
            work[number].append(key)
    sizes = [inventory.files[number].size for number in work]
    progress = ProgressNotes(run.workspace, label, len(sizes), sum(sizes))
    if not work:
        return

    from tallyflow.engines.dask.scans import run_scans
    from tallyflow.scan.file_scan import FileScan, ScanOptions, Target

    run.load_kernels()
    wanted = {each.key: each for own in scans.values() for each in own if lacking.get(each.key)}
    targets = {
        key: Target(
            collector_of(each, run.root),
            run.workspace.partials(key),
            Watch(each.files, run.root),
            guesses.load(run, each),
        )
        for key, each in wanted.items()
    }
    options, file_scans = ScanOptions(run.root, progress.advance), []
    for number, keys in work.items():
        file = inventory.files[number]
        copy = staged / file.id if staged and (staged / file.id).exists() else None
        file_scans.append(FileScan(file, [targets[key] for key in keys], options, copy))
    run_scans(file_scans, run.threads, lambda: progress.advance(0, 1))
    if run.on_cluster and (killed := [each.killed for each in file_scans if each.killed]):
        raise KilledError("\n".join(f"{inventory.dataset}: {each}" for each in killed))


def _is_all_read(run: Run, inventory: Inventory, scans: dict[str, list[Scan]]) -> bool:
    """Tell whether every shard has finished the scans that guess types."""
    guessing = [each for own in scans.values() for each in own if each.guesses_types]
    stored = (
        {name.removesuffix(".once") for name in run.workspace.partials(each.key).names()}
        for each in guessing
    )
    return all(names >= {file.id for file in inventory.files} for names in stored)


def settle_types(run: Run, inventory: Inventory) -> None:
    """Read again each file whose partial was made with a wrong guess of the dataset's types."""
    scans = current_scans(run, inventory)
    guessing = {each.key: each for own in scans.values() for each in own if each.guesses_types}
    dataset, numbers = (
        run.config.dataset(inventory.dataset),
        {f.id: n for n, f in enumerate(inventory.files)},
    )
    with _settling:
        for _ in range(MOST_READS):
            lacking = Lacking()
            for key, each in guessing.items():
                store = run.workspace.partials(key)
                ledger = Ledger(inventory.dataset, each, dataset, inventory.files, store)
                guesses.save(run, each, ledger.types)
                lacking[key] = {numbers[file.id] for file in ledger.wrongly_guessed()}
            guessing = {key: each for key, each in guessing.items() if lacking[key]}
            if not guessing:
                return
            _read(run, inventory, scans, lacking, f"{inventory.dataset}.again")
            for key in guessing:
                path = _rereads_path(run, inventory, key)
                write_json(path, sorted(lacking[key].union(read_json(path) or ())))
    raise TallyError(f"{inventory.dataset}: its types did not settle. State them in `types`.")


def rereads(run: Run, inventory: Inventory, job: str) -> int:
    """Return how many files this run has read for the job only because of a wrong guess."""
    lists = (read_json(_rereads_path(run, inventory, key)) or () for key in inventory.scans[job])
    return len(set[int]().union(*lists) - set(inventory.unread[job]))


def _rereads_path(run: Run, inventory: Inventory, key: str) -> Path:
    return run.workspace.live / "rereads" / f"{inventory.id}.{key}.json"
