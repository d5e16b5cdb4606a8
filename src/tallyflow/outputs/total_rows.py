"""Finds a control file's own `Total` row, and tells which columns add up."""

import re

import numpy as np

from tallyflow.config.jobs.base import Job, RowJob
from tallyflow.formats.csv.labels import CONNECTIVES, QUALIFIERS, is_placeholder, label_of
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.outputs.expected import Expected, are_figures
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.values.spelling import label_cells

# A word in the name of a column that does not add up, as in mean_price, p95_ms and avg(x).
STATISTIC = re.compile(
    r"(?<![^\W_])(mean|avg|average|median|min|max|distinct|ratio|rate|p\d[\d.]*(?=_))(?![^\W_])",
    re.IGNORECASE,
)


def naming_columns(expected: Expected, keys: list[str]) -> list[str]:
    """Return the keys that hold more than figures. Where whole rows are matched, amounts are keys too."""

    def has_names(cells: Text) -> bool:
        others = _distinct(cells[~are_figures(cells)])
        return not all(label_of(cell) or is_placeholder(cell) for cell in others)

    return [key for key in keys if has_names(expected.columns[key])]


def find_total_rows(
    expected: Expected, keys: list[str], table: StoredTable, keys_may_repeat: bool
) -> dict[int, str]:
    """Return the label of each total by its row. A label that the table has as a key is that key."""
    columns = expected.columns
    names = {name.casefold() for name in columns}
    labelled: dict[int, list[str]] = {}
    for name in filter(table.types.__contains__, columns):
        named = Text.of(cell for cell in _distinct(columns[name]) if _is_label(cell, names))
        for row in np.flatnonzero(Groups.of(named).contains(columns[name])).tolist():
            labelled.setdefault(row, []).append(name)
    totals, seen = {}, set[tuple[str, ...]]()
    for row, places in sorted(labelled.items()):
        others = [key for key in keys if key not in places]
        if not all(is_placeholder(columns[key].shown(row)) for key in others):
            continue
        cells = {name: columns[name].shown(row) for name in [*places, *others]}
        key = tuple(columns[name].shown(row) for name in keys)
        is_second = key in seen and not keys_may_repeat  # under a real key of the same name
        seen.add(key)
        if is_second or not _has_row(table, cells):
            totals[row] = cells[places[0]]
    return totals


def without_labels(expected: Expected, rows: list[int]) -> Expected:
    """Empty the labels and marks such as `-` in these rows, so that each column has one type."""
    columns = {}
    for name, cells in expected.columns.items():
        shown = {row: cells.shown(row) for row in rows}
        blank = np.zeros(len(cells), np.bool_)
        blank[[row for row, cell in shown.items() if label_of(cell) or is_placeholder(cell)]] = True
        columns[name] = cells.emptied(blank)
    return expected._replace(columns=columns)


def adds_up(job: Job, column: str) -> bool:
    """Tell whether the total of a column of numbers in the job's table is its sum."""
    sums = job.columns_by_key().get("sum", []) if isinstance(job, RowJob) else []
    return column in sums or not STATISTIC.search(column)


def _is_label(cell: str, column_names: set[str]) -> bool:
    """Tell "Total", "Grand total" and "Total for May" from a name such as "Total Recall"."""
    label = label_of(cell)
    if not label or label.kind == "statistic":
        return False
    words = re.findall(r"[^\W\d_]+", label.rest)
    if label.leads and CONNECTIVES.intersection(words[:1]):
        return True
    return all(word in QUALIFIERS or word in column_names for word in words)


def _has_row(table: StoredTable, cells: dict[str, str]) -> bool:
    for batch in table.batches(cells):
        equal = [
            Groups.of(Text.of([cell])).contains(label_cells(name, batch[name]))
            for name, cell in cells.items()
        ]
        if np.logical_and.reduce(equal).any():
            return True
    return False


def _distinct(cells: Text) -> list[str]:
    return Groups.of(cells).keys().to_strings()
