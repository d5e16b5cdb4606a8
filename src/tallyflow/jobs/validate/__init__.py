"""A check of every row against a schema."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.validate import Validate
from tallyflow.config.root import Config
from tallyflow.config.table_schema import read_schema
from tallyflow.errors import TallyError
from tallyflow.jobs.base import RowKind
from tallyflow.plan.spec import Spec

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging
    from tallyflow.scan.sink import Collector


class ValidateKind(RowKind):
    job: Validate
    row_noun: ClassVar[str] = "rule"

    def upstream(self, name: str, config: Config) -> list[str]:
        implied = [each for each in config.jobs if each.startswith(f"{name}.")]
        return super().upstream(name, config) + implied

    def extra_results(self) -> list[str]:
        return ["violations.csv"]

    def spec(self, name: str, dataset: Dataset, root: Path, checksum: str | None) -> Spec:
        """With what the schema asks for in place of its file, so that a new title reads nothing."""
        try:
            stated = read_schema(self.job.table_schema, root).stated()
        except TallyError as error:
            raise TallyError(f"{name}: {error}") from None
        resolved = ValidateKind(self.job.model_copy(update={"table_schema": stated}))
        return RowKind.spec(resolved, name, dataset, root, checksum)

    def collector(self, spec: Spec, root: Path) -> Collector:
        from tallyflow.jobs.validate.partial import Validator
        from tallyflow.jobs.validate.rules import Rules
        from tallyflow.scan.row_sink import RowCollector

        assert isinstance(spec.job, Validate)
        rules = Rules(read_schema(spec.job.table_schema, root))
        return RowCollector(spec, root, functools.partial(Validator, rules, spec.dataset))

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.validate.merge import merge

        merge(self.job, merging)


KIND = ValidateKind
