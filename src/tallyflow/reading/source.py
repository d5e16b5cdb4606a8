"""A file's inflated bytes, with every way of being damaged turned into an error."""

import codecs
import errno
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from isal import isal_zlib
from xopen import xopen, zstd  # type: ignore[attr-defined]

from tallyflow.errors import DamagedError, MisfitError, UnavailableError
from tallyflow.inputs import InputFile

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
        location: str,
        chunk_size: int,
        sample_size: int | None = None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        self.file, self.location, self.advance = file, location, advance
        self.chunk_size, self.sample_size = chunk_size, sample_size
        self.stored_bytes = self.inflated_bytes = 0
        self.cut_short = False

    def chunks(self) -> Iterator[bytes]:
        try:
            with open(self.location, "rb") as raw:
                if self.file.compression and not raw.peek(1):
                    raise EOFError
                yield from self._inflate(raw)
        except EOFError:
            raise self._damage("truncated: the data ends early") from None
        except CORRUPT as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                cure = "Check its permissions and its disk."
                raise UnavailableError(f"cannot be read: {error.strerror}. {cure}") from None
            kind = self.file.compression or "compressed"
            raise self._damage(f"corrupt {kind} data ({error})") from None

    def _inflate(self, raw: BinaryIO) -> Iterator[bytes]:
        with xopen(raw, "rb", threads=0, format=self.file.compression) as stream:
            _refuse_trailing_garbage(stream)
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


def _refuse_trailing_garbage(stream: Any) -> None:
    """bz2 and lzma take a corrupt later stream for padding, and stop there without a word."""
    reader = getattr(getattr(stream, "_buffer", None), "raw", None)
    if hasattr(reader, "_trailing_error"):
        reader._trailing_error = ()  # type: ignore[union-attr]


def as_utf8(chunks: Iterable[bytes], encoding: str, source: Source) -> Iterator[bytes]:
    """`chunks` in UTF-8. Those that claim to be already are checked by their format, in parallel."""
    if encoding == "utf-8":
        yield from chunks
        return
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError as error:
        if not source.cut_short:
            raise wrong_encoding(encoding, getattr(error, "reason", str(error))) from None


def wrong_encoding(encoding: str, detail: str) -> MisfitError:
    return MisfitError(
        f"not {encoding} text ({detail}). Set the dataset's encoding, such as cp1252 or utf-16; "
        "save a spreadsheet as CSV, and unpack a zip or tar archive."
    )
