"""Rows that share their values with another row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from tallyflow.config.base import Columns, fold
from tallyflow.config.dataset import Dataset
from tallyflow.config.plot import Plot, PlotOrNone
from tallyflow.kinds.base import Misfits, RowJob

if TYPE_CHECKING:
    from tallyflow.reading.collector import Collector
    from tallyflow.results.merging import Merging

BUCKETS = 256


class Collisions(RowJob):
    """Counts, for each key, the rows that share all `same` values with another row there."""

    wide_rule: ClassVar[str | None] = "collide"
    tidies: ClassVar[bool] = True

    kind: Literal["collisions"]
    same: Columns = Field(min_length=1)
    """The columns that must be equal, after trimming spaces and composing accents."""
    by: Columns = []
    """The key columns; rows collide only within a key."""
    ignore_case: bool = False
    """Compare `same` and `by` values without regard to letter case."""
    engine: Literal["auto", "spark", "local"] = "auto"
    """`auto` is Spark where Java 17 or later is found, otherwise `local` (in-process)."""
    expect: str | dict[str, str] | None = None
    """Control totals: a CSV file of key and value columns, or a mapping of key to `people`."""
    plot: PlotOrNone = Field(default_factory=Plot)
    """How to draw the table."""

    def collector(self, dataset: Dataset) -> Collector:
        from tallyflow.kinds.collisions.partial import CollisionsCollector

        return CollisionsCollector(self)

    def merge(self, merging: Merging) -> None:
        from tallyflow.kinds.collisions.merge import merge

        merge(self, merging)

    def compared(self) -> list[str]:
        return [*self.by, *self.same]

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"same": self.same, "by": self.by}

    def reading(self, dataset: Dataset) -> dict[str, Any]:
        return super().reading(dataset) | {"ignore_case": self.ignore_case, "buckets": BUCKETS}

    def misfits(self, dataset: Dataset) -> Misfits:
        for name in self.same:
            if fold(name) in map(fold, self.by):
                yield "same", f"{name!r} is in `by` already, and rows collide only within a key."
        yield from super().misfits(dataset)

    def extra_results(self) -> list[str]:
        return ["output.csv", "groups.parquet"]

    def key_columns(self) -> list[str]:
        return self.by

    def value_columns(self) -> list[str]:
        return ["people", "groups"]

    def drawn(self) -> Plot | None:
        return self.plot

    def expected(self) -> str | dict[str, str] | None:
        return self.expect
