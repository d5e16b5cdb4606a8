"""What the workflow asks of a job kind."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from tallyflow.config.base import Model, fold
from tallyflow.config.dataset import Dataset
from tallyflow.config.moments import Zone
from tallyflow.config.plot import Plot
from tallyflow.config.where import ShortCondition
from tallyflow.errors import nearest

if TYPE_CHECKING:
    from tallyflow.reading.collector import Collector
    from tallyflow.results.merging import Merging

Misfits = Iterator[tuple[str, str]]
# A dataset's settings that change no partial, or of which only a part does.
NOT_READING = {
    *("files", "exclude", "stage", "ctime", "manifest", "on_damaged", "max_rejects"),
    *("time", "derive"),
}


class Job(Model):
    wide_rule: ClassVar[str | None] = None
    """The rule that runs between the scan and `aggregate`, if any."""

    def upstream(self, name: str, datasets: Collection[str], jobs: Mapping[str, Job]) -> list[str]:
        """The jobs whose results this one, called `name`, reads."""
        raise NotImplementedError

    def merge(self, merging: Merging) -> None:
        """Write the job's table, and `extra_results`, to `merging.folder`."""
        raise NotImplementedError

    def extra_results(self) -> list[str]:
        return []

    def merge_files(self) -> list[str]:
        """Files whose content changes the table but not the partials."""
        return []

    def merge_variables(self) -> dict[str, str]:
        """Digests of the environment variables that change the table but not the partials."""
        return {}

    def key_columns(self) -> list[str]:
        return []

    def value_columns(self) -> list[str]:
        return []

    def drawn(self) -> Plot | None:
        return None

    def expected(self) -> str | dict[str, str] | None:
        return None

    def zone(self) -> str:
        return "UTC"

    def period(self) -> str | None:
        return None


class ScanJob(Job):
    """A job that reads a dataset."""

    dataset: str
    """The dataset to read, or a mapreduce job whose output is read as `lines`."""

    def upstream(self, name: str, datasets: Collection[str], jobs: Mapping[str, Job]) -> list[str]:
        return [] if self.dataset in datasets else [self.dataset]

    def misfits(self, dataset: Dataset) -> Misfits:
        """Keys of the job that cannot work on `dataset`, each with the reason."""
        return iter(())

    def reading(self, dataset: Dataset) -> dict[str, Any]:
        """Every setting that changes a partial, and no other."""
        raise NotImplementedError

    def reading_files(self) -> list[str]:
        """Files whose content changes a partial."""
        return []

    def partials_stay_small(self) -> bool:
        return False


class RowJob(ScanJob):
    """A job that reads its dataset as rows."""

    tidies: ClassVar[bool] = False
    """Whether values are trimmed and their accents composed before any use."""

    where: dict[str, ShortCondition] = {}
    """Conditions by column; all must hold."""
    timezone: Zone = "UTC"
    """The zone of time buckets, of times in `where` and `plot`, and of times without an offset."""

    def collector(self, dataset: Dataset) -> Collector:
        raise NotImplementedError

    def columns_by_key(self) -> dict[str, list[str]]:
        """The columns that each key of the job names."""
        return {"where": list(self.where)}

    def takes_all_columns(self) -> bool:
        return False

    def zone(self) -> str:
        return self.timezone

    def named_columns(self) -> list[str]:
        return [name for names in self.columns_by_key().values() for name in names]

    def uses_time(self, dataset: Dataset) -> bool:
        named = any(fold(name) == "time" for name in self.named_columns())
        return dataset.has_time and (named or self.period() is not None)

    def derives(self, dataset: Dataset) -> dict[str, str]:
        if self.takes_all_columns():
            return dataset.derive
        timed = [dataset.time.column] if dataset.time and self.uses_time(dataset) else []
        return dataset.derives_for([*self.named_columns(), *timed])

    def takes_shortcut(self, dataset: Dataset) -> bool:
        return bool(dataset.traits.searched_column) and dataset.reject_limit is None

    def reading_files(self) -> list[str]:
        return [c.in_file for top in self.where.values() for c in top.nested() if c.in_file]

    def reading(self, dataset: Dataset) -> dict[str, Any]:
        # Listing what is left out means that a new setting is covered unasked.
        settings = dataset.model_dump(exclude=NOT_READING)
        if dataset.time:
            settings["time"] = self.uses_time(dataset) and [
                dataset.time.column,
                dataset.time.format,
            ]
        zoned = any(condition.bounded_by_time for condition in self.where.values())
        return settings | {
            "kind": type(self).__name__,
            "where": self.model_dump(include={"where"}),
            "named": self.columns_by_key(),
            "derive": self.derives(dataset),
            "timed": self.uses_time(dataset),
            "keyed_by_time": self.period() is not None,
            "zone": self.timezone if zoned else None,
            "shortcut": self.takes_shortcut(dataset),
        }

    def misfits(self, dataset: Dataset) -> Misfits:
        known = dataset.known_columns()
        for key, names in self.columns_by_key().items():
            for name in names:
                if known and fold(name) not in map(fold, known):
                    yield key, f"unknown column {name!r}. {nearest(name, known)}"
                if fold(name) == "time" and dataset.has_time and key not in ("where", "select"):
                    yield key, "time cannot be used here; a tally groups by time with `every`."
        for name, condition in self.where.items():
            if fold(name) == "time" and dataset.has_time:
                textual = ("equals", "contains", "starts_with", "regex", "in_file")
                as_text = any(getattr(c, key) for c in condition.nested() for key in textual)
                if as_text or not condition.bounded_by_time:
                    yield "where", "time takes min and max, such as {min: 2008-11-04}."
        yield from self._table_misfits()

    def _table_misfits(self) -> Misfits:
        keys, values = self.key_columns(), self.value_columns()
        names = [fold(name) for name in keys + values]
        for name in keys + values:
            if names.count(fold(name)) > 1:
                yield "by", f"the table would have two columns {name!r}. Rename one with derive."
        if plot := self.drawn():
            if plot.y and plot.y not in values:
                yield "plot.y", f"unknown value column {plot.y!r}. {nearest(plot.y, values)}"
            if plot.x:
                yield "plot.x", "applies to sql jobs only."
            if (plot.zoom or plot.mark) and self.period() in (None, "hour_of_day"):
                yield "plot", "zoom and mark need `every: hour`, day, week or month."
        if isinstance(self.expected(), dict) and len(keys) > 1:
            yield "expect", "an inline mapping fits one key column. Use a CSV file."
