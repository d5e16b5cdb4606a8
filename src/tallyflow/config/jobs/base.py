"""Defines the settings that job kinds share."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from pydantic import Field

from tallyflow.config.base import Model, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.moments import Zone
from tallyflow.config.plot import Plot
from tallyflow.config.time_column import TimeColumn
from tallyflow.config.where import ShortWhere, conditions_of, list_files
from tallyflow.errors import nearest

ConfigErrors = Iterator[tuple[str, str]]
# These change no table.
PRESENTATION = frozenset(
    {"title", "description", "report", "plot", "expect", "tolerance", "max_violations"}
)
EMPTY_TABLE = "empty"  # as `expect`


def table_of(source: Dataset | None, timed: bool = False) -> Dataset:
    """Return a job's table as a dataset. Its text is as `source` wrote it, and so is read alike."""
    table = Dataset(files=[], format="parquet", time=TimeColumn(column="time") if timed else None)
    if not source:
        return table
    notation = {
        "decimal": source.decimal,
        "thousands": source.thousands,
        "trim": source.trims or None,
    }
    return table.model_copy(update=notation)


class Job(Model):
    """Holds the settings that every job has."""

    kind: str
    title: str | None = None
    """Its heading in the report. Default: its name."""
    description: str | None = None
    """Text under that heading."""
    report: bool = True
    """`false` leaves its table and plot out of the report, but not its warnings or a failed check."""
    verbatim: bool = False
    """For a loader: table.csv gets no apostrophe before text that a spreadsheet would run, such as `=1+1`."""

    def sources(self) -> dict[str, str]:
        """Return the datasets and jobs that it scans, by the keys that name them."""
        return {}

    def required_jobs(self) -> list[str]:
        """Return the jobs whose checks must hold before it runs."""
        return []

    def as_dataset(self, source: Dataset | None) -> Dataset:
        """Return how another job reads this one's output. `source` is what this one reads."""
        return table_of(source)

    def list_files(self) -> list[str]:
        """Return the files of wanted values that it names."""
        return []

    def other_files(self) -> list[object]:
        """Return the settings that name a file, where they are text."""
        return [self.expected(), *self.list_files()]

    def key_columns(self) -> list[str]:
        return []

    def value_columns(self) -> list[str]:
        return []

    def drawn(self) -> Plot | None:
        return None

    def expected(self) -> str | dict[str, str] | None:
        return None

    def allowed_difference(self) -> Decimal:
        return Decimal(0)

    def allowance(self) -> object:
        """Return the setting that says what its check still lets pass."""
        return self.allowed_difference()

    def checks_itself(self) -> bool:
        return False

    def implied_jobs(self, name: str, sources: list[str], root: Path) -> dict[str, "Job"]:
        """Return further jobs whose tables this one, called `name`, needs. They may read `sources`."""
        return {}

    def drawn_by_default(self) -> list[str]:
        return self.value_columns()[:1]

    def zone(self) -> str:
        return "UTC"

    def period(self) -> str | None:
        return None


class ComparedJob(Job):
    """A job whose table can be compared with `expect`."""

    tolerance: Decimal = Field(default=Decimal(0), ge=0)
    """How far a number may lie from `expect`, in the number's own unit, such as `0.01`."""

    def allowed_difference(self) -> Decimal:
        return self.tolerance


class ScanJob(Job):
    """A job that reads a dataset."""

    dataset: str
    """The dataset to read, or another job: its table, or the output of a mapreduce job as `lines`."""

    def sources(self) -> dict[str, str]:
        return {"dataset": self.dataset}

    def config_errors(self, dataset: Dataset) -> ConfigErrors:
        """Yield the keys of the job that cannot work on `dataset`, each with the reason."""
        return iter(())


class RowJob(ScanJob):
    """A job that reads its dataset as rows."""

    where: ShortWhere = {}
    """One SQL condition, or conditions by column, which must all hold."""
    timezone: Zone = "UTC"
    """The zone of time buckets, of times in `where` and `plot`, and of times without an offset."""

    def columns_by_key(self) -> dict[str, list[str]]:
        """Return the columns that each key of the job names."""
        return {"where": list(conditions_of(self.where))}

    def zone(self) -> str:
        return self.timezone

    def named_columns(self) -> list[str]:
        return [name for names in self.columns_by_key().values() for name in names]

    def list_files(self) -> list[str]:
        return list_files(self.where)

    def config_errors(self, dataset: Dataset) -> ConfigErrors:
        for key, names in self.columns_by_key().items():
            for name in names:
                if (
                    normalize_name(name) == "time"
                    and dataset.has_time
                    and key not in ("where", "select")
                ):
                    yield key, "time cannot be used here; a tally groups by time with `every`."
        for name, condition in conditions_of(self.where).items():
            if normalize_name(name) == "time" and dataset.has_time:
                textual = ("equals", "contains", "starts_with", "regex", "in_file")
                as_text = any(getattr(c, key) for c in condition.nested() for key in textual)
                if as_text or not condition.bounded_by_time:
                    yield "where", "time takes min and max, such as {min: 2008-11-04}."
        yield from self._table_errors()

    def _table_errors(self) -> ConfigErrors:
        keys, values = self.key_columns(), self.value_columns()
        names = [normalize_name(name) for name in keys + values]
        for name in keys + values:
            if names.count(normalize_name(name)) > 1:
                yield "by", f"the table would have two columns {name!r}. Rename one with derive."
        if plot := self.drawn():
            for name in (name for name in plot.y if name not in values):
                yield "plot.y", f"unknown value column {name!r}. {nearest(name, values)}"
            if plot.x:
                yield "plot.x", "applies to sql jobs only."
            if (plot.zoom or plot.mark) and self.period() in (None, "hour_of_day", "weekday"):
                yield "plot", "zoom and mark need `every: hour`, minute, day, week, month or year."
        if isinstance(self.expected(), dict) and len(keys) > 1:
            yield "expect", "an inline mapping fits one key column. Use a CSV file."
