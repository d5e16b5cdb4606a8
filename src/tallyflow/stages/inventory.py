"""Lists a dataset's files, finds the unread ones, and deals them out to shards."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.plan.scan import Scan
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.watch import changed_files
from tallyflow.stages import column_cache, digests
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run, new_id
from tallyflow.store import cache
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record
from tallyflow.system import allocation

MB = 1_000_000
SMALLEST_LOCAL_SHARD = 8 * MB
SMALLEST_PROCESS = 50 * MB  # worth the half second that it takes to start
FILES_PER_PROCESS = 4
OPENING = 100_000  # bytes that could be read in the time that a file's fixed cost takes
LARGEST_SHARD = 50_000 * MB  # keeps a cluster job that reads in place to an hour or so


@dataclass
class Inventory:
    """Holds a dataset's files as one run has found them, and what its jobs have yet to read."""

    dataset: str
    files: list[InputFile]
    scans: dict[str, list[str]] = field(default_factory=dict)  # the keys of each job's partials
    named_files: dict[str, dict[str, str]] = field(default_factory=dict)  # as in each job's scans
    environments: dict[str, str] = field(default_factory=dict)  # a node may have another
    faults: dict[str, str] = field(default_factory=dict)  # why a job cannot run
    unread: dict[str, list[int]] = field(default_factory=dict)  # by job, as indexes of `files`
    shards: list[list[int]] = field(default_factory=list)
    column_rooms: dict[str, int] = field(default_factory=dict)  # for cached columns, by file id
    rescan: bool = False
    is_steady: bool = False  # its live files are known to have stayed in place during the scan
    id: str = field(default_factory=new_id)

    @property
    def listing(self) -> str:
        return listing_digest(self.files)

    @property
    def scan_keys(self) -> set[str]:
        return {key for keys in self.scans.values() for key in keys}

    def unread_files(self, shard: int | None = None) -> list[InputFile]:
        unread = set[int]().union(*self.unread.values())
        numbers = range(len(self.files)) if shard is None else self.shards[shard]
        return [self.files[number] for number in numbers if number in unread]

    def save(self, path: Path) -> None:
        write_record(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> "Inventory | None":
        if not (stored := read_record(path)):
            return None
        return cls(**stored | {"files": list(map(InputFile.from_json, stored["files"]))})


def listing_digest(files: Iterable[InputFile]) -> str:
    return digest("".join(file.id for file in files))


def list_files(
    run: Run, dataset: str, inflates: bool = False, warns: bool = False, keeps: bool = False
) -> list[InputFile]:
    """Return the dataset's inputs. Unless it `inflates`, a new compressed tar stands for its members."""
    if dataset in run.config.datasets:
        return run.find_files(dataset, lists_tars=inflates, warns=warns, keeps=keeps)
    # Another job's output is known by its content, so the same lines are not read twice.
    result = run.result(dataset)
    contents, files = result.contents(), []
    for name in run.kind(dataset).readable_results():
        size, crc, _ = contents.get(name, (0, 0, 0))
        path = f"{result.shown}/{name}"
        files.append(InputFile(path, digest(path, size, crc), size))
    return files


def survey(
    run: Run,
    dataset: str,
    careful: bool = False,
    inflates: bool = False,
    warns: bool = False,
    keeps: bool = False,
) -> Inventory:
    """Return what a scan would read. `careful` opens each stored partial instead of trusting its name."""
    inventory = Inventory(dataset, list_files(run, dataset, inflates, warns, keeps))
    numbers = {file.id: number for number, file in enumerate(inventory.files)}
    for job in run.jobs_on(dataset):
        try:
            scans = run.plan(job).scans_of(dataset)
        except TallyError as error:
            inventory.faults[job] = str(error)
            continue
        inventory.scans[job], inventory.environments[job] = (
            [scan.key for scan in scans],
            scans[0].environment,
        )
        inventory.named_files[job], unread = _named_files(scans), set[int]()
        for partials in map(run.partials, scans):
            wanted = unpruned(run, partials.scan, inventory.files)
            unread.update(numbers[file.id] for file in wanted if not partials.has(file, careful))
        inventory.unread[job] = sorted(unread)
    return inventory


def take_inventory(
    run: Run, dataset: str, shards: int | None = None, rescan: bool = False, warns: bool = True
) -> Inventory:
    """Survey a dataset for a run: mark outdated results as stale, and deal the files to shards."""
    jobs = run.jobs_on(dataset)
    try:
        inventory = survey(run, dataset, careful=not rescan, inflates=True, warns=warns, keeps=True)
    except (TallyError, OSError):
        for job in jobs:
            run.mark_stale(job)
        raise
    inventory.rescan = rescan
    note_uses(run, inventory)
    for job, scans in current_scans(run, inventory).items():
        if rescan:
            for partials in map(run.partials, scans):
                partials.drop(inventory.files)
            run.result(job).set_stamp("table", None)
            wanted = {file.id for scan in scans for file in unpruned(run, scan, inventory.files)}
            inventory.unread[job] = [
                n for n, file in enumerate(inventory.files) if file.id in wanted
            ]
    for job in jobs:
        if job in inventory.faults or inventory.unread[job] or _is_pending(run, job, inventory):
            run.mark_stale(job)
    scans = distinct_scans(run, inventory)
    if rescan or run.config.dataset(dataset).cache_columns is False:
        column_cache.forget_columns(run, scans, inventory.files)
    unread = sorted(set[int]().union(*inventory.unread.values()))
    inventory.column_rooms = column_cache.plan_columns(run, scans, inventory.files, unread, rescan)
    _deal(inventory, shards or shard_count(run, dataset, inventory.unread_files(), run.threads))
    return inventory


def note_uses(run: Run, inventory: Inventory) -> None:
    """Tell the cache which partials each job uses."""
    for job, scans in current_scans(run, inventory).items():
        uses = {scan.key: run.partials(scan).uses(inventory.files) for scan in scans}
        cache.note_use(run.workspace, job, uses, inventory.dataset, run.datasets_of(job))


def _is_pending(run: Run, job: str, inventory: Inventory) -> bool:
    try:
        names = run.datasets_of(job)
        listings = [
            inventory.listing if n == inventory.dataset else listing_digest(list_files(run, n))
            for n in names
        ]
        return bool(digests.why_pending(run, job, digests.table_digest(run, job, listings)))
    except (TallyError, OSError):  # its merge will say why
        return True


def _named_files(scans: list[Scan]) -> dict[str, str]:
    return {path: content for scan in scans for path, content in scan.files.items()}


def current_scans(run: Run, inventory: Inventory) -> dict[str, list[Scan]]:
    """Return the scans of the jobs that can run."""
    return {
        job: planned_scans(run, inventory, job)
        for job in inventory.scans
        if job not in inventory.faults
    }


def distinct_scans(run: Run, inventory: Inventory) -> list[Scan]:
    """Return the scans of the jobs that can run, each once even if several jobs share it."""
    return list({e.key: e for own in current_scans(run, inventory).values() for e in own}.values())


def planned_scans(run: Run, inventory: Inventory, job: str) -> list[Scan]:
    """Return a job's scans of the dataset, which must still be those that were planned."""
    scans = run.plan(job).scans_of(inventory.dataset)
    scans = [replace(scan, environment=inventory.environments[job]) for scan in scans]
    require_as_planned(inventory, job, scans)
    return scans


def require_as_planned(inventory: Inventory, job: str, scans: list[Scan]) -> None:
    if [scan.key for scan in scans] != inventory.scans[job]:
        edited = dict(_named_files(scans).items() ^ inventory.named_files[job].items())
        raise changed_during_run(job, sorted(edited))


def changed_during_run(job: str, paths: list[str]) -> TallyError:
    if paths:
        return TallyError(f"{job}: {changed_files(paths)}")
    what = "a file or variable that its settings name"
    return TallyError(f"{job}: {what} changed during the run. Run again.")


def unfinished_files(run: Run, inventory: Inventory, shard: int) -> list[InputFile]:
    """Return a shard's unread files, but for the cached ones, and those that a killed attempt has finished."""
    scans = distinct_scans(run, inventory)
    lacking = set[str]()
    for partials in map(run.partials, scans):
        wanted = unpruned(run, partials.scan, inventory.files)
        lacking.update(file.id for file in wanted if not partials.has(file))
    files = [file for file in inventory.unread_files(shard) if file.id in lacking]
    cached = column_cache.cached_files(run, scans, files)
    return [file for file in files if file.id not in cached]


def is_staged(run: Run, dataset: str) -> bool:
    if run.reads_on_dask(dataset):
        return False
    stage = run.config.dataset(dataset).stage
    return run.on_cluster or allocation.granted_cores() is not None if stage is None else stage


def shard_count(run: Run, dataset: str, unread: list[InputFile] | None, cores: int) -> int:
    """Return enough shards to fill the cores and to fit the scratch budget. `unread` is None while unknown."""
    if run.reads_on_dask(dataset):
        return 1  # its scheduler deals the files out
    config = run.config
    at_once = max(1, (config.cluster.max_cores if run.on_cluster else cores) // run.threads)
    if unread is None:
        return at_once
    total, staged = sum(file.size for file in unread), is_staged(run, dataset)
    smallest = config.cluster.min_shard_mb * MB if run.on_cluster else SMALLEST_LOCAL_SHARD
    largest = 0.9 * config.scratch.budget_mb * MB if staged else LARGEST_SHARD
    needed = math.ceil(total / largest) if staged or run.on_cluster else 1
    return max(
        1, min(len(_read_together(unread)), max(needed, min(at_once, int(total // smallest))))
    )


def is_small_and_alone(inventory: Inventory) -> bool:
    """Tell whether the inventory has one shard, which is read faster than a process starts."""
    work = sum(size for size, _ in _read_together(inventory.unread_files()))
    return len(inventory.shards) == 1 and work < SMALLEST_LOCAL_SHARD


def suits_a_process_a_core(unread: list[InputFile], cores: int) -> bool:
    """Tell whether there are enough files and bytes to keep a process busy on each core.

    Processes do not wait for one another's Python lock, but cannot share a file.
    """
    sizes = [size for size, _ in _read_together(unread)]
    return sum(sizes) >= cores * max(SMALLEST_PROCESS, FILES_PER_PROCESS * max(sizes, default=0))


def _read_together(files: list[InputFile]) -> list[tuple[int, list[int]]]:
    """Return the cost and the indexes of each file alone, and of all members of a compressed tar."""
    groups: dict[str, list[int]] = {}
    for number, file in enumerate(files):
        groups.setdefault(file.stream or file.path, []).append(number)
    return [(sum(files[n].size + OPENING for n in group), group) for group in groups.values()]


def _deal(inventory: Inventory, count: int) -> None:
    """Balance the unread bytes. Read files are dealt too, for a scan that is forced."""
    unread = set[int]().union(*inventory.unread.values())
    inventory.shards = [[] for _ in range(count)]
    for numbers in map(sorted, (unread, set(range(len(inventory.files))) - unread)):
        loads = [(0, shard) for shard in range(count)]
        groups = _read_together([inventory.files[number] for number in numbers])
        for cost, group in sorted(groups, key=lambda costed: -costed[0]):
            load, shard = loads[0]
            inventory.shards[shard] += [numbers[n] for n in group]
            heapq.heapreplace(loads, (load + cost, shard))
