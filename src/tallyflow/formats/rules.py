"""Defines what the rest of a run asks of a format, beyond the rows of a block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.config.where import Condition
from tallyflow.store.partials import Counts

if TYPE_CHECKING:  # it loads NumPy, which a run with nothing to do has no need of
    from tallyflow.formats.batch import Batch
    from tallyflow.formats.parser import Needs
    from tallyflow.kernels.text import Text

FileFacts = list[tuple[str, Any]]  # each good file's path, and the `format_facts` of its partial


class TimeNeeds(NamedTuple):
    """Says how finely a job looks at `time`."""

    period: str | None
    zone: str
    conditions: list[Condition]
    users_of_the_hour: Iterable[str]  # as a message names them


class FormatRules:
    """Gives the default rules. A format that differs has a subclass, as `RULES` in its `rules` module."""

    def stamp(self, dataset: Dataset, path: str) -> str:
        """Return the part of a file's name that the format reads. Files that differ in it are no duplicates."""
        return ""

    def spellings(self, column: str, values: list[str]) -> list[str]:
        """Return wanted values in each way that the column may spell them."""
        return values

    def fixed_part(self, column: str, value: str) -> str:
        """Return the longest part of a wanted value that stands verbatim in its line."""
        return value

    def key_spellings(self, column: str, keys: Text) -> list[Text]:
        """Return a lookup's keys in the one or two ways that the column may spell them."""
        return [keys]

    def is_other_format(self, counts: Counts, dataset: Dataset) -> bool:
        """Tell whether so few lines fit that the file is damaged, whatever `max_rejects` says."""
        return bool(dataset.traits.columns) and 0 < counts.malformed == counts.parsed

    def joined_facts(self, facts: Any, batch: Batch, dataset: Dataset, needs: Needs) -> Any:
        """Return a file's facts, updated with one more batch."""
        return facts

    def final_facts(self, facts: Any, dataset: Dataset) -> Any:
        """Return a file's facts as they are stored."""
        return facts

    def faults(self, dataset: Dataset, files: FileFacts, needs: TimeNeeds) -> Iterator[str]:
        """Yield what is wrong with the files taken together, or for this job."""
        return iter(())

    def summary(self, dataset: Dataset, files: FileFacts) -> dict[str, Any]:
        """Return the entries that the format adds to a job's summary."""
        return {}


def rules_of(dataset: Dataset) -> FormatRules:
    return _rules_in(dataset.traits.rules)


@cache
def _rules_in(module: str) -> FormatRules:
    rules: FormatRules = (
        import_module(f"tallyflow.formats.{module}").RULES if module else FormatRules()
    )
    return rules
