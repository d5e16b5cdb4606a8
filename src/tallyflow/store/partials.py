"""Stores what each input file contributes to a job.

A partial is a small record, with its rows inline or in parts beside it. Both carry a
checksum, and whatever fails its checksum counts as never scanned.
"""

import os
import secrets
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from isal.isal_zlib import crc32

from tallyflow.store.files import write_whole
from tallyflow.store.records import read_record, write_record
from tallyflow.system.fingerprints import file_crc

EDITION = "partial"  # of every release, since the scan's key covers the code that writes it
LISTED_REJECTS = 1000
LISTED_SKIPS = 100
INLINE_BYTES = 8000
SMALL_PART = 1 << 20  # bytes; as its file grows, such a part is written anew with the further rows
DRAFT = "draft"  # starts the name of what is being written, and has no content's name yet
ONCE = ".once"  # ends the name of a fault that the next run must not take as known


class Reject(NamedTuple):
    """Holds a rejected line's number, the reason and the line's text."""

    line: int
    reason: str
    text: str


class Part(NamedTuple):
    """Describes a file beside a partial's record, which holds some of the partial's rows."""

    name: str
    size: int
    checksum: int
    rows: int


class Fault(NamedTuple):
    """Says why a file gave no rows."""

    message: str
    cacheable: bool = True  # reading the file again would give the same
    damaged: bool = False  # `on_damaged: skip` allows it
    wrong_setting: bool = False  # the damage may be a wrong setting
    moved: bool = False  # the file was renamed or truncated


@dataclass
class Counts:
    """Counts what became of a file's lines."""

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
class NotedLines:
    """Holds the first few rejected, skipped and matching lines, for listings and messages."""

    rejects: list[Reject] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)  # matching lines, in a trial
    row_name: str = ""  # what messages call a line, if not that

    def place(self, line: int) -> str:
        return f"{self.row_name or 'line'} {line:,}"


@dataclass
class ColumnNotes:
    """Holds what a scan has learnt of a file's columns. The mappings are by column."""

    types: dict[str, Any] = field(default_factory=dict)  # what its values fit
    type_keys: dict[str, str] = field(default_factory=dict)  # where another name holds its type
    assumed: list[Any] = field(default_factory=list)  # see `values.assumptions`
    abandoned: bool = False  # the guess proved wrong, so only the types are whole
    strays: dict[str, str] = field(default_factory=dict)  # a cell that has made it text
    # For each end of its text's order that the scan took, what the text resembles.
    ordered: dict[str, dict[str, Any]] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)  # cells such as NA
    marks_among_numbers: list[str] = field(default_factory=list)  # how those cells are spelt
    marks_in_text: dict[str, str] = field(default_factory=dict)  # one of those, taken as a value
    emptied: dict[str, int] = field(default_factory=dict)  # cells that try_cast could not read
    currencies: dict[str, dict[str, str]] = field(default_factory=dict)  # an example of each
    absent: dict[str, str] = field(default_factory=dict)  # named columns that it lacks, with hints
    unmatched: dict[str, int] = field(default_factory=dict)  # rows, by lookup
    equal_numbers: dict[str, list[str]] = field(default_factory=dict)  # two spellings that matched
    maybe_thousands: dict[str, str] = field(default_factory=dict)  # a value such as 1.199
    decimal_comma: str = ""  # a value in any column that has one
    commas_likely: bool = False  # the file's separator makes 1.199 ambiguous by itself
    holds_json: bool = False  # some cells may be lists or objects


@dataclass
class States:
    """Holds what a scan's output has stored, in a form that only its job kind knows."""

    inline: str = ""  # a few entries in base64, or whatever else is small
    parts: list[Part] = field(default_factory=list)
    facts: Any = None
    warnings: list[str] = field(default_factory=list)


@dataclass
class Partial:
    """Holds what one scan has stored for one content: counts, notes and states, or a fault."""

    name: str  # until it is saved, that of its file's version
    counts: Counts = field(default_factory=Counts)
    lines: NotedLines = field(default_factory=NotedLines)
    columns: ColumnNotes = field(default_factory=ColumnNotes)
    states: States = field(default_factory=States)
    format_facts: Any = None  # see `formats.rules`
    opening: list[str] = field(default_factory=list)  # its columns' digest, and its rows' marks
    bookmark: Any = None  # all else that is needed to go on at the file's end; see `scan.row_sink`
    fault: Fault | None = None

    @property
    def cacheable(self) -> bool:
        return not self.fault or self.fault.cacheable

    def to_json(self) -> dict[str, Any]:
        """Return the partial as JSON, without its empty fields, which are most of them."""
        stored = {key: value for key, value in vars(self).items() if value}
        for section in ("counts", "lines", "columns", "states"):
            stored[section] = {key: value for key, value in vars(stored[section]).items() if value}
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Partial":
        lines, states = NotedLines(**stored.pop("lines")), States(**stored.pop("states"))
        lines.rejects = [Reject(*fields) for fields in lines.rejects]
        states.parts = [Part(*fields) for fields in states.parts]
        counts, columns = Counts(**stored.pop("counts")), ColumnNotes(**stored.pop("columns"))
        fault = Fault(*stored.pop("fault")) if "fault" in stored else None
        return cls(
            counts=counts, lines=lines, columns=columns, states=states, fault=fault, **stored
        )


class PartDraft:
    """Takes a part's bytes as a file would. It holds no file open, so it can simply be dropped."""

    closed = False

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.checksum = path, 0, 0
        self._pending: list[bytes] = []

    def write(self, content: bytes) -> None:
        self._pending.append(content)

    def store(self) -> None:
        """Append the bytes that have been written so far to the part's file."""
        pending, self._pending = self._pending, []
        for content in pending:
            self.size, self.checksum = self.size + len(content), crc32(content, self.checksum)
        try:
            with open(self.path, "ab") as file:
                file.writelines(pending)
        except OSError as error:
            error.filename = str(self.path)
            raise


class PartialStore:
    """Saves and loads the partials of one scan. A part's name starts with its partial's name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> set[str]:
        return set(os.listdir(self.folder)) if self.folder.is_dir() else set()

    def save(self, partial: Partial, name: str | None = None) -> None:
        """Save a partial under a name. Its parts may be new, or those of an earlier partial."""
        draft, partial.name = partial.name, name or partial.name
        parts = partial.states.parts
        partial.states.parts = [self._claimed(part, draft, partial.name) for part in parts]
        name = partial.name if partial.cacheable else partial.name + ONCE
        write_record(self.folder / name, partial.to_json(), EDITION)
        if not partial.cacheable:
            (self.folder / partial.name).unlink(missing_ok=True)

    def _claimed(self, part: Part, draft: str, name: str) -> Part:
        claimed = part._replace(name=_part_name(name))
        old, new = self.folder / part.name, self.folder / claimed.name
        if part.name.partition(".")[0] == draft:
            old.rename(new)
            return claimed
        try:
            os.link(old, new)
        except OSError:  # some file systems have no hard links
            shutil.copyfile(old, new)
        return claimed

    def save_part(self, name: str, rows: int, *content: bytes | memoryview) -> Part:
        name = _part_name(name)
        write_whole(self.folder / name, *content)
        return Part(
            name,
            sum(map(len, content)),
            reduce(lambda crc, more: crc32(more, crc), content, 0),
            rows,
        )

    def draft_part(self, name: str) -> PartDraft:
        """Start a part. Until a record lists the part, it looks like a killed scan's leftover."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return PartDraft(self.folder / _part_name(name))

    def load(self, name: str) -> Partial | None:
        """Return the partial; None if its record is unsound, or a part has the wrong size."""
        if not (stored := read_record(f"{self.folder}/{name}", EDITION)):
            return None
        partial = Partial.from_json(stored)
        try:
            is_whole = all(
                (self.folder / part.name).stat().st_size == part.size
                for part in partial.states.parts
            )
        except FileNotFoundError:
            return None
        return partial if is_whole else None

    def parts_hold(self, partial: Partial) -> bool:
        """Tell whether every part has the content that was written. This reads them all."""
        return all(map(self.holds, partial.states.parts))

    def holds(self, part: Part) -> bool:
        try:
            return file_crc(self.folder / part.name) == part.checksum
        except FileNotFoundError:
            return False

    def drop(self, name: str) -> None:
        """Drop a record, whether it is lasting or not."""
        for record in (name, name + ONCE):
            with suppress(FileNotFoundError):
                os.unlink(f"{self.folder}/{record}")

    def drop_all(self, names: Collection[str]) -> None:
        """Delete the records and the parts of the partials with these names."""
        for name in sorted(self.names()):  # each record before its parts
            if name.partition(".")[0] in names:
                (self.folder / name).unlink(missing_ok=True)


def _part_name(name: str) -> str:
    return f"{name}.{secrets.token_hex(4)}.part"  # two threads may read the same content at once
