"""Prepares an export: puts aside the files of each input that has changed, and lists the partitions."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection

from tallyflow.config.jobs.export import Export
from tallyflow.errors import TallyError
from tallyflow.finish.database import faults_explained, finishing_database
from tallyflow.finish.placed_rows import PlacedRows
from tallyflow.jobs.export.partitions import MOST_FOLDERS
from tallyflow.jobs.export.table import ExportedTable
from tallyflow.merge.merging import Merging
from tallyflow.store.export_folder import ExportedFile, ExportedInput, ExportFolder, ExportManifest
from tallyflow.values.row_tables import table_of_rows
from tallyflow.wording import printable

NO_INPUT = ""  # in a manifest, has the one file of a table without rows
NAMED_FILES = 20


def merge(job: Export, merging: Merging) -> None:
    folders = [ExportFolder(merging.root, folder) for folder in job.folders()]
    olds, facts = [folder.claim(merging.name) for folder in folders], []
    with (
        TemporaryDirectory(dir=merging.folder) as spare,
        faults_explained(),
        finishing_database(merging, [], Path(spare), job.timezone) as database,
    ):
        for folder, old, ledger in zip(folders, olds, merging.ledgers, strict=False):
            rows = PlacedRows(ledger, merging.root, Path(spare))
            table = ExportedTable(job, rows, folder, job.dataset in merging.config.datasets)
            new = _prepare(database, table, old, merging.threads)
            if folder is folders[0]:
                _list_partitions(new, merging)
            facts.append(_facts(folder, old, new))
    merging.facts["export"] = facts[0] | ({"rejected": facts[1]} if job.without else {})


def _prepare(
    database: DuckDBPyConnection, table: ExportedTable, old: ExportManifest, threads: int
) -> ExportManifest:
    folder, inputs, changed = table.folder, dict[str, ExportedInput](), dict[int, ExportedInput]()
    for number, (file, stored) in enumerate(table.rows.entries):
        path, fresh = printable(file.path), ExportedInput(table.made_from(number), [])
        known = old.inputs.get(path)
        if known and known.made_from == fresh.made_from and all(map(folder.holds, known.files)):
            inputs[path] = known
        elif stored.counts.matched:
            inputs[path] = changed[number] = fresh
    new = replace(old, inputs=inputs, retired=[])
    kept = {f"{os.path.dirname(file.path)}/" for file in new.files()}
    if len(kept | table.folders_of(database, list(changed))) > MOST_FOLDERS:
        raise TallyError(
            f"partition_by: would make over {MOST_FOLDERS:,} folders, the limit. Choose columns "
            "with fewer values, such as a month."
        )
    folder.begin()
    pool = ThreadPoolExecutor(threads)
    try:
        written = pool.map(partial(table.write, database), changed)
        for exported, files in zip(changed.values(), written, strict=True):
            exported.files = files
    except BaseException:
        pool.shutdown(cancel_futures=True)
        folder.abandon()
        raise
    pool.shutdown()
    if not inputs:
        inputs[NO_INPUT] = ExportedInput("", [table.write_empty(database)])
    folder.prepare(new)
    return new


def _list_partitions(manifest: ExportManifest, merging: Merging) -> None:
    by_folder = defaultdict[str, list[ExportedFile]](list)
    for file in manifest.files():
        by_folder[os.path.dirname(file.path)].append(file)
    rows = [
        (folder or ".", sum(file.rows for file in files), len(files))
        for folder, files in sorted(by_folder.items())
    ]
    merging.table.write(table_of_rows({"partition": str, "rows": int, "files": int}, rows))


def _facts(folder: ExportFolder, old: ExportManifest, new: ExportManifest) -> dict[str, object]:
    files, before = list(new.files()), old.paths()
    foreign = sorted(set(folder.foreign_data(old)) - new.paths())
    return {
        "to": folder.shown,
        "rows": sum(file.rows for file in files),
        "files": len(files),
        "bytes": sum(file.size for file in files),
        "written": sum(not folder.holds(file) for file in files),
        "removed": len(before - new.paths()),
        "foreign": list(map(printable, foreign[:NAMED_FILES])),
    }
