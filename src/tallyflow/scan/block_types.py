"""Finds the types that one block's cells fit, and checks them against the dataset's guess."""

from collections.abc import Callable
from dataclasses import replace

from tallyflow.errors import TallyError
from tallyflow.scan.columns import AS_DATES, AS_NUMBERS, AS_TIMES, Ref, TypeSource
from tallyflow.scan.file_columns import FileColumns
from tallyflow.values import date_patterns, inference
from tallyflow.values.cells import Cells
from tallyflow.values.nested import nested_type
from tallyflow.values.types import (
    BLANK,
    DECLARED_TEXT,
    MIXED,
    NUMERIC,
    TEMPORAL,
    TEXT,
    ColumnType,
    Kind,
)

BEFORE_WHERE = " (before the dataset's where)"


class BlockTypes(TypeSource):
    """Answers questions about columns from a block's cells, and from the guess that they must fit.

    The dataset's `where` sees the types of all rows, and a job those of the rows that it keeps.
    """

    def __init__(self, file: FileColumns, cells: Callable[[Ref, str], Cells]) -> None:
        super().__init__(file.columns, {})
        self.file, self.cells, self.stage = file, cells, ""
        self.observed: dict[Ref, ColumnType] = {}
        self.dates: dict[str, ColumnType] = {}  # see `observe_dates`; by column

    def observe(self, refs: list[Ref], stage: str) -> None:
        """Find the types of the rows that are left."""
        self.stage, self.observed = stage, {}
        for ref in refs:
            self.observed[ref] = self._type_of_cells(ref, self.file.types.so_far(ref.key + stage))
            self.file.types.observe(ref.key + stage, self.observed[ref])

    def observe_dates(self, refs: list[Ref]) -> None:
        """Find which patterns fit the dates such as 30.05.2024, in columns that will be read as times."""
        for ref in filter(self.file.may_infer_pattern, refs):
            dates = date_patterns.type_of_the_dates_among(self.cells(Ref(ref.name), "typing"))
            if dates != BLANK:
                self.dates[ref.name] = dates
                self.file.types.observe(ref.name + AS_DATES, dates)

    def inferred_patterns(self, ref: Ref) -> tuple[str, ...]:
        """Return the patterns that the column's dates are guessed to have, if this block has such dates."""
        types = self.file.types
        if not ref.is_added and (dates := self.dates.get(ref.name)):
            unguessed = ColumnType("timestamp")
            guessed = types.assume(ref.name + AS_DATES, "family", dates, unguessed)
            patterns = date_patterns.patterns_of(guessed)
            return (*patterns, "iso") if patterns else ()
        if (in_hand := self.observed.get(ref)) and in_hand.date_patterns:
            return date_patterns.patterns_of(types.assume(ref.key + self.stage, "family", in_hand))
        return ()

    def _type_of_cells(self, ref: Ref, so_far: ColumnType) -> ColumnType:
        kind = self.columns.declared_kind(ref)
        if kind == "text":
            return DECLARED_TEXT
        if not kind and (nested := self._nested_type(ref, so_far)):
            return nested
        own = self.columns.added[ref.name].own_type() if ref.is_added else self.file.own_type(ref)
        if not (own or kind or ref.is_added):
            own = inference.stored_type(self.cells(ref, "typing"), so_far)
        if own and not kind and (not ref.is_time or own.kind in TEMPORAL):
            return replace(own, may_round=True) if ref.is_time else own
        if so_far.kind == "text" and not kind:
            return TEXT
        cells = self.cells(ref, "typing")
        if kind or ref.is_time:
            return inference.declared_type(cells, kind)
        may_infer = self.file.may_infer_pattern(ref)
        inferred = date_patterns.patterned_type(cells, so_far) if may_infer else None
        inferred = inferred or inference.type_of(cells, so_far)
        if inferred.kind == "text":
            self.file.types.strays.setdefault(ref.key, inference.stray_among(cells))
        return inferred

    def _nested_type(self, ref: Ref, so_far: ColumnType) -> ColumnType | None:
        """Return the type of lists and objects, which only a scan that runs SQL needs."""
        header = self.file.header
        may_nest = header.rows_name_columns or ref.name in header.nested
        if not (may_nest and self.columns.runs_sql) or ref != Ref(ref.name):
            return None
        return MIXED if so_far.is_mixed else nested_type(self.cells(ref, "typing"))

    def of(self, ref: Ref, whole: bool) -> ColumnType:
        in_hand, types = self.of_cells(ref), self.file.types
        guessed = types.assume(ref.key + self.stage, "family", in_hand)
        if guessed.doubt and guessed.kind in NUMERIC:
            raise TallyError(guessed.doubt)
        if not (guessed.is_exact_number or (guessed.is_nested and whole)):
            return guessed
        if whole:
            return types.assume(ref.key + self.stage, "sql", in_hand)
        return in_hand if in_hand.is_exact_number else ColumnType("integer")

    def number_type(self, ref: Ref, whole: bool) -> ColumnType:
        cells, key = self.cells(ref, "cells"), ref.key + AS_NUMBERS + self.stage
        in_hand = inference.number_type(cells.numbers()[0]).join(ColumnType("integer"))
        if cells.reader.doubt:
            raise TallyError(cells.reader.doubt)
        self.file.types.observe(key, in_hand)
        return (
            self.file.types.assume(key, "sql", in_hand, ColumnType("integer")) if whole else in_hand
        )

    def has_offsets(self, ref: Ref) -> bool:
        key = ref.key + AS_TIMES + self.stage
        in_hand = ColumnType(inference.declared_type(self.cells(ref, "cells"), "timestamp").kind)
        self.file.types.observe(key, in_hand)
        guessed = self.file.types.assume(key, "family", in_hand, ColumnType("timestamp"))
        return guessed.kind == "timestamptz"

    def is_in_doubt(self, ref: Ref) -> bool:
        """Tell whether the column's numbers can be read in two ways, so that it stays text."""
        if ref.is_added and self.columns.added[ref.name].own_type():
            return False
        guessed = self.file.types.assume(ref.key + self.stage, "family", self.of_cells(ref))
        return guessed.family == "doubtful"

    def holds(self, ref: Ref, kinds: tuple[Kind, ...]) -> bool:
        if kind := self.columns.declared_kind(ref):
            return kind in kinds
        is_typed = ref.is_added or ref in self.observed
        return is_typed and self.type(ref, whole=False).kind in kinds

    def holds_numbers(self, ref: Ref) -> bool:
        return self.holds(ref, NUMERIC)

    def of_cells(self, ref: Ref) -> ColumnType:
        """Return the type that the block's cells fit."""
        if ref not in self.observed:  # a column that is worked out for the wanted rows alone
            self.observed[ref] = self._type_of_cells(ref, ColumnType())
            self.file.types.observe(ref.key + self.stage, self.observed[ref])
        return self.observed[ref]
