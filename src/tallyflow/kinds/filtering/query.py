"""A job's settings, compiled once for all the files that it reads."""

from pathlib import Path

import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import RowJob
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.parser import Needs
from tallyflow.kinds.filtering.conditions import Filter
from tallyflow.kinds.filtering.derive import Derived
from tallyflow.kinds.filtering.selection import Columns


class Query:
    def __init__(self, job: RowJob, dataset: Dataset, root: Path) -> None:
        self.job, self.dataset = job, dataset
        self.derived: dict[str, Derived] = {}
        types: dict[str, pl.DataType] = {"time": pl.Datetime()} if dataset.traits.hourly else {}
        for name, sql in job.derives(dataset).items():
            derived = Derived(name, sql, types, self.derived)
            self.derived[fold(name)], types[fold(name)] = derived, derived.type
        self.columns = Columns(dataset, self.derived, job.trims_values)
        titles = dataset.traits.hourly and "title" not in self.derived
        self.filters = [
            Filter(
                name,
                condition,
                root,
                job.timezone,
                titles and fold(name) == "title",
                job.trims_values,
            )
            for name, condition in job.where.items()
        ]
        searched = dataset.traits.searched_column
        # The searched column goes first, so that later filters see the same rows with or
        # without the shortcut.
        self.filters.sort(key=lambda each: (fold(each.column) != searched, each.condition.bounded))
        self.literals: tuple[bytes, ...] = ()
        if job.takes_shortcut(dataset) and searched not in self.derived and not job.trims_values:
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
            names += [name for name, is_derived in each.inputs.items() if not is_derived]
        known = dataset.columns or [*dataset.traits.columns, *["time"] * dataset.traits.hourly]
        for name in names:
            if known and fold(name) not in map(fold, known):
                raise TallyError(
                    f"derive or time names an unknown column {name!r}. {nearest(name, known)}"
                )
        return tuple({fold(name): name for name in names}.values())
