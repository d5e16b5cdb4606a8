"""Defines the job that checks every row against a schema."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from tallyflow.config.base import mistake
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
    notation: Literal["schema", "dataset"] = "schema"
    """Whose spelling of numbers and dates holds: the schema's, or any that the dataset reads."""
    max_violations: str = "0"
    """What still passes: a count of violations, or a share of the rows that have any, such as `0.1%`."""

    @field_validator("max_violations", mode="before")
    @classmethod
    def _count_or_share(cls, given: Any) -> str:
        if not re.fullmatch(r"[0-9]+|[0-9]*\.?[0-9]+ ?%", str(given)):
            raise mistake(f"{given!r} is neither a count nor a share such as 0.1%.")
        return str(given)

    def allows(self, violations: int, failing_rows: int, rows: int) -> bool:
        """Tell whether that many are within `max_violations`."""
        if self.max_violations.endswith("%"):
            return 100 * failing_rows <= Decimal(self.max_violations[:-1]) * rows
        return violations <= int(self.max_violations)

    def allowance(self) -> object:
        return self.max_violations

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
