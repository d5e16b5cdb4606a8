"""Defines the job that keeps the matching rows."""

from typing import Literal

from tallyflow.config.base import ColumnNames, normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ComparedJob, RowJob, table_of


class Rows(RowJob, ComparedJob):
    """Keeps the matching rows, in input order (files sorted by path)."""

    kind: Literal["rows"]
    select: ColumnNames = []
    """The columns to keep. Default: all, derived ones included."""
    expect: str | dict[str, str] | None = None
    """`empty`; a CSV file, dataset or job with the rows that the table must have; or values by column, such as `{rows: 12}`."""

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"select": self.select}

    def takes_all(self) -> bool:
        """Tell whether it keeps all of the files' own columns, and not only those in `select`."""
        return not self.select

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


class ControlRows(Rows):
    """Reads the dataset that another job's `expect` names. `select` has the keys, which its paths may give."""

    def takes_all(self) -> bool:
        return True
