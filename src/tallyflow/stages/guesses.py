"""The types that a scan takes its dataset's columns to have: those of a sample, or the last settled."""

from pathlib import Path

from tallyflow.plan.scan import Scan
from tallyflow.stages.run import Run
from tallyflow.store.records import read_record, write_record
from tallyflow.values.assumptions import Types
from tallyflow.values.types import ColumnType


def _path(run: Run, scan: Scan) -> Path:
    return run.workspace.state / "forecasts" / f"{scan.key}.types.json"


def load(run: Run, scan: Scan) -> Types:
    stored = read_record(_path(run, scan)) if scan.guesses_types else None
    return {key: ColumnType.from_json(each) for key, each in (stored or {}).items()}


def is_lacking(run: Run, scan: Scan) -> bool:
    """Tell whether the scan needs a guess, and has none."""
    return scan.guesses_types and read_record(_path(run, scan)) is None


def save(run: Run, scan: Scan, types: Types) -> None:
    write_record(_path(run, scan), {key: each.to_json() for key, each in types.items()})
