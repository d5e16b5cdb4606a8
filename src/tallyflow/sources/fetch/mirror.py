"""Knows from a download folder's records what was fetched, and what is still to be asked for."""

import os
from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.sources.exclusions import exclusions, relative
from tallyflow.sources.fetch.journal import Journal
from tallyflow.sources.fetch.urls import UrlPattern, bare_url, expand_urls, url_key

RECENT = 7 * 86_400  # seconds after its time is over, in which a file may still appear


class NotFetchedError(TallyError):
    """Says that a dataset's files cannot be listed before its `fetch` has run."""


class Mirror:
    """Describes a dataset's download folder, with the outcome of each URL pattern's last fetch."""

    def __init__(self, dataset: Dataset, root: Path) -> None:
        self.shown = relative(dataset.files[0], root)
        self.folder, self.patterns = root / self.shown, expand_urls(dataset)
        self.excluded = exclusions(dataset, root)
        # By a pattern's key: its files' names, and when it was last asked for.
        self.listings = Journal(self.folder / ".tallyflow-listings")
        self.gap_records = Journal(self.folder / ".tallyflow-gaps")

    def is_wanted(self, name: str) -> bool:
        return not self.excluded(os.path.normpath(f"{self.shown}/{name}"))

    def recorded(self, pattern: UrlPattern) -> tuple[list[str], float] | None:
        """Return the pattern's file names and the time of asking, or None if it is new."""
        key = url_key(pattern.url)
        answer: tuple[list[str], float] | None = self.listings.get(key) or self.gap_records.get(key)
        return answer

    def record(self, pattern: UrlPattern, names: list[str], asked: float) -> None:
        """Store the pattern's file names. A pattern without any is recorded as a gap."""
        asked = min(asked, pattern.period_end + RECENT) if pattern.period_end else 0
        self.listings.set(url_key(pattern.url), [names, asked] if names else None)
        self.gap_records.set(url_key(pattern.url), None if names else [[], asked])

    def due(self) -> list[UrlPattern]:
        """Return the patterns for which the server must be asked."""
        return [
            pattern for pattern in self.patterns if self._lacks(pattern) or self._may_grow(pattern)
        ]

    def names(self, dataset: str) -> list[str]:
        """Return the files that the dataset's `fetch` names, whatever else the folder holds."""
        if lacking := next(filter(self._lacks, self.patterns), None):
            raise NotFetchedError(f"{dataset}: {bare_url(lacking.url)} is yet to be fetched.")
        answers = filter(None, map(self.recorded, self.patterns))
        return sorted({name for names, _ in answers for name in names if self.is_wanted(name)})

    def gaps(self) -> list[str]:
        """Return the names of the files that the server lacked."""
        absent = (
            pattern for pattern in self.patterns if self.gap_records.get(url_key(pattern.url))
        )
        return [pattern.varying_part(pattern.url) for pattern in absent]

    def _lacks(self, pattern: UrlPattern) -> bool:
        answer = self.recorded(pattern)
        wanted = filter(self.is_wanted, answer[0] if answer else ())
        return not answer or not all(os.path.exists(self.folder / name) for name in wanted)

    def _may_grow(self, pattern: UrlPattern) -> bool:
        names, asked = self.recorded(pattern) or ([], 0)
        recent = asked < (pattern.period_end or 0) + RECENT
        return pattern.may_change or (recent and (pattern.needs_listing or not names))
