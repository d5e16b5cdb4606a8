"""Writes check.csv: a table against what is expected of it, and its files against the manifest."""

from decimal import Decimal
from pathlib import Path
from typing import Any

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import EMPTY_TABLE, Job
from tallyflow.config.jobs.validate import Validate
from tallyflow.console import Console
from tallyflow.errors import shorten
from tallyflow.outputs.expected import ControlTable
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.outputs.tables import write_listing
from tallyflow.outputs.warnings import NOT_CHECKED
from tallyflow.values.spelling import labels

CHECK_COLUMNS = ["column", "expected", "found", "difference", "state"]
SHOWN_DIFFERENCES = 20
LISTED_ROWS = 1000


def write_check(
    job: Job,
    dataset: Dataset,
    summary: dict[str, Any],
    folder: Path,
    control: ControlTable | None,
    root: Path,
    console: Console,
) -> tuple[dict[str, Any], list[list[Any]]]:
    """Write check.csv. Return the outcome for the summary, and the rows of the figures that are wrong."""
    wrong: list[list[Any]] = []
    keys: list[str] = []
    rows: list[list[Any]] = []
    allowances: dict[str, Any] = {}
    table, count, first = StoredTable(folder / "table.parquet"), 0, list[str]()
    if job.expected() == EMPTY_TABLE:
        keys, count = list(table.types), summary["table_rows"]
        head = next(table.batches(keys, LISTED_ROWS), None)
        cells = list(zip(*map(labels, keys, head.columns), strict=True)) if head else []
        rows = [[*key, "rows", "0", "1", "1", "unexpected"] for key in cells]
        first = [_describe_key(keys, key) for key in cells[:SHOWN_DIFFERENCES]]
    elif job.expected() is not None:
        from tallyflow.outputs.comparison import compare

        keys, rows = compare(job, dataset, table, control, root, console)
        wrong = [row for row in rows if row[-1] not in ("ok", NOT_CHECKED)]
        allowances = _allowances(rows, job.allowed_difference())
        count, first = (
            len(wrong),
            [_describe_difference(keys, row) for row in wrong[:SHOWN_DIFFERENCES]],
        )
    elif violations := summary.get("violations"):
        keys, count, first = ["rule"], violations["count"], list(violations["first"])
        counts = (row.values() for row in table.read(table.types).to_pylist())
        if count and _are_allowed(job, violations, summary["rows"]["matched"]):
            count, first, allowances = 0, [], {"allowed_violations": count}
        failed = "differs" if count else "allowed"
        rows = [[rule, column, 0, n, n, failed if n else "ok"] for column, rule, n in counts]
    for verdict in ("missing", "extra", "altered"):
        names = summary.get("manifest", {}).get(verdict, ())
        count, first = count + len(names), first + [f"manifest: {n} is {verdict}" for n in names]
    titles = [f"key_{key}" if key in CHECK_COLUMNS else key for key in keys]
    write_listing(folder / "check.csv", [*titles, *CHECK_COLUMNS], rows)
    outcome = {"passed": not count, "compared": len(rows), "differences": count}
    return outcome | allowances | {"first": first[:SHOWN_DIFFERENCES]}, wrong


def _are_allowed(job: Job, violations: dict[str, Any], rows: int) -> bool:
    """Tell whether `max_violations` covers the violations. It never covers a file's columns."""
    assert isinstance(job, Validate)
    is_within = job.allows(violations["count"], violations["rows"], rows)
    return is_within and not violations["of_whole_files"]


def _allowances(rows: list[list[Any]], tolerance: Decimal) -> dict[str, Any]:
    """Count the figures that were not checked, and those that pass only by the tolerance."""
    allowances: dict[str, Any] = {}
    if unchecked := sum(row[-1] == NOT_CHECKED for row in rows):
        allowances["unchecked"] = unchecked
    if tolerance:
        allowances["tolerance"] = f"{tolerance:f}"
        allowances["tolerated"] = sum(row[-1] == "ok" and Decimal(row[-2]) != 0 for row in rows)
    return allowances


def _describe_key(keys: list[str], cells: Any) -> str:
    pairs = zip(keys, cells, strict=True)
    return shorten(", ".join(f"{name} {cell!r}" for name, cell in pairs), 200)


def _describe_difference(keys: list[str], row: list[Any]) -> str:
    *key, column, expected, actual, difference, verdict = row
    remark = f"difference {difference}" if verdict == "differs" else verdict
    return (
        f"{_describe_key(keys, key) or 'total'}: {column} expected {expected or 'none'}, "
        f"found {actual or 'none'} ({remark})"
    )
