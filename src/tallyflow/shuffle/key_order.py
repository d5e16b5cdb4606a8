"""Orders a table's keys by their text, or by value where a column holds only numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tallyflow.kernels.keys import integers_as_key
from tallyflow.kernels.text import Text
from tallyflow.values.polars_series import to_polars

NUMBER_OR_EMPTY = r"^(?:[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))?$"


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
    return all(to_polars(each).str.contains(NUMBER_OR_EMPTY).all() for each in (column[:9], column))


def _numeric_sort_key(column: Text) -> Text:
    """Return keys that sort as the column's numbers do, with empty cells first."""
    numbers = to_polars(column).cast(pl.Float64, strict=False).fill_null(-np.inf) + 0.0
    bits = numbers.to_numpy().view(np.int64)
    return integers_as_key(
        bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    )  # negatives run backwards
