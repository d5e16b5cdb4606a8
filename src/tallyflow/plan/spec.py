"""All that decides what a scan stores for a file, and nothing else."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from tallyflow.config.base import Model
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import ScanJob
from tallyflow.plan.versions import scanning_code
from tallyflow.store.files import digest

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Spec:
    """A collector is given this alone, so no setting can change a partial without changing its key.

    `job` and `dataset` are copies in which the settings that apply after the scan are at their
    defaults. Jobs with equal specs share their partials.
    """

    job: ScanJob
    dataset: Dataset
    checksum: str | None = None  # the manifest's algorithms
    files: dict[str, str] = field(default_factory=dict)  # the digests of the files that it names
    environment: str = ""  # the digest of the variables and system programs that it names

    @cached_property
    def key(self) -> str:
        models = self.job.model_dump(), self.dataset.model_dump()
        return digest(models, self.checksum, self.files, self.environment, scanning_code())


def with_defaults(model: M, keys: Collection[str], **others: object) -> M:
    fields = {key: field for key, field in type(model).model_fields.items() if key in keys}
    defaults = {key: field.get_default(call_default_factory=True) for key, field in fields.items()}
    return model.model_copy(update=defaults | others)
