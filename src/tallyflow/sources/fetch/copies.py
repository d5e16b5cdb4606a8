"""Downloads, replaces and removes the files of a folder that tallyflow made, and no others."""

import filecmp
import hashlib
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import TallyError
from tallyflow.sources.fetch.content_encoding import decode
from tallyflow.sources.fetch.journal import Journal
from tallyflow.sources.fetch.server import BrokenTransferError, RemoteFile, Server, failure
from tallyflow.sources.fetch.urls import url_key
from tallyflow.system.fingerprints import file_crc, is_unedited

ATTEMPTS = 5  # in a row that bring no new byte
WEB_PAGE = re.compile(
    rb"(?i)(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)*<(!doctype html|html|head)\b", re.DOTALL
)


class Copy(NamedTuple):
    """Records the URL, the version and the CRC of one downloaded file."""

    url: str  # its key
    version: str | None
    crc: int
    earlier_crc: int | None  # of what it replaces, which is still there if the run was killed


class Downloads:
    """Manages the downloaded files of one folder, and the drafts of unfinished downloads."""

    def __init__(self, folder: Path, shown: str) -> None:
        self.folder, self.shown = folder, shown
        self.record, self.drafts = (
            Journal(folder / ".tallyflow-copies"),
            folder / ".tallyflow-drafts",
        )
        self.stopped = threading.Event()

    def get(self, name: str) -> Copy | None:
        return Copy(*stored) if (stored := self.record.get(name)) else None

    def is_current(self, name: str, remote: RemoteFile) -> bool:
        """Return whether the copy is known to be of the server's present version."""
        copy = self.get(name)
        landed = copy and copy.earlier_crc is None and (self.folder / name).exists()
        return bool(copy and landed and remote.validator and copy.version == remote.version)

    def require_free(self, name: str, remote: RemoteFile) -> None:
        """Fail if a file that is not our unedited copy has this name."""
        if os.path.lexists(self.folder / name) and not self._is_ours(name):
            raise failure(
                remote.url,
                f"its place, {self.shown}/{name}, is taken by a file that tallyflow did not fetch "
                "or that was edited since. Move it.",
            )

    def remove(self, name: str) -> None:
        """Forget a copy, and delete it unless it was edited."""
        if self._is_ours(name):
            (self.folder / name).unlink()
        self.record.set(name, None)

    def draft_size(self, remote: RemoteFile) -> int:
        """Return how many bytes an earlier attempt has left to resume from."""
        draft = self._draft(remote)
        return draft.stat().st_size if remote.if_range and draft.exists() else 0

    def download(
        self, server: Server, remote: RemoteFile, name: str, advance: Callable[[int], None]
    ) -> None:
        """Fetch a file, and try again for as long as the attempts get further."""
        self.drafts.mkdir(exist_ok=True)
        failures = furthest = 0
        while True:
            try:
                remote = self._transfer(server, remote, advance)
                break
            except BrokenTransferError:
                failures = 0 if self.draft_size(remote) > furthest else failures + 1
                furthest = max(furthest, self.draft_size(remote))
                pause = 0.2 * 2**failures if failures else 0
                if failures == ATTEMPTS or self.stopped.wait(pause):
                    cause = "the transfer keeps breaking off before the end of the file. Run again."
                    raise failure(remote.url, cause) from None
        self._publish(remote, decode(remote.url, self._draft(remote), remote.encodings, name), name)

    def _publish(self, remote: RemoteFile, draft: Path, name: str) -> None:
        """Move a finished draft into place, and record it as ours."""
        target = self.folder / name
        with draft.open("rb") as file:
            is_page = WEB_PAGE.match(file.read(4096)) and not re.search(r"\.x?html?$", name)
        if is_page:
            draft.unlink()
            raise failure(
                remote.url, "the server sent a web page in place of the file. Check the URL."
            )
        self.require_free(name, remote)
        earlier = file_crc(target) if target.exists() else None
        copy = Copy(url_key(remote.url), remote.version, file_crc(draft), earlier)
        self.record.set(name, list(copy))
        target.parent.mkdir(parents=True, exist_ok=True)
        if earlier == copy.crc and filecmp.cmp(draft, target, shallow=False):
            draft.unlink()  # the copy keeps its time, and so is not read again
        else:
            draft.replace(target)
        self.record.set(name, list(copy._replace(earlier_crc=None)))

    def tidy(self) -> None:
        """Compact the record and delete the drafts, which are of no use after a whole fetch."""
        self.record.compact()
        if self.drafts.exists():
            for draft in self.drafts.glob("*.part"):
                draft.unlink()
            self.drafts.rmdir()

    def _transfer(
        self, server: Server, remote: RemoteFile, advance: Callable[[int], None]
    ) -> RemoteFile:
        """Fill the draft of the version that the server sends, and return that version."""
        held = self.draft_size(remote)
        with server.open(remote, held if remote.size and held < remote.size else 0) as body:
            if body.offset > held:
                raise failure(remote.url, "the server sent another part than was asked for.")
            with self._draft(body.remote).open("ab") as draft:
                draft.truncate(body.offset)
                for chunk in body.chunks:
                    if self.stopped.is_set():
                        raise TallyError("stopped.")
                    advance(draft.write(chunk))
                draft.flush()
                os.fsync(draft.fileno())
        if self._draft(body.remote).stat().st_size < (body.remote.size or 0):
            raise BrokenTransferError
        return body.remote

    def _draft(self, remote: RemoteFile) -> Path:
        """Return the draft's path. It depends on the version, so that no two are joined."""
        name = hashlib.sha256(f"{url_key(remote.url)} {remote.version}".encode()).hexdigest()[:24]
        return self.drafts / f"{name}.part"

    def _is_ours(self, name: str) -> bool:
        copy, path = self.get(name), self.folder / name
        return copy is not None and is_unedited(path, file_crc, (copy.crc, copy.earlier_crc))
