"""Spells Arrow's lists, structs and maps as JSON, a whole column at a time."""

import json
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tallyflow.kernels.text import Text

JsonSpeller = Callable[[pa.Array], Text]
ESCAPED = r'["\\\x00-\x1f]'
NOT_FINITE = {"inf": "Infinity", "nan": "NaN"}  # as Python and DuckDB write them


def as_json(array: pa.Array, spell: JsonSpeller) -> pa.Array:
    """Return each value's JSON text, or a null. `spell` gives the text of values that are not nested."""
    if types.is_struct(array.type):
        members = [
            _joined(f"{json.dumps(field.name, ensure_ascii=False)}:", _value(values, spell))
            for field, values in zip(array.type, array.flatten(), strict=True)
        ]
        text = _joined("{", pc.binary_join_element_wise(*members, ","), "}")
    elif types.is_map(array.type):
        keys, values = items_of(array).flatten()
        members = _joined(_quoted(spell(keys).to_arrow()), ":", _value(values, spell))
        text = _joined("{", _listed(array, members), "}")
    elif types.is_nested(array.type):
        text = _joined("[", _listed(array, _value(items_of(array), spell)), "]")
    else:
        text = _scalars(array, spell(array).to_arrow())
    return pc.if_else(array.is_valid(), text, None) if array.null_count else text


def items_of(array: pa.Array) -> pa.Array:
    """Return the items of all lists in an array, or the entries of all its maps as structs."""
    return _as_list(array).flatten()


def _as_list(array: pa.Array) -> pa.Array:
    return array.view(pa.list_(array.type.field(0))) if types.is_map(array.type) else array


def _value(array: pa.Array, spell: JsonSpeller) -> pa.Array:
    return pc.coalesce(as_json(array, spell), "null")


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _listed(array: pa.Array, items: pa.Array) -> pa.Array:
    """Return the text of each list's items, with commas between them."""
    lengths = pc.list_value_length(_as_list(array)).fill_null(0).cast(pa.int32())
    edges = np.cumulative_sum(np.from_dlpack(lengths), dtype=np.int32, include_initial=True)
    offsets = pa.Array.from_buffers(pa.int32(), len(edges), [None, pa.py_buffer(edges)])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), ",")


def _scalars(array: pa.Array, text: pa.Array) -> pa.Array:
    kind = array.type.value_type if types.is_dictionary(array.type) else array.type
    if types.is_floating(kind):
        for ours, theirs in NOT_FINITE.items():
            text = pc.replace_substring(text, ours, theirs)
        return text
    is_bare = types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind)
    return text if is_bare else _quoted(text)


def _quoted(text: pa.Array) -> pa.Array:
    needs_escapes = pc.match_substring_regex(text, ESCAPED)
    if needs_escapes.true_count:
        cells = text.filter(needs_escapes).to_pylist()
        escaped = Text.of(json.dumps(cell, ensure_ascii=False)[1:-1] for cell in cells)
        text = pc.replace_with_mask(text, needs_escapes, escaped.to_arrow())
    return _joined('"', text, '"')
