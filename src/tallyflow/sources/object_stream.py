"""Reads one version of an object on S3 as a file. No byte of another version is ever given."""

import io
import time
from typing import Any

from tallyflow.errors import StoreError
from tallyflow.sources.hashing import RunningHash
from tallyflow.sources.s3_client import S3Object, get_object
from tallyflow.sources.s3_session import BrokenStreamError, explained

# Each request asks for more than the last, so that a look at the head leaves the rest on the server.
FIRST_REQUEST = 1 << 20
GROWTH = 16
LARGEST_READ = 1 << 20  # what a broken stream may lose
LONGEST_SKIP = 1 << 18  # that is read and dropped, to spare a request
ATTEMPTS = 6  # in a row without a byte
BACKOFF = 0.1  # seconds before the third attempt, doubled for each further one


class ObjectStream(io.RawIOBase):
    """Streams an object up to its `end`, and takes up a broken answer where it stopped."""

    hashed: RunningHash | None = None  # as of a `HashedFile`

    def __init__(self, stored: S3Object, first_request: int = FIRST_REQUEST) -> None:
        self.stored, self.position = stored, 0
        self._first_request = self._next_request = first_request
        self._body: Any = None
        self._body_at = self._body_end = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.stored.size)[whence]
        if position < 0:
            raise OSError("a seek before the start")
        self.position = position
        return position

    def close(self) -> None:
        self._drop_body()
        super().close()

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        piece = self._next_piece(len(target))
        target[: len(piece)] = piece
        return len(piece)

    def read(self, size: int | None = -1) -> bytes:
        """Return `size` bytes, unless the object ends first."""
        lacking, pieces = self.stored.size if size is None or size < 0 else size, []
        while piece := self._next_piece(lacking):
            pieces.append(piece)
            lacking -= len(piece)
        return b"".join(pieces)

    def readall(self) -> bytes:
        return self.read()

    def _next_piece(self, size: int) -> bytes:
        if not size or self.position >= self.stored.end:
            return b""
        piece = self._receive_with_retries(min(size, LARGEST_READ))
        self.position += len(piece)
        if self.hashed:
            self.hashed.update(piece)
        return piece

    def _receive_with_retries(self, size: int) -> bytes:
        for attempt in range(ATTEMPTS - 1):
            try:
                return self._receive(size)
            except BrokenStreamError:
                self._drop_body()
                time.sleep(BACKOFF * 2 ** (attempt - 1) if attempt else 0)
        return self._receive(size)

    def _receive(self, size: int) -> bytes:
        if not 0 <= self.position - self._body_at <= LONGEST_SKIP:
            self._drop_body()
            self._next_request = self._first_request
        if not self._body or self.position >= self._body_end:
            self._request()
        while self._body_at < self.position:
            self._read_body(self.position - self._body_at)
        return self._read_body(size)

    def _read_body(self, size: int) -> bytes:
        with explained():
            piece: bytes = self._body.read(min(size, self._body_end - self._body_at))
        if not piece:
            raise BrokenStreamError("S3 sends less than it was asked for. Run again later.")
        self._body_at += len(piece)
        return piece

    def _request(self) -> None:
        self._drop_body()
        end = min(self.position + self._next_request, self.stored.end)
        reply = get_object(self.stored, f"{self.position}-{end - 1}")
        if reply.start != self.position:
            reply.body.close()
            raise StoreError("the server ignores ranges. Download its files with fetch.")
        self._body, self._body_at, self._body_end = reply.body, self.position, end
        self._next_request = min(self._next_request * GROWTH, self.stored.end)

    def _drop_body(self) -> None:
        if self._body:
            self._body.close()
        self._body = None


def read_object_range(stored: S3Object, start: int, size: int) -> bytes:
    """Return `size` bytes of an object from `start` on, by one request unless that breaks."""
    with ObjectStream(stored.up_to(start + size), size) as stream:
        stream.seek(start)
        return stream.read()
