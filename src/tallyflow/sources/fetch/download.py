"""Brings a download folder up to date: asks the servers, says how much that is, and fetches it."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar

from tallyflow.errors import TallyError
from tallyflow.sources.fetch.copies import ATTEMPTS, Copies
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.fetch.server import BrokenTransferError, Remote, Server, failure
from tallyflow.sources.fetch.web import Web
from tallyflow.sources.fetch.wishes import Wish, key_of, path_of
from tallyflow.sources.walk import LEFTOVER
from tallyflow.wording import counted, size

A = TypeVar("A")
B = TypeVar("B")
SPARE_BYTES = 50_000_000  # for the run that follows


class Progress(Protocol):
    def advance(self, bytes_read: int = 0, files: int = 0) -> None: ...


class Item(NamedTuple):
    wish: Wish
    remote: Remote
    name: str


class Download:
    def __init__(self, mirror: Mirror, say: Callable[[str], None]) -> None:
        self.mirror, self.say, self.due = mirror, say, mirror.due()
        self.copies = Copies(mirror.folder, mirror.shown)
        one_of_each = {wish.on_s3: wish for wish in self.due}
        self.server_of = {on_s3: _connect(wish) for on_s3, wish in one_of_each.items()}
        self.owners: dict[str, str] = {}  # the URL that each name is for

    def run(self, new_progress: Callable[[int, int], Progress]) -> None:
        asked = time.time()
        # A file for a time that is not yet over would be unfinished.
        past = [wish for wish in self.due if (wish.ends or 0) <= asked]
        found = zip(past, self._each(self._find, past), strict=True)
        listed = [item for wish, remotes in found for item in self._named(wish, remotes)]
        items = list(filter(None, self._each(self._probed, listed)))
        names = self._names_by_wish(items)
        self._require_files(names)
        if needed := list({item.name: item for item in items if self._is_needed(item)}.values()):
            self._download(needed, new_progress)
        for wish in self.due:
            self._note(wish, names[wish], asked)
        self.copies.tidy()
        for journal in (self.mirror.answers, self.mirror.absences):
            journal.compact()

    def _each(self, work: Callable[[A], B], items: Iterable[A]) -> list[B]:
        """Side by side. The first failure ends the others."""
        threads = min(server.connections for server in self.server_of.values())
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(work, items))
            except BaseException:
                self.copies.stopped.set()
                raise

    def _find(self, wish: Wish) -> list[Remote]:
        for _ in range(ATTEMPTS):
            try:
                return self.server_of[wish.on_s3].find(wish)
            except BrokenTransferError:
                time.sleep(0.5)
        raise failure(wish.url, "its listing keeps breaking off. Run again.")

    def _named(self, wish: Wish, remotes: list[Remote]) -> Iterable[Item]:
        for remote in remotes:
            name = self.server_of[wish.on_s3].name_of(wish.own_part(remote.url))
            parts = [part for part in name.split("/") if part]
            if ".." in parts or "\0" in name or not parts:
                raise failure(remote.url, "its name cannot be that of a file. Narrow the URL.")
            if wish.is_pattern and any(p[0] == "." or LEFTOVER.fullmatch(p) for p in parts):
                continue
            name, key = "/".join(parts), key_of(remote.url)
            copy = self.copies.get(name)
            if self.owners.setdefault(name, copy.url if copy else key) != key:
                name = f"{hashlib.sha256(key.encode()).hexdigest()[:8]}/{name}"
            yield Item(wish, remote, name)

    def _probed(self, item: Item) -> Item | None:
        """With its size and version, if they are needed. None for a gap."""
        final = not item.wish.may_change and self.copies.get(item.name) and self._exists(item)
        if item.remote.version is not None or final or not self.mirror.is_wanted(item.name):
            return item
        if remote := self.server_of[item.wish.on_s3].probe(item.remote.url):
            return item._replace(remote=remote)
        if item.wish.ends is None:
            cure = " To fetch a folder, end its URL with /." * item.wish.on_s3
            raise failure(item.remote.url, f"the server has no such file. Check the URL.{cure}")
        return None

    def _names_by_wish(self, items: list[Item]) -> dict[Wish, list[str]]:
        names: dict[Wish, list[str]] = {wish: [] for wish in self.due}
        for item in items:
            names[item.wish].append(item.name)
        for wish in (wish for wish in self.due if not names[wish]):
            if wish.ends is None:
                raise failure(wish.url, "the server lists no such file. Check the URL.")
            earlier, _ = self.mirror.answer(wish) or ([], 0)  # an empty listing removes nothing
            names[wish] = [name for name in earlier if (self.mirror.folder / name).exists()]
        return names

    def _require_files(self, names: dict[Wish, list[str]]) -> None:
        wishes = self.mirror.wishes
        if not any(names.get(wish, (self.mirror.answer(wish) or [[]])[0]) for wish in wishes):
            raise TallyError(
                f"the server has no file for this range, from {path_of(wishes[0].url)} on. "
                "Check fetch's url, from and to."
            )

    def _exists(self, item: Item) -> bool:
        return os.path.exists(self.mirror.folder / item.name)

    def _is_needed(self, item: Item) -> bool:
        if item.remote.version is None or not self.mirror.is_wanted(item.name):
            return False
        if self._exists(item) and not item.wish.may_change:
            # The user's own download of a final file is read, and stays the user's.
            if (self.mirror.folder / item.name).stat().st_size == item.remote.size:
                return False
        elif self.copies.is_current(item.name, item.remote):
            return False
        self.copies.require_free(item.name, item.remote)
        return True

    def _download(self, items: list[Item], new_progress: Callable[[int, int], Progress]) -> None:
        total = sum(
            max(0, (item.remote.size or 0) - self.copies.held(item.remote)) for item in items
        )
        unknown = " or more" * any(item.remote.size is None for item in items)
        what = f"{counted(len(items), 'file')} ({size(total)}{unknown})"
        if total + SPARE_BYTES > (free := shutil.disk_usage(self.mirror.folder).free):
            raise TallyError(
                f"{what} are to be fetched, but {self.mirror.shown} has only {size(free)} free. "
                "Free some space, name another folder in files, or fetch less."
            )
        self.say(f"fetching {what} into {self.mirror.shown}.")
        progress = new_progress(len(items), total)

        def download(item: Item) -> None:
            server = self.server_of[item.wish.on_s3]
            self.copies.download(server, item.remote, item.name, progress.advance)
            progress.advance(0, 1)

        self._each(download, items)

    def _note(self, wish: Wish, names: list[str], asked: float) -> None:
        earlier, _ = self.mirror.answer(wish) or ([], 0)
        for name in set(earlier) - set(names):
            self.copies.remove(name)
        self.mirror.note(wish, names, asked)


def _connect(wish: Wish) -> Server:
    if not wish.on_s3:
        return Web()
    try:
        from tallyflow.sources.fetch.s3 import S3
    except ModuleNotFoundError:
        raise TallyError("s3:// needs the extra s3. Run: pip install boto3") from None
    return S3(wish.url)
