"""Runs shell pipelines as map and reduce."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.config.root import Config
from tallyflow.jobs.base import ScanKind
from tallyflow.jobs.mapreduce import dependencies
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.row_scans import checksum_of
from tallyflow.plan.scan import Output, Scan
from tallyflow.plan.versions import named_contents
from tallyflow.sources.watch import SYSTEM_FOLDERS
from tallyflow.store.files import digest
from tallyflow.store.partials import Partial, PartialStore
from tallyflow.wording import counted

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


@dataclass(frozen=True)
class MappedLines(Output):
    """Stores the different lines that a command writes for a file, with their counts."""

    module: ClassVar[str] = "tallyflow.jobs.mapreduce.partial"
    is_repeatable: ClassVar[bool] = False

    command: str
    ok_status: list[int] | None

    def describe(self) -> str:
        return f"map: {self.command}"


class MapReduceKind(ScanKind):
    """Plans and merges a `mapreduce` job."""

    job: MapReduce
    merge_rule: ClassVar[str] = "reduce"
    main_result: ClassVar[str] = "out/"
    row_noun: ClassVar[str] = "partition"

    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan:
        job, dataset = self.job, config.dataset(self.job.dataset)
        files, environment = _depended_on(name, job.map, job.uses, root)
        scan = Scan(
            job.dataset,
            Dataset(
                files=[], format=dataset.format, encoding=dataset.encoding, growing=dataset.growing
            ).model_copy(update={"log_format": dataset.log_format}),
            MappedLines(job.map, job.ok_status),
            checksum=checksum_of(job.dataset, dataset, root),
            files=files,
            environment=environment,
        )
        steps = (
            f"sort the lines into {counted(job.partitions, 'partition')}",
            f"reduce: {job.reduce}",
        )
        return JobPlan((scan,), self.finish(*steps, also=_depended_on(name, job.reduce, [], root)))

    def extra_results(self) -> list[str]:
        return [f"out/{number}" for number in range(self.job.partitions)]

    def readable_results(self) -> list[str]:
        return self.extra_results()

    def table_to_query(self, result: Path, spare: Path) -> Path:
        from tallyflow.jobs.mapreduce.as_table import write_keys_and_values

        write_keys_and_values([result / name for name in self.extra_results()], spare)
        return spare

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        memory, seconds, disk = super().merge_need(stored, rows, threads)
        return memory, seconds + rows / 5e5, disk

    def preview(
        self, partials: list[Partial], store: PartialStore, root: Path
    ) -> tuple[str, list[str]]:
        from tallyflow.jobs.mapreduce.reducer import reduce_sample

        lines = counted(sum(partial.counts.matched for partial in partials), "line")
        return f"Map wrote {lines}.", reduce_sample(self.job, partials[0], store, root)

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.mapreduce.merge import merge

        merge(self.job, merging)


def _depended_on(
    name: str, command: str, uses: list[str], root: Path
) -> tuple[dict[str, str], str]:
    """Return the digests of the user's files that a command needs, and one of all else that it names."""
    contents = named_contents(f"jobs.{name}", root, dependencies.files(command, root, uses))
    own = {
        path: content for path, content in contents.items() if not path.startswith(SYSTEM_FOLDERS)
    }
    return own, digest(contents, dependencies.variables(command, contents, root, os.environ))


KIND = MapReduceKind
