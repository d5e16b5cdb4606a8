"""Finds a control file's own `Total` row, and tells which columns add up."""

import re

import polars as pl

from tallyflow.config.jobs.base import Job, RowJob
from tallyflow.formats.csv.labels import CONNECTIVES, QUALIFIERS, is_placeholder, label_of
from tallyflow.outputs.expected import FIGURE, Expected
from tallyflow.values.spelling import labels

# A word in the name of a column that does not add up, as in mean_price, p95_ms and avg(x).
STATISTIC = re.compile(
    r"(?<![^\W_])(mean|avg|average|median|min|max|distinct|ratio|rate|p\d[\d.]*(?=_))(?![^\W_])",
    re.IGNORECASE,
)


def naming_columns(expected: Expected, keys: list[str]) -> list[str]:
    """Return the keys that hold more than figures. Where whole rows are matched, amounts are keys too."""

    def has_names(cells: pl.Series) -> bool:
        others = cells.filter(~cells.str.contains(FIGURE)).unique()
        return not all(label_of(cell) or is_placeholder(cell) for cell in others)

    return [key for key in keys if has_names(expected.columns[key])]


def find_total_rows(
    expected: Expected, keys: list[str], table: pl.LazyFrame, keys_may_repeat: bool
) -> dict[int, str]:
    """Return the label of each total by its row. A label that the table has as a key is that key."""
    schema, columns = table.collect_schema(), expected.columns
    names = {name.casefold() for name in columns}
    labelled: dict[int, list[str]] = {}
    for name in filter(schema.__contains__, columns):
        labels = [cell for cell in columns[name].unique() if _is_label(cell, names)]
        for row in columns[name].is_in(labels).arg_true() if labels else ():
            labelled.setdefault(row, []).append(name)
    totals, seen = {}, set[tuple[str, ...]]()
    for row, places in sorted(labelled.items()):
        others = [key for key in keys if key not in places]
        if not all(is_placeholder(columns[key][row]) for key in others):
            continue
        cells = {name: columns[name][row] for name in [*places, *others]}
        key = tuple(columns[name][row] for name in keys)
        is_second = key in seen and not keys_may_repeat  # under a real key of the same name
        seen.add(key)
        if is_second or not _has_row(table, cells):
            totals[row] = cells[places[0]]
    return totals


def without_labels(expected: Expected, rows: list[int]) -> Expected:
    """Empty the labels and marks such as `-` in these rows, so that each column has one type."""
    columns = {}
    for name, cells in expected.columns.items():
        blank = [row for row in rows if label_of(cells[row]) or is_placeholder(cells[row])]
        columns[name] = cells.clone().scatter(blank, "") if blank else cells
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


def _has_row(table: pl.LazyFrame, cells: dict[str, str]) -> bool:
    found = table.select(pl.selectors.by_name(*cells)).unique().collect()
    return tuple(cells.values()) in zip(
        *(labels(name, found[name].to_arrow()) for name in cells), strict=True
    )
