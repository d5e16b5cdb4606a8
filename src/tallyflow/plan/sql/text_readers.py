"""Lets a query read computed text as the reader reads cells: functions that DuckDB calls."""

from __future__ import annotations

import json
import threading
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

    from tallyflow.kernels.codes import Mask
    from tallyflow.kernels.text import Text
    from tallyflow.values.cells import Cells

# Each takes text, and a name with its notation as JSON. It gives SQL's spelling of the value, NULL
# for a mark such as NA, and UNFIT for any other text.
READ_NUMBER, READ_TIME = "tallyflow_number", "tallyflow_time"
UNFIT = "?"
# This takes the name of a counter, a label and a condition. It counts the rows of which that holds.
COUNT_EMPTIED = "tallyflow_emptied"
counters = defaultdict[str, Counter[str]](Counter)
_lock = threading.Lock()


def register_text_readers(database: DuckDBPyConnection) -> None:
    for name, function in ((READ_NUMBER, _read_numbers), (READ_TIME, _read_times)):
        settings = {"type": "arrow", "null_handling": "special"}
        database.create_function(name, function, ["VARCHAR", "VARCHAR"], "VARCHAR", **settings)  # type: ignore[call-overload]
    parameters = ["VARCHAR", "VARCHAR", "BOOLEAN"]
    database.create_function(COUNT_EMPTIED, _count_emptied, parameters, "BOOLEAN", **settings)  # type: ignore[call-overload]


def _count_emptied(counter, label, emptied):  # type: ignore[no-untyped-def]
    if count := sum(chunk.true_count for chunk in emptied.chunks):
        with _lock:
            counters[counter[0].as_py()][label[0].as_py()] += count
    return emptied


def _read_numbers(text, about):  # type: ignore[no-untyped-def]  # DuckDB would evaluate annotations
    from tallyflow.errors import TallyError
    from tallyflow.kernels.codes import TOO_LONG
    from tallyflow.kernels.text import Text

    cells = _cells(text, about)
    column, unfit = cells.numbers()
    if cells.reader.doubt:
        raise TallyError(cells.reader.doubt)
    numbers = column.numbers
    if unfit is None and cells.reader.mark == ".":
        return cells.text().to_arrow(empty_as_null=True)
    spelt = ["" if each is None else f"{each:f}" for each in numbers.decimals()]
    for row in (numbers.places == TOO_LONG).nonzero()[0].tolist():
        spelt[row] = column.too_long[numbers.lows[row]]
    return _marked(Text.of(spelt), unfit)


def _read_times(text, about):  # type: ignore[no-untyped-def]
    import numpy as np

    from tallyflow.kernels.codes import NO_TIME
    from tallyflow.kernels.text import Text

    values, unfit, _ = _cells(text, about).times()
    clocks = np.datetime_as_string((values >> 1).view("datetime64[us]"))
    spelt = np.strings.add(clocks, np.where(values & 1, "", "+00"))
    return _marked(Text.of(spelt.tolist()).emptied(values == NO_TIME), unfit)


def _cells(text: pa.ChunkedArray, about: pa.ChunkedArray) -> Cells:
    from tallyflow.kernels.text import Text
    from tallyflow.values.cells import Cells, Notation

    name, (*marks, patterns) = json.loads(about[0].as_py())
    notation = Notation(*marks)._replace(patterns=tuple(patterns))
    return Cells.of(Text.from_arrow(text.combine_chunks()), name, notation)


def _marked(spelt: Text, unfit: Mask | None) -> pa.Array:
    if unfit is not None:
        rows = unfit.nonzero()[0]
        spelt = spelt.replaced(rows, spelt.repeated(UNFIT, len(rows)))
    return spelt.to_arrow(empty_as_null=True)
