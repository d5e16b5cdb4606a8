"""A file's inflated bytes, with every way of being damaged turned into an error."""

import codecs
import errno
import io
import lzma
import os
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from isal import isal_zlib
from xopen import zstd  # type: ignore[attr-defined]

from tallyflow.errors import DamagedError, TallyError, UnavailableError, WrongSettingError
from tallyflow.sources import signatures
from tallyflow.sources.inflate import open_inflated
from tallyflow.sources.input_file import InputFile

CORRUPT: tuple[Any, ...] = (
    OSError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)
FIRST_CHUNK = 1 << 18  # small files are common, and each read allocates what it asks for


class Source:
    def __init__(
        self,
        file: InputFile,
        location: Path,
        encoding: str,
        chunk_size: int = 1 << 20,
        sample_size: int | None = None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        self.file, self.location, self.encoding, self.advance = file, location, encoding, advance
        self.chunk_size, self.sample_size = chunk_size, sample_size
        self.stored_bytes = self.inflated_bytes = 0
        self.cut_short = False
        self.fault: TallyError | None = None
        self.listeners: list[Callable[[bytes], None]] = []  # each is given all of `text`
        self.text = self._text()

    def again(self) -> "Source":
        return Source(self.file, self.location, self.encoding, self.chunk_size)

    def close(self) -> None:
        self.text.close()
        self.listeners = []

    def _text(self) -> Generator[bytes]:
        try:
            for chunk in _as_utf8(self.chunks(), self.encoding, self):
                for listener in self.listeners:
                    listener(chunk)
                yield chunk
        except DamagedError as error:
            self.fault = error
            raise

    def chunks(self) -> Iterator[bytes]:
        signatures.refuse_foreign_name(self.file.path)
        try:
            with open(self.location, "rb") as raw:
                head, chunks = _peek(self._inflate(raw))
                signatures.refuse_foreign_content(head)
                yield from chunks
        except EOFError:
            raise self._damage("truncated: the data ends early") from None
        except CORRUPT as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                cure = "Check its permissions and its disk."
                if os.path.islink(self.location) and not os.path.exists(self.location):
                    target = os.readlink(self.location)
                    cure = f"It is a link to {target}. Mend it, or leave it out with exclude."
                raise UnavailableError(f"cannot be read: {error.strerror}. {cure}") from None
            kind = self.file.compression or "compressed"
            raise self._damage(f"corrupt {kind} data ({error})") from None

    def _inflate(self, raw: io.BufferedReader) -> Iterator[bytes]:
        head = raw.peek(signatures.HEAD_SIZE)
        if not (compression := signatures.compression_of(head)):
            signatures.refuse_foreign_content(head)  # such as a zip archive called .gz
        with open_inflated(raw, self.file.compression or compression) as stream:
            size = min(FIRST_CHUNK, self.chunk_size)
            while chunk := stream.read(size):
                position = raw.tell()
                self.advance(position - self.stored_bytes)
                self.stored_bytes = position
                self.inflated_bytes += len(chunk)
                if self.sample_size and self.inflated_bytes > self.sample_size:
                    self.cut_short = True
                    yield chunk[: self.sample_size - self.inflated_bytes]
                    return
                yield chunk
                size = self.chunk_size if len(chunk) == size else size

    def _damage(self, cause: str) -> DamagedError:
        with open(self.location, "rb") as raw:
            if raw.read(200).lstrip().lower().startswith((b"<!doctype", b"<html")):
                cause = f"an HTML page, not {self.file.compression} data"
        return DamagedError(f"{cause}. Fetch the file again.")


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the chunks."""
    head, taken = b"", []
    while len(head) < signatures.HEAD_SIZE and (chunk := next(chunks, None)) is not None:
        head += chunk[: signatures.HEAD_SIZE - len(head)]
        taken.append(chunk)
    return head, chain(taken, chunks)


def _as_utf8(chunks: Iterable[bytes], encoding: str, source: Source) -> Iterator[bytes]:
    """`chunks` in UTF-8. Those that claim to be already are checked by their format, in parallel."""
    head, chunks = _peek(iter(chunks))
    _require_width(head, encoding)
    if encoding == "utf-8":
        yield from chunks
        return
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError as error:
        if not source.cut_short:
            raise wrong_encoding(encoding, getattr(error, "reason", str(error))) from None


def _require_width(head: bytes, encoding: str) -> None:
    """UTF-16 read as narrow text, and the reverse, decode without an error but to nonsense."""
    found = signatures.wide_encoding(head)
    if found and not found.startswith(encoding):
        raise wrong_encoding(encoding, f"it looks like {found}")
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
        f"not {encoding} text ({detail}). Set the dataset's encoding, such as cp1252 or utf-16; "
        "save a spreadsheet as CSV, and unpack a zip or tar archive."
    )
