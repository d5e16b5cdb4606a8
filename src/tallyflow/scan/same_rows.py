"""Hashes a file's rows, to confirm that they are those of another file or their beginning."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import MovedError, TallyError, UnavailableError
from tallyflow.formats.blocks import Block
from tallyflow.formats.opening import open_file, source_of
from tallyflow.formats.row_text import hash_rows
from tallyflow.formats.text_file import TextFile
from tallyflow.scan.line_runs import LineHashes, hash_lines
from tallyflow.scan.row_sink import RowCollector
from tallyflow.sources.hashing import DOUBLINGS, RunningHash
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source


class RowHashes(NamedTuple):
    """Holds the hashes of some beginnings of a file's rows. The last row is given one line end."""

    size: int
    may_be_cut: bool  # the file had none
    by_size: dict[int, str]  # at every doubling, at its end with and without that, and as asked


def row_hashes(
    file: InputFile,
    content_hash: str,
    collector: RowCollector,
    sizes: Iterable[int],
    root: Path,
    streams: Streams,
) -> RowHashes:
    """Hash the beginnings of the file's rows. The file must still have the content that was scanned."""
    hashed, may_be_cut = RunningHash([*DOUBLINGS, *sizes]), False
    with _reopened(file, content_hash, collector, root, streams) as source:
        if collector.scan.reading.traits.binary:
            with source.explaining_damage():
                hashed.read(source.open_stored())
        else:
            text, blocks = _rows_of(source, collector)
            hash_rows(blocks, hashed)
            may_be_cut = text.may_be_cut
    hashed.beginnings[hashed.size] = hashed.hexdigest()
    hashed.update(b"\n")
    return RowHashes(hashed.size, may_be_cut, hashed.beginnings | {hashed.size: hashed.hexdigest()})


def line_hashes(
    file: InputFile, content_hash: str, collector: RowCollector, root: Path, streams: Streams
) -> LineHashes:
    """Hash each line of the rows of a text file, which must still have the content that was scanned."""
    with _reopened(file, content_hash, collector, root, streams) as source:
        return hash_lines(_rows_of(source, collector)[1])


def _rows_of(source: Source, collector: RowCollector) -> tuple[TextFile, Iterable[Block]]:
    text = open_file(source, collector.scan.reading)
    assert isinstance(text, TextFile)
    parser = text.header(replace(collector.needs(source.file.path), all_columns=False))
    return text, text.row_blocks(parser)


@contextmanager
def _reopened(
    file: InputFile, content_hash: str, collector: RowCollector, root: Path, streams: Streams
) -> Iterator[Source]:
    """Yield the file's source, to be read to its end, and then raise if the file has changed."""
    moved = MovedError(f"{file.path} changed during the run. Run again.")
    with source_of(file, root, collector.scan.reading, streams) as source:
        try:
            yield source
        except TallyError as error:  # the scan met none
            if file.is_object and isinstance(error, UnavailableError):
                raise type(error)(f"{file.path}: {error}") from None
            raise moved from None
        is_same = source.hashed.hexdigest() == content_hash
        is_unhashed = not source.hashed.size  # as Parquet and a workbook are
        if not (is_same or (is_unhashed and file.unchanged(root))):
            raise moved
