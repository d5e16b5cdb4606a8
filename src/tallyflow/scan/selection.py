"""Gives the rows of one block that a scan still wants, as text, numbers or times."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError, shorten
from tallyflow.formats.batch import Batch, Rejections, RowNumbers
from tallyflow.kernels.codes import ABSENT, Integers, Mask, Offsets
from tallyflow.kernels.text import Text
from tallyflow.scan.block_types import BlockTypes
from tallyflow.scan.built_columns import BuiltColumns
from tallyflow.scan.columns import AddedColumn, Columns, Ref
from tallyflow.scan.file_columns import FileColumns
from tallyflow.store.partials import LISTED_REJECTS
from tallyflow.values import arrow_columns, times
from tallyflow.values.cells import Cells, CellSource, as_people_see_it
from tallyflow.values.numbers import NumberColumn
from tallyflow.values.resemblance import resemblance_of
from tallyflow.values.times import Times
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import CLOCKS, NUMERIC, TEMPORAL, Side

NameOrRef = str | Ref


class RowColumn(AddedColumn, ABC):
    """Works out an added column for the rows of a block."""

    @abstractmethod
    def source(self, rows: "Selection") -> CellSource:
        """Work the column out for the rows, whose inputs are ready. Rows may be rejected."""


class Selection:
    """Holds the rows of a block that are still wanted, and gives their columns.

    Columns are built when first asked for, and shrink together as rows are dropped.
    `prepare`, `numbers` and `times` drop the rows that they reject, so a caller asks for those first.
    """

    def __init__(self, columns: Columns, file: FileColumns, batch: Batch) -> None:
        self.columns, self.file, self.batch = columns, file, batch
        self.types = BlockTypes(file, self.cells)
        self.rejections = Rejections()
        self.rejected_lines: list[Integers] = []  # all, where `rejections` lists the first
        self.missing = Counter[str]()  # cells whose text stands for no value
        self.emptied = Counter[str]()  # cells that try_cast could not read
        self.unmatched = Counter[str]()  # rows, by the lookup that lacks their key
        self.unkeyed = 0
        self.index: RowNumbers = None
        self.built = BuiltColumns()
        self._sources: dict[str, CellSource] = {}  # of the added columns
        self._fitted: set[Ref] = set()

    def __len__(self) -> int:
        return len(self.batch if self.index is None else self.index)

    def rows(self) -> Offsets:
        """Return the rows' numbers in the batch."""
        return np.arange(len(self.batch), dtype=np.uint32) if self.index is None else self.index

    def lines(self) -> Integers:
        """Return the rows' lines in the file."""
        return self.batch.lines(self.rows()).astype(np.int64)

    def keep(self, mask: Mask) -> None:
        if not mask.all():
            kept = np.flatnonzero(mask)
            self.index = kept.astype(np.uint32) if self.index is None else self.index.take(kept)
            self.built.keep(kept)

    def forget_columns(self) -> None:
        """Build each column anew when it is next asked for, since its type may now be another."""
        self.built, self._sources = BuiltColumns(), {}

    def release(self) -> None:
        """Break the reference cycles, so that the block is freed without waiting for garbage collection."""
        self.forget_columns()
        del self.types

    def ref(self, name: NameOrRef) -> Ref:
        return name if isinstance(name, Ref) else self.columns.ref(name)

    def prepare(self, names: Iterable[NameOrRef]) -> None:
        """Work out the added columns among `names`, and reject what does not fit a declared type."""
        for ref in map(self.ref, names):
            if ref.is_added:
                self._added(ref)
            if ref not in self._fitted and (ref.is_time or self.columns.dataset.types):
                self._fitted.add(ref)
                self._reject_what_does_not_fit(ref)

    # Text.

    def written(self, name: NameOrRef) -> Text:
        """Return the cells as the file has them, but for the dataset's marks of a missing value."""
        ref = self.ref(name)
        if ref.is_added:
            return self._added(ref).text()
        if not self.columns.missing or self.file.numbers_lines(ref):
            return self.unmarked(ref)
        if (key := ("written", ref.name)) not in self.built:
            cells = self.unmarked(ref)
            marked = self.columns.missing.contains(cells.trimmed()) | self._equals_a_missing_number(
                ref
            )
            self.missing[self.columns.spelling.get(ref.name, ref.name)] += int(marked.sum())
            self.built[key] = cells.emptied(marked)
        text: Text = self.built[key]
        return text

    def text(self, name: NameOrRef) -> Text:
        """Return the cells as they are compared and grouped."""
        ref = self.ref(name)
        if ref.is_added or not self.columns.dataset.trim:
            return self.written(ref)
        if (key := ("text", ref.name)) not in self.built:
            self.built[key] = as_people_see_it(self.written(ref))
        text: Text = self.built[key]
        return text

    def text_of(self, ref: Ref, chosen: np.ndarray[Any, Any] | None) -> Text:
        """Return the cells as `text` does, of the `chosen` rows or else of all. The others are not trimmed."""
        if chosen is None:
            return self.text(ref)
        if self._is_as_stored(ref) and ("unmarked", ref.name) not in self.built:
            rows = chosen.astype(np.uint32) if self.index is None else self.index[chosen]
            cells = self.batch.column(self.file.locate(ref.name), rows)
        else:
            cells = self.written(ref)[chosen]
        return as_people_see_it(cells) if self.columns.dataset.trim and not ref.is_added else cells

    def unmarked(self, ref: Ref) -> Text:
        """Return a column of the file or of its path, with any marks of a missing value still in it."""
        if (key := ("unmarked", ref.name)) not in self.built:
            if self.file.numbers_lines(ref):
                self.built[key] = arrow_columns.as_text(fixed_array(pa.int64(), self.lines()))
            elif (constant := self.file.constants.get(ref.name)) is not None:
                self.built[key] = Text.repeated(constant, len(self))
            else:
                self.built[key] = self.batch.column(self.file.locate(ref.name), self.index)
        text: Text = self.built[key]
        return text

    def _equals_a_missing_number(self, ref: Ref) -> Mask | bool:
        marks = self.columns.missing_numbers
        if not marks or not self.types.holds_numbers(ref._replace(is_time=False)):
            return False
        numbers, _ = self.file.notation(ref).number_reader(ref.name).read(self.unmarked(ref))
        equal: Mask = marks.find(numbers.numbers) != ABSENT
        return equal

    def as_keys(self, cells: Text) -> Text:
        """Return cells that are equal only where the scan takes them for one value."""
        return cells.with_empty_strings_apart() if self.columns.has_empty_text else cells

    def sql_text(self, ref: Ref, chosen: np.ndarray[Any, Any] | None = None) -> pa.Array:
        """Return a column's text as SQL sees it. An empty cell is NULL, unless it is an empty string."""
        may_be_null = ref.name not in self.columns.dataset.traits.never_null
        return self.text_of(ref, chosen).to_arrow(may_be_null, self.columns.has_empty_text)

    def note_order(self, refs: list[Ref], literals: tuple[str, ...], side: Side) -> None:
        """Note which values the columns resemble that are sorted as text, unless they are declared text."""
        judged = [ref for ref in refs if not self._is_declared_text(ref)]
        name = " or ".join(self.columns.spelling.get(ref.name, ref.name) for ref in judged)
        for ref in judged:
            resemblance = resemblance_of(self.text(ref).to_arrow()).beside(literals)
            self.file.types.observe_order(name, side, resemblance)

    def _is_declared_text(self, ref: Ref) -> bool:
        own = self.columns.added[ref.name].own_type() if ref.is_added else self.file.own_type(ref)
        return self.columns.declared_kind(ref) == "text" or bool(own and own.declared)

    # Values.

    def cells(self, name: NameOrRef, purpose: str = "cells") -> Cells:
        """Return the column, to be read without rejects. Each `purpose` keeps its own doubts."""
        ref = self.ref(name)
        inferred = self.types.inferred_patterns(ref) if purpose == "cells" else ()
        if (key := (purpose, ref)) not in self.built or (inferred and not self.built[key].patterns):
            source = self._source(ref, purpose)
            notation = self.file.notation(ref, source.is_plain)
            reader = self.file.number_reader(ref, purpose, notation)
            self.built[key] = Cells(source, reader, notation.patterns or inferred)
        cells: Cells = self.built[key]
        return cells

    def typed_cells(self, ref: Ref) -> Cells:
        """Return a column to be read in its type. The cells that gave the type are reused where possible."""
        is_read = ("typing", ref) in self.built and not self.columns.missing_numbers
        is_read = is_read and not self.columns.declared_kind(ref) and not ref.is_time
        is_read = is_read and not self.types.inferred_patterns(ref)
        self.file.typed.add(ref)
        return self.cells(ref, "typing" if is_read else "cells")

    def numbers(self, name: NameOrRef, may_be_infinite: bool = False) -> NumberColumn:
        """Return a column's numbers, and reject the rows whose cells hold none."""
        ref = self.ref(name)
        self.prepare([ref])
        numbers, unfit = self.cells(ref).numbers()
        if doubt := self.cells(ref).reader.doubt:
            raise TallyError(doubt)
        if may_be_infinite and (infinite := self.cells(ref).infinities()) is not None:
            unfit = None if unfit is None else unfit & (infinite == 0)
        if self._reject_cells(unfit, ref, "is not a number"):
            return self.cells(ref).numbers()[0]
        return numbers

    def times(self, name: NameOrRef = "time") -> Integers:
        """Return a column's times, and reject the rows whose cells hold none."""
        ref = self.ref(name)
        if ref.is_added:
            self._added(ref)
        is_new = not self.cells(ref).has_times
        values, unfit, missing, _ = self.cells(ref).times()
        if is_new and missing:
            self.missing[self.columns.spelling.get(ref.name, ref.name)] += missing
        if self._reject_cells(unfit, ref, times.why_unread(list(self.cells(ref).patterns))):
            return self.cells(ref).times().values
        return values

    def _source(self, ref: Ref, purpose: str) -> CellSource:
        if ref.is_added:
            return self._added(ref)
        if purpose == "typing" and self.columns.missing_numbers:
            return self._marked_source(ref, lambda: self._without_written_marks(ref))
        if not self._is_as_stored(ref):
            return self._marked_source(ref, lambda: self.text(ref))
        located = self.file.locate(ref.name)
        return CellSource(
            lambda: self.written(ref),
            lambda: self.batch.array(located, self.index),
            lambda: self.batch.times(located, self.index),
            patterned_times=lambda patterns, read: self._shared_times((located, patterns), read),
        )

    def _shared_times(self, key: tuple[str, tuple[str, ...]], read: Callable[[], Times]) -> Times:
        """Return the rows' times, from an earlier reading of the whole block if there was one."""
        known = self.batch.patterned_times.get(key)
        if self.index is not None:  # a count of missing cells holds only for all rows
            return known.of_rows(self.index) if known and not known.missing else read()
        if not known:
            known = self.batch.patterned_times[key] = read()
            known.values.flags.writeable = False
        return known

    def _marked_source(self, ref: Ref, text: Callable[[], Text]) -> CellSource:
        """Return a column in which a stored value is null wherever its `text` has been emptied."""
        if ref.name in self.file.constants:
            return CellSource(text)

        def array() -> pa.Array | None:
            if (stored := self.batch.array(self.file.locate(ref.name), self.index)) is None:
                return None
            return stored.take(fixed_array(pa.int64(), np.arange(len(stored)), text().filled()))

        return CellSource(text, array)

    def _without_written_marks(self, ref: Ref) -> Text:
        """Return the cells with only the literal marks of `missing` emptied, for finding their type.

        The type then decides whether equal numbers in other spellings are missing too.
        """
        cells = self.unmarked(ref)
        assert self.columns.missing
        return cells.emptied(self.columns.missing.contains(cells.trimmed()))

    def _is_as_stored(self, ref: Ref) -> bool:
        is_marked = self.columns.missing and ref.name not in self.file.header.computed
        return not (ref.is_added or is_marked or ref.name in self.file.constants)

    def _added(self, ref: Ref) -> CellSource:
        if ref.name not in self._sources:
            column = self.columns.added[ref.name]
            assert isinstance(column, RowColumn)
            self.prepare(column.inputs)
            self._sources[ref.name] = column.source(self)
        return self._sources[ref.name]

    # Rejects.

    def _reject_what_does_not_fit(self, ref: Ref) -> None:
        kind = self.columns.declared_kind(ref)
        if ref.is_time or kind in TEMPORAL:
            self.times(ref)
        elif kind in CLOCKS:
            problem = "is not a time of day" if kind == "time" else "is not a duration, as 36:00:00"
            self._reject_cells(self.cells(ref).clock_misfits(kind), ref, problem)
        elif kind == "boolean":
            self._reject_cells(self.cells(ref).truths()[2], ref, "is neither true nor false")
        elif kind in NUMERIC:
            numbers = self.numbers(ref, may_be_infinite=kind == "float").numbers
            if kind == "integer" and numbers.places.max(initial=0):
                self._reject_cells(
                    numbers.without_trailing_zeros().places > 0, ref, "is not a whole number"
                )

    def _reject_cells(self, unfit: Mask | None, ref: Ref, problem: str) -> bool:
        if unfit is None or not unfit.any():
            return False
        self.reject(unfit, self.columns.spelling.get(ref.name, ref.name), self.text(ref), problem)
        return True

    def reject(self, unfit: Mask, column: str, cells: Text, problem: str) -> None:
        """Drop the rows as rejects, for the `problem` that their `cells` have."""
        rows, values = self.rows()[unfit], cells[unfit]
        # A line that gives several rows is one reject.
        lines, first = np.unique(self.batch.lines(rows), return_index=True)
        self.rejected_lines.append(lines.astype(np.int64))
        texts = self.batch.texts(rows[first[:LISTED_REJECTS]])
        self.rejections.add(
            len(lines),
            list(zip(lines[:LISTED_REJECTS].tolist(), texts, strict=True)),
            lambda n: f"{column} {shorten(values.shown(int(first[n])), 40)!r} {problem}",
        )
        self.keep(~unfit)
