"""Decides what the cache keeps: all that some job uses, the newest of the rest, and nothing of a deleted input."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.store import spare
from tallyflow.store.contents import Content
from tallyflow.store.departed import survivors
from tallyflow.store.partials import DRAFT, ONCE
from tallyflow.store.records import read_record, write_record
from tallyflow.store.snapshot import Snapshot
from tallyflow.store.workspace import Workspace, is_piped

FORGOTTEN_AFTER = 30 * 86_400  # seconds, for what has no use, such as a job whose result is gone
# What a job uses outlives a release, as its partials do. Change this with the record's shape.
USES_EDITION = "uses 1"

VersionAndSuffix = tuple[str, str]  # a file's version, and the suffix of its partial's name


def note_use(
    workspace: Workspace,
    job: str,
    uses: dict[str, dict[str, str]],
    dataset: str,
    datasets: list[str],
) -> None:
    """Note the versions, with their suffixes, that each scan of `dataset`, one of the job's `datasets`, uses."""
    folder = workspace.job_state(job)
    for path in folder.glob("versions.*.json"):
        if path.name.split(".")[1] not in datasets:
            path.unlink(missing_ok=True)
    write_record(
        folder / f"versions.{dataset}.json",
        {"scans": uses, "result": workspace.result(job).shown},
        USES_EDITION,
    )


def _uses(job_state: Path) -> list[dict[str, Any]]:
    return [
        use
        for path in job_state.glob("versions.*.json")
        if (use := read_record(path, USES_EDITION))
    ]


def drop_job(workspace: Workspace, job: str) -> None:
    """Drop the partials that `job` last used, and all that is known of it."""
    contents = workspace.contents().entries
    for use in _uses(workspace.job_state(job)):
        for key, suffixes in use["scans"].items():
            workspace.partials(key).drop_all(_names(suffixes.items(), contents, with_earlier=True))
    for folder in (workspace.job_state(job), workspace.markers / "jobs" / job):
        shutil.rmtree(folder, ignore_errors=True)


def _names(
    uses: Iterable[VersionAndSuffix], contents: dict[str, Content], with_earlier: bool
) -> set[str]:
    """Return the names that the files' partials may have.

    `with_earlier` adds the names from before the files grew.
    """
    names = set()
    for version, suffix in uses:
        content = contents.get(version, Content(""))
        hashes = [content.hash, *content.begins] if with_earlier else [content.hash]
        names.update([version, *(stem + suffix for stem in (version, *hashes))])
    return names


def drop_piped(workspace: Workspace) -> None:
    """Drop what was stored of pipes, unless a file has the same content."""
    index = workspace.contents()
    piped = {version for version, content in index.entries.items() if is_piped(content.path)}
    if not piped:
        return
    of_files = index.entries.keys() - piped
    hashes = {index.entries[version].hash for version in piped}
    hashes -= {"", *(index.entries[version].hash for version in of_files)}
    for folder in workspace.state.glob("partials/*"):
        store = workspace.partials(folder.name)
        names = {file.partition(".")[0] for file in store.names()}
        store.drop_all({name for name in names if name in piped or _hash_in(name) in hashes})
    for folder in workspace.state.glob("snapshots/*"):
        if not hashes.isdisjoint(map(_hash_in, Snapshot(folder).copies())):
            shutil.rmtree(folder, ignore_errors=True)
    for folder in workspace.state.glob("jobs/*"):
        versions = (uses for use in _uses(folder) for uses in use["scans"].values())
        if not all(map(piped.isdisjoint, versions)):
            shutil.rmtree(folder / "merged", ignore_errors=True)  # a table that was not finished
    index.keep_only(of_files)


def drop_unused(workspace: Workspace) -> None:
    """Drop all that no job uses, whichever job it was once stored for."""
    _forget_the_unused(workspace, _in_use(workspace).keys(), after=0)
    trim(workspace, spare_mb=0)


def trim(workspace: Workspace, spare_mb: int | None) -> None:
    """Delete what belongs to no input, and keep the rest that is unused within `spare_mb`."""
    drop_piped(workspace)
    used, index = _in_use(workspace), workspace.contents()
    _forget_the_unused(workspace, used.keys(), FORGOTTEN_AFTER)
    versions = {version for uses in used.values() for version, _ in uses}
    current, earlier = survivors(workspace.root, index.entries, versions)
    # A file that could not be read is in no index.
    unindexed = {version.partition("-")[0] for version in versions - index.entries.keys()}
    # The last state of a file before it grew is kept, as any spare partial is.
    outgrown = {
        content.hash: content.begins[:-1]
        for content in index.entries.values()
        if content.begins[:-1]
    }
    kept, partials = current | earlier | unindexed, list[spare.StoreEntry]()
    for folder in (workspace.state / "partials").glob("*"):
        in_use = _names(used[folder.name], index.entries, with_earlier=False)
        partials += _sweep(workspace, folder.name, in_use, outgrown, kept)
    columns = _sweep_columns(workspace, current)
    room = spare.limit(workspace, spare_mb, columns + partials)
    spare.keep_newest(partials, room - spare.keep_newest(columns, spare.COLUMNS_SHARE * room))
    for folder in (*workspace.state.glob("partials/*"), *workspace.columns.glob("*")):
        with suppress(OSError):
            folder.rmdir()
    has_departed = any(version.partition("-")[0] not in kept for version in index.entries)
    _sweep_snapshots(workspace, used, kept if has_departed else None)
    if has_departed:
        _drop_tables_of_the_departed(workspace, kept)
    index.keep_only(_useful_versions(workspace, index.entries, used))


def _sweep_columns(workspace: Workspace, current: set[str]) -> list[spare.StoreEntry]:
    """Delete the columns that are unfinished, long unused or of no file, and return the others."""
    columns = []
    for entry in spare.held_columns(workspace):
        if not (entry.has_record and entry.content in current) or (
            entry.used < time.time() - FORGOTTEN_AFTER
        ):
            entry.delete()
        else:
            columns.append(entry)
    return columns


def _sweep_snapshots(
    workspace: Workspace, used: dict[str, set[VersionAndSuffix]], kept: set[str] | None
) -> None:
    """Delete the snapshots that no job uses, and those with any content that is not `kept`."""
    for folder in workspace.state.glob("snapshots/*"):
        names = Snapshot(folder).copies() if kept else ()
        is_used = used.get(folder.name.partition(".")[0])
        if not is_used or (kept and not (names and kept.issuperset(map(_hash_in, names)))):
            shutil.rmtree(folder, ignore_errors=True)
        _unlink(list(folder.glob(f"{DRAFT}.*")))  # of a killed Finish


def _drop_tables_of_the_departed(workspace: Workspace, kept: set[str]) -> None:
    """Delete the printed answers and the unfinished tables, which may show rows of a deleted file."""
    shutil.rmtree(workspace.state / "answers", ignore_errors=True)
    for folder in workspace.state.glob("jobs/*"):
        versions = (
            version for use in _uses(folder) for own in use["scans"].values() for version in own
        )
        if (folder / "merged").exists() and any(v.partition("-")[0] not in kept for v in versions):
            shutil.rmtree(folder / "merged", ignore_errors=True)


def _forget_the_unused(workspace: Workspace, scan_keys: Collection[str], after: int) -> None:
    """Delete what has had no use for `after` seconds, which in time is all that another release has left."""
    state = workspace.state
    for folder in state.glob("partials/*"):
        if folder.name in scan_keys:
            with suppress(OSError):  # it may be another user's
                os.utime(folder)
    by_key = (*state.glob("partials/*"), *state.glob("forecasts/*"))
    unused = [path for path in by_key if path.name.partition(".")[0] not in scan_keys]
    for pattern in ("answers/*", "archives/*", "heads/*", "parsed/*", "workflow/datasets/*"):
        unused += state.glob(pattern)
    for path in (path for path in unused if not after or _is_older(path, after)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _sweep(
    workspace: Workspace,
    scan_key: str,
    in_use: set[str],
    outgrown: dict[str, tuple[str, ...]],
    kept: set[str],
) -> list[spare.StoreEntry]:
    """Delete what is of no more use in one scan's store, and return its spare partials."""
    store = workspace.partials(scan_key)
    files_by_name, spares, with_parts = spare.files_by_name(store.folder), [], {}
    obsolete = {
        content_hash for name in files_by_name for content_hash in outgrown.get(_hash_in(name), ())
    }
    for name, files in files_by_name.items():
        if _hash_in(name) not in kept:
            _unlink([store.folder / file for file in files])
        elif name in in_use:
            if len(files) > 1 or files[0].endswith(".part"):
                with_parts[name] = files
        elif _hash_in(name) in obsolete or name not in files:
            _unlink([store.folder / file for file in files])
        else:
            spares.append(spare.entry_of(store.folder, name, files))
    if with_parts:
        _drop_unlisted_parts(workspace, scan_key, with_parts)
    return spares


def _drop_unlisted_parts(
    workspace: Workspace, scan_key: str, files_by_name: dict[str, list[str]]
) -> None:
    """Delete the parts that a killed scan has left. A snapshot vouches for most files' parts."""
    store, snapshots = workspace.partials(scan_key), workspace.state.glob(f"snapshots/{scan_key}.*")
    copies = {
        name: copy for folder in snapshots for name, copy in Snapshot(folder).copies().items()
    }
    for name, files in files_by_name.items():
        if name not in copies or set(files) != {name, *copies[name].parts}:
            parts = partial.states.parts if (partial := store.load(name)) else []
            listed = {name, name + ONCE, *(part.name for part in parts)}
            _unlink([store.folder / file for file in files if file not in listed])


def _hash_in(name: str) -> str:
    return name.partition("-")[0]


def _useful_versions(
    workspace: Workspace, contents: dict[str, Content], used: dict[str, set[VersionAndSuffix]]
) -> set[str]:
    """Return the versions in use, and the latest of each path and content that has stored data."""
    folders = (*workspace.state.glob("partials/*"), *workspace.columns.glob("*"))
    stored = {_hash_in(name) for folder in folders for name in os.listdir(folder)}
    latest: dict[object, str] = {}
    for version, content in contents.items():
        file_id, _, reading = version.partition("-")
        if (content.hash or file_id) in stored:
            latest[content.path, reading] = latest[content.hash, content.packed] = version
    return {*latest.values(), *(version for uses in used.values() for version, _ in uses)}


def _in_use(workspace: Workspace) -> defaultdict[str, set[VersionAndSuffix]]:
    used = defaultdict[str, set[VersionAndSuffix]](set)
    for folder in (workspace.state / "jobs").glob("*"):
        uses = _uses(folder)
        result = workspace.root / (
            uses[0]["result"] if uses else workspace.result(folder.name).shown
        )
        if _is_older(folder, FORGOTTEN_AFTER) and not result.exists():
            shutil.rmtree(folder)
            shutil.rmtree(workspace.markers / "jobs" / folder.name, ignore_errors=True)
            continue
        for use in uses:
            for key, suffixes in use["scans"].items():
                used[key].update(suffixes.items())
    return used


def _is_older(path: Path, seconds: int) -> bool:
    return path.stat().st_mtime < time.time() - seconds


def _unlink(paths: Collection[Path]) -> None:
    for path in sorted(paths):  # the record first
        os.unlink(path)
