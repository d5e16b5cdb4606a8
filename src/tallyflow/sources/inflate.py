"""Opens compressed data so that every stream in it is read, or else an error is raised."""

import bz2
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO, NamedTuple

from isal import isal_zlib
from xopen import xopen, zstd  # type: ignore[attr-defined]

from tallyflow.sources.object_stream import ObjectStream, read_object_range

CORRUPT: tuple[Any, ...] = (
    OSError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
READ_SIZE = 1 << 16
GZIP_READ_SIZE = 1 << 17
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class Inflated(NamedTuple):
    """Holds the two functions of an open stream: one reads it, and one gives its progress."""

    readinto: Callable[[memoryview], int]
    stored_position: Callable[[], int]  # how much of the file has been read


@contextmanager
def open_inflated(
    raw: io.BufferedReader, compression: str | None, threads: int
) -> Iterator[Inflated]:
    """Open `raw` for reading its decompressed bytes. A `compression` of None reads it as it is."""
    if compression is None:
        yield Inflated(raw.readinto, raw.tell)
    elif not (head := raw.peek(16)) or _is_truncated_bgzf(raw, head):
        raise EOFError
    elif compression == "xz":
        yield Inflated(_MultiStreamReader(raw, lzma.LZMADecompressor).readinto, raw.tell)
    elif compression == "bz2" and (not raw.seekable() or isinstance(raw.raw, ObjectStream)):
        # In an archive or on S3, where the faster reader would have no file to seek in.
        yield Inflated(_MultiStreamReader(raw, bz2.BZ2Decompressor).readinto, raw.tell)
    elif compression == "gz":
        # The reader inside isal's own GzipFile, which would copy each piece under Python's lock.
        yield Inflated(isal_zlib._GzipReader(raw, GZIP_READ_SIZE).readinto, raw.tell)
    elif compression == "bz2":
        with closing(_Bzip2Reader(raw, threads)) as blocks:
            yield Inflated(blocks.readinto, blocks.stored_position)
    else:
        with xopen(raw, "rb", threads=0, format=compression) as stream:
            yield Inflated(stream.readinto, raw.tell)  # type: ignore[attr-defined]


def _is_truncated_bgzf(raw: io.BufferedReader, head: bytes) -> bool:
    """Tell whether a file is BGZF without its end block. Cut between blocks, it is valid gzip."""
    if head[:4] != BGZF_END[:4] or head[12:16] != BGZF_END[12:16] or not raw.seekable():
        return False
    if isinstance(raw.raw, ObjectStream):
        start = max(0, raw.raw.stored.size - len(BGZF_END))
        return read_object_range(raw.raw.stored, start, len(BGZF_END)) != BGZF_END
    start = max(0, os.fstat(raw.fileno()).st_size - len(BGZF_END))
    return os.pread(raw.fileno(), len(BGZF_END), start) != BGZF_END


class _Bzip2Reader:
    """Reads bzip2 and checks its end, since indexed_bzip2 stops silently at a corrupt stream."""

    def __init__(self, raw: BinaryIO, threads: int) -> None:
        import indexed_bzip2

        self.size = os.fstat(raw.fileno()).st_size
        os.lseek(raw.fileno(), 0, os.SEEK_SET)
        with _library_errors():
            self.stream = indexed_bzip2.open(raw.fileno(), threads)

    def readinto(self, buffer: memoryview) -> int:
        with _library_errors():
            size: int = self.stream.readinto(buffer)
        if not size and max(self.stream.block_offsets()) != 8 * self.size:
            raise OSError("what follows a stream is no bzip2")
        return size

    def stored_position(self) -> int:
        return int(self.stream.tell_compressed()) // 8

    def close(self) -> None:
        self.stream.close()


@contextmanager
def _library_errors() -> Iterator[None]:
    """Turn the errors of indexed_bzip2 into EOFError and OSError."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise (
            EOFError if re.search("End of file|Truncated", str(error)) else OSError(str(error))
        ) from None


class _MultiStreamReader(io.RawIOBase):
    """Reads concatenated streams. Python's reader stops silently at padding or a corrupt one."""

    def __init__(self, raw: BinaryIO, new_stream: Callable[[], Any]) -> None:
        self.raw, self.new_stream, self.stream = raw, new_stream, new_stream()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        inflated = b""
        while not inflated:
            stored = b""
            if self.stream.eof:
                if not (stored := self._next_stream()):
                    return 0
                self.stream = self.new_stream()
            elif self.stream.needs_input and not (stored := self.raw.read(READ_SIZE)):
                raise EOFError
            inflated = self.stream.decompress(stored, len(buffer))
        buffer[: len(inflated)] = inflated
        return len(inflated)

    def _next_stream(self) -> bytes:
        """Return the first bytes of the next stream, or no bytes at the end of the file."""
        stored, padding = self.stream.unused_data or self.raw.read(READ_SIZE), 0
        while stored.startswith(b"\0"):
            rest = stored.lstrip(b"\0")
            padding += len(stored) - len(rest)
            stored = rest or self.raw.read(READ_SIZE)
        if padding % 4:
            raise lzma.LZMAError("stray zeros after a stream")
        return stored
