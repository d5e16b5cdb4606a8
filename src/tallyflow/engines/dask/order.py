"""Describes a graph's scans to a process that has nothing of the run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tallyflow.plan.scan import Scan
from tallyflow.plan.scan_partials import LineSets, ScanPartials
from tallyflow.scan.recognition import Catalogue
from tallyflow.scan.reuse import Target
from tallyflow.scan.sink import Collector
from tallyflow.sources.watch import Watch
from tallyflow.store.partials import PartialStore
from tallyflow.values.assumptions import Types


@dataclass
class Order:
    """Holds all that the tasks of one graph need, beside their files."""

    root: Path  # where the inputs' paths start
    scans: dict[str, Scan]  # by key
    guesses: dict[str, Types]
    named_files: dict[str, bytes]  # the lookups and lists that the scans name
    catalogue: Catalogue
    line_sets: dict[str, LineSets]

    def targets(
        self, collectors: Mapping[str, Collector], folders: Mapping[str, Path]
    ) -> dict[str, Target]:
        """Return each scan's target, whose parts go to its folder."""
        return {
            key: Target(
                collector,
                ScanPartials(
                    collector.scan, PartialStore(folders[key]), line_sets=self.line_sets[key]
                ),
                Watch([], self.root),
                self.guesses[key],
            )
            for key, collector in collectors.items()
        }
