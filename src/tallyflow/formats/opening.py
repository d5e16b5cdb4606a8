"""Opens an input by its dataset's format."""

from importlib import import_module
from pathlib import Path
from typing import Any

from tallyflow.config.dataset import Dataset
from tallyflow.formats.growing import waiting_bytes_of
from tallyflow.formats.parser import Head, OpenFile
from tallyflow.formats.text_file import TextFile
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source
from tallyflow.sources.workbooks import is_workbook


def source_of(file: InputFile, root: Path, dataset: Dataset, streams: Streams) -> Source:
    """Return the source that reads the file in place, as far as a scan does."""
    location, waiting_bytes = root / file.stored, waiting_bytes_of(dataset)
    return Source(file, location, dataset.encoding, streams=streams, waiting_bytes=waiting_bytes)


def open_file(source: Source, dataset: Dataset) -> OpenFile:
    """Open a source as a workbook, as text or in its binary format, whichever the dataset calls for."""
    if is_workbook(source.file, dataset):
        from tallyflow.formats.excel.file import open_workbook

        return open_workbook(source, dataset)
    if not dataset.traits.binary:
        return TextFile(source, dataset)
    file: OpenFile = import_module(f"tallyflow.formats.{dataset.traits.module}").FILE(
        source, dataset
    )
    return file


def reopen_file(source: Source, dataset: Dataset, head: Head, beside: list[Any]) -> TextFile:
    """Return a file that finds its header and judges its footer, from what was kept when it was read."""
    if not beside:
        return TextFile(source, dataset, head)
    from tallyflow.formats.excel.file import ReopenedSheet

    return ReopenedSheet(source, dataset, head, beside)
