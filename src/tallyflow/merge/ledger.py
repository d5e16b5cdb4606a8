"""Lists one scan's partials, for exactly the current files of its dataset."""

import copy
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.errors import SpoiltCacheError
from tallyflow.formats.malformed import describe_malformed, is_damaged_log
from tallyflow.formats.rules import FileFacts
from tallyflow.plan.scan_partials import ScanPartials
from tallyflow.sources.hashing import OF_NOTHING
from tallyflow.sources.input_file import InputFile
from tallyflow.store.partials import Fault, Part, Partial, Reject
from tallyflow.store.snapshot import PartialCopy, stamp_of
from tallyflow.values.assumptions import Types, settled_types, still_holds

FEW_FILES, SAVED_SHARES = (
    8,
    16,
)  # fewer new ones, or less than one such share, are not worth a snapshot
HELD_BYTES = 1000  # of each partial; more are loaded again when they are needed


class Relation(Enum):
    """Says what a duplicate has of its original."""

    SAME = "the same rows as"
    BEGINNING = "the first rows of"
    PART = "rows that are also in"
    JOINED = "the rows of"
    OVERLAP = "some of the rows of"  # and others too, so it cannot be skipped


class Duplicate(NamedTuple):
    """Names the file whose rows a duplicate repeats, and says how the two relate."""

    original: str  # the path of the file that has its rows too, or a list of those that do
    relation: Relation

    def __str__(self) -> str:
        return f"{self.relation.value} {self.original}"


class Ledger:
    """Holds one scan's partial of each file. Rejects and rows stay on disk, so memory stays flat."""

    def __init__(
        self, name: str, dataset: Dataset, files: list[InputFile], stored: ScanPartials
    ) -> None:
        """Load the partials for the job `name`. `dataset` also has the settings that the scan lacks."""
        self.name, self.dataset, self.files, self.stored = name, dataset, files, stored
        self.listed = files  # with any that the scan leaves unopened
        self.is_peek = False  # it has only as much of them as a `limit` needs
        self.scan, self.store = stored.scan, stored.store
        self.entries: list[tuple[InputFile, Partial]] = []  # of the files that count
        self.duplicates: dict[str, Duplicate] = {}  # by path
        self.copies: dict[str, PartialCopy] = {}  # for the next snapshot, by the partials' names
        self.unchanged: set[str] = set()  # the partials that the last one had too
        for file in files:
            partial = self._judged(self._abridged(file))
            if not (partial.fault and self._awaits_its_first_line(file)):
                self.entries.append((file, partial))
        self.cacheable = all(partial.cacheable for _, partial in self.entries)

    def _abridged(self, file: InputFile) -> Partial:
        name = self.stored.name(file)
        stamp = stamp_of(self.store, name)
        if known := self.stored.copy(name, stamp):
            self.unchanged.add(name)
            self.copies[name] = known
            return Partial.from_json(json.loads(known.record))
        partial = self._load(file)
        partial.bookmark = None
        is_long = len(partial.lines.rejects) > 1 or len(partial.states.inline) > HELD_BYTES
        if is_long:
            partial.lines.rejects, partial.states.inline = partial.lines.rejects[:1], ""
        parts = [part.name for part in partial.states.parts]
        self.copies[name] = PartialCopy(stamp, parts, is_long, json.dumps(partial.to_json()))
        return partial

    def _load(self, file: InputFile) -> Partial:
        if not (partial := self.stored.load(file)):
            raise _spoilt(file)
        return partial

    def _judged(self, partial: Partial) -> Partial:
        if is_damaged_log(partial.counts, self.dataset):
            fault = Fault(describe_malformed(partial, self.dataset), damaged=True)
            return Partial(partial.name, fault=fault)
        return partial

    def save_snapshot(self) -> None:
        """Save the records for the next run, if the snapshot lacks enough of them or has stale ones."""
        snapshot, has_others = self.stored.snapshot, len(self.unchanged) < len(self.stored.copies)
        lacking = len(self.copies) - len(self.unchanged)
        if snapshot and (has_others or lacking >= max(FEW_FILES, len(self.copies) // SAVED_SHARES)):
            with suppress(OSError):
                snapshot.save(self.copies)

    def _awaits_its_first_line(self, file: InputFile) -> bool:
        content = self.stored.content(file)
        return bool(self.dataset.growing and content and content.hash == OF_NOTHING)

    def note_duplicates(self, duplicates: dict[str, Duplicate]) -> None:
        """Note the duplicate files, and drop them unless they are to count. Call this before all else."""
        self.duplicates = duplicates
        if self.dataset.duplicate_rule != "count":
            self.entries = [entry for entry in self.entries if entry[0].path not in duplicates]

    def of_one_file(self, file: InputFile, partial: Partial) -> "Ledger":
        """Return a ledger of one good entry, which has the types of all."""
        alone = copy.copy(self)
        alone.entries, alone.good, alone.unchanged = [(file, partial)], [partial], set()
        alone.types = self.types
        return alone

    @cached_property
    def good(self) -> list[Partial]:
        """Return the partials that hold no fault."""
        return [partial for _, partial in self.entries if not partial.fault]

    @cached_property
    def types(self) -> Types:
        """Return the type of each column that the scan has looked at, over all the files."""
        return settled_types(partial.columns for _, partial in self.entries)

    def wrongly_guessed(self) -> list[InputFile]:
        """Return the files whose partials were made with other types than the settled ones."""
        doubtful = [
            (f, p.columns) for f, p in self.entries if p.columns.assumed or p.columns.abandoned
        ]
        return [file for file, notes in doubtful if not still_holds(notes, self.types)]

    def require_sound_parts(self) -> None:
        for file, partial in self.entries:
            for part in partial.states.parts:
                self.require_sound(file, part)

    def require_sound(self, file: InputFile, part: Part) -> None:
        """Check a part that is about to be read."""
        if not self.store.holds(part):
            self.stored.drop([file])
            raise _spoilt(file)

    def partials(self) -> Iterator[Partial]:
        """Yield the partials without a fault, with their inline rows, in input order."""
        return (self.whole(file, partial) for file, partial in self.entries if not partial.fault)

    def whole(self, file: InputFile, partial: Partial) -> Partial:
        """Return a good entry's partial with its inline rows."""
        return self._load(file) if self.copies[partial.name].is_abridged else partial

    def rejects(self) -> Iterator[tuple[str, Reject]]:
        for file, partial in self.entries:
            whole = self._load(file) if partial.counts.rejected > 1 else partial
            yield from ((file.path, reject) for reject in whole.lines.rejects)

    def absent_columns(self) -> Counter[str]:
        """Return, for each column that the job names, how many files with rows lack it."""
        return Counter(
            name for partial in self.good if partial.counts.read for name in partial.columns.absent
        )

    @cached_property
    def strays(self) -> dict[str, str]:
        """Return, for messages, a cell that has made each column text."""
        notes = (partial.columns.strays for partial in reversed(self.good))
        return {key: cell for strays in notes for key, cell in strays.items()}

    def format_facts(self) -> FileFacts:
        return [
            (file.path, partial.format_facts) for file, partial in self.entries if not partial.fault
        ]

    def decimal_comma(self) -> tuple[str, str]:
        """Return a file and a value in it that has a decimal comma, unless the mark is stated."""
        examples = (
            (f.path, p.columns.decimal_comma) for f, p in self.entries if p.columns.decimal_comma
        )
        return ("", "") if self.dataset.decimal_mark else next(examples, ("", ""))


def _spoilt(file: InputFile) -> SpoiltCacheError:
    return SpoiltCacheError(
        f"what was stored for {file.path} is missing or spoilt. Run again to read it anew."
    )
