"""Reads an archive's members in place."""

import io
import struct
import threading
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from isal import isal_zlib

from tallyflow.sources import signatures
from tallyflow.sources.inflate import GZIP_READ_SIZE, open_inflated
from tallyflow.sources.input_file import ArchiveMember
from tallyflow.sources.locations import Location, open_location
from tallyflow.sources.s3_client import S3Object

METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature; the lengths of the name and the extras
GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)
SKIPPED_AT_ONCE = 1 << 18
IDLE_STREAMS = 4

ReadInto = Callable[[memoryview], int]


class ForwardReader:
    """Reads a file, inflating it if need be. An inflated file can seek only forwards."""

    def __init__(self, location: Location, may_be_compressed: bool = True) -> None:
        with ExitStack() as opened:
            self.raw = opened.enter_context(open_location(location))
            head = self.raw.peek(signatures.HEAD_SIZE) if may_be_compressed else b""
            self.compression = signatures.compression_of(head)
            self.stream = opened.enter_context(open_inflated(self.raw, self.compression, 1))
            self.position, self.close = 0, opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def tell(self) -> int:
        return self.position

    def readinto(self, target: memoryview) -> int:
        size = self.stream.readinto(target)
        self.position += size
        return size

    def read(self, size: int) -> bytes:
        target, filled = memoryview(bytearray(size)), 0
        while filled < size and (more := self.readinto(target[filled:])):
            filled += more
        return bytes(target[:filled])

    def seek(self, position: int) -> None:
        if not self.compression:
            self.position = self.raw.seek(position)
        while self.position < position:
            if not self.read(min(SKIPPED_AT_ONCE, position - self.position)):
                raise EOFError


class Streams:
    """Keeps compressed tars open, so that reading a member continues from the one before."""

    def __init__(self) -> None:
        self.lock, self.idle = (
            threading.Lock(),
            defaultdict[int, list[tuple[str, ForwardReader]]](list),
        )

    @contextmanager
    def at(self, member: ArchiveMember, location: Location) -> Iterator[ForwardReader]:
        """Yield a reader of the member's archive, positioned at the member's start."""
        with self.lock:
            idle = self.idle[threading.get_ident()]
            usable = [
                entry
                for entry in idle
                if entry[0] == member.archive and entry[1].position <= member.start
            ]
            nearest = max(usable, key=lambda entry: entry[1].position, default=None)
            if nearest:
                idle.remove(nearest)
        stream = nearest[1] if nearest else ForwardReader(location)
        with ExitStack() as on_failure:
            on_failure.enter_context(stream)
            stream.seek(member.start)
            yield stream
            on_failure.pop_all()
        with self.lock:
            idle.append((member.archive, stream))
            if len(idle) > IDLE_STREAMS:
                idle.pop(0)[1].close()

    def close(self) -> None:
        for idle in self.idle.values():
            while idle:
                idle.pop()[1].close()


class ExactReader(io.RawIOBase):
    """Reads exactly `size` bytes of a stream, between `before` and `after`. Fewer is an error."""

    def __init__(self, read_into: ReadInto, size: int, before: bytes = b"", after: bytes = b""):
        self.read_into, self.size, self.left = read_into, size, size
        self.before, self.after = io.BytesIO(before), io.BytesIO(after)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size - self.left

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        if size := self.before.readinto(target):
            return size
        if not (self.left and target):
            return self.after.readinto(target)
        if not (size := self.read_into(target[: self.left])):
            raise EOFError
        self.left -= size
        return size


class ZipMemberReader(ExactReader):
    """Reads a zip member and on past its last byte, since only then is its checksum compared."""

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        if not self.left and self.read_into(memoryview(bytearray(1))):
            raise zipfile.BadZipFile("a member is longer than its entry says")
        return size


@contextmanager
def open_member(
    member: ArchiveMember, location: Location, streams: Streams
) -> Iterator[io.BufferedReader]:
    """Open a member for reading its unpacked bytes. `location` is that of the archive."""
    in_stream = member.packing == "stream"
    if isinstance(location, S3Object) and not in_stream:
        location = location.up_to(member.end)
    with streams.at(member, location) if in_stream else ForwardReader(location, False) as archive:
        archive.seek(member.start)
        if member.packing == "zip":
            yield io.BufferedReader(
                ZipMemberReader(_open_zip_member(member, archive), member.length)
            )
        else:
            yield io.BufferedReader(ExactReader(archive.readinto, member.length))


def _open_zip_member(member: ArchiveMember, archive: ForwardReader) -> ReadInto:
    """Return a function that reads a zip member. ZipFile would read the whole directory again."""
    signature, *lengths = LOCAL_HEADER.unpack(archive.read(LOCAL_HEADER.size))
    if signature != b"PK\x03\x04":
        raise zipfile.BadZipFile("a member's header is spoilt")
    archive.seek(archive.tell() + sum(lengths))
    if member.method == zipfile.ZIP_DEFLATED:  # framed as gzip, for ISA-L's speed and its check
        trailer = struct.pack("<II", member.crc, member.length % 2**32)
        framed = ExactReader(archive.readinto, member.packed, GZIP_HEADER, trailer)
        return isal_zlib._GzipReader(framed, GZIP_READ_SIZE).readinto  # type: ignore[arg-type]
    info = zipfile.ZipInfo()
    info.compress_type, info.compress_size = member.method, member.packed
    info.file_size, info.CRC = member.length, member.crc
    packed = io.BufferedReader(ExactReader(archive.readinto, member.packed))
    return zipfile.ZipExtFile(packed, "r", info).readinto
