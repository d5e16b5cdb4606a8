"""Unites the rejects of a dataset's scans. Each scan rejects only the cells that it reads."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice
from typing import NamedTuple

from tallyflow.merge.ledger import Ledger
from tallyflow.sources.input_file import InputFile
from tallyflow.store.partials import LISTED_REJECTS, Counts, Reject


class _Listed(NamedTuple):
    """Holds a reject in one scan's list. It sorts by its place in the dataset."""

    file: int
    line: int
    scan: int
    reject: Reject


class DatasetRejects:
    """Counts and lists the lines that any of a job's scans of one dataset has rejected, each once."""

    def __init__(self, ledgers: list[Ledger]) -> None:
        self.ledgers = ledgers
        self._paths = [file.path for file in ledgers[0].listed]
        self._counts = defaultdict[str, dict[int, Counts]](dict)  # by path and scan
        self.parsed = Counter[str]()  # the lines of each file that some scan has parsed
        for scan, ledger in enumerate(ledgers):
            for file, partial in ledger.entries:
                self.parsed[file.path] = max(self.parsed[file.path], partial.counts.parsed)
                if partial.counts.rejected and not partial.fault:
                    self._counts[file.path][scan] = partial.counts

    @cached_property
    def opened(self) -> list[InputFile]:
        """Return the files that any of the scans has read."""
        ids = {file.id for ledger in self.ledgers for file in ledger.files}
        return [file for file in self.ledgers[0].listed if file.id in ids]

    @property
    def counts(self) -> Counter[str]:
        """Return the number of rejects in each file that has any."""
        return self._counted[0]

    @property
    def undercounted(self) -> list[str]:
        """Return the files whose count is only a least number, as their scans list too few."""
        return self._counted[1]

    def listed(self) -> Iterator[tuple[str, Reject]]:
        """Yield each file's first rejects, with its path. A line has the reason of the first scan."""
        for path, rejects in self._by_file():
            yield from (
                (path, row.reject) for row in islice(_each_line_once(rejects), LISTED_REJECTS)
            )

    @cached_property
    def _counted(self) -> tuple[Counter[str], list[str]]:
        counts, undercounted = Counter[str](), []
        for path, by_scan in self._counts.items():
            counts[path] = max(own.rejected for own in by_scan.values())
        if any(map(_may_differ, self._counts.values())):
            for path, rejects in self._by_file():
                if _may_differ(self._counts[path]):
                    counts[path], is_exact = _united_count(self._counts[path], rejects)
                    if not is_exact:
                        undercounted.append(path)
        return counts, undercounted

    def _by_file(self) -> Iterator[tuple[str, list[_Listed]]]:
        """Yield each file with what all scans list of it, by line. Only that much is in memory."""
        numbers = {path: number for number, path in enumerate(self._paths)}

        def listed_by(scan: int) -> Iterator[_Listed]:
            for path, reject in self.ledgers[scan].rejects():
                yield _Listed(numbers[path], reject.line, scan, reject)

        merged = heapq.merge(*map(listed_by, range(len(self.ledgers))))
        for number, rejects in groupby(merged, key=lambda row: row.file):
            yield self._paths[number], list(rejects)


def rejects_by_dataset(ledgers: list[Ledger]) -> dict[str, DatasetRejects]:
    """Return the rejects in one job's ledgers, by dataset."""
    by_dataset = defaultdict[str, list[Ledger]](list)
    for ledger in ledgers:
        by_dataset[ledger.scan.dataset].append(ledger)
    return {dataset: DatasetRejects(own) for dataset, own in by_dataset.items()}


def _may_differ(by_scan: dict[int, Counts]) -> bool:
    """Tell whether the scans may have rejected different lines of a file. All reject the malformed ones."""
    return len(by_scan) > 1 and any(
        counts.rejected > counts.malformed or counts.prefiltered for counts in by_scan.values()
    )


def _each_line_once(rejects: Iterable[_Listed]) -> Iterator[_Listed]:
    """Yield, for each line, what the first scan that rejects it lists."""
    for _, of_line in groupby(rejects, key=lambda row: row.line):
        first, *others = of_line
        yield first
        yield from (row for row in others if row.scan == first.scan)


def _united_count(by_scan: dict[int, Counts], rejects: list[_Listed]) -> tuple[int, bool]:
    """Return how many rejects a file has at least, and whether that is exact.

    Beyond the end of a list that was cut short, a line may or may not be among that scan's rejects.
    """
    united = [row.line for row in _each_line_once(rejects)]
    least, cut_at = len(united), []
    for scan, counts in by_scan.items():
        own = [row.line for row in rejects if row.scan == scan]
        if unlisted := counts.rejected - len(own):
            end = own[-1] if own else 0
            least = max(least, sum(line <= end for line in united) + unlisted)
            cut_at.append(end)
    return least, not cut_at or (len(cut_at) == 1 and united[-1] <= cut_at[0])
