"""The cache of what each input file contributes to a job.

A partial is a small record, with its rows inline or in parts beside it. Both carry a
checksum, and whatever fails its checksum counts as never scanned.
"""

import json
import os
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from isal.isal_zlib import crc32

from tallyflow.store.files import file_crc, write_whole

LISTED_REJECTS = 1000
LISTED_SKIPS = 100
INLINE_BYTES = 8000


class Reject(NamedTuple):
    line: int
    reason: str
    text: str


class Part(NamedTuple):
    name: str
    size: int
    checksum: int
    rows: int


@dataclass
class Partial:
    file_id: str
    read: int = 0
    parsed: int = 0  # fewer than were read, under the literal shortcut
    matched: int = 0
    rejected: int = 0
    malformed: int = 0  # the rejects that do not fit the format, whatever the job
    empty: int = 0
    unkeyed: int = 0  # matching rows that lack a value which the job groups by
    rejects: list[Reject] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the first of the lines that are no rows
    skipped_lines: int = 0
    outline: Any = None  # what its format holds against the dataset's other files
    notes: list[str] = field(default_factory=list)  # shown to the user as warnings
    shortcut: bool = False
    hours: list[int] | None = None  # the first and last hour covered, in Unix seconds
    content: str = ""  # tells files with the same inflated bytes
    examples: list[str] = field(default_factory=list)  # matching lines, in a trial
    checksum: str = ""  # of the file as delivered, for a manifest
    columns: list[str] = field(default_factory=list)
    ranges: list[tuple[int, float]] = field(default_factory=list)  # see kinds.tally.partial
    missing: dict[str, int] = field(default_factory=dict)  # cells such as NA, by column
    currencies: dict[str, dict[str, str]] = field(
        default_factory=dict
    )  # by column: an example of each
    absent: dict[str, str] = field(default_factory=dict)  # named columns that it lacks, with hints
    unmatched: dict[str, int] = field(default_factory=dict)  # rows, by lookup
    inline: str = ""  # a few entries in base64, or whatever else its kind keeps here
    parts: list[Part] = field(default_factory=list)
    fault: str = ""
    lasting: bool = True  # whether reading the file again would give the same
    damaged: bool = False  # the fault is one that `on_damaged: skip` allows
    wrong_setting: bool = False  # the damage may be a wrong setting


class PartialStore:
    """The partials of one spec, each named by its file's version."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> set[str]:
        return set(os.listdir(self.folder)) if self.folder.is_dir() else set()

    def save(self, partial: Partial) -> None:
        body = json.dumps(vars(partial)).encode()
        name = partial.file_id if partial.lasting else f"{partial.file_id}.once"
        write_whole(self.folder / name, b"%08x" % crc32(body), body)
        if not partial.lasting:
            self.drop(partial.file_id)

    def save_part(self, file_id: str, rows: int, *content: bytes | memoryview) -> Part:
        name = f"{file_id}.{secrets.token_hex(4)}.part"  # two datasets may read one file at once
        write_whole(self.folder / name, *content)
        return Part(
            name,
            sum(map(len, content)),
            reduce(lambda crc, more: crc32(more, crc), content, 0),
            rows,
        )

    def load(self, file_id: str) -> Partial | None:
        partial = self._read(file_id) or self._read(f"{file_id}.once")
        return partial if partial and partial.file_id == file_id else None

    def holds(self, file_id: str) -> bool:
        return bool((partial := self._read(file_id)) and partial.file_id == file_id)

    def parts_hold(self, partial: Partial) -> bool:
        """Whether every part has the content that was written. This reads them all."""
        return all(file_crc(self.folder / part.name) == part.checksum for part in partial.parts)

    def drop(self, file_id: str) -> None:
        (self.folder / file_id).unlink(missing_ok=True)

    def drop_all(self, file_ids: Collection[str]) -> None:
        for name in sorted(self.names()):  # each record before its parts
            if name.partition(".")[0] in file_ids:
                (self.folder / name).unlink(missing_ok=True)

    def _read(self, name: str) -> Partial | None:
        try:
            with open(f"{self.folder}/{name}", "rb", buffering=0) as file:
                stored = file.read()
            if stored[:8] != b"%08x" % crc32(stored[8:]):
                return None
            partial = Partial(**json.loads(stored[8:].decode()))
            partial.rejects = [Reject(*each) for each in partial.rejects]
            partial.parts = [Part(*each) for each in partial.parts]
            whole = all((self.folder / p.name).stat().st_size == p.size for p in partial.parts)
        except FileNotFoundError:
            return None
        return partial if whole else None
