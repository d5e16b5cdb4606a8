"""Opens an input by its dataset's format."""

from importlib import import_module

from tallyflow.config.dataset import Dataset
from tallyflow.formats.parser import OpenFile
from tallyflow.formats.text_file import TextFile
from tallyflow.sources.source import Source


def open_file(source: Source, dataset: Dataset) -> OpenFile:
    if not dataset.traits.binary:
        return TextFile(source, dataset)
    file: OpenFile = import_module(f"tallyflow.formats.{dataset.traits.module}").FILE(
        source, dataset
    )
    return file
