"""Reads a shard's files. A fault in the data is stored as a result, which the merge then judges."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from tallyflow.errors import KilledError, MovedError, SpoiltCacheError, TallyError
from tallyflow.outputs.progress import ProgressNotes
from tallyflow.plan.nodes import KeyedRows
from tallyflow.plan.scan import Scan
from tallyflow.sources.input_file import InputFile
from tallyflow.stages import guesses
from tallyflow.stages.column_cache import column_uses
from tallyflow.stages.inventory import Inventory, distinct_scans, note_uses
from tallyflow.stages.ledgers import open_ledger
from tallyflow.stages.line_sets import repeats_of
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run
from tallyflow.store.partials import ONCE
from tallyflow.store.records import read_record, write_record
from tallyflow.system import scratch
from tallyflow.values.assumptions import still_holds

MOST_READS = 5  # the dataset's `where` and then the job may each find a guess wrong

Lacking = list[tuple[Scan, list[InputFile]]]  # the files that each scan has yet to read
Outcome = TypeVar("Outcome")
_settling = threading.RLock()


def scan(
    run: Run, inventory: Inventory, shard: int, staged: Path | None = None, again: bool = False
) -> None:
    """Store a partial for each file and scan that lacks one. `again` parses even known content."""
    try:
        scans = distinct_scans(run, inventory)
        lacking = _lacking(run, inventory, scans, shard, again)
        reuses = not (again or inventory.rescan)
        label = f"{inventory.dataset}.{shard}"
        _read(run, inventory, lacking, label, staged, reuses, is_settled=False)
        # Here, so that a second read is spread over the shards as the first is.
        if outdated := _wrongly_guessed(run, lacking) if len(inventory.shards) > 1 else []:
            _read(run, inventory, outdated, label, staged, reuses, is_settled=False)
    finally:
        scratch.release_if_here(staged)
    if run.on_cluster and _is_all_read(run, inventory, scans):
        # Here, since the merge may run on a login node. It names any fault.
        with suppress(TallyError):
            mending(run, [inventory], lambda: leave_out_repeats(run, inventory, scans))
        ready = [scan for scan in scans if not scan.output.awaits_a_job]
        with suppress(MovedError):  # the dataset is then planned again, or its merge says so
            mending(run, [inventory], lambda: settle(run, inventory, ready))


def _lacking(run: Run, inventory: Inventory, scans: list[Scan], shard: int, again: bool) -> Lacking:
    of_shard = {inventory.files[number].id for number in inventory.shards[shard]}
    # An attempt that was killed has finished some; and the cache may have lost others.
    doubtful, lacking = {file.id for file in inventory.unread_files(shard)}, Lacking()
    for scan in scans:
        partials = run.partials(scan)
        files = [file for file in unpruned(run, scan, inventory.files) if file.id in of_shard]
        if again:
            partials.drop(files)
        lacking.append((scan, [f for f in files if not partials.has(f, f.id in doubtful)]))
    return lacking


def _wrongly_guessed(run: Run, read: Lacking) -> Lacking:
    """Return the files that were read with types which some shard has since corrected."""
    outdated = Lacking()
    for scan, files in read:
        if guesses.corrections(run, scan):
            guess, partials = guesses.corrected(run, scan), run.partials(scan)
            stored = ((file, partials.load(file)) for file in files)
            outdated.append(
                (scan, [f for f, p in stored if p and not still_holds(p.columns, guess)])
            )
    return [(scan, files) for scan, files in outdated if files]


def _read(
    run: Run,
    inventory: Inventory,
    lacking: Lacking,
    label: str,
    staged: Path | None = None,
    reuses: bool = True,
    is_settled: bool = True,
) -> None:
    """Read each file once, for all the scans that lack it."""
    work = defaultdict[InputFile, list[str]](list)
    for scan, files in lacking:
        for file in files:
            work[file].append(scan.key)
    progress = ProgressNotes(run.workspace, label, len(work), sum(file.size for file in work))
    if not work:
        return

    from tallyflow.engines.dask.graph import FileOrder
    from tallyflow.stages.reading import FileReader

    scans, orders = [scan for scan, files in lacking if files], []
    rooms = inventory.column_rooms
    uses = column_uses(run, scans, list(work), rooms) if reuses or inventory.rescan else {}
    for file, keys in work.items():
        copy = staged / file.id if staged and (staged / file.id).exists() else None
        orders.append(FileOrder(file, tuple(keys), copy, column_use=uses.get(file.id)))
    reading = FileReader(run, scans, progress, reuses, is_settled)
    reading.read(orders)
    write_record(_parsed_folder(run, inventory) / secrets.token_hex(8), reading.parsed)
    if run.on_cluster and reading.killed:
        raise KilledError("\n".join(f"{inventory.dataset}: {fault}" for fault in reading.killed))


def mending(run: Run, inventories: list[Inventory], work: Callable[[], Outcome]) -> Outcome:
    """Do work that needs the partials. If one proves lost or damaged, read its file, and start again."""
    try:
        return work()
    except SpoiltCacheError:
        with _settling:
            for inventory in inventories:
                _read_spoilt(run, inventory)
        return work()


def _read_spoilt(run: Run, inventory: Inventory) -> None:
    lacking = Lacking()
    for partials in map(run.partials, distinct_scans(run, inventory)):
        spoilt = [
            file
            for file in unpruned(run, partials.scan, inventory.files)
            if not ((partial := partials.load(file)) and partials.store.parts_hold(partial))
        ]
        partials.drop(spoilt)
        lacking.append((partials.scan, spoilt))
    _read(run, inventory, lacking, f"{inventory.dataset}.again")


def _is_all_read(run: Run, inventory: Inventory, scans: list[Scan]) -> bool:
    """Tell whether every shard has finished."""
    unread = {file.id for file in inventory.unread_files()}
    return all(
        partials.has(file) or partials.name(file).endswith(ONCE)
        for partials in map(run.partials, scans)
        for file in unpruned(run, partials.scan, inventory.files)
        if file.id in unread
    )


def leave_out_repeats(run: Run, inventory: Inventory, scans: list[Scan]) -> None:
    """Resolve the repeats that any of the scans finds, and read again each file with other lines to leave out."""
    if not (key_scans := [scan for scan in scans if isinstance(scan.output, KeyedRows)]):
        return
    with _settling:
        settle(run, inventory, key_scans)
        for scan in key_scans:
            repeats_of(run, open_ledger(run, inventory.dataset, scan, inventory.files))
        read_with_other_lines(run, inventory)


def read_with_other_lines(run: Run, inventory: Inventory) -> None:
    """Read each file again whose list of lines to leave out differs from its partial's."""
    with _settling:
        lacking = Lacking()
        for scan in (scan for scan in distinct_scans(run, inventory) if scan.line_sets):
            partials, files = run.partials(scan), unpruned(run, scan, inventory.files)
            lacking.append((scan, [f for f in files if partials.name(f) not in partials.names]))
        note_uses(run, inventory)
        _read(run, inventory, lacking, f"{inventory.dataset}.again")


def settle(run: Run, inventory: Inventory, scans: list[Scan]) -> None:
    """Find the duplicates, and read again each file whose partial was made with a wrong guess of the types."""
    with _settling:
        for _ in range(MOST_READS):
            lacking = Lacking()
            for scan in scans:
                ledger = open_ledger(run, inventory.dataset, scan, inventory.files)
                if scan.guesses_types:
                    guesses.save(run, scan, ledger.types)
                    lacking.append((scan, ledger.wrongly_guessed()))
            scans = [scan for scan, files in lacking if files]
            if not scans:
                return
            _read(run, inventory, lacking, f"{inventory.dataset}.again")
    raise TallyError(f"{inventory.dataset}: its types did not settle. State them in `types`.")


def files_parsed(run: Run, inventory: Inventory, job: str) -> int:
    """Return how many files this run has parsed for the job, in whole or in part."""
    notes = [read_record(path) or {} for path in _parsed_folder(run, inventory).glob("[!.]*")]
    return len(
        {path for note in notes for key in inventory.scans[job] for path in note.get(key, ())}
    )


def _parsed_folder(run: Run, inventory: Inventory) -> Path:
    return run.workspace.live / "parsed" / inventory.dataset
