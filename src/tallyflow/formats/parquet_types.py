"""Gives Parquet's columns the Arrow types that they stand for, where Arrow reads them as others."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from tallyflow.errors import TallyError
from tallyflow.kernels.text import null_mask
from tallyflow.values.arrow_columns import stored_values
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.zones import DAY

Conversion = Callable[[pa.Array, str], pa.Array]  # from a column as it is read, and its name


def meaning_of(column: pq.ColumnSchema) -> Conversion | None:
    """Return the conversion that gives a column its true values; None if Arrow reads them right."""
    if column.physical_type == "INT96":  # as Spark and Hive store instants
        return lambda array, _: array.cast(pa.timestamp("us", "UTC"))
    return _durations if column.converted_type == "INTERVAL" else None


def _durations(array: pa.Array, name: str) -> pa.Array:
    valid = ~null_mask(array)
    months, days, millis = stored_values(array, np.uint32, 3).reshape(-1, 3).T.astype(np.int64)
    if months[valid].any():
        raise TallyError(
            f"column {name} has intervals of months, which have no one length. Write the file with "
            "that column as text, or do not select it."
        )
    return fixed_array(pa.duration("us"), days * DAY + millis * 1000, valid)


def in_usual_layout(array: pa.Array) -> pa.Array:
    """Return the column without views, from which Arrow cannot take rows."""
    kind = _usual_type(array.type)
    return array if kind == array.type else array.cast(kind)


def _usual_type(kind: pa.DataType) -> pa.DataType:
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return pa.large_string() if types.is_string_view(kind) else pa.large_binary()
    if "_view" not in str(kind):
        return pa.date32() if types.is_date64(kind) else kind
    if types.is_struct(kind):
        return pa.struct([(field.name, _usual_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(_usual_type(kind.key_type), _usual_type(kind.item_type))
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _usual_type(kind.value_type))
    return pa.large_list(_usual_type(kind.value_type)) if types.is_nested(kind) else kind
