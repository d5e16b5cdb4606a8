"""Stores typed columns as the Parquet parts of a partial."""

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.plan.sql.scope import SqlType
from tallyflow.scan.sink import Destination
from tallyflow.store.partials import Part
from tallyflow.values.types import DIGITS

KEPT_AS_THEY_ARE = ("BOOLEAN", "DOUBLE", "FLOAT", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")
DICTIONARY_BYTES = 1 << 19  # soon given up on, for a column whose values all differ


def stored_type(found: SqlType) -> str:
    """Return the type in which Parquet holds such values whole. DuckDB casts it back."""
    if found.is_whole:
        return (
            "BIGINT" if found.width < DIGITS and found.name != "UBIGINT" else f"DECIMAL({DIGITS},0)"
        )
    return found.name if found.is_decimal or found.name in KEPT_AS_THEY_ARE else "VARCHAR"


def load_table(part: Part, destination: Destination) -> pa.Table:
    with pq.ParquetFile(destination.store.folder / part.name) as file:
        return file.read(use_threads=False)


def save_table(table: pa.Table, destination: Destination) -> Part:
    content = pa.BufferOutputStream()
    repeating = [
        each.name for each in table.schema if "string" in str(each.type) or each.type == pa.int8()
    ]
    pq.write_table(
        table,
        content,
        compression="lz4",
        use_dictionary=repeating,
        dictionary_pagesize_limit=DICTIONARY_BYTES,
        write_statistics=False,
        store_schema=False,
        store_decimal_as_integer=True,
    )
    draft_name = destination.partial.name
    return destination.store.save_part(draft_name, len(table), memoryview(content.getvalue()))
