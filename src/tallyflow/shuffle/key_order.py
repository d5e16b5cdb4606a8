"""Orders a table's keys by their text, or by value where a column holds only numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from tallyflow.kernels.keys import integers_as_key
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.values.arrow_columns import stored_values

CHECKED_AT_ONCE = 1 << 14


class KeyOrder:
    """Knows which key columns are numeric, and makes columns that sort accordingly."""

    def __init__(self, count: int, batches: Iterable[Sequence[Text]]) -> None:
        """Find which of `count` columns are numeric, reading `batches` only while one may be."""
        self.count, self.numeric = count, set(range(count))
        for columns in batches if count else ():
            self.numeric = {n for n in self.numeric if _all_numbers(columns[n])}
            if not self.numeric:
                break

    @property
    def width(self) -> int:
        return self.count + len(self.numeric)

    def sortable(self, columns: Sequence[Text]) -> list[Text]:
        """Return `width` columns that sort by bytes. A numeric one is preceded by its value."""
        return [
            each
            for n, column in enumerate(columns)
            for each in ([_numeric_sort_key(column), column] if n in self.numeric else [column])
        ]

    def plain(self, sortable: Sequence[Text]) -> list[Text]:
        """Return the original columns among those that `sortable` gave."""
        return [sortable[n + sum(each <= n for each in self.numeric)] for n in range(self.count)]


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
