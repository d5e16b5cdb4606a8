"""Tells when a typed column needs no copy of its text."""

import pyarrow as pa

from tallyflow.values.types import ColumnType

PLAINLY_SPELT_PLACES = 6  # past these, Arrow writes an exponent and DuckDB does not


def is_spelt_as(values: pa.Array, found: ColumnType, text: pa.Array) -> bool:
    """Return whether SQL would write the values as that very text."""
    is_plain = found.kind == "date" or (
        found.is_exact_number and found.places <= PLAINLY_SPELT_PLACES
    )
    return not len(values) or (is_plain and bool(values.cast(text.type).equals(text)))
