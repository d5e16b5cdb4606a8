"""Reads the first rows of a file, with all its columns."""

from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.formats.opening import open_file
from tallyflow.formats.parser import Header, Needs
from tallyflow.kernels.text import Text
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source

HEAD_BYTES = 1 << 17


def first_cells(
    file: InputFile, root: Path, dataset: Dataset, streams: Streams
) -> tuple[Header, dict[str, Text]]:
    """Return the file's header, and each column's cells in its first block."""
    place = root / file.stored
    with Source(file, place, dataset.encoding, HEAD_BYTES, HEAD_BYTES, streams=streams) as source:
        opened = open_file(source, dataset)
        header = opened.header(Needs(file.path, all_columns=True))
        batches = (parse() for _, parse in opened.blocks(header, [()]))
        batch = next(filter(len, batches), None)
        return header, {
            name: batch.column(header.locate(name), None) if batch else Text.of([])
            for name in header.columns
        }
