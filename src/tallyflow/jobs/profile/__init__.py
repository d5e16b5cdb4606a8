"""Describes the columns and layouts of unknown files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.profile import Profile
from tallyflow.jobs.base import RowKind
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


@dataclass(frozen=True)
class ColumnProfiles(Output):
    """Stores each column's counts, its spread and its different values."""

    module: ClassVar[str] = "tallyflow.jobs.profile.partial"

    max_distinct: int

    def takes_all_columns(self) -> bool:
        return True

    def describe(self) -> str:
        return f"profile: every column, with up to {self.max_distinct:,} different values"


class ProfileKind(RowKind):
    """Plans and merges a `profile` job."""

    job: Profile
    row_noun: ClassVar[str] = "column"

    def extra_results(self) -> list[str]:
        return ["schema.json", "layouts.csv"]

    def drafts(self) -> list[str]:
        return ["schema.json"]

    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        return [ColumnProfiles(self.job.max_distinct)]

    def steps(self) -> list[str]:
        return ["join the files' profiles, compare their layouts and draft a schema"]

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.profile.merge import merge

        merge(merging)


KIND = ProfileKind
