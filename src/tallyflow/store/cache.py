"""Which partials are kept: all that some job uses, and the newest of the rest up to a limit."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.store.files import read_json, write_json
from tallyflow.store.workspace import Workspace

FORGOTTEN_AFTER = 30 * 86_400  # seconds, for a job whose result is gone
SMALLEST_FILE = 4096  # what any file takes on a disk


def note_use(
    workspace: Workspace, job: str, uses: dict[str, list[str]], dataset: str, datasets: list[str]
) -> None:
    """Note the ids of the files that each of the job's scans of `dataset`, one of its `datasets`, uses."""
    folder = workspace.job_state(job)
    for path in folder.glob("uses.*.json"):
        if path.name.split(".")[1] not in datasets:
            path.unlink(missing_ok=True)
    write_json(
        folder / f"uses.{dataset}.json", {"scans": uses, "result": workspace.result(job).shown}
    )


def _uses(job_state: Path) -> list[dict[str, Any]]:
    return [use for path in job_state.glob("uses.*.json") if (use := read_json(path))]


def drop_job(workspace: Workspace, job: str) -> None:
    """Drop the partials that `job` last used, and all that is known of it."""
    for use in _uses(workspace.job_state(job)):
        for key, file_ids in use["scans"].items():
            workspace.partials(key).drop_all(set(file_ids))
    for folder in (workspace.job_state(job), workspace.markers / "jobs" / job):
        shutil.rmtree(folder, ignore_errors=True)


def trim(workspace: Workspace, spare_bytes: int) -> None:
    used = _in_use(workspace)
    spare: list[tuple[float, int, list[Path]]] = []
    for folder in (workspace.state / "partials").glob("*"):
        store, names_by_file = workspace.partials(folder.name), defaultdict(list)
        for name in store.names():
            names_by_file[name.partition(".")[0]].append(name)
        for file_id, names in names_by_file.items():
            if file_id not in used[folder.name]:
                found = [(folder / name).stat() for name in names]
                size = sum(max(each.st_size, SMALLEST_FILE) for each in found)
                spare.append((found[0].st_mtime, size, [folder / name for name in names]))
            elif len(names) > 1 and (partial := store.load(file_id)):
                # A killed scan leaves parts that no record lists.
                listed = {file_id, f"{file_id}.once", *(part.name for part in partial.states.parts)}
                _unlink([folder / name for name in names if name not in listed])
    for _, size, paths in sorted(spare, reverse=True):
        spare_bytes -= size
        if spare_bytes < 0:
            _unlink(paths)
    for folder in (workspace.state / "partials").glob("*"):
        with suppress(OSError):
            folder.rmdir()
    for listing in (*workspace.state.glob("archives/*"), *workspace.state.glob("parsed/*")):
        if _is_old(listing):
            listing.unlink()
    for folder in (*workspace.state.glob("forecasts/*"), *workspace.markers.glob("datasets/*")):
        if _is_old(folder) and folder.name.partition(".")[0] not in used:
            shutil.rmtree(folder) if folder.is_dir() else folder.unlink()


def _in_use(workspace: Workspace) -> defaultdict[str, set[str]]:
    used = defaultdict[str, set[str]](set)
    for folder in (workspace.state / "jobs").glob("*"):
        uses = _uses(folder)
        result = workspace.root / (
            uses[0]["result"] if uses else workspace.result(folder.name).shown
        )
        if _is_old(folder) and not result.exists():
            shutil.rmtree(folder)
            shutil.rmtree(workspace.markers / "jobs" / folder.name, ignore_errors=True)
            continue
        for use in uses:
            for key, file_ids in use["scans"].items():
                used[key].update(file_ids)
    return used


def _is_old(path: Path) -> bool:
    return path.stat().st_mtime < time.time() - FORGOTTEN_AFTER


def _unlink(paths: Collection[Path]) -> None:
    for path in sorted(paths):  # the record first
        os.unlink(path)
