"""Filters one file's blocks for one scan, hands the rows to its output, and counts them."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.batch import Batch
from tallyflow.formats.malformed import describe_malformed
from tallyflow.formats.notable_rows import NotableRows
from tallyflow.formats.parser import Header, Needs, OpenFile, Position
from tallyflow.formats.rules import rules_of
from tallyflow.kernels.text import offsets
from tallyflow.plan.nodes import Aggregate, Project
from tallyflow.plan.scan import Scan
from tallyflow.scan.columns import Ref
from tallyflow.scan.file_columns import FileColumns, refuse_twins
from tallyflow.scan.file_types import FileTypes, WrongGuessError
from tallyflow.scan.line_sets import ListedLines
from tallyflow.scan.marks_in_text import MarksInText
from tallyflow.scan.query import Query, Stage
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import BatchSink, Collector, Destination
from tallyflow.scan.skipping import BlockSkipper
from tallyflow.sources.path_columns import path_columns
from tallyflow.store.files import digest
from tallyflow.store.partials import LISTED_REJECTS, LISTED_SKIPS, Partial

EXAMPLES = 3


class Aggregator(ABC):
    """Makes a scan's output from one file's matching rows."""

    def start(self, file: FileColumns, added: list[str]) -> None:  # noqa: B027
        """Learn the file's columns. `added` has those of the lookups and the derived ones."""

    @abstractmethod
    def resume(self, earlier: Partial) -> None:
        """Take over what was stored before the file grew. A small last part is taken in, so that parts stay few."""

    @abstractmethod
    def add(self, turn: int, rows: Selection) -> None:
        """Take a block's rows. Several threads call this at once; `turn` gives the blocks' order."""

    @abstractmethod
    def finish(self, partial: Partial) -> None: ...


class RowCollector(Collector):
    """Runs a scan that reads rows. It opens a `RowSink` with a new aggregator for each file."""

    def __init__(
        self, scan: Scan, root: Path, new_aggregator: Callable[[Destination], Aggregator]
    ) -> None:
        self.scan, self.new_aggregator, self.query = scan, new_aggregator, Query(scan, root)
        self.literals = self.query.literals

    def needs(self, path: str) -> Needs:
        return self.query.needs(path, path_columns(path, self.scan.reading.from_path))

    def open(self, destination: Destination) -> "RowSink":
        return RowSink(self.query, self.new_aggregator(destination), destination)


class RowSink(BatchSink):
    """Takes one file's batches: finds their types, applies the conditions and feeds an aggregator."""

    def __init__(self, query: Query, aggregator: Aggregator, destination: Destination) -> None:
        self.query, self.aggregator = query, aggregator
        self.partial, self.sampled = destination.partial, destination.is_sample
        self.types, self.rules = FileTypes(destination.guess), rules_of(query.dataset)
        self.of_path = path_columns(destination.path, query.dataset.from_path)
        self.needs = query.needs(destination.path, self.of_path)
        if earlier := destination.earlier:
            self.needs = replace(self.needs, start=Position(*earlier.bookmark["end"]))
        self.earlier, self.has_open_quote = earlier, False
        self.lock = threading.Lock()
        self.missing, self.emptied, self.unmatched = Counter[str](), Counter[str](), Counter[str]()
        self.skips: list[tuple[int, int, str]] = []  # turn, place in the block, text
        self.notable = NotableRows()
        self.stages = query.stages
        chooses_lines = destination.listed_lines or query.output.takes_listed_lines
        self.listed_lines = ListedLines(destination.listed_lines) if chooses_lines else None

    def start(self, header: Header) -> None:
        query, partial = self.query, self.partial
        self.file = FileColumns(
            header, query.source_columns, query.columns, self.of_path, self.types
        )
        self.file.tolerate(query.output.tolerated_columns(), self.of_path)
        self.aggregator.start(self.file, query.added_columns)
        self.marks = MarksInText(self.file, query.output.takes_all_columns())
        self.outputs = query.outputs
        if query.output.takes_all_columns():
            self._take_all_columns(header)
        self.skipper = BlockSkipper(self.stages[0], self.file, query.read_as_times)
        partial.lines.skipped = list(header.skipped[:LISTED_SKIPS])
        partial.lines.row_name = header.row_name if header.row_name != "line" else ""
        partial.counts.skipped = len(header.skipped)
        partial.format_facts = header.facts
        if self.earlier:
            self._resume(self.earlier)

    def _resume(self, earlier: Partial) -> None:
        """Return to the state in which the earlier scan reached the end of the file."""
        partial, bookmark = self.partial, earlier.bookmark
        partial.counts = replace(
            earlier.counts, prefiltered=earlier.counts.prefiltered or partial.counts.prefiltered
        )
        partial.lines.rejects, partial.format_facts = earlier.lines.rejects, bookmark["facts"]
        self.skips = [(-1, place, text) for place, text in enumerate(bookmark["skips"])]
        self.missing.update(bookmark["missing"])
        self.emptied.update(earlier.columns.emptied)
        self.unmatched.update(earlier.columns.unmatched)
        self.notable = NotableRows.from_json(bookmark["notable"])
        self.types.resume(earlier.columns)
        self.marks.resume(earlier.columns)
        self.file.resume(bookmark["columns"])
        self.aggregator.resume(earlier)

    def _bookmark(self, end: Position | None) -> dict[str, Any] | None:
        """Return what `_resume` needs beside the partial; None if more lines could change earlier rows."""
        rejects = self.partial.lines.rejects
        # A last line is parsed in spite of the prefilter, and a last reject may be a footer.
        is_judged_as_last = self.partial.counts.prefiltered or self.notable.first
        ends_in_reject = end and rejects and rejects[-1].line == end.line - 1
        if not end or self.has_open_quote or (ends_in_reject and is_judged_as_last):
            return None
        return {
            "end": end,
            "facts": self.partial.format_facts,
            "skips": [text for _, _, text in self.skips],
            "missing": dict(self.missing),
            "notable": self.notable.to_json(),
            "columns": self.file.to_json(),
        }

    def _take_all_columns(self, header: Header) -> None:
        columns, last = self.query.columns, self.stages[-1]
        if header.rows_name_columns:
            refuse_twins(set(header.columns))
        own = [columns.ref_of_own(name) for name in header.columns]
        own = [ref for ref in own if not ref.is_added]
        if self.query.output.reads_time() and "time" in self.file.offered:
            own.append(columns.ref("time"))
        self.outputs = [*self.outputs, *own]
        if self.query.output.types_all_columns() or columns.missing_numbers:
            typed = list[Ref](
                dict.fromkeys([*last.typed, *(ref for ref in own if not ref.is_added)])
            )
            self.stages = [
                *self.stages[:-1],
                Stage(last.name, last.conditions, typed),
            ]

    @property
    def is_done(self) -> bool:
        """Tell whether a fault makes further blocks useless. After a guess, their types are still needed."""
        return bool(self.fault) and not self.types.assumed

    def take(self, turn: int, batch: Batch) -> None:
        if self.is_done:
            return
        rows = Selection(self.query.columns, self.file, batch)
        try:
            self._take(turn, batch, rows)
        finally:
            rows.release()

    def _take(self, turn: int, batch: Batch, rows: Selection) -> None:
        try:
            if self.listed_lines:
                is_listed = self.listed_lines.contains(rows.lines())
                rows.keep(is_listed == self.query.output.takes_listed_lines)
            if self.skipper.rules_out(batch):
                rows.index = offsets(0)
            else:
                rows.types.observe_dates(self.query.read_as_times)
                self._filter(rows)
            if self.fault or self.types.abandoned:
                return
            rows.prepare(self.outputs)
            self._note_added_types(rows)
            self.aggregator.add(turn, rows)
            self.file.note(batch)
        except WrongGuessError:
            return
        except TallyError as error:
            self.fault = self.fault or error
            return
        batch.suspect_count()  # the search needs no lock
        with self.lock:
            self._count(turn, batch, rows)
            self.notable.add(turn, batch, rows.index)
            if isinstance(self.query.output, Aggregate | Project):
                self.marks.add(batch)

    def _note_added_types(self, rows: Selection) -> None:
        """Note the type of each added column that is handed on, unless its expression tells it."""
        columns = self.query.columns
        for ref in self.query.typed_outputs.values():
            if ref.is_added and (
                ref.is_time or columns.declared_kind(ref) or not columns.added[ref.name].is_computed
            ):
                rows.types.of_cells(ref)

    def _filter(self, rows: Selection) -> None:
        """Apply each `where`. Once the rows are of no more use, only their types are still found."""
        for number, stage in enumerate(self.stages):
            if number:
                rows.forget_columns()
            rows.types.observe(stage.typed, stage.name)
            if stage is self.stages[-1] and (self.fault or self.types.abandoned):
                return
            for condition in stage.conditions:
                condition.apply(rows)
            rows.prepare(ref for test in stage.conditions for ref in test.inputs if not ref.is_time)
            if not (number or self.listed_lines):
                self.skipper.learn(rows)

    def finish(self, file: OpenFile) -> None:
        partial, notes, header = self.partial, self.partial.columns, self.file.header
        names = () if header.rows_name_columns else header.columns
        own_opening = [digest(*map(normalize_name, names)), *file.opening()]
        partial.opening = self.earlier.opening if self.earlier else own_opening
        if self.types.abandoned:  # as a fault, the rows that it gave up can never be published
            raise TallyError("its columns do not have the types that were guessed. Run again.")
        partial.format_facts = self.rules.final_facts(partial.format_facts, self.query.dataset)
        partial.bookmark = self._bookmark(file.end())
        if self.is_other_format():
            raise WrongSettingError(describe_malformed(partial, self.query.dataset))
        partial.lines.skipped += [text for _, _, text in self.skips]
        self.file.write_into(notes, self.missing)
        self.marks.write_into(notes)
        notes.type_keys = {
            n: ref.key for n, ref in self.query.typed_outputs.items() if n != ref.key
        }
        notes.emptied, notes.unmatched = dict(+self.emptied), dict(+self.unmatched)
        if file.footer and not file.source.cut_short:
            file.footer.judge(self.query.dataset, partial, self.notable)
        self.aggregator.finish(partial)

    def note_types(self, partial: Partial) -> None:
        self.types.write_into(partial.columns)

    def is_other_format(self) -> bool:
        return self.rules.is_other_format(self.partial.counts, self.query.dataset)

    def _count(self, turn: int, batch: Batch, rows: Selection) -> None:
        partial, counts = self.partial, self.partial.counts
        for total, more in (
            (self.missing, rows.missing),
            (self.emptied, rows.emptied),
            (self.unmatched, rows.unmatched),
        ):
            if more:
                total.update(more)
        self.has_open_quote |= batch.has_open_quote
        counts.read += batch.read + batch.unparsed
        counts.parsed += batch.read
        counts.empty += batch.empty
        counts.matched += len(rows) + rows.unkeyed
        counts.unkeyed += rows.unkeyed
        counts.malformed += batch.rejections.count
        counts.rejected += batch.rejections.count + rows.rejections.count
        if listed := batch.rejections.listed + rows.rejections.listed:
            partial.lines.rejects = sorted(partial.lines.rejects + listed)[:LISTED_REJECTS]
        if batch.skipped_count:
            skips = [(turn, n, text) for n, text in enumerate(batch.skipped)]
            self.skips = sorted(self.skips + skips)[:LISTED_SKIPS]
            counts.skipped += batch.skipped_count
        if self.sampled and not partial.lines.examples:
            partial.lines.examples = batch.texts(rows.rows()[:EXAMPLES])
        partial.format_facts = self.rules.joined_facts(
            partial.format_facts, batch, self.query.dataset, self.needs
        )
