"""What is particular to Wikimedia's dumps: titles have several spellings, and files stand for hours."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tallyflow.config.dataset import Dataset
from tallyflow.formats.malformed import is_mostly_malformed
from tallyflow.formats.rules import FileFacts, FormatRules, TimeNeeds
from tallyflow.formats.wikipedia import coverage, titles
from tallyflow.formats.wikipedia.monthly import finer_than_days
from tallyflow.formats.wikipedia.stamps import HOUR, hours_in_name, is_month
from tallyflow.kernels.text import Text
from tallyflow.store.partials import Counts


class WikipediaRules(FormatRules):
    """A file's facts are the first and last hour that it covers, in Unix seconds."""

    files_may_repeat = True  # two hours may be alike

    def spellings(self, column: str, values: list[str]) -> list[str]:
        return titles.spellings(values) if column == "title" else values

    def fixed_part(self, column: str, value: str) -> str:
        return titles.fixed_part(value) if column == "title" else value

    def key_spellings(self, column: str, keys: Text) -> list[Text]:
        if column != "title":
            return [keys]
        plain = Text.of(cell.replace(b" ", b"_") for cell in keys.to_list())
        return [titles.decoded(plain), plain]  # a % may start an escape, or be the title's own

    def is_other_format(self, counts: Counts, dataset: Dataset) -> bool:
        return is_mostly_malformed(counts)

    def faults(self, dataset: Dataset, files: FileFacts, needs: TimeNeeds) -> Iterator[str]:
        monthly = ((path, hours) for path, hours in files if hours and is_month(*hours))
        found = (
            f"{path} is a monthly file, which counts by UTC day, but {cause}, or read the daily files."
            for path, hours in (monthly if dataset.traits.hours_in_file else ())
            for cause in finer_than_days(needs, *hours)
        )
        return islice(found, 1)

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


RULES = WikipediaRules()
