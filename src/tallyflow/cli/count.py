"""`tallyflow count`: from its options to a tally, and from the tally to standard output."""

import re
import sys
from pathlib import Path
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.wording import CONTROL

OPERATORS = {"=": "equals", "!=": "not", "~": "contains", ">=": "min", "<=": "max"}
SHOWN_ROWS = 1000


def conditions(texts: list[str]) -> dict[str, dict[str, Any]]:
    where: dict[str, dict[str, Any]] = {}
    for text in texts:
        if not (parts := re.fullmatch(r"(.+?)(!=|>=|<=|=|~)(.*)", text, re.DOTALL)):
            raise TallyError(f"--where {text!r}: write COLUMN=VALUE, or use !=, ~, >= or <=.")
        condition, operator = where.setdefault(parts[1].strip(), {}), OPERATORS[parts[2]]
        if operator in ("min", "max"):
            condition[operator] = parts[3].strip()
        else:
            condition.setdefault(operator, []).append(parts[3])
    return where


def percentiles(texts: list[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for text in texts:
        column, _, numbers = text.rpartition("=")
        if not column:
            raise TallyError(f"--quantiles {text!r}: write COLUMN=50,95.")
        wanted.setdefault(column.strip(), []).extend(map(str.strip, numbers.split(",")))
    return wanted


def print_table(folder: Path) -> None:
    import polars as pl

    from tallyflow.outputs.tables import write_csv

    # Numbers and times as table.csv spells them, and text without its guard against formulas.
    typed = pl.read_parquet(folder / "table.parquet")
    spelt = pl.read_csv(folder / "table.csv", infer_schema=False)
    pairs = zip(typed, spelt, strict=True)
    table = pl.DataFrame({a.name: a if a.dtype == pl.String else b for a, b in pairs})
    if not sys.stdout.isatty():
        write_csv(table, sys.stdout.buffer, header=True, guard=False)
        return
    rows = [table.columns, *table.head(SHOWN_ROWS).rows()]
    cells = [[CONTROL.sub("?", " ".join((cell or "").split("\n"))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = [">" if column.dtype.is_numeric() else "<" for column in typed]
    for row in cells:
        print("  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)).rstrip())
    if len(table) > SHOWN_ROWS:
        print(f"... and {len(table) - SHOWN_ROWS:,} more rows. For all of them, add: > table.csv")
