"""Finds the type of lists, structs and maps. What lies in them is typed as a column of its own."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tallyflow.kernels.codes import Integers, Mask
from tallyflow.kernels.json_lines import Members
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.types import (
    BLANK,
    MIXED,
    MOST_MEMBERS,
    NUMERIC,
    TEXT,
    ColumnType,
    StructField,
    struct_of,
)

DEEPEST = 20  # below this, a value stays JSON text
PROBED = 2000  # cells, which show whether it pays to take each different one once
BRACE, BRACKET, QUOTE, NULL = b'{["n'


def nested_type(cells: Cells) -> ColumnType | None:
    """Return the type of cells that hold lists or objects; None if no cell does."""
    array = cells.source.array()
    if array is not None and pa.types.is_nested(array.type):
        return _type_of_array(array, DEEPEST)
    text = cells.text()
    if not (filled := text.filled()).any():
        return BLANK
    opens: Mask = filled & (text.data[text.starts] | 32 == BRACE)  # the bit makes [ a {
    if text.strings is not None:
        opens &= ~text.strings
    if not opens.any():
        return None
    nested = text[opens]
    repeats = Groups.of(nested[:PROBED]).count < PROBED / 2
    values = JsonValues(Groups.of(nested).keys() if repeats else nested)
    if values.members.states.any():  # it is text, such as [deleted]
        return None
    return values.type_at(1, DEEPEST) if np.array_equal(opens, filled) else MIXED


def _type_of_array(array: pa.Array, depth: int) -> ColumnType:
    from tallyflow.values.json_text import items_of  # which loads pyarrow.compute

    if not pa.types.is_nested(array.type):
        return _within(inference.stored_type(Cells.of_array(array)) or TEXT)
    if not depth:
        return MIXED
    if pa.types.is_struct(array.type):
        fields = enumerate(zip(array.type, array.flatten(), strict=True))
        return struct_of(
            StructField(place, field.name, _type_of_array(values, depth - 1))
            for place, (field, values) in fields
        )
    if pa.types.is_map(array.type):
        keys, items = (_type_of_array(part, depth - 1) for part in items_of(array).flatten())
        return ColumnType("text", keys=TEXT if keys.is_nested else keys, items=items)
    return ColumnType("text", items=_type_of_array(items_of(array), depth - 1))


def _within(column_type: ColumnType) -> ColumnType:
    """Return a type without what only a whole column's reader needs."""
    return replace(column_type, plain=False, doubt="")


class JsonValues:
    """Holds all the values in some cells of JSON, by their path. Path 1 is the cells themselves."""

    def __init__(self, cells: Text) -> None:
        count = len(cells)
        lines = Text.side_by_side(
            [Text.repeated('{"":', count), cells, Text.repeated("}\n", count)]
        )
        data, edges = lines.packed()
        self.members = Members(Text(data, edges[:-1], edges[1:]), with_items=True)
        self._at_path = RowIndex(self.members.paths_of[: self.members.firsts[-1]])
        self._children = RowIndex(self.members.parents)

    def type_at(self, path: int, depth: int) -> ColumnType:
        """Return the type of the values at a path, looking at most `depth` levels into them."""
        members = self.members
        values = self._at_path.rows_of(path)
        firsts = members.data[members.starts[values]]
        values, firsts = values[firsts != NULL], firsts[firsts != NULL]
        if not (firsts | 32 == BRACE).any():
            return self._scalar_type(values, firsts == QUOTE)
        children = self._children.rows_of(path).tolist()
        if not depth or (firsts != firsts[0]).any() or len(children) > MOST_MEMBERS:
            return MIXED
        if firsts[0] == BRACKET:
            items = self.type_at(children[0], depth - 1) if children else BLANK
            return ColumnType("text", items=items)
        return struct_of(
            StructField(place, members.key(child), self.type_at(child, depth - 1))
            for child, place in zip(children, self._places(values, children), strict=True)
        )

    def _scalar_type(self, values: Integers, strings: Mask) -> ColumnType:
        """Return a type that DuckDB reads from JSON as we would. Dates, for one, stay text."""
        members, quotes = self.members, strings.astype(np.uint32)
        spans = members.starts[values] + quotes, members.ends[values] - quotes
        text = Text(members.data, *spans, strings=strings)
        column_type = inference.type_of(Cells.of(text, "", Notation()), tries_times=False)
        is_read = column_type.kind in NUMERIC or column_type.is_text or not strings.any()
        return _within(column_type) if is_read else TEXT

    def _places(self, objects: Integers, children: list[int]) -> list[int]:
        """Return the earliest place that each key has in any of the objects."""
        of_keys = [self._at_path.rows_of(child) for child in children]
        columns = [objects, *of_keys]
        if all(len(values) == len(objects) for values in of_keys) and (
            (np.diff(np.column_stack(columns).ravel()) > 0).all()
        ):  # each has them all, in one order
            return list(range(len(children)))
        every = np.sort(np.concatenate(columns))

        def place(values: Integers) -> int:
            holders = objects[np.searchsorted(objects, values) - 1]
            return int((np.searchsorted(every, values) - np.searchsorted(every, holders)).min()) - 1

        return list(map(place, of_keys))


class RowIndex:
    """Indexes an array of whole numbers, to find the rows that hold a given number."""

    def __init__(self, numbers: np.ndarray) -> None:
        is_small = numbers.max(initial=0) < 2**16  # which NumPy sorts by radix
        self.order = np.argsort(numbers.astype(np.uint16) if is_small else numbers, kind="stable")
        self.sorted = numbers[self.order]

    def rows_of(self, number: int) -> Integers:
        start, end = np.searchsorted(self.sorted, np.array([number, number + 1], self.sorted.dtype))
        return self.order[start:end]
