"""Turns a block's column into Arrow arrays, from which the very same cells come back.

A column is stored as numbers, as a dictionary, or as text. Its further fields have these endings.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa

from tallyflow.kernels.codes import TILE, Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.numbers import NarrowNumbers, NumberShape, NumberText, parse_plain_numbers
from tallyflow.kernels.text import CodedText, Text
from tallyflow.scan.cached.contents import CachedColumn
from tallyflow.scan.stored_cells import PLACES_SUFFIX, TEXT_SUFFIX
from tallyflow.values.arrow_columns import stored_values
from tallyflow.values.typed_arrays import fixed_array, mask_array, truths

VALUES, STRINGS_SUFFIX, TIMES_SUFFIX = "", "_strings", "_times"
PROBED = 8 * TILE
FEW_NUMBERS = 300  # so few are likely keys, which a dictionary groups quicker

Encoding = Literal["numbers", "dictionary", "text"]


def encoding_for(cells: Text, mark: str) -> Encoding:
    """Choose how to store a column, by a sample of cells from all over a block."""
    probed = cells[:: max(1, len(cells) // PROBED)]
    different = Groups.of(probed).count
    if different <= FEW_NUMBERS:
        return "dictionary"
    if 2 * len(parse_plain_numbers(probed, mark)[1]) < len(probed):
        return "numbers"
    return "dictionary" if different < 0.9 * len(probed) else "text"


def encoded(
    cells: Text, encoding: Encoding, mark: str
) -> tuple[dict[str, pa.Array], CachedColumn, Text]:
    """Return a column's arrays by their endings, its description, and the cells as they will be read."""
    arrays: dict[str, pa.Array] = {}
    column, strings = CachedColumn([]), cells.strings
    if encoding == "numbers":
        numbers, others = parse_plain_numbers(cells, mark)
        arrays[VALUES], column = fixed_array(pa.int64(), numbers.lows), CachedColumn([], mark)
        if not numbers.outline.is_uniform:
            arrays[PLACES_SUFFIX] = fixed_array(pa.int8(), numbers.places.astype(np.int8))
        if len(others):
            arrays[TEXT_SUFFIX] = sparse_text(cells[others], others, len(cells))
        else:
            cells = NumberText(numbers, mark, strings)
        column = column._replace(outline=list(numbers.outline))
    elif encoding == "dictionary":
        groups = Groups()
        indexes = groups.number(cells)
        values = groups.keys()
        codes = fixed_array(pa.int32(), indexes)
        arrays[VALUES] = pa.DictionaryArray.from_arrays(codes, _binary(values), safe=False)
        cells = CodedText(values, indexes, strings, uses_all=True)
    else:
        arrays[VALUES] = _binary(cells)
    if strings is not None:
        arrays[STRINGS_SUFFIX] = mask_array(strings)
    return arrays, column._replace(fields=list(arrays)), cells


def decoded(column: CachedColumn, read: Callable[[str], pa.Array]) -> Text:
    """Return the cells. `read` gives the array of an ending."""
    values, strings = read(VALUES), None
    if STRINGS_SUFFIX in column.fields:
        strings = truths(read(STRINGS_SUFFIX))
    if column.outline:
        return _numbers(column, values, read, strings)
    if pa.types.is_dictionary(values.type):
        indexes = stored_values(values.indices, np.uint32)
        return CodedText(Text.from_arrow(values.dictionary), indexes, strings, uses_all=True)
    cells = Text.from_arrow(values)
    cells.strings = strings
    return cells


def _numbers(
    column: CachedColumn, values: pa.Array, read: Callable[[str], pa.Array], strings: Mask | None
) -> Text:
    assert column.outline
    places = None
    if PLACES_SUFFIX in column.fields:
        places = stored_values(read(PLACES_SUFFIX), np.int8).astype(np.int64)
    numbers = NarrowNumbers(stored_values(values, np.int64), places, NumberShape(*column.outline))
    cells: Text = NumberText(numbers, column.mark, strings)
    if TEXT_SUFFIX in column.fields:
        others = Text.from_arrow(read(TEXT_SUFFIX))
        rows = np.flatnonzero(others.filled())
        cells = cells.replaced(rows, others[rows])
        cells.strings = strings
    return cells


def sparse_text(cells: Text, rows: np.ndarray, count: int) -> pa.Array:
    """Return `count` cells that are empty, but for those at `rows`."""
    spread = Text(cells.data, *np.zeros((2, count), np.uint32))
    spread.starts[rows], spread.ends[rows] = cells.starts, cells.ends
    return _binary(spread)


def blank(kind: pa.DataType, count: int) -> pa.Array:
    """Return a filler array, for a field that the part has and this block does not need."""
    if kind == pa.binary():
        return _binary(Text.repeated(b"", count))
    return pa.Array.from_buffers(kind, count, [None, pa.py_buffer(bytes(8 * count))])


def _binary(cells: Text) -> pa.Array:
    return cells.to_arrow().view(pa.binary())
