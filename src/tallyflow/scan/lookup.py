"""The columns that a lookup table adds to each row."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.lookup import Lookup
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.rules import FormatRules, rules_of
from tallyflow.formats.small_table import read_small_table
from tallyflow.kernels.codes import Offsets
from tallyflow.kernels.keys import Groups, join_key
from tallyflow.kernels.text import Text
from tallyflow.scan.columns import AddedColumn, Columns, Ref
from tallyflow.scan.selection import Selection
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation, Source, as_people_see_it
from tallyflow.values.equal_numbers import number_keys
from tallyflow.values.types import ColumnType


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
        found: Offsets = self.row_of[np.minimum(self.keys.find(keys), self.keys.count)]
        return found


class LookupTable:
    def __init__(self, lookup: Lookup, root: Path, dataset: Dataset) -> None:
        self.file, self.on, self.dataset = lookup.file, list(lookup.on), dataset
        try:
            reading = Dataset(
                files=[lookup.file], separator=lookup.separator, encoding=lookup.encoding
            )
            table = read_small_table(reading, root, list(lookup.on.values()))
        except (TallyError, ValueError) as error:
            problem = str(error).replace("the dataset's", "the lookup's")
            raise TallyError(f"lookup {lookup.file}: {problem}") from None
        compared = as_people_see_it if dataset.trim else lambda cells: cells
        self.notation = Notation(
            dataset.decimal_mark, dataset.thousands, table.commas_may_be_decimal
        )
        self.keys = [compared(table[name]) for name in lookup.on.values()]
        key_names = set(map(normalize_name, lookup.on.values()))
        self.columns = {
            name: Text.joined(
                [compared(cells), Text.of([""])]
            )  # the last is for a row without a match
            for name, cells in table.columns.items()
            if normalize_name(name) not in key_names
        }
        self.inputs: list[Ref] = []

    def bind(self, columns: Columns) -> None:
        """Learn which columns its key is made of, once all derived columns are known."""
        self.inputs[:] = map(columns.ref, self.on)
        rules = [FormatRules() if ref.is_added else rules_of(self.dataset) for ref in self.inputs]
        ways = [
            each.key_spellings(ref.name, keys)
            for each, ref, keys in zip(rules, self.inputs, self.keys, strict=True)
        ]
        count = len(self.keys[0])
        spellings = [join_key([each[place] for each in ways], count) for place in (0, -1)]
        self.by_text = KeyIndex(spellings, count)
        for _, row in self.by_text.twins:
            raise TallyError(
                f"lookup {self.file} lists the key {self._key(row)!r} twice. Keep one."
            )
        self.key_numbers = {}  # by its place, each part of the key that holds numbers
        for place, (ref, keys) in enumerate(zip(self.inputs, self.keys, strict=True)):
            if columns.declared_kind(ref) != "text" and inference.may_hold_numbers(keys):
                self.key_numbers[place] = _numbers_or_text(Cells.of(keys, ref.name, self.notation))

    def _key(self, row: int) -> str:
        return shorten(", ".join(cells.shown(row) for cells in self.keys))

    def matches(self, rows: Selection) -> Offsets:
        """Return the table's row for each of the rows."""
        if (key := ("lookup", id(self))) not in rows.built:
            texts = [rows.text(ref) for ref in self.inputs]
            found = self.by_text.rows_of(join_key(texts, len(rows)))
            if self.key_numbers:
                found = self._with_equal_numbers(rows, texts, found)
            rows.unmatched[self.file] += int(np.count_nonzero(found == self.by_text.absent))
            rows.built[key] = found
        matched: Offsets = rows.built[key]
        return matched

    def _with_equal_numbers(self, rows: Selection, texts: list[Text], found: Offsets) -> Offsets:
        """Match the missed keys as numbers; refuse those that would, but are codes such as 01."""
        missed = np.flatnonzero(found == self.by_text.absent)
        if not len(missed):
            return found
        keys = [each[missed] for each in texts]
        for place in self.key_numbers:
            ref = self.inputs[place]
            keys[place] = _numbers_or_text(Cells.of(keys[place], ref.name, rows.file.notation(ref)))
        as_numbers = self._number_index.rows_of(join_key(keys, len(missed)))
        for hit in np.flatnonzero(as_numbers != self.by_text.absent)[:1].tolist():
            differing = self._differing(texts, missed, as_numbers)
            own = ", ".join(each.shown(int(missed[hit])) for each in texts)
            listed, name = self._key(int(as_numbers[hit])), self.on[differing[0]]
            if self._number_index.twins or not all(self._are_numbers(rows, n) for n in differing):
                raise TallyError(
                    f"lookup {self.file} has no key {shorten(own)!r}, but {listed!r}, which is the "
                    f"same number. To match them, set types: {{{name}: number}}; to keep them "
                    f"apart, types: {{{name}: text}}."
                )
            rows.file.note_equal_numbers(self.inputs[differing[0]], listed, own)
        found[missed] = as_numbers
        return found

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
        if rows.columns.declared_kind(ref):
            return rows.types.holds_numbers(ref)
        return (
            rows.types.holds_numbers(ref) and not inference.has_leading_zero(self.keys[place]).any()
        )

    @cached_property
    def _number_index(self) -> KeyIndex:
        parts = [self.key_numbers.get(place, keys) for place, keys in enumerate(self.keys)]
        return KeyIndex([join_key(parts, len(parts[0]))], len(parts[0]))


def _numbers_or_text(cells: Cells) -> Text:
    """Return keys that equal numbers share. Any other cell is its own key."""
    keys = number_keys(cells.numbers()[0].numbers)
    others = np.flatnonzero(~keys.filled())
    return keys.replaced(others, Text.joined([cells.text()[others]]))


class LookedUp(AddedColumn):
    def __init__(self, table: LookupTable, name: str) -> None:
        self.table, self.name, self.inputs = table, name, table.inputs

    def typed_inputs(self) -> list[Ref]:
        return [self.inputs[place] for place in self.table.key_numbers]

    def own_type(self) -> ColumnType:
        return self._type

    @cached_property
    def _type(self) -> ColumnType:
        cells = self.table.columns[self.name]
        found = inference.type_of(Cells.of(cells, self.name, self.table.notation))
        return replace(found, order=inference.order_of(cells)) if found.is_text else found

    def source(self, rows: Selection) -> Source:
        if normalize_name(self.name) in rows.file.offered:
            raise TallyError(
                f"has a column {self.name!r}, and so has the lookup {self.table.file}. "
                "Rename the lookup's."
            )
        self.table.matches(rows)
        return Source(lambda: self.table.columns[self.name][self.table.matches(rows)])
