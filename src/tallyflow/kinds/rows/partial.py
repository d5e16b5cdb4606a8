"""A rows job's side of the scan."""

import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.jobs.rows import Rows
from tallyflow.kinds.filtering.selection import Selection
from tallyflow.kinds.parts import Aggregator, detached
from tallyflow.kinds.spec import Spec


class RowsAggregator(Aggregator):
    inline_rows = 50

    def __init__(self, spec: Spec) -> None:
        assert isinstance(spec.job, Rows)
        self.job, self.dataset = spec.job, spec.dataset

    def aggregate_block(self, rows: Selection) -> pl.DataFrame:
        dataset = self.dataset
        every = {fold(name): name for name in [*rows.parser.columns, *dataset.derive]}
        columns = {}
        for name in self.job.select or every.values():
            if fold(name) == "time" and dataset.traits.hourly:
                columns[name] = rows.source(name)
            else:
                aliased = dataset.time if self.job.select and fold(name) == "time" else None
                columns[name] = detached(rows.text(aliased.column if aliased else name))
        return pl.DataFrame(columns)
