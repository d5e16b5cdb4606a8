"""The matching rows themselves."""

from typing import Literal

from tallyflow.config.base import Columns, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import RowJob, timed_table


class Rows(RowJob):
    """Keeps the matching rows, in input order (files sorted by path)."""

    kind: Literal["rows"]
    select: Columns = []
    """The columns to keep. Default: all, derived ones included."""
    expect: str | dict[str, str] | None = None
    """`empty`, a CSV file of the rows that the table must have, or a mapping of column to value such as `{rows: 12}`."""

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"select": self.select}

    def takes_all_columns(self) -> bool:
        return not self.select

    def as_dataset(self, source: Dataset | None) -> Dataset:
        """Its cells are as the files wrote them, so they are read with the same settings."""
        assert source
        if source.traits.hourly:
            return timed_table()
        time = source.time
        if time and "time" in map(normalize_name, self.select):
            time = time.model_copy(update={"column": "time"})
        notation = {"time": time, "decimal": source.decimal, "thousands": source.thousands}
        return super().as_dataset(source).model_copy(update=notation)

    def expected(self) -> str | dict[str, str] | None:
        return self.expect
