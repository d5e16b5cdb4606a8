"""Defines the job that maps and reduces with shell pipelines."""

from typing import Literal

from pydantic import Field

from tallyflow.config.base import Texts
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ConfigErrors, ScanJob


class MapReduce(ScanJob):
    """Runs a bash pipeline on each file, groups its lines by key, and runs another on those."""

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

    def as_dataset(self, source: Dataset | None) -> Dataset:
        return Dataset(files=[], format="lines")

    def config_errors(self, dataset: Dataset) -> ConfigErrors:
        if dataset.traits.binary:
            yield "dataset", f"map takes text, and {self.dataset} is a table. Use another kind."
        if dataset.key:
            yield "dataset", f"map gets whole files, so the key of {self.dataset} cannot apply."
