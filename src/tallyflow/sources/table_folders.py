"""Tells a folder of Parquet files from a table whose log says which of them are current."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import TallyError
from tallyflow.sources.s3_client import is_s3_url

MARKS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
LOG_FOLDERS = [mark.partition("/")[0] for mark in MARKS.values()]
IN_PATH = {
    "Delta": re.compile(r"(.*)/_delta_log/"),
    "Iceberg": re.compile(r"(.*)/metadata/[^/]*\.metadata\.json"),
    "Hudi": re.compile(r"(.*)/\.hoodie/"),
}


class TableFolder(NamedTuple):
    """Names the folder of a Delta, Iceberg or Hudi table."""

    folder: str
    kind: str

    @property
    def refusal(self) -> str:
        """Return the message that says why the table's files are not read."""
        return (
            f"{self.folder} is a table in {self.kind} format, whose files also hold deleted and "
            "replaced rows. Export its current version as plain Parquet, with Spark or DuckDB."
        )


def table_marked_by(path: str) -> TableFolder | None:
    """Return the table to whose log a path or URL belongs, if any."""
    for kind, pattern in IN_PATH.items():
        if match := pattern.match(path):
            return TableFolder(match[1], kind)
    return None


def refuse_table_folders(name: str, root: Path, paths: Iterable[str]) -> None:
    """Fail if any of a dataset's files lies in a table's folder on disk, or in its log."""
    folders = set[Path]()
    for path in paths:
        if table := table_marked_by(path):  # as in an archive
            raise TallyError(f"{name}: {table.refusal}")
        if not is_s3_url(path):
            folders.add(root / path.rpartition("/")[0])
    for folder in {above for below in folders for above in (below, *below.parents)}:
        for kind, mark in MARKS.items():
            if any(folder.glob(mark)):
                table = TableFolder(str(folder).removeprefix(f"{root}/"), kind)
                raise TallyError(f"{name}: {table.refusal}")
