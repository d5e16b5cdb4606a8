"""Hashes a file's rows, to confirm that they are those of another file or their beginning."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import MovedError, TallyError, UnavailableError
from tallyflow.formats.opening import open_file, source_of
from tallyflow.formats.row_text import hash_rows
from tallyflow.formats.text_file import TextFile
from tallyflow.scan.row_sink import RowCollector
from tallyflow.sources.hashing import DOUBLINGS, RunningHash
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams


class RowHashes(NamedTuple):
    """The hashes of some beginnings of a file's rows. Its last row is given one line end."""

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
    """Read the file, which must still have the content that was scanned."""
    reading, hashed = collector.scan.reading, RunningHash([*DOUBLINGS, *sizes])
    moved = MovedError(f"{file.path} changed during the run. Run again.")
    with source_of(file, root, reading, streams) as source:
        try:
            if reading.traits.binary:
                with source.explaining_damage():
                    hashed.read(source.open_stored())
                may_be_cut, is_same = False, file.unchanged(root)
            else:
                text = open_file(source, reading)
                assert isinstance(text, TextFile)
                parser = text.header(replace(collector.needs(file.path), all_columns=False))
                hash_rows(text.row_blocks(parser), hashed)
                may_be_cut, is_same = text.may_be_cut, source.hashed.hexdigest() == content_hash
                is_same |= not source.hashed.size and file.unchanged(root)  # as a workbook is
        except TallyError as error:  # the scan met none
            if file.is_object and isinstance(error, UnavailableError):
                raise type(error)(f"{file.path}: {error}") from None
            raise moved from None
    if not is_same:
        raise moved
    hashed.beginnings[hashed.size] = hashed.hexdigest()
    hashed.update(b"\n")
    return RowHashes(hashed.size, may_be_cut, hashed.beginnings | {hashed.size: hashed.hexdigest()})
