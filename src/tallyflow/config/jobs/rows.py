"""The matching rows themselves."""

from typing import Literal

from tallyflow.config.base import Columns
from tallyflow.config.jobs.base import RowJob


class Rows(RowJob):
    """Keeps the matching rows, in input order (files sorted by path)."""

    kind: Literal["rows"]
    select: Columns = []
    """The columns to keep. Default: all, derived ones included."""

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"select": self.select}

    def takes_all_columns(self) -> bool:
        return not self.select
