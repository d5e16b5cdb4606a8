"""Stores a column of text as spans of one buffer, so that selecting rows copies no text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from tallyflow.kernels.codes import (
    COMBINING,
    LOW_BYTES,
    NON_ASCII,
    PADDING,
    SLACK,
    Bytes,
    Mask,
    Offsets,
)
from tallyflow.kernels.compiled import loops

if TYPE_CHECKING:  # a plain scan does not need it
    import pyarrow as pa

ANYTHING = LOW_BYTES | NON_ASCII | COMBINING
NOT_A_CHARACTER = b"\xff"  # in UTF-8
LARGEST_BUFFER = 2**31 - PADDING
Array = TypeVar("Array", bound=np.ndarray[Any, Any])


def buffer(size: int) -> Bytes:
    """Allocate `size` bytes, plus the padding that the loops may read past the end."""
    if size > LARGEST_BUFFER:
        raise MemoryError
    return np.empty(size + PADDING, np.uint8)


def padded(content: bytes | memoryview) -> Bytes:
    """Copy `content` into a new padded buffer."""
    data = buffer(len(content))
    data.data[: len(content)], data[len(content)] = content, 0
    return data


def offsets(count: int) -> Offsets:
    """Allocate an uninitialised array of `count` offsets."""
    return np.empty(count, np.uint32)


def picked(values: Array, rows: slice | np.ndarray[Any, Any]) -> Array:
    """Return some of the values, without gaps. By numbers, `take` is twice as fast as an index."""
    if isinstance(rows, slice) or rows.dtype == np.bool_:
        return cast(Array, np.ascontiguousarray(values[rows]))
    return cast(Array, values.take(rows))


def null_mask(array: pa.Array) -> Mask:
    """Return which values are null. Arrow's own conversion to NumPy would import pandas."""
    if not array.null_count:
        return np.zeros(len(array), np.bool_)
    if array.null_count == len(array):  # a column of Arrow's null type has no bits for that
        return np.ones(len(array), np.bool_)
    valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    nulls: Mask = valid[array.offset : array.offset + len(array)] == 0
    return nulls


@dataclass(slots=True)
class Text:
    """Holds a column of text, in which cell n is data[starts[n]:ends[n]]."""

    data: Bytes
    starts: Offsets
    ends: Offsets
    content_flags: int = ANYTHING  # the content flags of `codes`: NON_ASCII and so on
    # Of a format with types: the cells that it stores as text, and not as a number or a null.
    strings: Mask | None = None

    @classmethod
    def of(cls, cells: Iterable[str | bytes]) -> Text:
        encoded = [cell.encode() if isinstance(cell, str) else cell for cell in cells]
        edges = np.array(list(accumulate(map(len, encoded), initial=0)), np.uint32)
        return cls(padded(b"".join(encoded)), edges[:-1], edges[1:])

    @classmethod
    def repeated(cls, cell: str | bytes, rows: int) -> Text:
        one = cls.of([cell])
        return cls(one.data, one.starts.repeat(rows), one.ends.repeat(rows))

    @classmethod
    def joined(cls, texts: list[Text]) -> Text:
        """Concatenate the columns into one, which has a buffer of its own."""
        packed = [text.packed() for text in texts]
        lengths = np.concatenate([np.zeros(1, np.uint32), *(text.lengths() for text in texts)])
        edges = np.cumsum(lengths, dtype=np.uint32)
        data = padded(b"".join(data[: ends[-1]].data for data, ends in packed))
        return cls(data, edges[:-1], edges[1:])

    @classmethod
    def stacked(cls, texts: Sequence[Text]) -> Text:
        """Concatenate the columns with their whole buffers: quicker than `joined` if those are small."""
        *shifts, size = accumulate((len(text.data) for text in texts), initial=0)
        data = np.concatenate([text.data for text in texts], out=buffer(size)[:size])
        shifted = list(zip(texts, shifts, strict=True))
        return cls(
            data,
            np.concatenate([text.starts + shift for text, shift in shifted]),
            np.concatenate([text.ends + shift for text, shift in shifted]),
        )

    @classmethod
    def side_by_side(cls, columns: Sequence[Text], zero_between: bool = False) -> Text:
        """Concatenate the cells of each row, perhaps with a zero byte between them."""
        sizes = columns[0].lengths()
        for column in columns[1:]:
            sizes += column.ends
            sizes -= column.starts
        starts, zeros = offsets(len(sizes)), len(columns) - 1 if zero_between else 0
        data = buffer(loops.lay_out(sizes, zeros + SLACK, starts))
        ends = starts.copy()
        for number, column in enumerate(columns):
            loops.append_cells(*column.spans, data, ends, zero_between and number > 0)
        return cls(data, starts, ends)

    @classmethod
    def from_arrow(cls, array: pa.Array, tells_strings: bool = False) -> Text:
        """Convert an Arrow array of strings or binaries. A null becomes an empty cell.

        If it `tells_strings` and has an empty one, `strings` tells the two apart.
        """
        if not len(array):
            return cls.of([])
        _, edge_buffer, text = array.buffers()
        width = 8 if str(array.type).startswith("large") else 4
        edges = np.frombuffer(edge_buffer, f"i{width}", len(array) + 1, width * array.offset)
        data = padded(memoryview(text or b"").cast("B")[edges[0] : edges[-1]])
        narrow = (edges - edges[0]).astype(np.uint32)
        cells = cls(data, narrow[:-1], narrow[1:], loops.inspect_text(data, narrow[-1]))
        cells = cells.emptied(null_mask(array)) if array.null_count else cells
        if tells_strings and len(cells) - np.count_nonzero(cells.filled()) > array.null_count:
            cells.strings = ~null_mask(array)
        return cells

    @classmethod
    def slots(cls, count: int, width: int) -> Text:
        """Return empty cells, each with `width` bytes of room before it."""
        ends = np.arange(1, count + 1, dtype=np.uint32) * np.uint32(width)
        return cls(buffer(count * width), ends.copy(), ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Mask | np.ndarray[Any, Any]) -> Text:
        starts, ends = picked(self.starts, rows), picked(self.ends, rows)
        strings = None if self.strings is None else self.strings[rows]
        return Text(self.data, starts, ends, self.content_flags, strings)

    @property
    def spans(self) -> tuple[Bytes, Offsets, Offsets]:
        """Return the buffer, starts and ends, in the order in which the loops take them."""
        return self.data, self.starts, self.ends

    def lengths(self) -> Offsets:
        return self.ends - self.starts

    def filled(self) -> Mask:
        """Return which cells are not empty."""
        filled: Mask = self.ends != self.starts
        return filled

    def with_empty_strings_apart(self) -> Text:
        """Return the cells as keys, among which an empty string differs from a null."""
        if self.strings is None:
            return self
        rows = np.flatnonzero(self.strings & ~self.filled())
        return self.replaced(rows, Text.repeated(NOT_A_CHARACTER, len(rows)))

    def cell(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]].tobytes()

    def shown(self, row: int) -> str:
        """Return a cell as a string for a message, with invalid bytes escaped."""
        return self.cell(row).decode(errors="backslashreplace")

    def to_list(self) -> list[bytes]:
        view = self.data.data
        return [
            bytes(view[a:b]) for a, b in zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        ]

    def to_strings(self) -> list[str]:
        return [cell.decode() for cell in self.to_list()]

    def packed(self) -> tuple[Bytes, Offsets]:
        """Return a copy of the cells laid end to end, and the offsets of their edges."""
        edges = offsets(len(self) + 1)
        size = loops.lay_out(self.lengths(), 0, edges)
        data, edges[-1] = buffer(size), size
        loops.append_cells(*self.spans, data, edges[:-1].copy(), 0)
        return data, edges

    def to_arrow(self, empty_as_null: bool = False, but_for_strings: bool = False) -> pa.Array:
        """Convert to an Arrow array of strings.

        `empty_as_null` makes empty cells null, and `but_for_strings` spares those stored as
        strings.
        """
        import pyarrow as pa

        (data, edges), valid = self.packed(), None
        if empty_as_null:
            present = self.filled()
            if but_for_strings and self.strings is not None:
                present |= self.strings
            valid = pa.py_buffer(np.packbits(present, bitorder="little"))
        buffers = [valid, pa.py_buffer(edges), pa.py_buffer(data[: edges[-1]])]
        return pa.Array.from_buffers(pa.string(), len(self), buffers)

    def find(self, byte: int) -> tuple[Offsets, int]:
        """Return the offset of `byte` in each cell (or the cell's end), and how many cells have it."""
        places = offsets(len(self))
        return places, loops.find_byte(*self.spans, byte, places)

    def holds_any(self, texts: Iterable[bytes]) -> Mask:
        """Return which cells contain one of the texts, of which none may be empty."""
        holds = np.zeros(len(self), np.uint8)
        for text in texts:
            loops.mark_holders(*self.spans, np.frombuffer(bytearray(text), np.uint8), holds)
        return holds.view(np.bool_)

    def partition(self, byte: int) -> tuple[Text, Text]:
        """Split each cell at its first `byte`, and return the parts before and after it."""
        places, _ = self.find(byte)
        after = Text(self.data, np.minimum(places + 1, self.ends), self.ends, self.content_flags)
        return Text(self.data, self.starts, places, self.content_flags), after

    def count(self, byte: int) -> Offsets:
        counts = offsets(len(self))
        loops.count_byte(*self.spans, byte, counts)
        return counts

    def left(self, characters: int) -> Text:
        """Return the first `characters` characters of each cell."""
        ends = offsets(len(self))
        loops.take_characters(*self.spans, characters, ends)
        return Text(self.data, self.starts, ends, self.content_flags, self.strings)

    def trimmed(self) -> Text:
        starts, ends = self.starts.copy(), self.ends.copy()
        trimmed = Text(self.data, starts, ends, self.content_flags, self.strings)
        loops.trim(*trimmed.spans)
        return trimmed

    def equals(self, other: Text) -> bool:
        (one, edges), (another, other_edges) = self.packed(), other.packed()
        return np.array_equal(edges, other_edges) and np.array_equal(
            one[: edges[-1]], another[: edges[-1]]
        )

    def emptied(self, rows: Mask) -> Text:
        """Return the column with the cells at `rows` made empty."""
        ends = np.where(rows, self.starts, self.ends)
        strings = None if self.strings is None else self.strings & ~rows
        return Text(self.data, self.starts, ends, self.content_flags, strings)

    def replaced(self, rows: np.ndarray[Any, Any], cells: Text) -> Text:
        """Return the column with `cells` in place of those at `rows`."""
        if not len(rows):
            return self
        starts, ends, shift = self.starts.copy(), self.ends.copy(), len(self.data)
        starts[rows], ends[rows] = cells.starts + shift, cells.ends + shift
        return Text(
            np.concatenate([self.data, cells.data]),
            starts,
            ends,
            self.content_flags | cells.content_flags,
        )

    def order(self) -> Offsets:
        """Return the row numbers, sorted by the bytes of their cells."""
        order, words = np.arange(len(self), dtype=np.uint32), np.empty(len(self), np.uint64)
        if len(self) > 1:
            loops.sort_keys(*self.spans, order, words, np.empty(2 * len(self) + 4, np.int64))
        return order


class CodedText(Text):
    """Holds a column as some values and each row's index among them, so that work is done once a value.

    Its spans are gathered only when they are first asked for.
    """

    __slots__ = ("indexes", "uses_all", "values")

    def __init__(
        self, values: Text, indexes: Offsets, strings: Mask | None = None, uses_all: bool = False
    ) -> None:
        self.values, self.indexes, self.uses_all = values, indexes, uses_all
        self.data, self.content_flags, self.strings = values.data, values.content_flags, strings

    def __getattr__(self, name: str) -> Offsets:
        if name not in ("starts", "ends"):
            raise AttributeError(name)
        spans = self.of_rows(getattr(self.values, name))
        setattr(self, name, spans)
        return spans

    def of_rows(self, of_values: Offsets) -> Offsets:
        """Return for each row the entry of its value."""
        entries = offsets(len(self))
        loops.look_up(self.indexes, of_values, entries)
        return entries

    def used(self) -> Offsets:
        """Return the indexes that some row has, in the order in which they first appear."""
        order, seen = offsets(len(self.values)), np.zeros(len(self.values), np.uint8)
        return order[: loops.list_first_uses(self.indexes, seen, order)]

    def __len__(self) -> int:
        return len(self.indexes)

    def __getitem__(self, rows: slice | Mask | np.ndarray[Any, Any]) -> Text:
        indexes = picked(self.indexes, rows)
        strings = None if self.strings is None else self.strings[rows]
        if len(indexes) >= len(self.values):
            return CodedText(self.values, indexes, strings)
        cells = self.values[indexes]
        return Text(*cells.spans, self.content_flags, strings)

    def cell(self, row: int) -> bytes:
        return self.values.cell(self.indexes.item(row))

    def filled(self) -> Mask:
        of_values = self.values.filled()
        return np.ones(len(self), np.bool_) if of_values.all() else of_values.take(self.indexes)

    def holds_any(self, texts: Iterable[bytes]) -> Mask:
        return self.values.holds_any(texts).take(self.indexes)

    def left(self, characters: int) -> Text:
        return CodedText(self.values.left(characters), self.indexes, self.strings, self.uses_all)

    def trimmed(self) -> Text:
        return CodedText(self.values.trimmed(), self.indexes, self.strings, self.uses_all)
