"""Holds the rules of Wikimedia's dumps: titles have several spellings, and files stand for hours."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from tallyflow.config.dataset import Dataset
from tallyflow.formats.malformed import is_mostly_malformed
from tallyflow.formats.rules import FileFacts, FormatRules, TimeNeeds
from tallyflow.formats.wikipedia import coverage
from tallyflow.formats.wikipedia.monthly import finer_than_days
from tallyflow.formats.wikipedia.stamps import HOUR, hours_in_name, is_month, stamp_in_name
from tallyflow.sources.path_columns import partition_of
from tallyflow.store.partials import Counts

if TYPE_CHECKING:  # it loads NumPy, which a run with nothing to do has no need of
    from tallyflow.formats.batch import Batch
    from tallyflow.formats.parser import Needs
    from tallyflow.kernels.text import Text

TICKS_A_SECOND = 2 * 10**6  # see `values.times`


class WikipediaRules(FormatRules):
    """Matches titles in any spelling, and checks the hours that a dataset's files cover.

    A file's facts are the first and last hour that it covers, in Unix seconds.
    """

    def stamp(self, dataset: Dataset, path: str) -> str:
        return stamp_in_name(path, dataset.traits.hours_in_file)

    def spellings(self, column: str, values: list[str]) -> list[str]:
        from tallyflow.formats.wikipedia import titles

        return titles.spellings(values) if column == "title" else values

    def fixed_part(self, column: str, value: str) -> str:
        from tallyflow.formats.wikipedia import titles

        return titles.fixed_part(value) if column == "title" else value

    def key_spellings(self, column: str, keys: Text) -> list[Text]:
        from tallyflow.formats.wikipedia import titles
        from tallyflow.kernels.text import Text

        if column != "title":
            return [keys]
        plain = Text.of(cell.replace(b" ", b"_") for cell in keys.to_list())
        return [titles.decoded(plain), plain]  # a % may start an escape, or be the title's own

    def is_other_format(self, counts: Counts, dataset: Dataset) -> bool:
        return is_mostly_malformed(counts)

    def joined_facts(self, facts: Any, batch: Batch, dataset: Dataset, needs: Needs) -> Any:
        times = batch.times("time", None) if dataset.format == "wikistats" else None
        if times is None or not len(times):
            return facts
        seen = [int(times.min()) // TICKS_A_SECOND, int(times.max()) // TICKS_A_SECOND]
        return min(*seen, *(facts or ())), max(*seen, *(facts or ()))

    def faults(self, dataset: Dataset, files: FileFacts, needs: TimeNeeds) -> Iterator[str]:
        monthly = ((path, hours) for path, hours in files if hours and is_month(*hours))
        refusals = (
            f"{path} is a monthly file, which counts by UTC day, but {cause}, or read the daily files."
            for path, hours in (monthly if dataset.traits.hours_in_file else ())
            for cause in finer_than_days(needs, *hours)
        )
        return chain(islice(refusals, 1), _overlaps(dataset, files))

    def summary(self, dataset: Dataset, files: FileFacts) -> dict[str, Any]:
        traits, shift = dataset.traits, dataset.traits.shift(dataset.stamp)
        # A map command parses no row, so only the names tell its hours.
        known = (hours or hours_in_name(path, traits.hours_in_file, shift) for path, hours in files)
        spans = [(hours[0], hours[1] + HOUR) for hours in known if hours]
        covered, edges = coverage.joined(spans), []
        if (fetch := dataset.fetch) and fetch.start and traits.hours_in_file:
            first, beyond = (
                int(fetch.first_hour.timestamp()),
                int(fetch.last_hour.timestamp()) + HOUR,
            )
            edges = [(first, first), (beyond, beyond)]
        missing = (
            hour for gap in coverage.gaps(sorted(covered + edges)) for hour in range(*gap, HOUR)
        )
        hours = {"covered": coverage.written(covered), "missing": list(map(coverage.iso, missing))}
        if traits.hours_in_file:
            counts = Counter(hour for span in spans for hour in range(*span, HOUR))
            hours["doubled"] = [coverage.iso(hour) for hour in sorted(counts) if counts[hour] > 1]
        return {"hours": hours}


def _overlaps(dataset: Dataset, files: FileFacts) -> Iterator[str]:
    """Yield a message for the first two files that share an hour.

    The archive's own hourly files, whose names differ only in their stamps, are allowed.
    """
    span, shift = dataset.traits.hours_in_file, dataset.traits.shift(dataset.stamp)
    holders = defaultdict[object, list[str]](list)
    for path, _ in files if dataset.duplicate_rule != "count" else ():
        if not (hours := hours_in_name(path, span, shift)):
            continue
        place, stamp = partition_of(path, dataset.from_path), stamp_in_name(path, span)
        for hour in range(hours[0], hours[1] + 1, span * HOUR):
            for other in holders[place, hour]:
                own = stamp_in_name(other, span)
                if span > 1 or own == stamp or _bare(other, own) != _bare(path, stamp):
                    yield (
                        f"{other} and {path} both stand for {coverage.iso(hour)}, so its hits "
                        "could count twice. Leave one out with `exclude`, or set the dataset's "
                        "`duplicates: count` if they are to be added."
                    )
                    return
            holders[place, hour].append(path)


def _bare(path: str, stamp: str) -> str:
    return os.path.basename(path).partition(stamp)[0]


RULES = WikipediaRules()
