"""Builds a small Arrow table from Python values, without the import of pandas that Arrow's way costs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tallyflow.kernels.text import Text
from tallyflow.values.typed_arrays import fixed_array


def table_of_rows(
    columns: Mapping[str, type[str | int]], rows: Sequence[Sequence[Any]]
) -> pa.Table:
    """Return the rows as a table with these names and types. A cell of text may be None."""
    arrays = [
        (_integers if column_type is int else _texts)([row[number] for row in rows])
        for number, column_type in enumerate(columns.values())
    ]
    return pa.Table.from_arrays(arrays, list(columns))


def _integers(cells: list[int]) -> pa.Array:
    return fixed_array(pa.int64(), np.array(cells, np.int64))


def _texts(cells: list[str | None]) -> pa.Array:
    _, edges, data = Text.of(cell or "" for cell in cells).to_arrow().buffers()
    valid = np.packbits(np.array([cell is not None for cell in cells], bool), bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(cells), [pa.py_buffer(valid), edges, data])
