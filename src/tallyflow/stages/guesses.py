"""Stores the types that a scan assumes for its columns: those of a sample, or the last settled."""

import secrets
from functools import reduce
from pathlib import Path

from tallyflow.plan.scan import Scan
from tallyflow.stages.run import Run
from tallyflow.store.records import read_record, write_record
from tallyflow.values.assumptions import Types, joined_types
from tallyflow.values.types import ColumnType


def _path(run: Run, scan: Scan) -> Path:
    return run.workspace.state / "forecasts" / f"{scan.key}.types.json"


def load(run: Run, scan: Scan) -> Types:
    return _read(_path(run, scan)) if scan.guesses_types else {}


def is_lacking(run: Run, scan: Scan) -> bool:
    """Tell whether the scan needs a guess, and has none."""
    return scan.guesses_types and read_record(_path(run, scan)) is None


def save(run: Run, scan: Scan, types: Types) -> None:
    _write(_path(run, scan), types)


def share_correction(run: Run, scan: Scan, types: Types) -> None:
    """Tell the run's other shards of types that a file has shown the guess to lack."""
    _write(_corrections(run, scan) / secrets.token_hex(8), types)


def corrections(run: Run, scan: Scan) -> list[Types]:
    return [_read(path) for path in _corrections(run, scan).glob("[!.]*")]


def corrected(run: Run, scan: Scan) -> Types:
    """Return the guess with all that the run's shards have learnt so far."""
    return reduce(joined_types, corrections(run, scan), load(run, scan))


def _corrections(run: Run, scan: Scan) -> Path:
    return run.workspace.live / "corrections" / scan.key


def _read(path: Path) -> Types:
    return {key: ColumnType.from_json(fields) for key, fields in (read_record(path) or {}).items()}


def _write(path: Path, types: Types) -> None:
    write_record(path, {key: column_type.to_json() for key, column_type in types.items()})
