"""Opens DuckDB so that it can reach only the files that it is given, and loads no extension."""

from __future__ import annotations

import threading
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # planning seldom needs it
    from duckdb import DuckDBPyConnection

_lock, _local = threading.Lock(), threading.local()


def connect(
    settings: dict[str, Any], files: Collection[str] = (), folders: Collection[str] = ()
) -> DuckDBPyConnection:
    """Return a new database that may read only `files` and `folders`."""
    import duckdb

    from tallyflow.plan.sql.text_readers import register_text_readers

    closed = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config=settings | closed)
    # In Jupyter without ipywidgets the bar is off, and DuckDB refuses to set it at all.
    with suppress(duckdb.InvalidInputException):
        database.execute("set enable_progress_bar = false")
    database.execute("set python_enable_replacements = false")
    for setting, paths in (("allowed_paths", files), ("allowed_directories", folders)):
        if paths:
            database.execute(f"set {setting} = [{', '.join(map(quoted_text, paths))}]")
    database.execute("set enable_external_access = false")
    register_text_readers(database)
    return database


def session() -> DuckDBPyConnection:
    """Return this thread's cursor on a shared database without tables. Queries run on this thread."""
    if not hasattr(_local, "cursor"):
        with _lock:
            _local.cursor = _shared().cursor()
    cursor: DuckDBPyConnection = _local.cursor
    return cursor


@cache
def _shared() -> DuckDBPyConnection:
    return connect({"threads": 1, "temp_directory": ""})


def quoted_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
