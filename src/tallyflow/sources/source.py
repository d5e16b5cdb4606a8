"""Reads a file's inflated bytes, and turns every kind of damage into an error."""

import codecs
import errno
import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from tallyflow.errors import (
    SET_ENCODING,
    DamagedError,
    TallyError,
    UnavailableError,
    WrongSettingError,
)
from tallyflow.sources import signatures
from tallyflow.sources.hashing import HEAD_DOUBLINGS, HashedFile, RunningHash
from tallyflow.sources.inflate import CORRUPT, Inflated, open_inflated
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.locations import Location, file_hash, open_location, read_range
from tallyflow.sources.members import Streams, open_member
from tallyflow.sources.object_ranges import ObjectRanges
from tallyflow.sources.object_stream import ObjectStream
from tallyflow.sources.s3_client import S3Object

FIRST_PIECE = 1 << 17

WaitingBytes = Callable[[int, int], int]  # from an open file and its size, how many to leave unread


class Source:
    """Reads one file's text as UTF-8. Text that is declared as UTF-8 is checked by its format."""

    def __init__(
        self,
        file: InputFile,
        location: Path,
        encoding: str,
        chunk_size: int = 1 << 20,
        sample_size: int | None = None,
        advance: Callable[[int], None] = lambda _: None,
        streams: Streams | None = None,
        waiting_bytes: WaitingBytes | None = None,
    ) -> None:
        """Prepare to read. With `waiting_bytes` the file may grow, and is read as it was listed."""
        self.file, self.encoding, self.advance = file, encoding, advance
        self._on_disk = location  # means nothing for an object
        self.location: Location = file.location(location)
        self.chunk_size, self.sample_size = chunk_size, sample_size
        self.threads = 1  # that share its blocks, and that a compression may use
        self.stored_bytes = self.inflated_bytes = 0
        self.cut_short = self.ended = False
        self.fault: TallyError | None = None
        self.hashed = RunningHash(HEAD_DOUBLINGS)  # of the text so far
        self.waiting = 0
        self._waiting_bytes, self._packed = waiting_bytes, RunningHash()
        self.is_packed = False  # a compressed file or object, and no member of an archive
        self._compression = file.compression  # by its name, until its content tells
        self._limit = math.inf
        self.listeners: list[Callable[[memoryview], None]] = []  # each is given all the text
        self._buffered = memoryview(b"")  # read from the file, but not yet taken
        self._opened = ExitStack()
        self._stream: Inflated | None = None
        self._streams = streams or Streams()
        if not streams:
            self._opened.callback(self._streams.close)
        self._decoder = codecs.getincrementaldecoder(encoding)()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()
        self.listeners, self._buffered, self._stream, self.ended = [], memoryview(b""), None, True

    def reopened(self, location: Path | None = None) -> "Source":
        """Return a new source that reads the same file from its start."""
        return Source(
            self.file,
            location or self._on_disk,
            self.encoding,
            self.chunk_size,
            self.sample_size,
            streams=self._streams,
            waiting_bytes=self._waiting_bytes,
        )

    @property
    def is_exhausted(self) -> bool:
        """Tell whether all the file's text has been inflated, and so hashed."""
        return self.ended and self._stream is not None and not self.cut_short

    def packed_hash(self) -> str:
        """Return the hash of a compressed file's own bytes, by which it is known without inflating."""
        saw_all = self._packed.size == self.file.size
        with self.explaining_damage():
            digest = self._packed.hexdigest() if saw_all else file_hash(self.location)
        return f"{digest} {self.encoding}"

    def listen(self, listener: Callable[[memoryview], None]) -> None:
        """Give a listener all the text, of which none may have been consumed yet."""
        if self._buffered:
            listener(self._buffered)
        self.listeners.append(listener)

    def open_stored(self) -> io.BufferedReader:
        """Open the file's bytes as they were saved. They stay open until the source is closed."""
        if self.file.damage:
            raise DamagedError(self.file.damage)
        if self.file.member:
            opened = open_member(self.file.member, self.location, self._streams)
            return self._opened.enter_context(opened)
        return self._opened.enter_context(open_location(self.location))

    def open_ranges(self) -> ObjectRanges | None:
        """Open an object of which only parts are wanted. Return None for any other input."""
        if not isinstance(self.location, S3Object) or self.file.member or self.file.damage:
            return None
        return self._opened.enter_context(ObjectRanges(self.location))

    def end_sample(self) -> None:
        """Mark the sample as complete, for a format that measures its sample in rows."""
        self.cut_short = self.ended = True
        self.inflated_bytes = self.sample_size or 0

    def note_progress(self, share: float) -> None:
        """Report that this share of the stored file has been read."""
        position = int(share * self.file.size)
        self.advance(position - self.stored_bytes)
        self.stored_bytes = position

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, or all that are left, without consuming them."""
        self._read_ahead(size)
        return self._buffered[:size].tobytes()

    def skip(self, size: int) -> None:
        """Consume bytes that have been peeked at."""
        self._buffered = self._buffered[size:]

    def skip_to(self, position: float) -> None:
        """Consume the text up to a position in it. It is still hashed."""
        room = buffer_of(FIRST_PIECE * 2)
        while (lacking := position - self.hashed.size + len(self._buffered)) > 0:
            if not self.read_into(room[: int(min(lacking, len(room)))]):
                return

    def skip_to_end(self) -> None:
        self.skip_to(math.inf)

    def read_into(self, target: memoryview) -> int:
        """Fill `target`, unless the text ends first, and return the number of bytes read."""
        direct = self.encoding == "utf-8"
        if not (direct and self._stream):
            self._read_ahead(1 if direct else len(target))
        size = min(len(self._buffered), len(target))
        target[:size] = self._buffered[:size]
        self.skip(size)
        if size == len(target) or self.ended:
            return size
        with self.explaining_damage():
            more = target[size : size + self._inflate_into(target[size:])]
        self._pass_on(more)
        return size + len(more)

    def _read_ahead(self, size: int) -> None:
        while len(self._buffered) < size and not self.ended:
            first, piece = not self._stream, buffer_of(max(size - len(self._buffered), FIRST_PIECE))
            with self.explaining_damage():
                piece = piece[: self._inflate_into(piece)]
                if first:
                    head = piece[: signatures.HEAD_SIZE].tobytes()
                    signatures.refuse_foreign_content(head)
                    _require_width(head, self.encoding)
                if self.encoding != "utf-8":
                    text = self._decoder.decode(piece, self.ended and not self.cut_short)
                    piece = memoryview(text.encode())
            self._pass_on(piece)
            self._buffered = (
                memoryview(b"".join((self._buffered, piece))) if self._buffered else piece
            )

    def _pass_on(self, text: memoryview) -> None:
        self.hashed.update(text)
        for listener in self.listeners if text else ():
            listener(text)

    def _inflate_into(self, target: memoryview) -> int:
        self._stream = stream = self._stream or self._open()
        size, room = 0, target[: int(min(len(target), self._limit - self.inflated_bytes))]
        while size < len(room) and (more := stream.readinto(room[size:])):
            size += more
        self.ended, self.inflated_bytes = size < len(target), self.inflated_bytes + size
        self.note_progress(stream.stored_position() / (self.file.length or 1))
        if self.sample_size and self.inflated_bytes > self.sample_size:
            self.cut_short = self.ended = True
            return size - (self.inflated_bytes - self.sample_size)
        return size

    def _open(self) -> Inflated:
        raw = self.open_stored()
        signatures.refuse_foreign_name(self.file.path)
        head = raw.peek(signatures.HEAD_SIZE)
        compression = signatures.compression_of(head)
        if self.file.compression and not compression:
            signatures.refuse_foreign_content(head)  # such as a zip archive called .gz
        self._compression = compression = compression or self.file.compression
        if compression and isinstance(raw.raw, HashedFile | ObjectStream):
            self._packed.update(head)  # all that has been read so far
            self.is_packed, raw.raw.hashed = True, self._packed
        elif self._waiting_bytes and self.file.can_grow:
            self.waiting = self._waiting_bytes(raw.fileno(), self.file.size)
            self._limit = self.file.size - self.waiting
        return self._opened.enter_context(open_inflated(raw, compression, self.threads))

    @contextmanager
    def explaining_damage(self) -> Iterator[None]:
        """Turn a failure to read, inflate or decode into an error that gives its cause and cure."""
        try:
            yield
        except (DamagedError, EOFError, UnicodeError, *CORRUPT) as error:
            self.fault, self.ended = self._as_tally_error(error), True
            raise self.fault from None

    def _as_tally_error(self, error: BaseException) -> TallyError:
        if isinstance(error, DamagedError):
            return error
        if isinstance(error, UnicodeError):
            return wrong_encoding(self.encoding, getattr(error, "reason", str(error)))
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            cure = "Check its permissions and its disk."
            if os.path.islink(self._on_disk) and not os.path.exists(self._on_disk):
                target = os.readlink(self._on_disk)
                cure = f"It is a link to {target}. Mend it, or leave it out with `exclude`."
            return UnavailableError(f"cannot be read: {error.strerror}. {cure}")
        cause = f"corrupt {self._compression or 'packed'} data ({error})"
        cause = "truncated: the data ends early" if isinstance(error, EOFError) else cause
        try:
            head = read_range(self.location, 0, 200)
        except UnavailableError as unavailable:
            return unavailable
        if head.lstrip().lower().startswith((b"<!doctype", b"<html")):
            cause = f"an HTML page, not {self.file.compression} data"
        return DamagedError(f"{cause}. Fetch the file again.")


def buffer_of(size: int) -> memoryview:
    return np.empty(size, np.uint8).data


def _require_width(head: bytes, encoding: str) -> None:
    """Raise if UTF-16 is read as narrow text or the reverse, which would decode to nonsense."""
    wide_encoding = signatures.wide_encoding(head)
    if wide_encoding and not wide_encoding.startswith(encoding):
        raise wrong_encoding(encoding, f"it looks like {wide_encoding}")
    wide = encoding.startswith(("utf-16", "utf-32"))
    if (
        wide
        and b"\n" in head
        and b"\0" not in head
        and not head.startswith(tuple(signatures.MARKS))
    ):
        raise wrong_encoding(encoding, "its line ends are single bytes")


def wrong_encoding(encoding: str, detail: str) -> WrongSettingError:
    return WrongSettingError(
        f"not {encoding} text ({detail}). {SET_ENCODING}, such as `encoding: cp1252` or "
        "`encoding: utf-16`, which applies to all its files; "
        "save a spreadsheet as CSV."
    )
