"""Reads an input's content for the history: its inflated bytes, which are neither decoded nor parsed."""

import math
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from isal import isal_zlib

from tallyflow.sources import signatures
from tallyflow.sources.hashing import HEAD_DOUBLINGS, RunningHash
from tallyflow.sources.inflate import open_inflated
from tallyflow.sources.source import WaitingBytes

HEAD_BYTES = 1 << 12
MARKED_SIZES = [size for size in HEAD_DOUBLINGS if size <= HEAD_BYTES]
PIECE_BYTES = 1 << 20
GZIP_WBITS = 31


class FileContent:
    """Reads a file's content, and gives the same bytes each time unless the file is replaced."""

    def __init__(
        self, path: Path, size: int, is_text: bool, waiting_bytes: WaitingBytes | None = None
    ) -> None:
        """Take the first `size` bytes of a plain file, without a last line that is not yet whole."""
        self.path, self.length = path, float(size)
        with path.open("rb") as raw:
            head = raw.read(signatures.HEAD_SIZE)
            self.compression = signatures.compression_of(head) if is_text else None
            if self.compression:
                self.length = math.inf
            elif waiting_bytes and is_text:
                self.length -= waiting_bytes(raw.fileno(), size)

    def pieces(self, most: float = math.inf) -> Iterator[memoryview]:
        """Yield the first `most` bytes of the content in pieces, which share one buffer."""
        left = min(most, self.length)
        room = memoryview(bytearray(int(min(left, PIECE_BYTES))))
        with self.path.open("rb") as raw, open_inflated(raw, self.compression, 1) as stream:
            while left and (size := stream.readinto(room[: int(min(left, len(room)))])):
                left -= size
                yield room[:size]

    def hashed(self, sizes: Iterable[int] = (), most: float = math.inf) -> RunningHash:
        """Hash the first `most` bytes, noting the hash on the way at each of the `sizes`."""
        hashed = RunningHash([*MARKED_SIZES, *sizes])
        for piece in self.pieces(most):
            hashed.update(piece)
        return hashed

    def append_to(self, target: Path, kept_bytes: int, start: int) -> RunningHash:
        """Cut `target` to `kept_bytes`, and append the content from `start` on as a gzip member.

        Return the hash of the whole content.
        """
        hashed = RunningHash([*MARKED_SIZES, start])
        with target.open("ab") as file:
            file.truncate(kept_bytes)
            member = isal_zlib.compressobj(2, wbits=GZIP_WBITS)
            for piece in self.pieces():
                file.write(member.compress(piece[max(0, start - hashed.size) :]))
                hashed.update(piece)
            file.write(member.flush())
            file.flush()
            os.fsync(file.fileno())
        return hashed

    def copy_to(self, target: Path) -> None:
        shutil.copyfile(self.path, target)
        with target.open("rb") as file:
            os.fsync(file.fileno())


def marks_of(hashed: RunningHash) -> list[str]:
    """Return the marks of a content's head.

    One content can begin with another only if its marks include the other's last mark.
    """
    return hashed.marks()[: len(MARKED_SIZES)]
