"""Rows of a tally in its merge, and how pandas combines those with one key."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tallyflow.jobs.tally.measures import Column
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text

GROUPED_AT_ONCE = 500_000  # rows


class Rows(NamedTuple):
    keys: Text
    columns: dict[str, Column]

    def take(self, rows: slice | Column) -> "Rows":
        return Rows(self.keys[rows], {name: each[rows] for name, each in self.columns.items()})


def group_rows(batches: Iterable[Rows], aggregations: dict[str, str]) -> Rows:
    """Return one row for each key, in the order in which the keys first come."""
    groups, numbers, held = Groups(), list[Column](), list[dict[str, Column]]()

    def group_held() -> dict[str, Column]:
        columns = {name: np.concatenate([each[name] for each in held]) for name in aggregations}
        if sum(map(len, numbers)) == groups.count:  # no key came twice
            return columns

        import pandas as pd

        grouped = (
            pd.DataFrame(columns, copy=False).groupby(np.concatenate(numbers)).agg(aggregations)
        )
        return {name: grouped[name].to_numpy(columns[name].dtype) for name in aggregations}

    for batch in batches:
        if sum(map(len, numbers)) > 2 * groups.count + GROUPED_AT_ONCE:
            held, numbers = [group_held()], [np.arange(groups.count)]
        numbers.append(groups.number(batch.keys))
        held.append(batch.columns)
    return Rows(
        groups.keys(), group_held() if held else dict.fromkeys(aggregations, np.empty(0, np.int64))
    )
