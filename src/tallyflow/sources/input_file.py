"""Identifies one version of one input file."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from tallyflow.sources.s3_client import S3Object, bare_etag, is_s3_url
from tallyflow.store.history_index import KEPT

COMPRESSIONS = ("gz", "bz2", "xz", "zst")


class ArchiveMember(NamedTuple):
    """Says where an input lies in its archive."""

    archive: str  # its path
    archive_size: int
    packing: str  # "zip", "tar", or "stream" for a compressed tar
    start: int  # in a zip, of its header; in a stream, among the inflated bytes
    end: int
    length: int  # once unpacked
    method: int = 0  # of a zip
    packed: int = 0
    crc: int = 0


class InputFile(NamedTuple):
    """Describes one version of a file on disk, of an object on S3, or of a member of an archive."""

    path: str  # from the working directory, as it is shown; a member's goes on from its archive's
    id: str  # changes whenever the file may have
    size: int  # of a member, its share of the archive
    mtime_ns: int | None = None  # None for the output of another job
    ctime_ns: int | None = None
    member: ArchiveMember | None = None
    damage: str = ""  # that was met when its archive was listed
    inode: int = 0
    sheet: str = ""  # if its dataset names one
    workbook: str = ""  # the path of the file with that sheet
    etag: str = ""  # of the object on S3 that it is, or lies in
    kept: str = ""  # the file in `history/` that is read in its place

    @classmethod
    def from_json(cls, fields: list[Any]) -> "InputFile":
        file = cls(*fields)
        return file._replace(member=ArchiveMember(*file.member)) if file.member else file

    @property
    def stored(self) -> str:
        """Return the path of the file on disk that is read."""
        return self.kept or self.container

    @property
    def container(self) -> str:
        """Return the path of the archive or workbook that holds the input, or else its own."""
        return self.member.archive if self.member else self.workbook or self.path

    def id_of_part(self, name: str) -> str:
        """Return the id of the file's member or sheet called `name`."""
        own = hashlib.blake2b(os.fsencode(f"{self.id} {name}"), digest_size=12).hexdigest()
        return KEPT + own if self.kept else own

    @property
    def is_object(self) -> bool:
        return is_s3_url(self.path)

    def location(self, on_disk: Path) -> Path | S3Object:
        """Return where the file's stored bytes are: on S3, or else at `on_disk`."""
        if not self.is_object:
            return on_disk
        size = self.member.archive_size if self.member else self.size
        return S3Object(self.stored, self.etag, size, self.mtime_ns or 0)

    @property
    def stream(self) -> str | None:
        """Return the compressed tar that the file is in, if any. Its members are read in order."""
        return self.member.archive if self.member and self.member.packing == "stream" else None

    @property
    def length(self) -> int:
        return self.member.length if self.member else self.size

    @property
    def offset(self) -> int:
        return self.member.start if self.member else 0

    @property
    def compression(self) -> str | None:
        ending = self.path.rpartition(".")[2].lower()
        return ending if ending in COMPRESSIONS else None

    @property
    def can_grow(self) -> bool:
        """Tell whether lines could be appended to the file."""
        is_whole = self.member or self.compression or self.is_object or self.kept
        return self.mtime_ns is not None and not is_whole

    def has_only_grown(self, root: Path) -> bool:
        """Tell whether the path still leads to the same file on disk, which is no shorter."""
        try:
            now = os.stat(os.path.join(root, self.path))
        except OSError:
            return False
        return self.can_grow and now.st_ino == self.inode and now.st_size >= self.size

    def unchanged(self, root: Path) -> bool:
        """Return whether the file on disk still has the size and times that were listed.

        An object counts as unchanged, since each request for it names the version that was listed.
        """
        if self.mtime_ns is None or self.is_object:
            return True
        try:
            now = os.stat(os.path.join(root, self.stored))
        except OSError:
            return False
        size = self.member.archive_size if self.member else self.size
        same_ctime = self.ctime_ns in (None, now.st_ctime_ns)
        return same_ctime and (now.st_size, now.st_mtime_ns) == (size, self.mtime_ns)


def fingerprint(path: str, status: os.stat_result, ctime: bool = True) -> InputFile:
    """Describe the file, with an id that is a hash of its path, size and times."""
    ctime_ns = status.st_ctime_ns if ctime else None
    key = os.fsencode(f"{path}\0{status.st_size} {status.st_mtime_ns} {ctime_ns}")
    file_id = hashlib.blake2b(key, digest_size=12).hexdigest()
    return InputFile(
        path, file_id, status.st_size, status.st_mtime_ns, ctime_ns, inode=status.st_ino
    )


def object_fingerprint(stored: S3Object) -> InputFile:
    """Describe the object, with an id that is a hash of its URL, size and ETag."""
    key = f"{stored.url}\0{stored.size} {bare_etag(stored.etag)}".encode()
    file_id = hashlib.blake2b(key, digest_size=12).hexdigest()
    return InputFile(stored.url, file_id, stored.size, stored.mtime_ns, etag=stored.etag)
