"""Finds the cached columns of a dataset's files."""

from pathlib import Path
from typing import NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.formats.rules import rules_of
from tallyflow.plan.versions import scanning_code, workbook_code
from tallyflow.sources.workbooks import may_be_workbook
from tallyflow.store.contents import Content
from tallyflow.store.files import digest
from tallyflow.store.partials import PartialStore

# The settings of a scan's `reading` that take effect only once a block is split into cells.
AFTER_SPLITTING = {
    *("derive", "lookup", "types", "time", "trim", "missing"),
    *("optional", "from_path", "max_rejects", "growing"),
}


class ColumnStore:
    """Names each file's columns by its content. Scans that split files alike share a store."""

    def __init__(self, reading: Dataset, columns_folder: Path) -> None:
        key = digest(reading.model_dump(exclude=AFTER_SPLITTING), scanning_code(reading.traits))
        self.reading, self.store = reading, PartialStore(columns_folder / key)

    def name(self, content_hash: str, path: str) -> str:
        stamp = rules_of(self.reading).stamp(self.reading, path)
        stamp += workbook_code() if may_be_workbook(path, self.reading) else ""
        return f"{content_hash}-{digest(stamp)}" if stamp else content_hash


class ColumnUse(NamedTuple):
    """Says where one file's columns may be cached, and which to store if it must be parsed."""

    columns: ColumnStore
    content: Content | None  # if the index knows it
    room: int = 0  # in bytes; with none, nothing is stored
    takes_all: bool = True  # or only those that the scans name
