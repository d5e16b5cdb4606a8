"""Tells a folder of Parquet files from a table whose log says which of them are current."""

import re
from collections.abc import Iterable
from pathlib import Path

from tallyflow.errors import TallyError

MARKS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
IN_PATH = {"Delta": r"(.*)/_delta_log/", "Iceberg": r"(.*)/metadata/[^/]*\.metadata\.json"}


def refuse_table_folders(name: str, root: Path, paths: Iterable[str]) -> None:
    folders = set[Path]()
    for path in paths:
        for kind, pattern in IN_PATH.items():  # as in an archive
            if found := re.match(pattern, path):
                raise _refusal(name, found[1], kind)
        folders.add(root / path.rpartition("/")[0])
    for folder in {each for below in folders for each in (below, *below.parents)}:
        for kind, mark in MARKS.items():
            if any(folder.glob(mark)):
                raise _refusal(name, str(folder).removeprefix(f"{root}/"), kind)


def _refusal(name: str, folder: str, kind: str) -> TallyError:
    return TallyError(
        f"{name}: {folder} is a table in {kind} format, whose files also hold deleted and replaced "
        "rows. Export its current version as plain Parquet, with Spark or DuckDB."
    )
