"""Rows of a tally in its merge, and how pandas folds those with one key."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tallyflow.jobs.tally.measures import Column
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text

FOLDED_AT_ONCE = 500_000  # rows


class Rows(NamedTuple):
    keys: Text
    columns: dict[str, Column]

    def only(self, rows: slice | Column) -> "Rows":
        return Rows(self.keys[rows], {name: each[rows] for name, each in self.columns.items()})


def group_rows(batches: Iterable[Rows], ways: dict[str, str]) -> Rows:
    """One row for each key, in the order in which the keys first come."""
    groups, numbers, held = Groups(), list[Column](), list[dict[str, Column]]()

    def fold_held() -> dict[str, Column]:
        columns = {name: np.concatenate([each[name] for each in held]) for name in ways}
        if sum(map(len, numbers)) == groups.count:  # no key came twice
            return columns

        import pandas as pd

        folded = pd.DataFrame(columns, copy=False).groupby(np.concatenate(numbers)).agg(ways)
        return {name: folded[name].to_numpy(columns[name].dtype) for name in ways}

    for batch in batches:
        if sum(map(len, numbers)) > 2 * groups.count + FOLDED_AT_ONCE:
            held, numbers = [fold_held()], [np.arange(groups.count)]
        numbers.append(groups.number(batch.keys))
        held.append(batch.columns)
    return Rows(groups.keys(), fold_held() if held else dict.fromkeys(ways, np.empty(0, np.int64)))
