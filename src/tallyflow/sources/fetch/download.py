"""Brings a download folder up to date: asks the servers, says how much that is, and fetches it."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple, Protocol, TypeVar

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.sources.fetch.copies import ATTEMPTS, Downloads
from tallyflow.sources.fetch.http_client import HttpClient
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.fetch.s3 import S3
from tallyflow.sources.fetch.server import BrokenTransferError, RemoteFile, Server, failure
from tallyflow.sources.fetch.urls import UrlPattern, bare_url, url_key
from tallyflow.sources.fetch.web import Web
from tallyflow.sources.walk import LEFTOVER
from tallyflow.wording import counted, size

A = TypeVar("A")
B = TypeVar("B")
SPARE_BYTES = 50_000_000  # for the run that follows


class DownloadProgress(Protocol):
    """Counts the bytes and the files that have been downloaded."""

    def advance(self, bytes_read: int = 0, files: int = 0) -> None: ...


class Item(NamedTuple):
    """Holds a file on a server, the pattern that found it, and its name in the folder."""

    pattern: UrlPattern
    remote: RemoteFile
    name: str


class Download:
    """Brings one download folder up to date."""

    def __init__(self, dataset: Dataset, mirror: Mirror, say: Callable[[str], None]) -> None:
        self.dataset, self.mirror, self.say, self.due = dataset, mirror, say, mirror.due()
        self.copies = Downloads(mirror.folder, mirror.shown)
        one_of_each = {pattern.on_s3: pattern for pattern in self.due}
        self.server_of = {on_s3: self._connect(pattern) for on_s3, pattern in one_of_each.items()}
        self.owners: dict[str, str] = {}  # the URL that each name is for

    def run(self, new_progress: Callable[[int, int], DownloadProgress]) -> None:
        """List, probe and download what is due, and record the outcome."""
        asked = time.time()
        # A file for a time that is not yet over would be unfinished.
        past = [pattern for pattern in self.due if (pattern.period_end or 0) <= asked]
        answers = zip(past, self._in_parallel(self._find, past), strict=True)
        listed = [
            item
            for pattern, remotes in answers
            for item in self._with_local_names(pattern, remotes)
        ]
        if self.dataset.format == "parquet":
            self._refuse_tables(listed)
        items = list(filter(None, self._in_parallel(self._probed, listed)))
        names = self._names_by_pattern(items)
        self._require_files(names)
        if needed := list({item.name: item for item in items if self._is_needed(item)}.values()):
            self._download(needed, new_progress)
        for pattern in self.due:
            self._record(pattern, names[pattern], asked)
        self.copies.tidy()
        for journal in (self.mirror.listings, self.mirror.gap_records):
            journal.compact()

    def _connect(self, pattern: UrlPattern) -> Server:
        contact = self.dataset.fetch.contact if self.dataset.fetch else None
        if not pattern.on_s3:
            return Web(HttpClient(contact, self.say, self.copies.stopped))
        return S3(contact)

    def _in_parallel(self, work: Callable[[A], B], items: Iterable[A]) -> list[B]:
        """Return the result of `work` for each item. The first failure ends the others."""
        threads = min(server.connections for server in self.server_of.values())
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self.copies.stopped.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def _find(self, pattern: UrlPattern) -> list[RemoteFile]:
        for _ in range(ATTEMPTS):
            try:
                return self.server_of[pattern.on_s3].find(pattern)
            except BrokenTransferError:
                time.sleep(0.5)
        raise failure(pattern.url, "its listing keeps breaking off. Run again.")

    def _with_local_names(self, pattern: UrlPattern, remotes: list[RemoteFile]) -> Iterable[Item]:
        """Give each file a name in the folder, leaving out hidden and temporary ones."""
        for remote in remotes:
            name = self.server_of[pattern.on_s3].name_of(pattern.varying_part(remote.url))
            parts = [part for part in name.split("/") if part]
            if ".." in parts or "\0" in name or not parts:
                raise failure(remote.url, "its name cannot be that of a file. Narrow the URL.")
            if pattern.needs_listing and any(p[0] == "." or LEFTOVER.fullmatch(p) for p in parts):
                continue
            name, key = "/".join(parts), url_key(remote.url)
            copy = self.copies.get(name)
            if self.owners.setdefault(name, copy.url if copy else key) != key:
                name = f"{hashlib.sha256(key.encode()).hexdigest()[:8]}/{name}"
            yield Item(pattern, remote, name)

    def _refuse_tables(self, items: list[Item]) -> None:
        """Fail if a file is part of a table. The local check would miss it: no log is fetched."""
        for item in items:
            server = self.server_of[item.pattern.on_s3]
            if self.mirror.is_wanted(item.name) and (table := server.table_around(item.remote.url)):
                raise TallyError(table.refusal)

    def _probed(self, item: Item) -> Item | None:
        """Return the item with its size and version, if they are needed, or None for a gap."""
        final = not item.pattern.may_change and self.copies.get(item.name) and self._exists(item)
        if item.remote.version is not None or final or not self.mirror.is_wanted(item.name):
            return item
        if remote := self.server_of[item.pattern.on_s3].probe(item.remote):
            return item._replace(remote=remote)
        if item.pattern.period_end is None:
            cure = " To fetch a folder, end its URL with /." if item.pattern.on_s3 else ""
            raise failure(item.remote.url, f"the server has no such file. Check the URL.{cure}")
        return None

    def _names_by_pattern(self, items: list[Item]) -> dict[UrlPattern, list[str]]:
        names: dict[UrlPattern, list[str]] = {pattern: [] for pattern in self.due}
        for item in items:
            names[item.pattern].append(item.name)
        for pattern in (pattern for pattern in self.due if not names[pattern]):
            if pattern.period_end is None:
                raise failure(pattern.url, "the server lists no such file. Check the URL.")
            earlier, _ = self.mirror.recorded(pattern) or (
                [],
                0,
            )  # an empty listing removes nothing
            names[pattern] = [name for name in earlier if (self.mirror.folder / name).exists()]
        return names

    def _require_files(self, names: dict[UrlPattern, list[str]]) -> None:
        """Fail if the whole range has no file."""
        patterns = self.mirror.patterns
        if not any(
            names.get(pattern, (self.mirror.recorded(pattern) or [[]])[0]) for pattern in patterns
        ):
            raise TallyError(
                f"the server has no file for this range, from {bare_url(patterns[0].url)} on. "
                "Check fetch's url, from and to."
            )

    def _exists(self, item: Item) -> bool:
        return os.path.exists(self.mirror.folder / item.name)

    def _is_needed(self, item: Item) -> bool:
        if item.remote.version is None or not self.mirror.is_wanted(item.name):
            return False
        if self._exists(item) and not item.pattern.may_change:
            # The user's own download of a final file is read, and stays the user's.
            if (self.mirror.folder / item.name).stat().st_size == item.remote.size:
                return False
        elif self.copies.is_current(item.name, item.remote):
            return False
        self.copies.require_free(item.name, item.remote)
        return True

    def _download(
        self, items: list[Item], new_progress: Callable[[int, int], DownloadProgress]
    ) -> None:
        total = sum(
            max(0, (item.remote.size or 0) - self.copies.draft_size(item.remote)) for item in items
        )
        unknown = " or more" if any(item.remote.size is None for item in items) else ""
        what = f"{counted(len(items), 'file')} ({size(total)}{unknown})"
        if total + SPARE_BYTES > (free := shutil.disk_usage(self.mirror.folder).free):
            raise TallyError(
                f"{what} are to be fetched, but {self.mirror.shown} has only {size(free)} free. "
                "Free some space, name another folder in files, or fetch less."
            )
        self.say(f"fetching {what} into {self.mirror.shown}.")
        progress = new_progress(len(items), total)

        def download(item: Item) -> None:
            server = self.server_of[item.pattern.on_s3]
            self.copies.download(server, item.remote, item.name, progress.advance)
            progress.advance(0, 1)

        self._in_parallel(download, items)

    def _record(self, pattern: UrlPattern, names: list[str], asked: float) -> None:
        """Record a pattern's files, and remove the copies of those that it no longer has."""
        earlier, _ = self.mirror.recorded(pattern) or ([], 0)
        for name in set(earlier) - set(names):
            self.copies.remove(name)
        self.mirror.record(pattern, names, asked)
