"""Finds the rows of a block that may be among the first few of an order."""

import numpy as np
import pyarrow as pa

from tallyflow.kernels.codes import Integers
from tallyflow.kernels.text import null_mask
from tallyflow.plan.nodes import Top
from tallyflow.scan.block_sql import column_array
from tallyflow.scan.selection import Selection
from tallyflow.scan.stored_cells import stored_column_type
from tallyflow.values.arrow_columns import stored_values
from tallyflow.values.types import NUMERIC, TEMPORAL

HEAD_ROWS = 1000  # of a file are kept anyway, so that the Finish can judge what its text resembles


def top_rows(rows: Selection, top: Top, zone: str, is_first_block: bool) -> Integers | None:
    """Return the numbers of the rows that may be in the top; None for all. Further rows do no harm."""
    ref = rows.ref(top.column)
    column_type = stored_column_type(rows, ref)
    if column_type.kind not in (*NUMERIC, *TEMPORAL) or column_type.cast or ref.is_added:
        return None
    array = column_array(rows, ref, "value", column_type, zone)
    if array.type.byte_width > 8:  # as floats, a few more wide decimals tie, but none change places
        words = stored_values(array, np.int64, 2).reshape(-1, 2)
        if np.abs(words[:, 1]).max(initial=0) >= 2**52:
            return None
        keys = words[:, 1] * 2.0**64 + words[:, 0].view(np.uint64)
    else:
        kind = "f" if pa.types.is_floating(array.type) else "i"
        keys = stored_values(array, f"{kind}{array.type.byte_width}")
    nulls = null_mask(array)
    values = keys[~nulls] if array.null_count else keys
    if len(values) <= top.count:
        return None
    place = -top.count if top.is_descending else top.count - 1
    limit = np.partition(values, place)[place]
    kept = keys >= limit if top.is_descending else keys <= limit
    kept[nulls] = top.has_nulls_first
    kept[: HEAD_ROWS if is_first_block else 0] = True
    return np.flatnonzero(kept)
