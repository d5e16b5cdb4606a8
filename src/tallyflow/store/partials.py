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


class Fault(NamedTuple):
    """Why a file gave no rows."""

    message: str
    cacheable: bool = True  # reading the file again would give the same
    damaged: bool = False  # `on_damaged: skip` allows it
    wrong_setting: bool = False  # the damage may be a wrong setting


@dataclass
class Counts:
    """What became of a file's lines."""

    read: int = 0
    parsed: int = 0  # fewer than were read, under the prefilter
    matched: int = 0
    rejected: int = 0
    malformed: int = 0  # the rejects that do not fit the format
    empty: int = 0
    unkeyed: int = 0  # matching rows that lack a value which the job groups by
    skipped: int = 0
    prefiltered: bool = False


@dataclass
class Lines:
    """The first few lines of each sort, for listings and messages."""

    rejects: list[Reject] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)  # matching lines, in a trial


@dataclass
class ColumnNotes:
    """What the scan has learnt of the file's columns. Each mapping is by column."""

    types: dict[str, Any] = field(default_factory=dict)  # what its values fit
    type_keys: dict[str, str] = field(default_factory=dict)  # where another name holds its type
    assumed: list[Any] = field(default_factory=list)  # see `values.assumptions`
    abandoned: bool = False  # the guess proved wrong, so only the types are whole
    missing: dict[str, int] = field(default_factory=dict)  # cells such as NA
    emptied: dict[str, int] = field(default_factory=dict)  # cells that try_cast could not read
    currencies: dict[str, dict[str, str]] = field(default_factory=dict)  # an example of each
    absent: dict[str, str] = field(default_factory=dict)  # named columns that it lacks, with hints
    unmatched: dict[str, int] = field(default_factory=dict)  # rows, by lookup
    equal_numbers: dict[str, list[str]] = field(default_factory=dict)  # two spellings that matched
    maybe_thousands: dict[str, str] = field(default_factory=dict)  # a value such as 1.199
    decimal_comma: str = ""  # a value in any column that has one
    commas_likely: bool = False  # the file's separator makes 1.199 ambiguous by itself


@dataclass
class States:
    """What the scan's output has stored. Its job kind alone knows the form."""

    inline: str = ""  # a few entries in base64, or whatever else is small
    parts: list[Part] = field(default_factory=list)
    facts: Any = None
    warnings: list[str] = field(default_factory=list)


@dataclass
class Partial:
    file_id: str
    counts: Counts = field(default_factory=Counts)
    lines: Lines = field(default_factory=Lines)
    columns: ColumnNotes = field(default_factory=ColumnNotes)
    states: States = field(default_factory=States)
    format_facts: Any = None  # see `formats.rules`
    content: str = ""  # tells files with the same inflated bytes
    checksum: str = ""  # of the file as delivered, for a manifest
    fault: Fault | None = None

    @property
    def cacheable(self) -> bool:
        return not self.fault or self.fault.cacheable

    def to_json(self) -> dict[str, Any]:
        """Return it without what is empty, which most of it is."""
        stored = {key: value for key, value in vars(self).items() if value}
        for section in ("counts", "lines", "columns", "states"):
            stored[section] = {key: value for key, value in vars(stored[section]).items() if value}
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Partial":
        lines, states = Lines(**stored.pop("lines")), States(**stored.pop("states"))
        lines.rejects = [Reject(*each) for each in lines.rejects]
        states.parts = [Part(*each) for each in states.parts]
        counts, columns = Counts(**stored.pop("counts")), ColumnNotes(**stored.pop("columns"))
        fault = Fault(*stored.pop("fault")) if "fault" in stored else None
        return cls(
            counts=counts, lines=lines, columns=columns, states=states, fault=fault, **stored
        )


class PartialStore:
    """The partials of one scan, each named by its file's version."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> set[str]:
        return set(os.listdir(self.folder)) if self.folder.is_dir() else set()

    def save(self, partial: Partial) -> None:
        body = json.dumps(partial.to_json()).encode()
        name = partial.file_id if partial.cacheable else f"{partial.file_id}.once"
        write_whole(self.folder / name, b"%08x" % crc32(body), body)
        if not partial.cacheable:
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

    def contains(self, file_id: str) -> bool:
        return bool((partial := self._read(file_id)) and partial.file_id == file_id)

    def parts_hold(self, partial: Partial) -> bool:
        """Tell whether every part has the content that was written. This reads them all."""
        return all(
            file_crc(self.folder / part.name) == part.checksum for part in partial.states.parts
        )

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
            partial = Partial.from_json(json.loads(stored[8:].decode()))
            whole = all(
                (self.folder / p.name).stat().st_size == p.size for p in partial.states.parts
            )
        except FileNotFoundError:
            return None
        return partial if whole else None
