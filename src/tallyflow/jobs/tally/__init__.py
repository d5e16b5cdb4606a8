"""Works out counts, sums and other measures for each key."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.tally import Tally
from tallyflow.config.jobs.validate import ReferredKeys
from tallyflow.config.root import Config
from tallyflow.jobs.base import RowKind
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.lower import lower_tally, lower_top
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


class TallyKind(RowKind):
    """Plans and merges a `tally` job."""

    job: Tally

    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        is_referred = isinstance(
            self.job, ReferredKeys
        )  # its keys stay as written, even if declared
        return [lower_tally(self.job, Dataset(files=[]) if is_referred else dataset)]

    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan:
        plan = super().plan(name, config, root, heads)
        if not (self.job.min or self.job.max):
            return plan
        # Whether a column holds numbers or times is a guess until all files are read.
        return replace(plan, scans=tuple(replace(scan, guesses_types=True) for scan in plan.scans))

    def reading(self, dataset: Dataset) -> Dataset:
        is_referred = isinstance(self.job, ReferredKeys)
        return dataset.model_copy(update={"trim": False}) if is_referred else dataset

    def steps(self) -> list[str]:
        job, steps = self.job, ["combine the states of each key"]
        if job.every:
            steps.insert(0, f"put each time into its {job.every}, in {job.timezone}")
        steps.append(f"finish {', '.join(job.value_columns())}")
        return [*steps, str(lower_top(job) or "sort by key")]

    def merge(self, merging: Merging) -> None:
        from tallyflow.finish.tally import finish_tally

        finish_tally(self.job, merging)


KIND = TallyKind
