"""Finds the keys of a table that a plot shows, and their values, a batch of rows at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallyflow.kernels.codes import Floats
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text, null_mask
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.values.arrow_columns import as_floats
from tallyflow.values.spelling import label_cells
from tallyflow.values.typed_arrays import fixed_array, mask_array

EMPTY_LABEL = b"(empty)"


class Leaders(NamedTuple):
    """Holds the labels of the keys to draw, with a row of values for each."""

    labels: Text
    values: Floats
    keys: int  # how many there are, drawn or not


def largest_rows(table: StoredTable, keys: list[str], ys: list[str], top: int) -> Leaders:
    """Return the `top` largest rows with a value, in the table's order if there are no others."""
    labels, values, count = Text.of([]), np.empty((0, len(ys))), 0
    for batch in table.batches([*keys, *ys]):
        rows = np.flatnonzero(~np.logical_and.reduce([null_mask(batch[y]) for y in ys]))
        count += len(rows)
        own = values_of(batch, ys)
        rows = rows[_contenders(own[rows, 0], top)]
        contenders = batch.take(fixed_array(pa.int64(), rows)) if len(rows) < len(batch) else batch
        own_labels, own = labels_of(contenders, keys), own[rows]
        if len(own) > top:
            ranked = _ranked(own_labels, own[:, 0], top)
            own_labels, own = own_labels[ranked], own[ranked]
        labels, values = Text.joined([labels, own_labels]), np.concatenate([values, own])
        if count > top:
            ranked = _ranked(labels, values[:, 0], top)
            labels, values = labels[ranked], values[ranked]
    return Leaders(labels, values, count)


def largest_totals(table: StoredTable, keys: list[str], y: str, top: int) -> Leaders:
    """Return the `top` keys whose values of `y` add up to the most."""
    groups, totals = Groups(), np.zeros(0)
    for batch in table.batches([*keys, y]):
        numbers = groups.number(labels_of(batch, keys))
        totals.resize(groups.count, refcheck=False)
        with np.errstate(invalid="ignore", over="ignore"):
            np.add.at(totals, numbers, np.where(null_mask(batch[y]), 0, as_floats(batch[y])))
    rows = _contenders(totals, top)
    rows = rows[_ranked(groups.keys()[rows], totals[rows], top)]
    return Leaders(groups.keys()[rows], totals[rows, None], groups.count)


def rows_with_labels(
    table: StoredTable, keys: list[str], others: list[str], labels: Text
) -> Iterator[pa.RecordBatch]:
    """Yield the rows whose keys have one of the labels."""
    wanted = Groups.of(labels)
    for batch in table.batches([*keys, *others]):
        yield batch.filter(mask_array(wanted.contains(labels_of(batch, keys))))


def labels_of(batch: pa.RecordBatch, keys: list[str]) -> Text:
    """Return each row's keys as one label, such as `north, (empty)`."""
    if not keys:
        return Text.repeated("all", len(batch))
    parts = []
    for key in keys:
        nulls = np.flatnonzero(null_mask(batch[key]))
        cells = _told_apart(label_cells(key, batch[key]), is_alone=len(keys) == 1)
        cells = cells.replaced(nulls, Text.repeated(EMPTY_LABEL, len(nulls)))
        parts += [Text.repeated(", ", len(batch)), cells]
    return parts[1] if len(keys) == 1 else Text.side_by_side(parts[1:])


def _told_apart(cells: Text, is_alone: bool) -> Text:
    """Put in quotes each cell that would give two keys one label, since a plot groups by the label."""
    marks = [EMPTY_LABEL] if is_alone else [EMPTY_LABEL, b", ", b'"']
    rows = np.flatnonzero(cells.holds_any(marks))
    quoted = (b'"%s"' % cell.replace(b'"', b'""') for cell in cells[rows].to_list())
    return cells.replaced(rows, Text.of(quoted))


def values_of(batch: pa.RecordBatch, ys: list[str]) -> Floats:
    """Return a row of floats for each row, with NaN for a null."""
    return np.column_stack([as_floats(batch[y]) for y in ys])


def _sizes(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0, np.abs(values))


def _contenders(values: Floats, top: int) -> np.ndarray:
    """Return the rows of the `top` largest values, and of all that tie with the last of them."""
    sizes = _sizes(values)
    return np.flatnonzero(sizes >= (np.partition(sizes, -top)[-top] if len(sizes) > top else 0))


def _ranked(labels: Text, values: Floats, top: int) -> np.ndarray:
    """Return the rows of the `top` largest values, the largest first and ties by their labels."""
    columns = {"size": fixed_array(pa.float64(), _sizes(values)), "label": labels.to_arrow()}
    rows = pc.select_k_unstable(
        pa.RecordBatch.from_arrays(list(columns.values()), list(columns)),
        top,
        [("size", "descending"), ("label", "ascending")],
    )
    return np.array(rows.to_pylist(), np.intp)
