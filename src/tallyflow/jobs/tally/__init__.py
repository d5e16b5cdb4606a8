"""Counts, sums and other measures for each key."""

from __future__ import annotations

import functools
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.tally import Tally
from tallyflow.jobs.base import RowKind
from tallyflow.plan.spec import Spec

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging
    from tallyflow.scan.sink import Collector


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
        from tallyflow.jobs.tally.layout import Layout
        from tallyflow.jobs.tally.partial import TallyAggregator
        from tallyflow.scan.row_sink import RowCollector

        assert isinstance(spec.job, Tally)
        return RowCollector(
            spec, root, functools.partial(TallyAggregator, spec.job, Layout(spec.job))
        )

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.tally.merge import merge

        merge(self.job, merging)


KIND = TallyKind
