"""A check of every row against a schema."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from tallyflow.config.jobs.base import Job, RowJob
from tallyflow.config.jobs.tally import Tally
from tallyflow.config.table_schema import read_schema
from tallyflow.errors import TallyError, nearest


def keys_job(name: str, number: int) -> str:
    """Name the job that lists the keys to which a foreign key refers. No user's job has a dot."""
    return f"{name}.keys{number + 1}"


class ReferredKeys(Tally):
    """Lists the keys to which a foreign key refers. Like a schema, it takes them as they are written."""


class Validate(RowJob):
    """Checks every row against a Frictionless Table Schema. A violation fails the run."""

    kind: Literal["validate"]
    table_schema: str | dict[str, Any] = Field(alias="schema")
    """A JSON or YAML file, or the schema itself. A foreign key's `resource` is another dataset or job."""

    def other_files(self) -> list[object]:
        return [*super().other_files(), self.table_schema]

    def checks_itself(self) -> bool:
        return True

    def implied_jobs(self, name: str, sources: list[str], root: Path) -> dict[str, Job]:
        try:
            foreign_keys = read_schema(self.table_schema, root).foreign_keys
        except TallyError:  # this job's plan will say why, and the others go on
            return {}
        jobs: dict[str, Job] = {}
        for number, key in enumerate(foreign_keys):
            if (resource := key.reference.resource or self.dataset) not in sources:
                raise TallyError(
                    f"{name}: a foreign key's resource, {resource!r}, must be a dataset or a job. "
                    + nearest(resource, sources)
                )
            title = f"The keys of {resource}, for {self.title or name}"
            by = key.reference.fields
            listing = ReferredKeys(
                kind="tally", dataset=resource, by=by, plot=None, title=title, report=self.report
            )
            jobs[keys_job(name, number)] = listing
        return jobs
