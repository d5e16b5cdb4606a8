"""Shell pipelines as map and reduce."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from tallyflow.config.base import Texts
from tallyflow.config.dataset import Dataset
from tallyflow.kinds.base import ScanJob
from tallyflow.kinds.mapreduce import dependencies

if TYPE_CHECKING:
    from tallyflow.results.merging import Merging


class MapReduce(ScanJob):
    """Runs a bash pipeline on each file, groups its lines by key, and runs another on those."""

    wide_rule: ClassVar[str | None] = "reduce"

    kind: Literal["mapreduce"]
    map: str = Field(min_length=1)
    """Gets one decompressed file on standard input. A line's key ends at its first tab."""
    reduce: str = Field("cat", min_length=1)
    """Gets a partition's lines, sorted by key and then by line, as bytes; writes `out/<n>`."""
    partitions: int = Field(1, ge=1, le=10_000)
    """The number of reducers. `%(RID)` in `reduce` is the reducer's number, from 0."""
    uses: Texts = []
    """Files to watch beyond those that the commands name; a change reruns both steps."""
    ok_status: list[int] | None = None
    """Exit statuses that count as success for any command. Default: 0, and 1 from `grep`."""

    def merge(self, merging: Merging) -> None:
        from tallyflow.kinds.mapreduce.merge import merge

        merge(self, merging)

    def reading(self, dataset: Dataset) -> dict[str, Any]:
        variables = dependencies.variables(self.map, self.reading_files(), Path(), os.environ)
        settings = self.model_dump(include={"kind", "map", "ok_status"})
        return settings | {"encoding": dataset.encoding, "variables": variables}

    def reading_files(self) -> list[str]:
        return dependencies.files(self.map, Path(), self.uses)

    def merge_files(self) -> list[str]:
        return dependencies.files(self.reduce, Path())

    def merge_variables(self) -> dict[str, str]:
        return dependencies.variables(self.reduce, self.merge_files(), Path(), os.environ)

    def extra_results(self) -> list[str]:
        return [f"out/{number}" for number in range(self.partitions)]
