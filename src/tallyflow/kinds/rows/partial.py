"""A rows job's side of the scan."""

import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.kinds.rows import Rows
from tallyflow.reading.collector import Collector, detached
from tallyflow.reading.selection import Selection


class RowsCollector(Collector):
    inline_rows = 50

    def __init__(self, job: Rows, dataset: Dataset) -> None:
        self.job, self.dataset = job, dataset

    def digest(self, rows: Selection) -> pl.DataFrame:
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
