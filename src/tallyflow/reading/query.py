"""A job's settings, compiled once for all the files that it reads."""

import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.kinds.base import RowJob
from tallyflow.reading.conditions import Filter
from tallyflow.reading.derive import Derived
from tallyflow.reading.parser import Needs


class Query:
    def __init__(self, job: RowJob, dataset: Dataset) -> None:
        self.job, self.dataset = job, dataset
        self.collector = job.collector(dataset)
        self.derived: dict[str, Derived] = {}
        types: dict[str, pl.DataType] = {"time": pl.Datetime()} if dataset.traits.hourly else {}
        for name, sql in job.derives(dataset).items():
            derived = Derived(name, sql, types, self.derived)
            self.derived[fold(name)], types[fold(name)] = derived, derived.type
        titles = dataset.traits.hourly and "title" not in self.derived
        self.filters = [
            Filter(name, condition, job.timezone, titles and fold(name) == "title", job.tidies)
            for name, condition in job.where.items()
        ]
        searched = dataset.traits.searched_column
        # The searched column goes first, so that later filters see the same rows with or
        # without the shortcut.
        self.filters.sort(key=lambda each: (fold(each.column) != searched, each.condition.bounded))
        self.literals: tuple[bytes, ...] = ()
        if job.takes_shortcut(dataset) and searched not in self.derived and not job.tidies:
            searches = [each for each in self.filters if fold(each.column) == searched]
            self.literals = searches[0].literals() if searches else ()
        self.source_columns = self._source_columns()

    def needs(self, path: str) -> Needs:
        uses_time = self.job.uses_time(self.dataset)
        return Needs(path, self.source_columns, uses_time, self.job.takes_all_columns())

    def _source_columns(self) -> tuple[str, ...]:
        """The columns that the files themselves must hold."""
        dataset = self.dataset
        names = [
            n for n in self.job.named_columns() if not (dataset.has_time and fold(n) == "time")
        ]
        if dataset.time and self.job.uses_time(dataset):
            names.append(dataset.time.column)
        names = [name for name in names if fold(name) not in self.derived]
        for each in self.derived.values():
            names += [root for root, is_derived in each.inputs.items() if not is_derived]
        known = dataset.columns or [*dataset.traits.columns, *["time"] * dataset.traits.hourly]
        for name in names:
            if known and fold(name) not in map(fold, known):
                raise TallyError(
                    f"derive or time names an unknown column {name!r}. {nearest(name, known)}"
                )
        return tuple({fold(name): name for name in names}.values())
