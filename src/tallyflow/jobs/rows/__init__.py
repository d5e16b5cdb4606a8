"""The matching rows themselves."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.jobs.rows import Rows
from tallyflow.jobs.base import RowKind
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


@dataclass(frozen=True)
class WrittenRows(Output):
    """The cells of each row as they are written, in input order."""

    module: ClassVar[str] = "tallyflow.jobs.rows.partial"
    restores_places: ClassVar[bool] = True

    select: tuple[str, ...]  # none for all

    def columns(self) -> list[str]:
        return list(self.select)

    def typed_columns(self) -> list[str]:
        return list(self.select)

    def takes_all_columns(self) -> bool:
        return not self.select

    def types_all_columns(self) -> bool:
        return not self.select

    def describe(self) -> str:
        return f"rows: {', '.join(self.select) or 'every column'}, as written"


class RowsKind(RowKind):
    job: Rows

    def outputs(self, name: str, root: Path) -> list[Output]:
        return [WrittenRows(tuple(self.job.select))]

    def steps(self) -> list[str]:
        return ["join the files' rows end to end"]

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.rows.merge import merge

        merge(self.job, merging)


KIND = RowsKind
