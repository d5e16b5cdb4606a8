"""Undoes the compression that a server declares in Content-Encoding."""

import gzip
import os
import shutil
import zlib
from pathlib import Path
from typing import BinaryIO

from xopen import zstd  # type: ignore[attr-defined]

from tallyflow.sources.fetch.server import CHUNK_BYTES, failure

SUFFIXES = {"gzip": (".gz", ".tgz", ".gzip"), "zstd": (".zst", ".zstd"), "deflate": ()}
UNSUPPORTED = ("br", "compress", "x-compress")
ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)


def encodings_in(url: str, header: str) -> tuple[str, ...]:
    """Return the compressions in a header. Other words, such as a misplaced `utf-8`, mean none."""
    names = [name.strip().replace("x-gzip", "gzip") for name in header.lower().split(",")]
    for name in names:
        if name in UNSUPPORTED:
            cause = (
                f"the server sends it with Content-Encoding: {name}, which tallyflow cannot read"
            )
            raise failure(url, f"{cause}. Download it with curl --compressed, and remove fetch.")
    return tuple(name for name in names if name in SUFFIXES)


def decode(url: str, draft: Path, encodings: tuple[str, ...], name: str) -> Path:
    """Return the path of the file that a finished draft encodes. The draft is used up."""
    if encodings:  # a later run must never resume decoded bytes
        draft = draft.replace(draft.with_suffix(".whole.part"))
    if encodings and name.lower().endswith(SUFFIXES[encodings[0]]):
        own_compression, encodings = encodings[0], encodings[1:]
    else:
        own_compression = None
    try:
        for encoding in reversed(encodings):
            _decode(draft, encoding)
        # Many servers declare a .gz file's own compression. Only a second layer is to be undone.
        if own_compression and _is_compressed_twice(draft, own_compression):
            _decode(draft, own_compression)
    except ERRORS:
        draft.unlink()
        cause = "what the server sent is cut short, or does not fit its Content-Encoding."
        raise failure(url, f"{cause} Run again later.") from None
    return draft


def _open(path: Path, encoding: str) -> gzip.GzipFile | zstd.ZstdFile:
    return gzip.GzipFile(path) if encoding == "gzip" else zstd.ZstdFile(path)


def _is_compressed_twice(path: Path, encoding: str) -> bool:
    with path.open("rb") as outer, _open(path, encoding) as inner:
        return outer.read(3) == inner.read(3)


def _decode(draft: Path, encoding: str) -> None:
    decoded = draft.with_suffix(".decoded.part")
    with decoded.open("wb") as target:
        if encoding == "deflate":
            _inflate(draft, target)
        else:
            with _open(draft, encoding) as source:
                shutil.copyfileobj(source, target)
        target.flush()
        os.fsync(target.fileno())
    decoded.replace(draft)


def _inflate(path: Path, target: BinaryIO) -> None:
    inflater = zlib.decompressobj()
    with path.open("rb") as source:
        while chunk := source.read(CHUNK_BYTES):
            target.write(inflater.decompress(chunk))
    if not inflater.eof:
        raise EOFError
