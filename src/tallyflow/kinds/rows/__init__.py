"""The matching rows themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from tallyflow.config.base import Columns
from tallyflow.config.dataset import Dataset
from tallyflow.kinds.base import RowJob

if TYPE_CHECKING:
    from tallyflow.reading.collector import Collector
    from tallyflow.results.merging import Merging


class Rows(RowJob):
    """Keeps the matching rows, in input order (files sorted by path)."""

    kind: Literal["rows"]
    select: Columns = []
    """The columns to keep. Default: all, derived ones included."""

    def collector(self, dataset: Dataset) -> Collector:
        from tallyflow.kinds.rows.partial import RowsCollector

        return RowsCollector(self, dataset)

    def merge(self, merging: Merging) -> None:
        from tallyflow.kinds.rows.merge import merge

        merge(self, merging)

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"select": self.select}

    def takes_all_columns(self) -> bool:
        return not self.select
