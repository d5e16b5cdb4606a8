"""Keeps in one file the records that a scan's last table was made from, so that a rerun opens only new ones."""

import os
from pathlib import Path
from typing import NamedTuple

from tallyflow.store.partials import DRAFT, PartialStore
from tallyflow.store.records import read_record, write_record

RECORDS = "records"


class PartialCopy(NamedTuple):
    """Holds a partial's record, without what a ledger loads again when it is needed."""

    stamp: str  # of the record's own file, which a rewrite changes
    parts: list[str]
    is_abridged: bool
    record: str  # as JSON


class Snapshot:
    """Stores copies of one scan's records, and the states merged from them, in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.merged = folder, PartialStore(folder)

    def copies(self) -> dict[str, PartialCopy]:
        stored = read_record(self.folder / RECORDS) or {}
        return {name: PartialCopy(*fields) for name, fields in stored.items()}

    def save(self, copies: dict[str, PartialCopy]) -> None:
        """Store the copies, and drop the merged states that hold any other partial."""
        write_record(self.folder / RECORDS, copies)
        listed = {RECORDS}
        for name in self.merged_names():
            merged = self.merged.load(name)
            members = merged.states.facts["members"].items() if merged else ()
            if merged and all(
                own in copies and copies[own].stamp == stamp for own, stamp in members
            ):
                listed.update([name, *(part.name for part in merged.states.parts)])
        for name in self.merged.names() - listed:
            # Another job of this scan may be writing a part, which its record is yet to list.
            if not name.startswith((".", DRAFT)):
                (self.folder / name).unlink(missing_ok=True)

    def merged_names(self) -> list[str]:
        return sorted(name for name in self.merged.names() - {RECORDS} if "." not in name)


def stamp_of(store: PartialStore, name: str) -> str:
    """Return what changes whenever a record is written; nothing if it is absent."""
    try:
        status = os.stat(f"{store.folder}/{name}")
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
