"""Hashes content, and its beginnings, with the 128 bits of XXH3."""

import io
from collections.abc import Iterable
from typing import Any

from xxhash import xxh3_128

HEAD_BYTES = 1 << 17
DOUBLINGS = [1 << exponent for exponent in range(50)]
HEAD_DOUBLINGS = [size for size in DOUBLINGS if size <= HEAD_BYTES]
OF_NOTHING = xxh3_128().hexdigest()
READ_SIZE = 1 << 18
MARK_DIGITS = 12


class RunningHash:
    """Hashes bytes as they come, and notes the hash of their first `sizes` bytes on the way."""

    def __init__(self, sizes: Iterable[int] = ()) -> None:
        self.size, self.last_byte = 0, b""
        self.beginnings: dict[int, str] = {}  # by size
        self._hasher, self._sizes = xxh3_128(), sorted(set(sizes), reverse=True)

    def note_at(self, size: int) -> None:
        """Note the hash at one more size, unless more bytes than that are hashed already."""
        if size > self.size:
            self._sizes = sorted({size, *self._sizes}, reverse=True)

    def update(self, chunk: bytes | memoryview) -> None:
        self.last_byte = bytes(chunk[-1:]) or self.last_byte
        rest = memoryview(chunk)
        while self._sizes and (lacking := self._sizes[-1] - self.size) <= len(rest):
            self._hasher.update(rest[:lacking])
            self.size, rest = self._sizes.pop(), rest[lacking:]
            self.beginnings[self.size] = self.hexdigest()
        self._hasher.update(rest)
        self.size += len(rest)

    def read(self, stream: io.BufferedIOBase) -> None:
        """Take in all that is left of a stream."""
        room = memoryview(bytearray(READ_SIZE))
        while size := stream.readinto(room):
            self.update(room[:size])

    def hexdigest(self) -> str:
        return self._hasher.hexdigest()

    def marks(self) -> list[str]:
        """Return short hashes of the head's first 1, 2, 4 and more bytes.

        One content can begin with another only if its marks include the other's last mark.
        """
        known = (self.beginnings.get(size) for size in HEAD_DOUBLINGS)
        return [digest[:MARK_DIGITS] for digest in known if digest]


class HashedFile(io.FileIO):
    """Reads a file, and feeds what is read to `hashed` once that is set."""

    hashed: RunningHash | None = None

    def readinto(self, buffer: Any) -> int | None:
        size = super().readinto(buffer)
        if self.hashed and size:
            self.hashed.update(memoryview(buffer)[:size])
        return size
