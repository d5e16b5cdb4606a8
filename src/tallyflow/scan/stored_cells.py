"""Stores a column as its values, and as text too only where the values do not spell the cells."""

import numpy as np
import pyarrow as pa

from tallyflow.scan.block_sql import column_array
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.selection import Selection
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import CLOCKS, TEXT, ColumnType

TEXT_SUFFIX, PLACES_SUFFIX = "_text", "_places"
PROBED = 16
PLAINLY_SPELT_PLACES = 6  # past these, Arrow writes an exponent and DuckDB does not


def has_own_text(columns: Columns, ref: Ref) -> bool:
    """Tell whether a column's cells were written by someone, and not worked out."""
    if ref.is_added:
        is_reread = ref.is_time or columns.declared_kind(ref)
        return bool(is_reread) or not columns.added[ref.name].is_computed
    return not (ref.is_time and columns.dataset.traits.has_own_time)


def stored_column_type(rows: Selection, ref: Ref) -> ColumnType:
    """Return the type in which a block's column is stored. Numbers that are in doubt stay text."""
    if has_own_text(rows.columns, ref) and rows.types.is_in_doubt(ref):
        return TEXT
    return rows.types.type(ref, whole=False)


def cell_arrays(
    rows: Selection, ref: Ref, stored_name: str, zone: str, chosen: np.ndarray | None = None
) -> dict[str, pa.Array]:
    """Return the arrays that store a prepared column, of all rows or of those numbered in `chosen`."""
    column_type, is_written = stored_column_type(rows, ref), has_own_text(rows.columns, ref)
    if column_type.is_text or (ref.is_added and not is_written and not column_type.is_exact_number):
        return {stored_name: rows.sql_text(ref, chosen)}
    values = column_array(rows, ref, "value", column_type, zone)
    if column_type.kind in CLOCKS:  # Parquet has no durations
        values = values.view(pa.int64())
    if chosen is not None:
        values = values.take(fixed_array(pa.int64(), chosen.astype(np.int64)))
    if not is_written:
        return {stored_name: values}
    if not _is_proved_plain(rows, ref, column_type):
        cells = rows.sql_text(ref, chosen)
        if not is_spelt_as(values, column_type, cells):
            return {stored_name: values, stored_name + TEXT_SUFFIX: cells}
    if not column_type.places:
        return {stored_name: values}
    places = fixed_array(pa.int8(), np.full(len(values), column_type.places, np.int8))
    return {stored_name: values, stored_name + PLACES_SUFFIX: places}


def _is_proved_plain(rows: Selection, ref: Ref, column_type: ColumnType) -> bool:
    if (
        column_type.places > PLAINLY_SPELT_PLACES
        or ref.name in rows.columns.dataset.traits.never_null
    ):
        return False
    return rows.typed_cells(ref).are_spelt_plainly(column_type)


def is_spelt_as(values: pa.Array, column_type: ColumnType, text: pa.Array) -> bool:
    """Tell whether SQL would write the values as that very text."""
    is_plain = column_type.kind == "date" or (
        column_type.is_exact_number and column_type.places <= PLAINLY_SPELT_PLACES
    )
    parts = (slice(PROBED), slice(None))  # a column in another spelling shows it at once
    return is_plain and all(values[part].cast(text.type).equals(text[part]) for part in parts)
