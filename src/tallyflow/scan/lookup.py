"""Adds the columns of a lookup table to each row."""

from functools import cached_property
from pathlib import Path

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.lookup import Lookup
from tallyflow.errors import TallyError, nearest, shorten
from tallyflow.formats.rules import FormatRules, rules_of
from tallyflow.formats.small_table import SmallTable, read_small_table
from tallyflow.kernels.codes import Offsets
from tallyflow.kernels.keys import Groups, join_key
from tallyflow.kernels.text import Text
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.lookup_cells import TypedCells, typed_cells
from tallyflow.scan.selection import RowColumn, Selection
from tallyflow.values import inference
from tallyflow.values.cells import Cells, CellSource, Notation, as_people_see_it
from tallyflow.values.equal_numbers import number_keys
from tallyflow.values.types import NUMERIC, TEMPORAL, ColumnType
from tallyflow.wording import setting


class KeyIndex:
    """Finds the table's row for a key."""

    def __init__(self, spellings: list[Text], rows: int) -> None:
        """Index the rows. Each of `spellings` has one way to write the key of every row."""
        self.keys, self.absent = Groups(), rows
        groups = self.keys.number(Text.joined(spellings))
        numbers = np.tile(np.arange(rows, dtype=np.uint32), len(spellings))
        self.row_of = np.full(self.keys.count + 1, rows, np.uint32)
        np.minimum.at(self.row_of, groups, numbers)
        twice = np.flatnonzero(self.row_of[groups] != numbers)[:1]
        self.twins = [(int(self.row_of[groups[n]]), int(numbers[n])) for n in twice]

    def rows_of(self, keys: Text) -> Offsets:
        """Return each key's row, or else `absent`."""
        table_rows: Offsets = self.row_of[np.minimum(self.keys.find(keys), self.keys.count)]
        return table_rows


class LookupTable:
    """Reads a lookup's file, and matches the rows of a block with its keys."""

    def __init__(self, lookup: Lookup, root: Path, dataset: Dataset) -> None:
        self.lookup, self.dataset = lookup, dataset
        self.file, self.on = lookup.file, list(lookup.on)
        self.inputs: list[Ref] = []
        self._typed: dict[str, TypedCells] = {}
        try:
            reading = Dataset(
                files=[lookup.file], separator=lookup.separator, encoding=lookup.encoding
            )
            needed = [*lookup.on.values(), *lookup.columns.values()]
            self._take(read_small_table(reading, root, needed, all_columns=not lookup.columns))
        except (TallyError, ValueError) as error:
            problem = str(error).replace("the dataset's", "the lookup's")
            raise TallyError(f"lookup {lookup.file}: {problem}") from None

    def _take(self, table: SmallTable) -> None:
        lookup, dataset, self.table = self.lookup, self.dataset, table
        marks = (
            (lookup.decimal, None) if lookup.decimal else (dataset.decimal_mark, dataset.thousands)
        )
        self.notation = Notation(*marks, table.commas_may_be_decimal)
        key_names = set(map(normalize_name, lookup.on.values()))
        # The file's name for each column that joins.
        self.columns = lookup.columns or {
            name: name for name in table.columns if normalize_name(name) not in key_names
        }
        known = [*self.columns, *table.columns, *self.on]
        for name in lookup.types:
            if normalize_name(name) not in map(normalize_name, known):
                raise TallyError(f"types: no column {name!r} is used. {nearest(name, known)}")
        self.key_kinds = [lookup.declared_type(own, name)[0] for name, own in lookup.on.items()]
        self.keys = [self._key_cells(name, own) for name, own in lookup.on.items()]
        for name, own in self.columns.items():
            if lookup.declared_type(name, own)[0]:  # so that a misfit is named with its lookup
                self.column(name)

    def _compared(self, own: str) -> Text:
        return as_people_see_it(self.table[own]) if self.dataset.trim else self.table[own]

    def _typed_cells(self, cells: Text, *names: str) -> TypedCells:
        kind, patterns = self.lookup.declared_type(*names)
        notation = self.notation._replace(patterns=patterns)
        return typed_cells(names[0], cells, kind, notation, bool(self.lookup.decimal))

    def _key_cells(self, name: str, own: str) -> Text:
        """Return a part of the key: as it is written, but in ISO 8601 if a pattern reads it."""
        cells = self._compared(own)
        if not (kind := self.lookup.declared_type(own, name)[0]):
            return cells
        typed = self._typed_cells(cells, own, name)
        return typed.text if kind in TEMPORAL else cells

    def column(self, name: str) -> TypedCells:
        """Return a column that joins. Its last cell is empty, for a row without a match."""
        if name not in self._typed:
            own = self.columns[name]
            cells = Text.joined([self._compared(own), Text.of([""])])
            self._typed[name] = self._typed_cells(cells, name, own)
        return self._typed[name]

    def bind(self, columns: Columns) -> None:
        """Index the keys and resolve their columns. All derived columns must be known by then."""
        self.inputs[:] = map(columns.ref, self.on)
        rules = [FormatRules() if ref.is_added else rules_of(self.dataset) for ref in self.inputs]
        ways = [
            rule.key_spellings(ref.name, keys)
            for rule, ref, keys in zip(rules, self.inputs, self.keys, strict=True)
        ]
        count = len(self.keys[0])
        spellings = [join_key([way[place] for way in ways], count) for place in (0, -1)]
        self.by_text = KeyIndex(spellings, count)
        for _, row in self.by_text.twins:
            raise TallyError(
                f"lookup {self.file} lists the key {self._key(row)!r} twice. Keep one."
            )
        self.key_numbers = {}  # by its place, each part of the key that holds numbers
        for place, (ref, keys) in enumerate(zip(self.inputs, self.keys, strict=True)):
            is_text = "text" in (columns.declared_kind(ref), self.key_kinds[place])
            if not is_text and inference.may_hold_numbers(keys):
                self.key_numbers[place] = _numbers_or_text(Cells.of(keys, ref.name, self.notation))

    def _key(self, row: int) -> str:
        return shorten(", ".join(cells.shown(row) for cells in self.keys))

    def matches(self, rows: Selection) -> Offsets:
        """Return the table's row for each of the rows."""
        if (key := ("lookup", id(self))) not in rows.built:
            texts = [rows.text(ref) for ref in self.inputs]
            table_rows = self.by_text.rows_of(join_key(texts, len(rows)))
            if self.key_numbers:
                table_rows = self._with_equal_numbers(rows, texts, table_rows)
            rows.unmatched[self.file] += int(np.count_nonzero(table_rows == self.by_text.absent))
            rows.built[key] = table_rows
        matched: Offsets = rows.built[key]
        return matched

    def _with_equal_numbers(
        self, rows: Selection, texts: list[Text], table_rows: Offsets
    ) -> Offsets:
        """Match the missed keys as numbers. Refuse a match between codes such as 01 and 1."""
        missed = np.flatnonzero(table_rows == self.by_text.absent)
        if not len(missed):
            return table_rows
        keys = [text[missed] for text in texts]
        for place in self.key_numbers:
            ref = self.inputs[place]
            keys[place] = _numbers_or_text(Cells.of(keys[place], ref.name, rows.file.notation(ref)))
        as_numbers = self._number_index.rows_of(join_key(keys, len(missed)))
        for hit in np.flatnonzero(as_numbers != self.by_text.absent)[:1].tolist():
            differing = self._differing(texts, missed, as_numbers)
            own = ", ".join(text.shown(int(missed[hit])) for text in texts)
            listed, name = self._key(int(as_numbers[hit])), self.on[differing[0]]
            if self._number_index.twins or not all(self._are_numbers(rows, n) for n in differing):
                raise TallyError(
                    f"lookup {self.file} has no key {shorten(own)!r}, but {listed!r}, which is the "
                    f"same number. To match them, set {setting('types', {name: 'number'})}; to keep them "
                    f"apart, {setting('types', {name: 'text'})}."
                )
            rows.file.note_equal_numbers(self.inputs[differing[0]], listed, own)
        table_rows[missed] = as_numbers
        return table_rows

    def _differing(self, texts: list[Text], missed: np.ndarray, matches: Offsets) -> list[int]:
        """Return the parts of the key in which some match is spelt otherwise than its row."""
        hits = matches != self.by_text.absent
        return [
            place
            for place in self.key_numbers
            if texts[place][missed[hits]].to_list() != self.keys[place][matches[hits]].to_list()
        ]

    def _are_numbers(self, rows: Selection, place: int) -> bool:
        ref = self.inputs[place]
        if rows.columns.declared_kind(ref) or self.key_kinds[place] in NUMERIC:
            return rows.types.holds_numbers(ref)
        return rows.types.holds_numbers(ref) and not inference.are_codes(self.keys[place]).any()

    @cached_property
    def _number_index(self) -> KeyIndex:
        parts = [self.key_numbers.get(place, keys) for place, keys in enumerate(self.keys)]
        return KeyIndex([join_key(parts, len(parts[0]))], len(parts[0]))


def _numbers_or_text(cells: Cells) -> Text:
    """Return keys that equal numbers share. Any other cell is its own key."""
    keys = number_keys(cells.numbers()[0].numbers)
    others = np.flatnonzero(~keys.filled())
    return keys.replaced(others, Text.joined([cells.text()[others]]))


class LookedUp(RowColumn):
    """Gives one column of a lookup table for the rows of a block."""

    def __init__(self, table: LookupTable, name: str) -> None:
        self.table, self.name, self.inputs = table, name, table.inputs

    def typed_inputs(self) -> list[Ref]:
        return [self.inputs[place] for place in self.table.key_numbers]

    def own_type(self) -> ColumnType:
        return self.table.column(self.name).type

    def source(self, rows: Selection) -> CellSource:
        if normalize_name(self.name) in rows.file.offered:
            raise TallyError(
                f"has a column {self.name!r}, and so has the lookup {self.table.file}. "
                "Rename the lookup's, or leave it out, with `lookup.columns`."
            )
        self.table.matches(rows)
        cells, column_type = self.table.column(self.name)
        return CellSource(lambda: cells[self.table.matches(rows)], is_plain=column_type.plain)
