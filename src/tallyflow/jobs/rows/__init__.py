"""The matching rows themselves."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.rows import Rows
from tallyflow.jobs.base import RowKind
from tallyflow.plan.spec import Spec

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging
    from tallyflow.scan.sink import Collector


class RowsKind(RowKind):
    job: Rows

    def collector(self, spec: Spec, root: Path) -> Collector:
        from tallyflow.jobs.rows.partial import RowsAggregator
        from tallyflow.scan.row_sink import RowCollector

        assert isinstance(spec.job, Rows)
        return RowCollector(spec, root, functools.partial(RowsAggregator, spec.job, spec.dataset))

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.rows.merge import merge

        merge(self.job, merging)


KIND = RowsKind
