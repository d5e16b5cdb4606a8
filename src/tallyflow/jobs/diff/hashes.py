"""Finds the hashes that occur too seldom or too often. Sorting them is far quicker than grouping them."""

from collections.abc import Iterator

import numpy as np
from duckdb import DuckDBPyConnection

BATCH_ROWS = 1 << 20
BYTES_OF_A_HASH = 12  # with the masks that compare it


def hashes_not_occurring(
    times: int, database: DuckDBPyConnection, query: str, rows: int, memory_mb: int
) -> np.ndarray:
    """Return the hashes among a query's `rows` that do not occur exactly `times` times, which is 1 or 2."""
    odd = []
    for hashes in _sorted_shares(
        database, query, rows, 1 + rows * BYTES_OF_A_HASH // (memory_mb << 20)
    ):
        odd.append(hashes[times:][hashes[times:] == hashes[:-times]])
        if times == 2:
            is_as_last = np.r_[False, hashes[1:] == hashes[:-1], False]
            odd.append(hashes[~(is_as_last[:-1] | is_as_last[1:])])
    return np.concatenate(odd)


def _sorted_shares(
    database: DuckDBPyConnection, query: str, rows: int, shares: int
) -> Iterator[np.ndarray]:
    room = np.empty(rows, np.uint64)  # only the pages that are filled take memory
    for share in range(shares):
        of_share, count = f"from ({query}) t(hash) where hash % {shares} = {share}", 0
        for batch in database.sql(of_share if shares > 1 else query).to_arrow_reader(BATCH_ROWS):
            room[count : count + len(batch)] = np.from_dlpack(batch.column(0))
            count += len(batch)
        room[:count].sort()
        yield room[:count]
