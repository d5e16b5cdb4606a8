"""Plans a dataset again when its live files were renamed or truncated during the scan."""

import time
from collections.abc import Collection
from functools import partial

from tallyflow.errors import MovedError, TallyError
from tallyflow.stages.inventory import Inventory, distinct_scans, list_files, take_inventory
from tallyflow.stages.ledgers import open_ledger
from tallyflow.stages.run import Run
from tallyflow.stages.scan import mending, scan, settle

MOST_PLANS = 10
PAUSE = 0.05  # seconds, times the plans so far, in which a rotation can finish


def steady_inventory(run: Run, inventory: Inventory) -> Inventory:
    """Return an inventory whose files all lay where it lists them, before and after they were read."""
    if inventory.is_steady or not is_live(run, inventory.dataset):
        return inventory
    faults: set[str] = set()
    for plans in range(MOST_PLANS):
        try:
            faults_before = faults
            faults, duplicates = mending(run, [inventory], partial(_outcome, run, inventory))
            # A fault that comes again in a growing file is not one of the moment.
            if faults <= faults_before and not _has_moved(run, inventory, duplicates):
                break
        except MovedError:
            pass
        time.sleep(PAUSE * plans)
        inventory = _planned_again(run, inventory)
    inventory.is_steady = True
    return inventory


def is_live(run: Run, dataset: str) -> bool:
    return dataset in run.config.datasets and run.config.datasets[dataset].may_grow


def _outcome(run: Run, inventory: Inventory) -> tuple[set[str], set[str]]:
    """Return the faults of files that have changed since, and the paths of the duplicates."""
    scans, faults, duplicates = distinct_scans(run, inventory), set[str](), set[str]()
    settle(run, inventory, [planned for planned in scans if planned.guesses_types])
    for planned in scans:
        ledger = open_ledger(run, inventory.dataset, planned, inventory.files)
        duplicates.update(ledger.duplicates)
        for file, stored in ledger.entries:
            if stored.fault and stored.fault.moved:
                raise MovedError(stored.fault.message)
            if stored.fault and not file.unchanged(run.root):
                faults.add(f"{file.path}: {stored.fault.message}")
    return faults, duplicates


def _has_moved(run: Run, inventory: Inventory, duplicates: Collection[str]) -> bool:
    """Tell whether a file has come, gone or changed, but for growth. A duplicate may still be being written."""
    try:
        now = {file.path: file for file in list_files(run, inventory.dataset, inflates=True)}
    except TallyError:
        return True
    if now.keys() != {file.path for file in inventory.files}:
        return True
    return any(
        now[file.path].id != file.id
        and not file.has_only_grown(run.root)
        and not (file.path in duplicates and now[file.path].inode == file.inode)
        for file in inventory.files
    )


def _planned_again(run: Run, inventory: Inventory) -> Inventory:
    again = take_inventory(run, inventory.dataset, len(inventory.shards), warns=False)
    again.id, again.faults = inventory.id, inventory.faults | again.faults
    for shard in range(len(again.shards)):
        scan(run, again, shard)
    return again
