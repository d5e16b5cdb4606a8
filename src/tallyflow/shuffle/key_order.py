"""Orders a table's keys by their text, or by value where a column holds only numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tallyflow.kernels.keys import integers_as_key
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.values.arrow_columns import stored_values

CHECKED_AT_ONCE = 1 << 14


def sortable(columns: Sequence[Text]) -> list[Text]:
    """Return columns that sort by bytes as the keys should. A numeric one is preceded by its value."""
    sortable: list[Text] = []
    for column in columns:
        sortable += [_numeric_sort_key(column), column] if _all_numbers(column) else [column]
    return sortable


def _all_numbers(column: Text) -> bool:
    """Tell whether each cell is empty, or digits with perhaps a sign and a point."""
    for start in range(0, len(column), CHECKED_AT_ONCE):
        cells = column[start : start + CHECKED_AT_ONCE]
        if Numbers.parse(cells, ".")[1] or cells.find(ord("e"))[1] or cells.find(ord("E"))[1]:
            return False
    return True


def _numeric_sort_key(column: Text) -> Text:
    """Return keys that sort as the column's numbers do, with empty cells first."""
    floats = stored_values(column.to_arrow(empty_as_null=True).cast(pa.float64()), np.float64)
    bits = np.where(column.filled(), floats, -np.inf).view(np.int64)
    # The bits of negative floats run backwards.
    return integers_as_key(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))
