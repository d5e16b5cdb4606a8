"""Turns the reducers' lines into a table, for an sql job."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.formats.blocks import Cutter
from tallyflow.formats.parser import LINES, split_lines
from tallyflow.kernels.codes import TAB
from tallyflow.values.description import Description

BLOCK_BYTES = 8 << 20
SCHEMA = pa.schema(
    {"key": pa.string(), "value": pa.string()}, Description({"key": None, "value": None}).metadata()
)


def write_keys_and_values(outputs: list[Path], target: Path) -> None:
    """Write each line as a key, up to its first tab, and a value, which may be missing."""
    with pq.ParquetWriter(target, SCHEMA) as writer:
        for path in outputs:
            with path.open("rb") as file:
                for block in Cutter().blocks(file.readinto, BLOCK_BYTES):
                    records = split_lines(block, LINES)
                    lines = records.column(np.arange(len(records), dtype=np.uint32), 0)
                    keys, values = lines.partition(TAB)
                    columns = [keys.to_arrow(), values.to_arrow(empty_as_null=True)]
                    writer.write_table(pa.Table.from_arrays(columns, SCHEMA.names))
