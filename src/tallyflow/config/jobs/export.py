"""Defines the job that writes a dataset's rows as a partitioned Parquet table."""

import os
import re
from typing import Literal

from pydantic import field_validator

from tallyflow.config.base import ColumnNames, Texts, mistake, normalize_name
from tallyflow.config.dataset import URL, Dataset
from tallyflow.config.jobs.base import ConfigErrors, RowJob

REJECTED_SUFFIX = "_rejected"
# Arrow passes over hidden folders, and DuckDB unescapes no name.
UNFIT_FOR_A_FOLDER = re.compile(r"^\s*[_.]|[/\\=%?\x00-\x1f]")


class Export(RowJob):
    """Keeps a folder of typed Parquet files equal to the matching rows. Its table lists the partitions."""

    kind: Literal["export"]
    to: str
    """The folder. Only the files that its manifest lists are ever changed."""
    select: ColumnNames = []
    """The columns to keep. Default: all, derived ones included. `file` and `line_number` are added."""
    partition_by: ColumnNames = []
    """Columns that become `key=value` folders."""
    requires: Texts = []
    """Jobs whose checks must hold before anything is written."""
    without: str | None = None
    """A validate job on the same dataset. Its failing rows go to `<to>_rejected/` instead."""

    @field_validator("to")
    @classmethod
    def _own_folder(cls, path: str) -> str:
        if URL.match(path):
            raise mistake("must be a folder on disk.")
        path = os.path.normpath(os.path.expanduser(path))
        if os.path.basename(path) in ("", ".", "..") or "\0" in path:
            raise mistake("name a folder of its own.")
        return path

    def folders(self) -> list[str]:
        """Return the table's folder, and perhaps that of the failing rows."""
        return [self.to, self.to + REJECTED_SUFFIX] if self.without else [self.to]

    def required_jobs(self) -> list[str]:
        return self.requires

    def columns_by_key(self) -> dict[str, list[str]]:
        return super().columns_by_key() | {"select": self.select, "partition_by": self.partition_by}

    def config_errors(self, dataset: Dataset) -> ConfigErrors:
        if "time" in map(normalize_name, self.partition_by) and dataset.has_time:
            yield (
                "partition_by",
                'derive its day or month, as in {day: "time::date"}, and name that.',
            )
        for name in filter(UNFIT_FOR_A_FOLDER.search, self.partition_by):
            yield (
                "partition_by",
                f"{name!r} cannot name a folder that all readers take. Rename it with derive.",
            )
        if self.without and dataset.traits.has_own_time:
            yield (
                "without",
                f"a line of format {dataset.format} may give several rows. Use `where`.",
            )
        yield from super().config_errors(dataset)
