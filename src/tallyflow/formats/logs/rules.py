"""Holds the rule that is particular to logs: they cover the time from their earliest line to their latest."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.formats.rules import FileFacts, FormatRules

if TYPE_CHECKING:  # they load NumPy, which a run with nothing to do has no need of
    from tallyflow.formats.batch import Batch
    from tallyflow.formats.parser import Needs

MOST_UNREAD = 10_000


class LogRules(FormatRules):
    """Finds the span of time that a dataset's logs cover.

    A file's facts are its earliest and latest `times`, and the `unread` cells that may widen them.

    They are kept for jobs that use `time`, and are of all rows, whatever a job's conditions.
    """

    def joined_facts(self, facts: Any, batch: Batch, dataset: Dataset, needs: Needs) -> Any:
        from tallyflow.formats.logs.time_span import possible_extremes

        column = normalize_name(dataset.time.column) if dataset.time and needs.time else ""
        is_derived = column in map(normalize_name, dataset.derive)
        if not column or is_derived or column not in map(normalize_name, needs.columns):
            return facts
        facts = facts or {"times": [], "unread": []}
        facts = facts | {"unread": facts["unread"] + possible_extremes(batch.column(column, None))}
        return self.final_facts(facts, dataset) if len(facts["unread"]) > MOST_UNREAD else facts

    def final_facts(self, facts: Any, dataset: Dataset) -> Any:
        from tallyflow.formats.logs.time_span import readable_times

        if not (facts and dataset.time):
            return facts
        times = facts["times"] + readable_times(facts["unread"], dataset.time)
        return {"times": times and [min(times), max(times)], "unread": []}

    def summary(self, dataset: Dataset, files: FileFacts) -> dict[str, Any]:
        times = [time for _, facts in files if facts for time in facts["times"]]
        ends = [_as_datetime(pick(times)) for pick in (min, max) if times]
        if all(end.time() == datetime.min.time() for end in ends):  # none, or bare dates
            return {}
        return {"logged": [[end.isoformat() for end in ends]]}


def _as_datetime(time: int) -> datetime:
    """Convert a time of `values.times`. The result has no zone if the time was written without an offset."""
    micros, is_a_clock = divmod(time, 2)
    return datetime(1970, 1, 1, tzinfo=None if is_a_clock else UTC) + timedelta(microseconds=micros)


RULES = LogRules()
