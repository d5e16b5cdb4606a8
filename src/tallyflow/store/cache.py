"""Which partials are kept: all that some job uses, and the newest of the rest up to a limit."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.store.contents import Content
from tallyflow.store.partials import ONCE, PartialStore
from tallyflow.store.records import read_record, write_record
from tallyflow.store.workspace import Workspace, is_piped

FORGOTTEN_AFTER = 30 * 86_400  # seconds, for what has no use, such as a job whose result is gone
SMALLEST_FILE = 4096  # what any file takes on a disk
# What a job uses outlives a release, as its partials do. Change this with the record's shape.
USES_EDITION = "uses 1"

Use = tuple[str, str]  # a file's version, and the suffix of its partial's name
Spare = tuple[float, int, list[Path]]  # the time, size and files of a partial that no job uses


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


def _names(uses: Iterable[Use], contents: dict[str, Content], with_earlier: bool) -> set[str]:
    """Return the names that the files' partials may have, and perhaps those from before they grew."""
    names = set()
    for version, suffix in uses:
        content = contents.get(version, Content(""))
        hashes = [content.hash, *content.begins] if with_earlier else [content.hash]
        names.update([version, *(each + suffix for each in hashes)])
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
    for folder in workspace.state.glob("jobs/*"):
        versions = (uses for use in _uses(folder) for uses in use["scans"].values())
        if not all(map(piped.isdisjoint, versions)):
            shutil.rmtree(folder / "merged", ignore_errors=True)  # a table that was not finished
    index.keep_only(of_files)


def drop_unused(workspace: Workspace) -> None:
    """Drop all that no job uses, whichever job it was once stored for."""
    _forget_the_unused(workspace, _in_use(workspace).keys(), after=0)
    trim(workspace, spare_bytes=0)


def trim(workspace: Workspace, spare_bytes: int) -> None:
    drop_piped(workspace)
    used, index = _in_use(workspace), workspace.contents()
    _forget_the_unused(workspace, used.keys(), FORGOTTEN_AFTER)
    # The last state of a file before it grew is kept, as any spare partial is.
    outgrown = {each.hash: each.begins[:-1] for each in index.entries.values() if each.begins[:-1]}
    spare: list[Spare] = []
    for folder in (workspace.state / "partials").glob("*"):
        in_use = _names(used[folder.name], index.entries, with_earlier=False)
        spare += _sweep(workspace.partials(folder.name), in_use, outgrown)
    for _, size, paths in sorted(spare, reverse=True):
        spare_bytes -= size
        if spare_bytes < 0:
            _unlink(paths)
    for folder in (workspace.state / "partials").glob("*"):
        with suppress(OSError):
            folder.rmdir()
    index.keep_only(_useful_versions(workspace, index.entries, used))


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
    store: PartialStore, in_use: set[str], outgrown: dict[str, tuple[str, ...]]
) -> list[Spare]:
    """Delete what is of no more use in one store, and return its spare partials."""
    files_by_name, spare = defaultdict(list), []
    for file in store.names():
        files_by_name[file.partition(".")[0]].append(file)
    obsolete = {each for name in files_by_name for each in outgrown.get(_hash_in(name), ())}
    for name, files in files_by_name.items():
        if name in in_use:
            if len(files) > 1 or files[0].endswith(".part"):
                # A killed scan leaves parts that no record lists.
                partial = store.load(name)
                parts = partial.states.parts if partial else []
                listed = {name, name + ONCE, *(part.name for part in parts)}
                _unlink([store.folder / file for file in files if file not in listed])
            continue
        paths = [store.folder / file for file in files]
        if _hash_in(name) in obsolete or name not in files:
            _unlink(paths)
        else:
            found = [path.stat() for path in paths]
            size = sum(max(each.st_size, SMALLEST_FILE) for each in found)
            spare.append((max(each.st_mtime for each in found), size, paths))
    return spare


def _hash_in(name: str) -> str:
    return name.partition("-")[0]


def _useful_versions(
    workspace: Workspace, contents: dict[str, Content], used: dict[str, set[Use]]
) -> set[str]:
    """Return those in use, and of each path and each content that has a partial the latest."""
    folders = (workspace.state / "partials").glob("*")
    stored = {_hash_in(name) for folder in folders for name in os.listdir(folder)}
    latest: dict[object, str] = {}
    for version, each in contents.items():
        file_id, _, reading = version.partition("-")
        if (each.hash or file_id) in stored:
            latest[each.path, reading] = latest[each.hash, each.packed] = version
    return {*latest.values(), *(version for uses in used.values() for version, _ in uses)}


def _in_use(workspace: Workspace) -> defaultdict[str, set[Use]]:
    used = defaultdict[str, set[Use]](set)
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
