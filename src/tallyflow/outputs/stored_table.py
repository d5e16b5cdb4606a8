"""Reads a job's table.parquet for its check and its plot, holding no more of it than they need."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.values.typed_arrays import fixed_array

BATCH_ROWS = 1 << 17
READ_AT_ONCE = 1 << 20  # bytes


class StoredTable:
    """Knows a table's size and the type of each column, and reads its columns by name."""

    def __init__(self, path: Path) -> None:
        self._file = pq.ParquetFile(path, pre_buffer=False, buffer_size=READ_AT_ONCE)
        self.rows: int = self._file.metadata.num_rows
        self.types: dict[str, pa.DataType] = {
            field.name: field.type for field in self._file.schema_arrow
        }

    def read(self, names: Iterable[str]) -> pa.Table:
        return self._file.read(list(names))

    def batches(self, names: Iterable[str], rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        """Yield these columns, `rows` rows at a time."""
        yield from self._file.iter_batches(rows, columns=list(dict.fromkeys(names)))

    def count_by(self, names: list[str], count_name: str) -> pa.Table:
        """Return the different rows of these columns, in order of first appearance, with their counts."""
        if not names:
            return pa.table({count_name: [self.rows]})
        slots = [f"k{number}" for number in range(len(names))]
        parts, start = [], 0
        for batch in self.batches(names) if self.rows else [self.read(names)]:
            keys = [_without_negative_zero(batch[name]) for name in names]
            places = fixed_array(pa.int64(), np.arange(start, start + len(batch)))
            groups = pa.table([*keys, places], [*slots, "row"]).group_by(slots, use_threads=False)
            parts.append(groups.aggregate([("row", "min"), ([], "count_all")]))
            start += len(batch)
        groups = pa.concat_tables(parts).group_by(slots, use_threads=False)
        counted = groups.aggregate([("row_min", "min"), ("count_all", "sum")]).sort_by(
            "row_min_min"
        )
        return counted.select([*slots, "count_all_sum"]).rename_columns([*names, count_name])


def _without_negative_zero(column: pa.Array) -> pa.Array:
    """Make -0.0 equal to 0.0, since Arrow groups floats by their bits."""
    import pyarrow.compute as pc

    return (
        pc.add(column, pa.scalar(0, column.type)) if pa.types.is_floating(column.type) else column
    )
