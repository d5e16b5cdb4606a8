"""Keeps records that depend only on the installed code, and so serve every working folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.about import PACKAGE
from tallyflow.store.records import read_record, write_record


def cache_folders(last_resort: Path | None = None) -> list[Path]:
    """Return the folders that may hold the installation's records, the preferred one first."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = [PACKAGE / "__pycache__", Path(home, "tallyflow")]
    named = os.environ.get("NUMBA_CACHE_DIR")
    return ([Path(named)] if named else usual) + ([last_resort] if last_resort else [])


def read_first(folders: list[Path], name: str, edition: str) -> Any:
    """Return the first sound record with this name, or None if no folder has one."""
    for folder in folders:
        with suppress(OSError):
            if (value := read_record(folder / name, edition)) is not None:
                return value
    return None


def write_first(folders: list[Path], name: str, value: object, edition: str) -> None:
    """Store the record in the first folder that can be written, if there is one."""
    for folder in folders:
        with suppress(OSError):
            write_record(folder / name, value, edition)
            return
