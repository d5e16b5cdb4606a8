"""The types of one block's columns: what its cells fit, and what the dataset's are guessed to be."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from tallyflow.errors import TallyError
from tallyflow.scan.columns import Ref
from tallyflow.values import inference
from tallyflow.values.cells import Cells
from tallyflow.values.nested import nested_type
from tallyflow.values.types import (
    DECLARED_TEXT,
    NUMERIC,
    TEMPORAL,
    TEXT,
    ColumnType,
    Side,
    TextOrder,
)

if TYPE_CHECKING:
    from tallyflow.scan.selection import Selection

BEFORE_WHERE = " (before the dataset's where)"


class BlockTypes:
    """The dataset's `where` sees the types of all rows, and a job those of the rows that it keeps."""

    def __init__(self, rows: Selection) -> None:
        self.rows, self.stage = rows, ""
        self.found: dict[Ref, ColumnType] = {}

    def observe(self, refs: list[Ref], ordered: set[Ref], stage: str) -> None:
        """Find the types of the rows that are left, and of the `ordered` columns their order too."""
        self.stage, self.found, types = stage, {}, self.rows.file.types
        for ref in refs:
            found = self._type_of_cells(ref, types.so_far(ref.key + stage))
            may_mislead = ref in ordered and not found.declared and not ref.is_time
            if may_mislead and not types.assume_values(ref.key + stage, found):
                found = replace(found, order=self._order_of(ref))
            self.found[ref] = found
            types.observe(ref.key + stage, found)

    def _order_of(self, ref: Ref) -> TextOrder:
        return inference.order_of(self.rows.cells(ref, "typing").text())

    def _type_of_cells(self, ref: Ref, so_far: ColumnType) -> ColumnType:
        rows = self.rows
        kind = rows.columns.declared_kind(ref)
        if kind == "text":
            return DECLARED_TEXT
        if not kind and (nested := self._nested_type(ref, so_far)):
            return nested
        own = rows.columns.added[ref.name].own_type() if ref.is_added else rows.file.own_type(ref)
        if own and not kind and (not ref.is_time or own.kind in TEMPORAL):
            return own
        if so_far.kind == "text" and not kind:
            return TEXT
        cells = rows.cells(ref, "typing")
        if kind or ref.is_time:
            return _as_declared(cells, kind)
        found = inference.type_of(cells, so_far)
        if ref.name in rows.file.header.numeric and not ref.is_added:
            return replace(found, plain=True, kind="float" if found.kind == "text" else found.kind)
        return found

    def _nested_type(self, ref: Ref, so_far: ColumnType) -> ColumnType | None:
        """Return the type of JSON cells. It takes long to find, so only for a scan in which SQL sees it."""
        rows, header = self.rows, self.rows.file.header
        may_nest = header.rows_name_columns or ref.name in header.nested
        is_open = so_far.is_nested or so_far.kind == "empty"
        if not (may_nest and is_open and rows.columns.runs_sql) or ref != Ref(ref.name):
            return None
        return nested_type(rows.cells(ref, "typing").text(), header.nested.get(ref.name))

    def of(self, ref: Ref, whole: bool) -> ColumnType:
        """Return a column's type. Only if `whole` are its places and width those of the whole dataset."""
        found, types = self.of_cells(ref), self.rows.file.types
        guessed = types.assume(ref.key + self.stage, "family", found)
        if guessed.doubt and guessed.kind in NUMERIC:
            raise TallyError(guessed.doubt)
        if not (guessed.is_exact_number or (guessed.is_nested and whole)):
            return guessed
        if whole:
            return types.assume(ref.key + self.stage, "sql", found)
        return found if found.is_exact_number else ColumnType("integer")

    def is_in_doubt(self, ref: Ref) -> bool:
        """Tell whether the column's numbers can be read in two ways, so that it stays text."""
        if ref.is_added and self.rows.columns.added[ref.name].own_type():
            return False
        guessed = self.rows.file.types.assume(ref.key + self.stage, "family", self.of_cells(ref))
        return guessed.family == "doubtful"

    def holds_numbers(self, ref: Ref) -> bool:
        if kind := self.rows.columns.declared_kind(ref):
            return kind in NUMERIC
        if ref.is_added:
            column = self.rows.columns.added[ref.name]
            return (column.own_type() or column.type_in(self.rows)).kind in NUMERIC
        return ref in self.found and self.of(ref, whole=False).kind in NUMERIC

    def misleading_order(self, ref: Ref, side: Side) -> ColumnType | None:
        guessed = self.rows.file.types.assume(ref.key + self.stage, side, self.of_cells(ref))
        return guessed if not guessed.declared and guessed.order.misleads(side) else None

    def of_cells(self, ref: Ref) -> ColumnType:
        """Return the type that the block's cells fit."""
        if ref not in self.found:  # a column that is worked out for the wanted rows alone
            self.found[ref] = self._type_of_cells(ref, ColumnType())
            self.rows.file.types.observe(ref.key + self.stage, self.found[ref])
        return self.found[ref]


def _as_declared(cells: Cells, kind: str | None) -> ColumnType:
    """Return the type of the cells that fit a declared kind, or without one, that are times."""
    if kind == "boolean":
        return ColumnType("boolean")
    if kind in NUMERIC:
        found = replace(inference.number_type(cells.numbers()[0]), doubt=cells.reader.doubt)
        if kind == "integer":
            found = replace(found.as_kind("integer"), places=0)
        return found.join(ColumnType(kind))
    if kind == "date":
        return ColumnType("date")
    found = inference.time_type(cells)
    return found.join(ColumnType("timestamp" if kind else "date"))
