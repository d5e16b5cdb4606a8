"""Resolves the columns that a scan names: a file's own, renamed, looked up or derived."""

from __future__ import annotations

from typing import NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.config.column_types import name_and_patterns
from tallyflow.config.dataset import Dataset
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.values.assumptions import Types
from tallyflow.values.equal_numbers import NumberSet
from tallyflow.values.types import ColumnType, Kind

# These end the keys of what a column of text holds, where SQL reads it as numbers or as times.
AS_NUMBERS, AS_TIMES = " (its numbers)", " (its times)"
# This ends the key of a column's dates such as 30.05.2024, where `time` or a bound reads them.
AS_DATES = " (its dates)"


class Ref(NamedTuple):
    """Identifies a column. A derived column may have the name of the file's column that it is made from."""

    name: str  # normalized
    is_added: bool = False  # by a lookup or by derive
    is_time: bool = False  # named as `time`, and so read as a time whatever else it could be

    @property
    def key(self) -> str:
        """Return the name under which its type is stored."""
        return (
            self.name
            + (" (added)" if self.is_added else "")
            + (" (as time)" if self.is_time else "")
        )


class AddedColumn:
    """Describes a column that a lookup or `derive` adds to each row."""

    name: str
    inputs: list[Ref]
    is_computed = False  # by DuckDB, so that its type is that of its expression

    def typed_inputs(self) -> list[Ref]:
        """Return the inputs whose types it needs."""
        return []

    def own_type(self) -> ColumnType | None:
        """Return its type, if that depends on no row."""
        return None

    def type_under(self, types: TypeSource, whole: bool) -> ColumnType:
        """Return the type of a computed column, given those of its inputs."""
        raise NotImplementedError


class Columns:
    """Holds the columns of a dataset, by the names that a scan knows them by."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.runs_sql = False
        self.has_empty_text = False  # a file's empty string is a value, and not NULL
        self.added: dict[str, AddedColumn] = {}
        self.renamed: dict[str, Ref] = {}
        self.spelling: dict[str, str] = {}  # of each normalized name, as the config has it
        self.names: set[str] = set()  # in all their spellings
        self.missing = Groups.of(Text.of(dataset.missing)) if dataset.missing else None
        self.missing_numbers = NumberSet(dataset.missing)
        self._declared = {normalize_name(n): name_and_patterns(t) for n, t in dataset.types.items()}
        self._time = dataset.time and normalize_name(dataset.time.column)
        self._derived = set(map(normalize_name, dataset.derive))

    def ref(self, name: str) -> Ref:
        """Return the column of that name, among those that have been added so far."""
        key = normalize_name(name)
        self.spelling.setdefault(key, name)
        self.names.add(name)
        if key == "time" and self.dataset.has_time:
            return self._time_ref()
        return self.renamed.get(key) or Ref(key, key in self.added)

    def ref_of_own(self, name: str) -> Ref:
        """Return a column that a file names, or the added one that takes its place."""
        key = normalize_name(name)
        return self.renamed.get(key) or Ref(key, key in self.added)

    def _time_ref(self) -> Ref:
        if not self._time:
            return Ref("time", is_time=True)
        known = self._time in self.added or self._time in self.renamed
        if (
            self._time in self._derived and not known
        ):  # `time` is being derived from a column so named
            return Ref("time")
        self.spelling.setdefault(self._time, self.dataset.time.column if self.dataset.time else "")
        target = self.renamed.get(self._time) or Ref(self._time, self._time in self.added)
        return target._replace(is_time=True)

    def declared_kind(self, ref: Ref) -> Kind | None:
        """Return the kind that the config or the format gives a column."""
        if ref.name in self._declared and not self._replaces_its_input(ref):
            kind = self._declared[ref.name][0]
            if not ref.is_time or kind in ("date", "timestamp"):
                return kind
        if ref.is_added or ref.is_time:
            return None
        return "integer" if ref.name in self.dataset.traits.counts else None

    def patterns(self, ref: Ref) -> tuple[str, ...]:
        """Return the patterns of the column's times."""
        time = self.dataset.time
        is_the_time = ref.is_time or (
            ref.name == self._time and ref.is_added == (ref.name in self.added)
        )
        if time and time.format and is_the_time:
            return tuple(time.format)
        return self._declared.get(ref.name, ("", ()))[1]

    def _replaces_its_input(self, ref: Ref) -> bool:
        return ref.is_added and Ref(ref.name) in self.added[ref.name].inputs

    def with_inputs(self, refs: list[Ref]) -> list[Ref]:
        """Return the columns, and all that they are made from."""
        needed, pending = dict[Ref, None](), list(reversed(refs))
        while pending:
            if (ref := pending.pop()) not in needed:
                needed[ref] = None
                pending += self.added[ref.name].inputs if ref.is_added else []
        return list(needed)


class TypeSource:
    """Answers questions about columns from a dataset's settled types."""

    def __init__(self, columns: Columns, settled: Types) -> None:
        self.columns, self.settled = columns, settled

    def type(self, ref: Ref, whole: bool) -> ColumnType:
        """Return a column's type. Only if `whole` must its places be those of the whole dataset."""
        if not ref.is_added or ref.is_time or self.columns.declared_kind(ref):
            return self.of(ref, whole)
        column = self.columns.added[ref.name]
        if column.is_computed:
            return column.type_under(self, whole)
        return column.own_type() or self.of(ref, whole)

    def of(self, ref: Ref, whole: bool) -> ColumnType:
        """Return the type that a column's cells fit."""
        return self.settled.get(ref.key, ColumnType())

    def number_type(self, ref: Ref, whole: bool) -> ColumnType:
        """Return the type of the numbers in a column of text."""
        return self.settled.get(ref.key + AS_NUMBERS, ColumnType("integer"))

    def has_offsets(self, ref: Ref) -> bool:
        """Tell whether any time in a column of text has an offset."""
        return self.settled.get(ref.key + AS_TIMES, ColumnType()).kind == "timestamptz"
