"""Rows that share their values with another row."""

from typing import Literal

from pydantic import Field

from tallyflow.config.base import ColumnNames, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ComparedJob, ConfigErrors, RowJob
from tallyflow.config.plot import Plot, PlotOrNone


class Collisions(RowJob, ComparedJob):
    """Counts, for each key, the rows that share all `same` values with another row there."""

    kind: Literal["collisions"]
    same: ColumnNames = Field(min_length=1)
    """The columns that must be equal, after trimming spaces and composing accents."""
    by: ColumnNames = []
    """The key columns; rows collide only within a key."""
    ignore_case: bool = False
    """Compare `same` and `by` values without regard to letter case."""
    engine: Literal["auto", "spark", "local"] = "auto"
    """`auto` is Spark where Java 17 is found, if the config has a `spark` key or the partials pass 200 GB."""
    expect: str | dict[str, str] | None = None
    """Control totals: a CSV file of key and value columns, a mapping of key to `people`, or `empty`."""
    plot: PlotOrNone = Field(default_factory=Plot)
    """How to draw the table."""

    def compared(self) -> list[str]:
        return [*self.by, *self.same]

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"same": self.same, "by": self.by}

    def config_errors(self, dataset: Dataset) -> ConfigErrors:
        for name in self.same:
            if normalize_name(name) in map(normalize_name, self.by):
                yield "same", f"{name!r} is in `by` already, and rows collide only within a key."
        yield from super().config_errors(dataset)

    def key_columns(self) -> list[str]:
        return self.by

    def value_columns(self) -> list[str]:
        return ["people", "groups"]

    def drawn(self) -> Plot | None:
        return self.plot

    def expected(self) -> str | dict[str, str] | None:
        return self.expect
