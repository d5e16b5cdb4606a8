"""Writes Arrow tables as Parquet, in the one form that extracts, states and cached columns share."""

from typing import Any

import pyarrow as pa

from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text
from tallyflow.store.partials import Part, PartDraft
from tallyflow.values.types import NARROW_DIGITS

DICTIONARY_BYTES = 1 << 19  # soon given up on, for a column whose values all differ
CODED_BYTES = 1 << 26  # for a dictionary that has been made already
FEW_ROWS, PROBED_ROWS = 100, 5000
ROW_GROUP_BYTES = 16 << 20  # DuckDB holds a group's long cells at once, and cannot spill them
ROW_GROUP_ROWS = 1 << 20


def as_parquet(table: pa.Table) -> memoryview:
    """Return the content of a part."""
    import pyarrow.parquet as pq

    content = pa.BufferOutputStream()
    pq.write_table(table, content, _group_rows(table), **_options(table))
    return memoryview(content.getvalue())


class GrowingPart:
    """Appends tables of one schema to one part. The first decides how the columns are encoded."""

    def __init__(self, draft: PartDraft, first: pa.Table) -> None:
        import pyarrow.parquet as pq

        self.draft, self.schema, self.rows = draft, first.schema, 0
        self._writer = pq.ParquetWriter(draft, first.schema, **_options(first))

    def append(self, table: pa.Table, as_one_group: bool = False) -> None:
        self._writer.write_table(table, len(table) if as_one_group else _group_rows(table))
        self.rows += len(table)
        self.draft.store()

    def close(self) -> Part:
        self._writer.close()
        self.draft.store()
        return Part(self.draft.path.name, self.draft.size, self.draft.checksum, self.rows)


def _group_rows(table: pa.Table) -> int:
    fitting_rows: int = len(table) * ROW_GROUP_BYTES // (table.get_total_buffer_size() + 1)
    return max(1, min(fitting_rows, ROW_GROUP_ROWS))


def _options(table: pa.Table) -> dict[str, Any]:
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    repeating = [name for name in table.column_names if _may_repeat(table[name])]
    # Packed by their differences, whole numbers are smaller than compressed, and quicker both ways.
    whole = [field.name for field in table.schema if _is_stored_whole(field.type)]
    return {
        "compression": {name: "none" if name in whole else "lz4" for name in table.column_names},
        "column_encoding": dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        "use_dictionary": coded + repeating,
        "dictionary_pagesize_limit": CODED_BYTES if coded else DICTIONARY_BYTES,
        # So that the Finish can pass over the days that a condition leaves out.
        "write_statistics": [field.name for field in table.schema if _is_a_time(field.type)],
        "store_schema": False,
        "store_decimal_as_integer": True,
    }


def _is_a_time(kind: pa.DataType) -> bool:
    return bool(kind == pa.date32() or pa.types.is_timestamp(kind))


def _is_stored_whole(kind: pa.DataType) -> bool:
    if pa.types.is_decimal(kind):
        return bool(kind.precision <= NARROW_DIGITS)
    return kind in (pa.int64(), pa.int8()) or _is_a_time(kind)


def _may_repeat(column: pa.ChunkedArray) -> bool:
    """Tell whether a dictionary is worth a try."""
    if len(column) < FEW_ROWS or column.type != pa.string():
        return False
    probed = Text.from_arrow(column[:PROBED_ROWS].combine_chunks())
    return Groups.of(probed).count < 0.99 * len(probed)
