"""Remembers what DuckDB has said of some SQL, so that a step which only plans need not load it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallyflow.plan.versions import library_versions
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record

_state_folder: list[Path] = []


def keep_in(state: Path) -> None:
    """Keep later answers below the folder `state`, whenever it exists."""
    _state_folder[:] = [state]


def remembered(question: str, ask: Callable[[], Any]) -> Any:
    """Return the stored answer, or else that of `ask`, which JSON must be able to hold."""
    if not (_state_folder and _state_folder[0].is_dir()):
        return ask()
    path = _state_folder[0] / "parsed" / f"{digest(question, library_versions()['duckdb'])}.json"
    if (answer := read_record(path)) is None:
        answer = ask()
        with suppress(OSError):
            write_record(path, answer)
    return answer
