"""Checks every row against a schema."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.validate import Validate
from tallyflow.config.root import Config
from tallyflow.config.table_schema import read_schema
from tallyflow.jobs.base import RowKind
from tallyflow.plan.row_scans import named
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging

ALL_VIOLATIONS = "violations.parquet"


@dataclass(frozen=True)
class Violations(Output):
    """Stores the cells that break each rule of a schema, and each key with its line."""

    module: ClassVar[str] = "tallyflow.jobs.validate.partial"

    schema: str  # as JSON, with only what it asks for, so that a new title reads nothing
    reads_as_dataset: bool = (
        False  # its numbers and dates, whatever the schema says of their spelling
    )

    def takes_all_columns(self) -> bool:
        return True

    def tolerated_columns(self) -> list[str]:
        return [field["name"] for field in json.loads(self.schema)["fields"]]

    def describe(self) -> str:
        return f"violations: of the rules for {', '.join(self.tolerated_columns())}"


class ValidateKind(RowKind):
    """Plans and merges a `validate` job."""

    job: Validate
    row_noun: ClassVar[str] = "rule"

    def upstream(self, name: str, config: Config) -> list[str]:
        implied = [job for job in config.jobs if job.startswith(f"{name}.")]
        return super().upstream(name, config) + implied

    def extra_results(self) -> list[str]:
        return ["violations.csv", ALL_VIOLATIONS]

    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        with named(name):
            schema = json.dumps(read_schema(self.job.table_schema, root).stated(), default=str)
        return [Violations(schema, reads_as_dataset=self.job.notation == "dataset")]

    def steps(self) -> list[str]:
        return ["add up the violations, and look for repeated and unknown keys"]

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.validate.merge import merge

        merge(self.job, merging)


KIND = ValidateKind
