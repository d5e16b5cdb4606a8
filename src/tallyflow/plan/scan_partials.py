"""Finds what one scan has stored for each file."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from tallyflow.formats.rules import rules_of
from tallyflow.plan.scan import Scan
from tallyflow.plan.versions import workbook_code
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.path_columns import path_columns
from tallyflow.sources.workbooks import may_be_workbook
from tallyflow.store.contents import Content, ContentIndex
from tallyflow.store.files import digest
from tallyflow.store.partials import ONCE, Partial, PartialStore
from tallyflow.store.snapshot import PartialCopy, Snapshot, stamp_of


class LineSet(NamedTuple):
    """Holds some line numbers of a file, in the form of `scan.line_sets`."""

    digest: str
    packed: str


LineSets = Mapping[str, LineSet]  # by path


class ScanPartials:
    """Names, finds and loads one scan's partial of each file.

    A partial is named by its file's content, the lines left out, and what the scan takes from the path.
    A fault, and a file that was not read whole, go by the file's version instead.
    """

    def __init__(
        self,
        scan: Scan,
        store: PartialStore,
        index: ContentIndex | None = None,
        snapshot: Snapshot | None = None,
        line_sets: LineSets | None = None,
    ) -> None:
        """List the partials that the store holds. Samples have no `index` and no `snapshot`."""
        self.snapshot, self.line_sets = snapshot, line_sets or {}
        self.scan, self.store, self.index, self.names = scan, store, index, store.names()
        reading = scan.reading
        self._rules = rules_of(reading)
        decides_the_text = reading.encoding, reading.traits.binary, reading.waiting_rule
        self._tag = digest(decides_the_text, reading.log_format)[:8]

    def version(self, file: InputFile) -> str:
        """Return a name for the file as it is now, and for how its text is read."""
        return f"{file.id}-{self._tag}{self._own_reader(file.path)}"

    def content(self, file: InputFile) -> Content | None:
        return self.index.entries.get(self.version(file)) if self.index else None

    def path_suffix(self, path: str) -> str:
        """Return the end of a partial's name, which stands for all that depends on the file's path."""
        reading, named = self.scan.reading, self.scan.named_columns
        offered = path_columns(path, reading.from_path) if named else {}
        used = {name: value for name, value in offered.items() if name in named}
        stamp = self._rules.stamp(reading, path) + self._own_reader(path)
        if lines := self.line_sets.get(path):
            stamp += lines.digest
        return f"-{digest(used, stamp)}" if used or stamp else ""

    def name_by_version(self, file: InputFile) -> str:
        """Return the name of a partial that cannot go by its file's content."""
        suffix = self.path_suffix(file.path) if file.path in self.line_sets else ""
        return self.version(file) + suffix

    def _own_reader(self, path: str) -> str:
        """Return a digest of the code that reads this file, as far as the scan's key lacks it."""
        return workbook_code()[:8] if may_be_workbook(path, self.scan.reading) else ""

    def uses(self, files: Iterable[InputFile]) -> dict[str, str]:
        """Return the suffix for each file's version, from which the cache tells what is in use."""
        return {self.version(file): self.path_suffix(file.path) for file in files}

    def name(self, file: InputFile) -> str:
        """Return the name under which the file's partial is stored, or would be."""
        version = self.name_by_version(file)
        for name in (version, version + ONCE):
            if name in self.names:
                return name
        content = self.content(file)
        return content.hash + self.path_suffix(file.path) if content and content.hash else version

    def has(self, file: InputFile, careful: bool = False) -> bool:
        """Tell whether the file need not be opened. `careful` checks the partial, and not just its name."""
        name = self.name(file)
        if name not in self.names or name.endswith(ONCE) or self.lacks_checksum(file):
            return False
        return not careful or bool(
            self.copy(name, stamp_of(self.store, name)) or self.store.load(name)
        )

    @cached_property
    def copies(self) -> dict[str, PartialCopy]:
        return self.snapshot.copies() if self.snapshot else {}

    def copy(self, name: str, stamp: str) -> PartialCopy | None:
        """Return the snapshot's copy of a record, if its stamp is `stamp` and its parts exist."""
        copy = self.copies.get(name)
        return copy if copy and copy.stamp == stamp and self.names.issuperset(copy.parts) else None

    def lacks_checksum(self, file: InputFile) -> bool:
        content, algorithms = self.content(file), self.scan.checksum
        return bool(algorithms) and not (content and algorithms in content.checksums)

    def checksum(self, file: InputFile) -> str:
        """Return the file's checksums for the manifest; nothing if it could not be read."""
        content = self.content(file)
        return content.checksums.get(self.scan.checksum or "", "") if content else ""

    def load(self, file: InputFile) -> Partial | None:
        return self.store.load(self.name(file))

    def drop(self, files: Iterable[InputFile]) -> None:
        self.store.drop_all({self.name(file).removesuffix(ONCE) for file in files})
        self.names = self.store.names()
