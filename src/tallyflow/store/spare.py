"""Keeps the cached columns, and the partials that no job uses, within the room that they share."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tallyflow.store.partials import DRAFT
from tallyflow.store.workspace import Workspace

MOST_BYTES, DISK_SHARE = 10**10, 0.1  # by default
COLUMNS_SHARE = 0.9  # so that recent partials are kept however many columns there are
RECENT = 7 * 86_400  # seconds, for which another dataset's columns give up only half the room
SMALLEST_FILE = 4096  # what any file takes on a disk


class StoreEntry(NamedTuple):
    """Describes what a store holds under one name: a record and its parts."""

    used: float  # when it was last written or read
    size: int
    folder: Path
    name: str
    files: list[str]

    @property
    def content(self) -> str:
        """Return the hash of the content that the entry was made from, or else its file's id."""
        return self.name.partition("-")[0]

    @property
    def has_record(self) -> bool:
        return self.name in self.files

    def delete(self) -> None:
        for file in sorted(self.files):  # the record first
            (self.folder / file).unlink(missing_ok=True)


def files_by_name(folder: Path) -> dict[str, list[str]]:
    files = defaultdict[str, list[str]](list)
    with suppress(FileNotFoundError, NotADirectoryError):
        for file in os.listdir(folder):
            files[file.partition(".")[0]].append(file)
    return files


def entry_of(folder: Path, name: str, files: list[str]) -> StoreEntry:
    used, size = 0.0, 0
    for file in files:
        with suppress(FileNotFoundError):  # another shard's draft
            status = os.stat(f"{folder}/{file}")
            used, size = max(used, status.st_mtime), size + max(status.st_size, SMALLEST_FILE)
    return StoreEntry(used, size, folder, name, files)


def held_columns(workspace: Workspace) -> list[StoreEntry]:
    return entries_under(workspace.columns)


def finished_columns(workspace: Workspace) -> list[StoreEntry]:
    """Return the cached columns that have a record, and delete the parts that a killed run left."""
    held = held_columns(workspace)
    for entry in held:
        if entry.name and not (entry.has_record or entry.name.startswith(DRAFT)):
            entry.delete()
    return [entry for entry in held if entry.has_record]


def entries_under(stores: Path) -> list[StoreEntry]:
    folders = stores.glob("*")
    return [
        entry_of(folder, *named) for folder in folders for named in files_by_name(folder).items()
    ]


def limit(workspace: Workspace, megabytes: int | None, held: Collection[StoreEntry]) -> int:
    """Return the room in bytes. What is `held` counts as free, so that filling the room does not shrink it."""
    if megabytes is not None:
        return megabytes * 10**6
    free = shutil.disk_usage(workspace.state).free + sum(entry.size for entry in held)
    return min(MOST_BYTES, int(DISK_SHARE * free))


def room_for_columns(
    workspace: Workspace, megabytes: int | None, held: list[StoreEntry], own: Collection[str]
) -> int:
    """Return the bytes that one dataset's columns may take. `own` names its `held` entries."""
    room = int(COLUMNS_SHARE * limit(workspace, megabytes, held))
    recent = (entry for entry in held if entry.used > time.time() - RECENT)
    return room - min(room // 2, sum(entry.size for entry in recent if entry.name not in own))


def keep_newest(entries: list[StoreEntry], room: float) -> int:
    """Keep the most recently used entries that fit, delete the rest, and return the kept size."""
    kept = 0
    for entry in sorted(entries, reverse=True):
        if kept + entry.size <= room:
            kept += entry.size
        else:
            entry.delete()
    return kept
