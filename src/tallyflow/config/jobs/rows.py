"""The matching rows themselves."""

from typing import Literal

from tallyflow.config.base import Columns, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ComparedJob, RowJob, table_of


class Rows(RowJob, ComparedJob):
    """Keeps the matching rows, in input order (files sorted by path)."""

    kind: Literal["rows"]
    select: Columns = []
    """The columns to keep. Default: all, derived ones included."""
    expect: str | dict[str, str] | None = None
    """`empty`, a CSV file of the rows that the table must have, or a mapping of column to value such as `{rows: 12}`."""

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"select": self.select}

    def as_dataset(self, source: Dataset | None) -> Dataset:
        assert source
        if source.traits.has_own_time:
            return table_of(source, timed=True)
        time = source.time
        if time and "time" in map(normalize_name, self.select):
            time = time.model_copy(update={"column": "time"})
        return table_of(source).model_copy(update={"time": time})

    def expected(self) -> str | dict[str, str] | None:
        return self.expect
