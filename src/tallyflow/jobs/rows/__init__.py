"""Writes the matching rows themselves as a table."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.rows import Rows
from tallyflow.jobs.base import RowKind
from tallyflow.plan.lower import lower_rows
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging

CELLS = "cells.parquet"  # as they are written, so that another job means by them what this one does


class RowsKind(RowKind):
    """Plans and merges a `rows` job."""

    job: Rows

    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        return [lower_rows(self.job)]

    def steps(self) -> list[str]:
        return ["join the files' rows end to end"]

    def extra_results(self) -> list[str]:
        return [CELLS]

    def readable_results(self) -> list[str]:
        return [CELLS]

    def table_to_query(self, result: Path, spare: Path) -> Path:
        return result / CELLS

    def merge(self, merging: Merging) -> None:
        from tallyflow.finish.rows import finish_rows

        finish_rows(self.job, merging, merging.folder / CELLS)


KIND = RowsKind
