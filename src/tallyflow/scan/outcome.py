"""Holds what the scan of one file returns, and saves it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tallyflow.plan.scan_partials import ScanPartials
from tallyflow.sources.input_file import InputFile
from tallyflow.store.contents import Content
from tallyflow.store.partials import Part, Partial


@dataclass
class ScannedFile:
    """Holds the content of one file, and its partial for each scan by the scan's key."""

    file: InputFile
    content: Content | None = None  # None if the file changed, or could not be read
    partials: dict[str, Partial] = field(default_factory=dict)  # their parts have been written
    served: set[str] = field(default_factory=set)  # by a partial of its content, old or new
    parsed: set[str] = field(default_factory=set)
    is_left_for_the_cache: bool = False  # known content, met where no partials are stored
    is_disk_full: bool = False  # so that its columns were not cached
    killed: str = ""  # the fault of a command that was

    def join(self, later: "ScannedFile") -> None:
        """Take in another reading of the same file, for other scans."""
        if self.content and later.content:
            self.content = self.content.joined(later.content)
        self.content = self.content or later.content
        self.partials |= later.partials
        self.served |= later.served
        self.parsed |= later.parsed
        self.is_disk_full |= later.is_disk_full

    def parts(self) -> Iterator[tuple[str, Part]]:
        return (
            (key, part) for key, partial in self.partials.items() for part in partial.states.parts
        )

    def keep(self, stores: Mapping[str, ScanPartials]) -> None:
        """Enter the content in the index, and save each partial under its name."""
        first = next(iter(stores.values()))
        if first.index and self.content:
            first.index.add(first.version(self.file), self.content)
        for key, partial in self.partials.items():
            name = stores[key].name_by_version(self.file)
            if key in self.served and self.content:
                name = self.content.hash + stores[key].path_suffix(self.file.path)
            stores[key].store.save(partial, name)
        for key in self.served:  # an earlier fault of this version would go first
            stores[key].store.drop(stores[key].name_by_version(self.file))
