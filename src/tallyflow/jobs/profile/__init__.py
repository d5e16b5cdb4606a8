"""What is in some unknown files."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.jobs.profile import Profile
from tallyflow.jobs.base import RowKind
from tallyflow.plan.spec import Spec

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging
    from tallyflow.scan.sink import Collector


class ProfileKind(RowKind):
    job: Profile
    row_noun: ClassVar[str] = "column"

    def extra_results(self) -> list[str]:
        return ["schema.json", "layouts.csv"]

    def drafts(self) -> list[str]:
        return ["schema.json"]

    def collector(self, spec: Spec, root: Path) -> Collector:
        from tallyflow.jobs.profile.candidates import Candidates
        from tallyflow.jobs.profile.partial import Profiler
        from tallyflow.scan.row_sink import RowCollector

        assert isinstance(spec.job, Profile)
        profiler = functools.partial(Profiler, spec.job, spec.dataset, Candidates(spec.dataset))
        return RowCollector(spec, root, profiler)

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.profile.merge import merge

        merge(merging)


KIND = ProfileKind
