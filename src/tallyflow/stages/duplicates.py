"""Finds the files whose rows are those of another file, or their beginning, or those of several joined.

The marks in the partials find candidates. Only those are read again, and their hashes are kept.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from tallyflow.formats.rules import rules_of
from tallyflow.jobs import collector_of
from tallyflow.merge.ledger import Duplicate, Ledger, Relation
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.lookalike_names import in_two_forms
from tallyflow.sources.members import Streams
from tallyflow.sources.path_columns import partition_of
from tallyflow.stages.joined_files import duplicates_by_runs, parts_within_parts, telling_runs
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record

if TYPE_CHECKING:  # it loads the numeric libraries
    from tallyflow.scan.line_runs import LineRun
    from tallyflow.scan.row_sink import RowCollector
    from tallyflow.scan.same_rows import RowHashes

NAME_OF_A_WHOLE = re.compile(
    r"(?i)(?<![a-z])(all|combined|concat[a-z]*|full|joined|merged)(?![a-z])"
)


class Candidate(NamedTuple):
    """Describes a file that may be a duplicate, by its content, its marks and its count of rows."""

    file: InputFile
    content: str  # its hash, or else its version
    marks: list[str]
    rows: int


def find_duplicates(run: Run, ledger: Ledger) -> dict[str, Duplicate]:
    """Return the duplicates by path. Where they are to be counted, only equal content is looked for."""
    if ledger.scan.dataset not in run.config.datasets or not ledger.scan.output.is_repeatable:
        return {}
    if ledger.dataset.leaves_duplicates_to_key:
        return {}
    duplicates = dict(_unfinished_compressions(ledger))
    with closing(Streams()) as streams:
        reader = RowReader(run, ledger, streams)
        for candidates in _comparable(ledger):
            originals: dict[str, Candidate] = {}
            for candidate in sorted(candidates, key=_preference):
                if (
                    original := originals.setdefault(candidate.content, candidate)
                ) is not candidate:
                    duplicates[candidate.file.path] = Duplicate(original.file.path, Relation.SAME)
            if ledger.dataset.duplicate_rule != "count":
                duplicates |= _confirmed(_opening_alike(list(originals.values())), reader)
                if not ledger.dataset.traits.binary:
                    _note_joined(
                        list(originals.values()), duplicates, reader, ledger.dataset.may_grow
                    )
        reader.save()
    return duplicates


def _preference(candidate: Candidate) -> tuple[int, str]:
    """Return the order in which equal files are kept: sales.csv before `sales (1).csv`."""
    return len(candidate.file.path), candidate.file.path


def _unfinished_compressions(ledger: Ledger) -> Iterator[tuple[str, Duplicate]]:
    """Yield each damaged x.gz beside a sound and older x, which logrotate is still compressing."""
    faults = {file.path: partial.fault for file, partial in ledger.entries if partial.fault}
    if not faults or ledger.dataset.duplicate_rule != "skip":
        return
    for plain, packed in in_two_forms([file for file, _ in ledger.entries]):
        fault = faults.get(packed.path)
        is_newer = (packed.mtime_ns or 0) >= (plain.mtime_ns or 0)
        if fault and fault.damaged and is_newer and plain.path not in faults:
            yield packed.path, Duplicate(plain.path, Relation.BEGINNING)


def _comparable(ledger: Ledger) -> Iterator[list[Candidate]]:
    """Yield the files with rows, in groups that have the same columns and values from their paths."""
    dataset, groups = ledger.dataset, defaultdict[object, list[Candidate]](list)
    rules = rules_of(dataset)
    for file, partial in ledger.entries:
        if partial.opening and (partial.counts.read or partial.columns.abandoned):
            columns, *marks = partial.opening
            place = partition_of(file.path, dataset.from_path), rules.stamp(dataset, file.path)
            content = partial.name.partition("-")[0]
            groups[place, columns].append(Candidate(file, content, marks, partial.counts.read))
    return (group for group in groups.values() if len(group) > 1)


def _opening_alike(files: list[Candidate]) -> list[Candidate]:
    """Return the files that have another file's last mark, or whose last mark another file has."""
    last_marks = {candidate.marks[-1] for candidate in files}
    holders = defaultdict[str, list[Candidate]](list)
    for candidate in files:
        for mark in last_marks.intersection(candidate.marks):
            holders[mark].append(candidate)
    alike = (candidate for group in holders.values() if len(group) > 1 for candidate in group)
    return list({candidate.content: candidate for candidate in alike}.values())


def _confirmed(files: list[Candidate], reader: "RowReader") -> Iterator[tuple[str, Duplicate]]:
    in_reading_order = sorted(
        files, key=lambda candidate: (candidate.file.stored, candidate.file.offset)
    )
    hashes = {candidate.content: reader.hashes(candidate, set()) for candidate in in_reading_order}
    sizes = defaultdict[str, set[int]](set)  # by the hash at the last doubling before each
    by_hash = defaultdict[str, list[Candidate]](list)
    for candidate in files:
        own = hashes[candidate.content]
        # One line alone that is cut short is no sign of a copy.
        size = own.size - (own.may_be_cut and candidate.rows > 1)
        sizes[own.by_size[1 << size.bit_length() - 1]].add(size)
        by_hash[own.by_size[size]].append(candidate)
    judged = set[str]()
    for candidate in sorted(
        files, key=lambda candidate: (-hashes[candidate.content].size, _preference(candidate))
    ):
        if candidate.content in judged:
            continue
        judged.add(candidate.content)
        own = hashes[candidate.content]
        wanted = {size for mark in own.by_size.values() for size in sizes.get(mark, ())}
        wanted = {size for size in wanted if size <= own.size}
        beginnings = reader.hashes(candidate, wanted).by_size
        for other in (other for size in wanted for other in by_hash.get(beginnings[size], ())):
            if other.content not in judged:
                judged.add(other.content)
                is_whole = hashes[other.content].size == own.size
                relation = Relation.SAME if is_whole else Relation.BEGINNING
                yield other.file.path, Duplicate(candidate.file.path, relation)


def _note_joined(
    files: list[Candidate], duplicates: dict[str, Duplicate], reader: "RowReader", may_grow: bool
) -> None:
    """Search the files that may be concatenations for other files, and update `duplicates`."""
    rows, relied_on = {file.file.path: file.rows for file in files}, set[str]()
    for whole in _possible_wholes(files, duplicates, may_grow):
        path = whole.file.path
        if path in duplicates or path in relied_on:
            continue
        others = [file for file in files if file.file.path not in duplicates and file is not whole]
        others = [file for file in others if may_grow or file.rows < whole.rows]
        if not others:
            continue
        beginning = Duplicate(path, Relation.BEGINNING)
        beginnings = [file for file in files if duplicates.get(file.file.path) == beginning]
        others += sorted(beginnings, key=lambda file: file.rows)[-1:]
        runs = reader.runs(whole, others)
        parts = telling_runs(runs, may_grow)
        outcome = duplicates_by_runs(path, rows, parts)
        if path in outcome:  # its longest beginning now counts, in its place
            relied_on.update(parts)
            if beginnings and others[-1].file.path in parts:
                del duplicates[others[-1].file.path]
        duplicates |= outcome | parts_within_parts(runs, parts)


def _possible_wholes(
    files: list[Candidate], duplicates: dict[str, Duplicate], may_grow: bool
) -> list[Candidate]:
    """Return, largest first, the files that start as another does, or alone are named like a whole."""
    begun = {twin.original for twin in duplicates.values() if twin.relation is Relation.BEGINNING}
    counted = [file for file in files if file.file.path not in duplicates]
    named = [file for file in counted if NAME_OF_A_WHOLE.search(os.path.basename(file.file.path))]
    first_lines = Counter(file.marks[0] for file in counted)
    wholes = (
        file
        for file in counted
        if file.file.path in begun
        or [file] == named
        or (may_grow and first_lines[file.marks[0]] == 2)  # its first part has grown since
    )
    return sorted(wholes, key=lambda file: -file.rows)


class RowReader:
    """Hashes the rows of candidates, and stores the hashes while the files remain candidates."""

    def __init__(self, run: Run, ledger: Ledger, streams: Streams) -> None:
        self.run, self.scan, self.streams = run, ledger.scan, streams
        self.path = run.workspace.state / "forecasts" / f"{self.scan.key}.{self.scan.dataset}.rows"
        self.stored = read_record(self.path) or {}
        self.used: dict[str, RowHashes] = {}
        self.used_runs: dict[str, dict[str, LineRun]] = {}  # by the digest of what was compared
        self.has_read = False

    def hashes(self, candidate: Candidate, sizes: set[int]) -> "RowHashes":
        from tallyflow.scan.same_rows import RowHashes, row_hashes

        content, run = candidate.content, self.run
        if content in self.stored and content not in self.used:
            size, may_be_cut, by_size = self.stored[content]
            self.used[content] = RowHashes(size, may_be_cut, {int(n): by_size[n] for n in by_size})
        known = self.used.get(content)
        if not known or not sizes <= known.by_size.keys():
            collector = self._collector()
            wanted = sizes.union(known.by_size if known else ())
            hashes = row_hashes(candidate.file, content, collector, wanted, run.root, self.streams)
            self.used[content], self.has_read = hashes, True
        return self.used[content]

    def runs(self, whole: Candidate, parts: list[Candidate]) -> dict[str, "LineRun"]:
        """Return the run of lines that each part has in the whole, by path, if it has any."""
        from tallyflow.scan.line_runs import LineRun

        key = digest(whole.content, sorted(part.content for part in parts))
        if key in self.stored:
            runs = {content: LineRun(*fields) for content, fields in self.stored[key].items()}
        else:
            runs, self.has_read = dict(self._found_runs(whole, parts)), True
        self.used_runs[key] = runs
        return {part.file.path: runs[part.content] for part in parts if part.content in runs}

    def _found_runs(
        self, whole: Candidate, parts: list[Candidate]
    ) -> Iterator[tuple[str, "LineRun"]]:
        from tallyflow.scan.line_runs import marks_among, run_of
        from tallyflow.scan.same_rows import line_hashes

        reading = self._collector(), self.run.root, self.streams
        lines = line_hashes(whole.file, whole.content, *reading)
        held = marks_among(lines, [part.marks[0] for part in parts])
        parts = [part for part in parts if part.marks[0] in held]
        if [part.marks[0] for part in parts] == whole.marks[:1]:
            return  # its beginning alone has been compared already
        for part in sorted(parts, key=lambda part: (part.file.stored, part.file.offset)):
            if run := run_of(line_hashes(part.file, part.content, *reading), lines):
                yield part.content, run

    def _collector(self) -> "RowCollector":
        from tallyflow.scan.row_sink import RowCollector

        self.run.load_kernels()
        collector = collector_of(self.scan, self.run.root)
        assert isinstance(collector, RowCollector)
        return collector

    def save(self) -> None:
        if self.has_read:
            write_record(self.path, self.used | self.used_runs)
