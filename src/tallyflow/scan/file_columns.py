"""Finds where each column that a job names comes from, in one file."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError, nearest, shorten
from tallyflow.formats.batch import Batch
from tallyflow.formats.parser import Header
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.file_types import FileTypes
from tallyflow.sources.path_columns import LINE_NUMBER
from tallyflow.store.partials import ColumnNotes
from tallyflow.values.cells import Notation
from tallyflow.values.numbers import NumberReader
from tallyflow.values.times import with_iso
from tallyflow.values.types import NARROW_DIGITS, TEMPORAL, TEXT, ColumnType
from tallyflow.wording import setting

NAMES_FOR_A_HINT = 500


class FileColumns:
    """Locates a scan's columns in one file, and notes what their cells show.

    The file's own column comes first, then one from its path, and last an empty one.
    """

    def __init__(
        self,
        header: Header,
        names: Iterable[str],
        columns: Columns,
        of_path: dict[str, str | None],
        types: FileTypes,
    ) -> None:
        dataset, self.columns, self.types = columns.dataset, columns, types
        self.header, self.spelling = header, {normalize_name(name): name for name in names}
        self.readers: dict[tuple[Ref, str], NumberReader] = {}  # by column and purpose
        self.typed: set[Ref] = set()  # the columns whose typed values were used
        self.equal_numbers: dict[str, list[str]] = {}
        self.constants: dict[str, str] = {}
        self.offered = {
            normalize_name(name): name
            for name in (*header.computed, *header.columns, *header.unlisted)
        }
        if header.rows_name_columns:
            refuse_twins(columns.names.intersection(header.columns))
        self.unseen = self.spelling.keys() - self.offered.keys()
        for key in sorted(self.unseen):
            if (value := of_path.get(key)) is not None:
                self.constants[key] = value
                self.unseen.remove(key)
            elif key in of_path and key not in map(normalize_name, dataset.optional):
                raise TallyError(
                    f"its path does not match from_path, which gives {self.spelling[key]!r}. "
                    "Mend `from_path`, or leave the file out with `exclude`."
                )
            elif not header.rows_name_columns:
                if key not in map(normalize_name, dataset.optional):
                    raise TallyError(f"has no column {self.spelling[key]!r}. {self._hint(key)}")
                self.constants[key] = ""

    def tolerate(self, names: Iterable[str], of_path: dict[str, str | None]) -> None:
        """Take in columns that are read only if the file or its path has them."""
        for key in map(normalize_name, names):
            if key not in self.offered and (value := of_path.get(key)) is not None:
                self.constants[key] = value

    def locate(self, name: str) -> str:
        return self.header.locate(self.spelling.get(normalize_name(name), name))

    def note(self, batch: Batch) -> None:
        """Learn of the columns that only later rows name."""
        if not (self.header.rows_name_columns and (self.unseen or self.constants)):
            return
        for name in batch.names():
            if normalize_name(name) in self.constants:
                raise TallyError(
                    f"{name!r} is taken from its path, but later lines have a key of that name. "
                    "Give the path's part another name with `from_path`."
                )
            self.unseen.discard(normalize_name(name))
            if len(self.offered) < NAMES_FOR_A_HINT:
                self.offered.setdefault(normalize_name(name), name)

    def own_type(self, ref: Ref) -> ColumnType | None:
        """Return the type that the file gives a column, whatever its values are."""
        if self.numbers_lines(ref):
            return ColumnType("integer", digits=NARROW_DIGITS, plain=True)
        is_the_path = ref.name == "file" and "file" in self.constants
        return TEXT if is_the_path else self.header.types.get(ref.name)

    def numbers_lines(self, ref: Ref) -> bool:
        """Tell whether the column is `line_number`, and none of the file's own."""
        return ref.name == LINE_NUMBER and not ref.is_added and self.constants.get(ref.name) == ""

    def notation(self, ref: Ref, is_plain: bool = False) -> Notation:
        """Return how a column is written. A number that was computed, or stored as one, is plain."""
        dataset, header = self.columns.dataset, self.header
        patterns = self.columns.patterns(ref) or (
            () if ref.is_added else header.patterns.get(ref.name, ())
        )
        patterns = with_iso(patterns) if header.has_iso_times else patterns
        if is_plain or (ref.name in header.numeric and not ref.is_added):
            return Notation(".", patterns=patterns)
        return Notation(
            dataset.decimal_mark, dataset.thousands, header.commas_may_be_decimal, patterns
        )

    def may_infer_pattern(self, ref: Ref) -> bool:
        """Tell whether it is a column of the file whose dates have no pattern by any setting."""
        if ref.is_added or ref.name in self.constants or ref.name in self.header.computed:
            return False
        own = self.own_type(ref)
        return not (self.notation(ref).patterns or (own and own.kind in TEMPORAL))

    def number_reader(self, ref: Ref, purpose: str, notation: Notation) -> NumberReader:
        if (ref, purpose) not in self.readers:
            self.readers.setdefault((ref, purpose), notation.number_reader(self._shown(ref)))
        return self.readers[ref, purpose]

    def note_equal_numbers(self, ref: Ref, wanted: str, cell: str) -> None:
        """Note that two spellings of a number have matched."""
        if not (ref.is_added or self.columns.declared_kind(ref) or ref.name in self.header.numeric):
            self.equal_numbers.setdefault(
                self._shown(ref), [shorten(wanted, 40), shorten(cell, 40)]
            )

    def to_json(self) -> list[Any]:
        """Return what the rows have shown so far, for `resume`."""
        readers = [
            [ref, purpose, reader.to_json()] for (ref, purpose), reader in self.readers.items()
        ]
        return [readers, sorted(self.typed), self.equal_numbers, sorted(self.unseen)]

    def resume(self, stored: list[Any]) -> None:
        readers, typed, self.equal_numbers, unseen = stored
        for ref, purpose, reader in readers:
            self.readers[Ref(*ref), purpose] = NumberReader.from_json(reader)
        self.typed, self.unseen = {Ref(*ref) for ref in typed}, set(unseen)

    def write_into(self, notes: ColumnNotes, missing: Counter[str]) -> None:
        """Note what the file lacks, and what its numbers showed.

        `missing` counts the missing values that were met outside the number readers.
        """
        notes.decimal_comma, notes.commas_likely = (
            self.header.decimal_comma,
            self.header.commas_may_be_decimal,
        )
        notes.holds_json = self.header.rows_name_columns or bool(self.header.nested)
        for (ref, purpose), reader in self.readers.items():
            notes.decimal_comma = notes.decimal_comma or reader.decimal_comma
            if purpose == "typing" and (ref not in self.typed or (ref, "cells") in self.readers):
                continue
            missing[reader.column] += reader.missing
            if reader.example_by_currency:
                notes.currencies[reader.column] = reader.example_by_currency
            if reader.maybe_thousands:
                notes.maybe_thousands[reader.column] = reader.maybe_thousands
        notes.missing, notes.equal_numbers = dict(+missing), self.equal_numbers
        notes.absent = {self.spelling[key]: self._hint(key) for key in sorted(self.unseen)}

    def _shown(self, ref: Ref) -> str:
        return self.columns.spelling.get(ref.name) or self.offered.get(ref.name, ref.name)

    def _hint(self, key: str) -> str:
        return nearest(self.spelling[key], self.offered.values())


def refuse_twins(names: set[str]) -> None:
    """Refuse two keys of a file that a job uses, and would take for one column."""
    first: dict[str, str] = {}
    for name in sorted(names):
        if (other := first.setdefault(normalize_name(name), name)) != name:
            raise TallyError(
                f"has the keys {name!r} and {other!r}, which differ only in letter case. To use "
                f"both, give one another name in the dataset's {setting('aliases', {'other_' + name: [other]})}."
            )
