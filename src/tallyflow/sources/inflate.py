"""Opens compressed data so that every stream in it is read, or else an error is raised."""

import bz2
import io
import lzma
import os
from typing import Any, BinaryIO

from xopen import xopen

READ_SIZE = 1 << 16
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def open_inflated(raw: io.BufferedReader, compression: str | None) -> BinaryIO:
    if compression is None:
        return raw
    if not (head := raw.peek(16)) or _is_cut_bgzf(raw, head):
        raise EOFError
    if compression in ("bz2", "xz"):
        return io.BufferedReader(_Streams(raw, compression))
    return xopen(raw, "rb", threads=0, format=compression)


def _is_cut_bgzf(raw: BinaryIO, head: bytes) -> bool:
    """BGZF that is cut between two blocks is valid gzip; only its missing end block tells."""
    if head[:4] != BGZF_END[:4] or head[12:16] != BGZF_END[12:16]:
        return False
    start = max(0, os.fstat(raw.fileno()).st_size - len(BGZF_END))
    return os.pread(raw.fileno(), len(BGZF_END), start) != BGZF_END


class _Streams(io.RawIOBase):
    """Python's own readers stop without a word at a corrupt later stream, or at xz's padding."""

    def __init__(self, raw: BinaryIO, compression: str) -> None:
        self.raw, self.padded = raw, compression == "xz"
        self.new_stream = lzma.LZMADecompressor if compression == "xz" else bz2.BZ2Decompressor
        self.stream = self.new_stream()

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
        """The first bytes of the next stream; none at the file's end."""
        stored, padding = self.stream.unused_data or self.raw.read(READ_SIZE), 0
        while self.padded and stored.startswith(b"\0"):
            rest = stored.lstrip(b"\0")
            padding += len(stored) - len(rest)
            stored = rest or self.raw.read(READ_SIZE)
        if padding % 4:
            raise lzma.LZMAError("stray zeros after a stream")
        return stored
