"""Keeps the index from each version of a file to its content, by which partials are named."""

import os
import secrets
import threading
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tallyflow.store.files import write_whole
from tallyflow.store.records import sealed, unsealed


class Content(NamedTuple):
    """Holds what has been learnt by reading one version of a file."""

    path: str
    hash: str = ""  # of its inflated text; nothing if that was not read to its end
    size: int = 0  # of that text
    mark: str = ""  # a short hash of its head, or of a Parquet file's ends, to find candidates
    packed: str = ""  # the hash of a compressed file as it is stored, with its encoding
    begins: tuple[str, ...] = ()  # the hashes of earlier contents that it starts with, by size
    waiting: int = 0  # the bytes of a last line that is not yet whole
    checksums: Mapping[str, str] = {}  # for manifests, by their algorithms

    def joined(self, other: "Content") -> "Content":
        """Return all that two readings of one version have learnt."""
        fuller = other if other.hash or not self.hash else self
        checksums = {**self.checksums, **other.checksums}
        return fuller._replace(begins=other.begins or self.begins, checksums=checksums)


MOST_JOURNALS = 8
# The index outlives a release, as the partials that it names do, unless its fields change.
EDITION = " ".join(Content._fields)


class ContentIndex:
    """Maps versions of files to their contents.

    Each process appends to a journal of its own, so that what it has finished outlives it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self.entries: dict[str, Content] = {}  # by version, the oldest first
        self._loaded: dict[str, int] = {}  # the bytes of each journal
        self._own = ""
        self._has_unreadable_lines = False  # damaged, or of another release

    def refresh(self) -> None:
        """Take in what other processes have written."""
        with self.lock:
            names = os.listdir(self.folder) if self.folder.is_dir() else []
            if not self._loaded.keys() <= set(names):
                self._forget()
            for name in sorted(names):
                if name != self._own and not name.startswith("."):
                    self._load(name)

    def _load(self, name: str) -> None:
        with open(self.folder / name, "rb") as journal:
            journal.seek(self._loaded.setdefault(name, 0))
            lines, _, unfinished = journal.read().rpartition(b"\n")
            self._loaded[name] = journal.tell() - len(unfinished)
        for line in lines.splitlines():
            if entry := unsealed(line + b"\n", EDITION):
                version, *fields = entry
                self._note(version, Content(*fields))
            else:
                self._has_unreadable_lines = True  # its file is read again

    def _note(self, version: str, content: Content) -> Content:
        known = self.entries.get(version)
        self.entries[version] = known.joined(content) if known else content
        return self.entries[version]

    def add(self, version: str, content: Content) -> None:
        with self.lock:
            known = self.entries.get(version)
            if (content := self._note(version, content)) == known:
                return
            if not self._own:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._own = _journal_name()
                self._loaded[self._own] = 0
            with open(f"{self.folder}/{self._own}", "ab", buffering=0) as journal:
                journal.write(_line(version, content))

    def keep_only(self, versions: set[str]) -> None:
        """Leave only these versions, in a few journals. No scan may be running."""
        with self.lock:
            is_tidy = len(self._loaded) <= MOST_JOURNALS and not self._has_unreadable_lines
            if is_tidy and self.entries.keys() <= versions:
                return
            lines = (_line(*entry) for entry in self.entries.items() if entry[0] in versions)
            write_whole(self.folder / _journal_name(), b"".join(lines))
            for name in self._loaded:
                (self.folder / name).unlink(missing_ok=True)
            self._forget()


def _journal_name() -> str:
    return f"{time.time_ns():020}.{secrets.token_hex(4)}"


def _line(version: str, content: Content) -> bytes:
    return sealed([version, *content], EDITION)


def index_in(folder: Path) -> ContentIndex:
    """Return the index as it is now. A process reads each of its lines only once."""
    index = _shared_index(folder)
    index.refresh()
    return index


_shared_index = lru_cache(maxsize=4)(ContentIndex)
