"""Finds the type of cells that hold JSON arrays or objects, from the values in them."""

import json
from collections import defaultdict
from decimal import Decimal
from functools import reduce
from itertools import chain
from typing import Any

import pyarrow as pa

from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.values import arrow_columns
from tallyflow.values.types import DIGITS, TEXT, ColumnType, Member, struct_of

DEEPEST = 20  # below this, a value stays JSON text


def nested_type(text: Text, stored: pa.DataType | None = None) -> ColumnType | None:
    """Return a list or a struct if all filled cells are one, and `empty` if none is filled.

    `stored` is a Parquet column's own type, which tells its dates and decimals from text.
    """
    filled = text[text.filled()]
    if not len(filled):
        return ColumnType()
    if (filled.data[filled.starts] | 32 != ord("{")).any():  # the bit makes [ a {
        return None
    cells = Groups.of(filled).keys().to_list()
    try:
        values = json.loads(b"[%s]" % b",".join(cells), parse_float=Decimal, parse_int=Decimal)
    except (ValueError, RecursionError):
        return None
    found = _type_of(values, stored, DEEPEST) if len(values) == len(cells) else TEXT
    return found if found.is_nested else None


def _type_of(values: list[Any], stored: pa.DataType | None, depth: int) -> ColumnType:
    values = [each for each in values if each is not None]
    kinds = set(map(type, values))
    if not kinds:
        return ColumnType()
    if kinds == {list} and depth:
        items = list(chain.from_iterable(values))
        inner = _type_of(items, getattr(stored, "value_type", None), depth - 1)
        return ColumnType("text", items=inner)
    if kinds == {dict} and depth:
        return _struct_type(values, stored, depth - 1)
    if kinds <= {Decimal, float}:  # a float is NaN or Infinity
        return ColumnType("float") if float in kinds else _number_type(values)
    if kinds == {str} and stored is not None:
        if pa.types.is_decimal(stored):
            return _number_type(list(map(Decimal, values)))
        return arrow_columns.type_of(stored) or TEXT
    return ColumnType("boolean") if kinds == {bool} else TEXT


def _struct_type(
    objects: list[dict[str, Any]], stored: pa.DataType | None, depth: int
) -> ColumnType:
    values, places = defaultdict[str, list[Any]](list), dict[str, int]()
    for each in objects:
        for place, (key, value) in enumerate(each.items()):
            values[key].append(value)
            places[key] = min(place, places.get(key, place))
    own = {each.name: each.type for each in stored} if isinstance(stored, pa.StructType) else {}
    return struct_of(
        Member(places[key], key, _type_of(values[key], own.get(key), depth)) for key in values
    )


def _number_type(numbers: list[Decimal]) -> ColumnType:
    # By their spelling, since 1.5 and 1.50 are equal.
    shapes = {(each.adjusted(), each.as_tuple().exponent) for each in numbers}
    types = (
        ColumnType("number" if int(last) < 0 else "integer", max(0, -int(last)), max(0, first + 1))
        for first, last in shapes
    )
    found = reduce(ColumnType.join, types, ColumnType("integer"))
    return ColumnType("float") if found.digits + found.places > DIGITS else found
