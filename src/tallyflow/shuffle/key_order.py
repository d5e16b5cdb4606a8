"""The order of a table's keys: by their text, unless all values of a column are numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tallyflow.kernels.keys import integers_as_key
from tallyflow.kernels.text import Text

NUMBER_OR_EMPTY = r"^(?:[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))?$"


class KeyOrder:
    def __init__(self, count: int, batches: Iterable[Sequence[Text]]) -> None:
        """`batches` gives all values of the `count` columns; it is read only while one may be numeric."""
        self.count, self.numeric = count, set(range(count))
        for columns in batches if count else ():
            self.numeric = {n for n in self.numeric if _all_numbers(columns[n])}
            if not self.numeric:
                break

    @property
    def width(self) -> int:
        return self.count + len(self.numeric)

    def sortable(self, columns: Sequence[Text]) -> list[Text]:
        """`width` columns whose bytes sort rightly: a numeric one gets its size before it."""
        return [
            each
            for n, column in enumerate(columns)
            for each in ([_by_size(column), column] if n in self.numeric else [column])
        ]

    def plain(self, sortable: Sequence[Text]) -> list[Text]:
        return [sortable[n + sum(each <= n for each in self.numeric)] for n in range(self.count)]


def _all_numbers(column: Text) -> bool:
    return all(
        each.to_polars().str.contains(NUMBER_OR_EMPTY).all() for each in (column[:9], column)
    )


def _by_size(column: Text) -> Text:
    sizes = column.to_polars().cast(pl.Float64, strict=False).fill_null(-np.inf) + 0.0
    bits = sizes.to_numpy().view(np.int64)
    return integers_as_key(
        bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    )  # negatives run backwards
