"""Counts, sums and other measures for each key."""

from __future__ import annotations

import functools
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.tally import Tally
from tallyflow.kinds.base import RowKind
from tallyflow.kinds.spec import Spec

if TYPE_CHECKING:
    from tallyflow.kinds.merging import Merging
    from tallyflow.kinds.sink import Collector


class TallyKind(RowKind):
    job: Tally

    def scanned(self) -> Tally:
        """Times are stored finely enough for any `every`, and numbers for any percentile."""
        medians = {column: [Decimal(50)] for column in self.job.quantiles}
        return self.job.model_copy(
            update={"every": self.job.every and "hour", "quantiles": medians}
        )

    def partials_stay_small(self) -> bool:
        return not (self.job.by or self.job.distinct or self.job.quantiles)

    def collector(self, spec: Spec, root: Path) -> Collector:
        from tallyflow.kinds.row_sink import RowCollector
        from tallyflow.kinds.tally.layout import Layout
        from tallyflow.kinds.tally.partial import TallyAggregator

        assert isinstance(spec.job, Tally)
        return RowCollector(
            spec, root, functools.partial(TallyAggregator, spec.job, Layout(spec.job))
        )

    def merge(self, merging: Merging) -> None:
        from tallyflow.kinds.tally.merge import merge

        merge(self.job, merging)


KIND = TallyKind
