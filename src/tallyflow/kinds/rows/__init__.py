"""The matching rows themselves."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.rows import Rows
from tallyflow.kinds.base import RowKind
from tallyflow.kinds.spec import Spec

if TYPE_CHECKING:
    from tallyflow.kinds.merging import Merging
    from tallyflow.kinds.sink import Collector


class RowsKind(RowKind):
    job: Rows

    def collector(self, spec: Spec, root: Path) -> Collector:
        from tallyflow.kinds.row_sink import RowCollector
        from tallyflow.kinds.rows.partial import RowsAggregator

        assert isinstance(spec.job, Rows)
        return RowCollector(spec, root, functools.partial(RowsAggregator, spec.job, spec.dataset))

    def merge(self, merging: Merging) -> None:
        from tallyflow.kinds.rows.merge import merge

        merge(self.job, merging)


KIND = RowsKind
