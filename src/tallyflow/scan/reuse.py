"""Chooses what a scan can keep of stored partials, once a file's content is known."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from tallyflow.plan.scan_partials import ScanPartials
from tallyflow.scan.recognition import Catalogue
from tallyflow.scan.sink import Collector
from tallyflow.sources.watch import Watch
from tallyflow.store.contents import Content
from tallyflow.store.partials import Partial
from tallyflow.values.assumptions import Types, still_holds


@dataclass(frozen=True, eq=False)
class Target:
    """Holds a collector, the store of its partials, and the types that it is to assume."""

    collector: Collector
    partials: ScanPartials
    watch: Watch  # on the files that its scan names
    guess: Types = field(default_factory=dict)

    def stored(self, content_hash: str, path: str) -> Partial | None:
        """Return the partial for that content at `path`, if it was made with the guessed types."""
        partial = self.partials.store.load(content_hash + self.partials.path_suffix(path))
        return partial if partial and still_holds(partial.columns, self.guess) else None


class Beginning(NamedTuple):
    """Holds known content that a file starts with, and each target's partial of that content."""

    content: Content
    partials: dict[Target, Partial]


def longest_beginning(
    content: Content, targets: list[Target], catalogue: Catalogue
) -> Beginning | None:
    """Return the beginning from which all the targets can go on, so that one pass serves them."""
    for known in filter(None, map(catalogue.by_hash.get, reversed(content.begins))):
        stored = {target: target.stored(known.hash, content.path) for target in targets}
        usable = {
            target: partial
            for target, partial in stored.items()
            if partial and partial.bookmark and target.partials.store.parts_hold(partial)
        }
        if targets and len(usable) == len(targets):
            return Beginning(known, usable)
    return None


def catalogue_for(targets: list[ScanPartials], cached: Collection[str] = ()) -> Catalogue:
    """Return the contents of which any of the scans has a partial, or whose columns are `cached`."""
    names = chain(cached, *(target.names for target in targets))
    stored = {name.partition("-")[0] for name in names}
    index = targets[0].index
    entries = index.entries.items() if index and stored else ()
    return Catalogue(
        content
        for version, content in list(entries)
        if content.mark and (content.hash or version.partition("-")[0]) in stored
    )
