"""Copies a table that is in memory to a Parquet file, so that a query reads it as any other."""

from pathlib import Path
from typing import Any

from tallyflow.errors import TallyError

UNNAMED_INDEX = "__index_level_"  # of pandas, which is no part of the data


def is_frame(value: object) -> bool:
    """Tell whether it is a table of pandas, Polars or Arrow, or a result. A Series is a list of paths."""
    return hasattr(value, "__arrow_c_stream__") and len(getattr(value, "shape", (0, 0))) == 2


def write_frame(name: str, frame: Any, path: Path) -> None:
    """Write the table, a batch at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path.parent.mkdir(parents=True)
    try:
        batches = pa.RecordBatchReader.from_stream(frame)
        fields = [field for field in batches.schema if not field.name.startswith(UNNAMED_INDEX)]
        with pq.ParquetWriter(path, schema := pa.schema(fields), compression="lz4") as writer:
            for batch in batches:
                writer.write_batch(batch.select(schema.names))
    except (pa.ArrowException, ValueError, TypeError, KeyError) as error:
        cause = "; ".join(map(str, error.args))
        raise TallyError(f"{name}: this table cannot be read: {cause}.") from None
