"""Runs a grouping query on one range of keys at a time, and sorts each result in the kernels.

On millions of keys this takes a third of the time of DuckDB's own sort, and little memory.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.kernels.codes import Integers
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import Text, offsets
from tallyflow.merge.merging import Merging
from tallyflow.scan.block_sql import run_on_block
from tallyflow.shuffle.ordering import LONGEST_LIMIT, MOST_RANGES, SAMPLED_PER_RANGE, prefetch_map
from tallyflow.values.typed_arrays import fixed_array

FEW_RANGES = 3  # if the different keys would fill no more, DuckDB is quicker by itself


def range_limits(
    database: DuckDBPyConnection, rows: str, sort_key: str, range_rows: int
) -> list[bytes]:
    """Return the sort keys that cut the rows into ranges; none if the groups are few."""
    step = max(1, range_rows // SAMPLED_PER_RANGE)
    start = f"({sort_key})[:{LONGEST_LIMIT}]"
    sampled = f"select {start} as sort_key from ({rows}) where hash({sort_key}) % {step} = 0"
    keys = Text.from_arrow(database.sql(sampled).to_arrow_table()[0].combine_chunks())
    sample = sorted(key[:LONGEST_LIMIT] for key in keys.to_list())
    if len(set(sample)) * step <= FEW_RANGES * range_rows:
        return []
    stride = max(range_rows // step, len(sample) // MOST_RANGES + 1)
    return sample[stride::stride]


class KeyRanges:
    """Spills rows by the range of their first column, and reads each range back."""

    def __init__(self, limits: list[bytes], file: BinaryIO) -> None:
        self.count, self.limits, self.file = len(limits) + 1, Text.of(limits).packed(), file
        self.edges: list[Integers] = []  # for each batch, where each range lies in the file

    def split(self, batch: pa.RecordBatch) -> list[pa.Buffer]:
        """Return the batch's rows of each range, serialized. Any thread may call this."""
        self.schema, ranks = batch.schema, offsets(len(batch))
        loops.rank_keys(*Text.from_arrow(batch[0]).spans, *self.limits, ranks)
        order = np.argsort(ranks.astype(np.uint16), kind="stable")
        batch = batch.take(fixed_array(pa.int64(), order))
        edges = np.searchsorted(ranks[order], np.arange(self.count + 1)).tolist()
        return [batch[a:b].serialize() if b > a else b"" for a, b in pairwise(edges)]

    def spill(self, split_batches: Iterable[list[pa.Buffer]]) -> None:
        for pieces in split_batches:
            self.edges.append(np.cumsum([self.file.tell(), *map(self.file.write, pieces)]))
        self.file.flush()

    def rows_of(self, number: int) -> pa.Table:
        spans = (edges[number : number + 2].tolist() for edges in self.edges)
        pieces = (os.pread(self.file.fileno(), b - a, a) for a, b in spans if b > a)
        batches = [pa.ipc.read_record_batch(piece, self.schema) for piece in pieces]
        return pa.Table.from_batches(batches, self.schema)


def in_key_order(
    batches: Iterable[pa.RecordBatch],
    limits: list[bytes],
    combining: str,
    finishing: str,
    key_names: list[str],
    zone: str,
    merging: Merging,
) -> Iterator[pa.RecordBatch]:
    """Yield what two queries of the table `block` make of the batches, whose first column is a sort key.

    The `combining` one leaves a row for each key, so a range in which no key repeats is spared it.
    The `finishing` one gives the columns that follow the keys, which DuckDB would only copy.
    """

    def finished(number: int) -> list[pa.RecordBatch]:
        if not len(rows := ranges.rows_of(number).combine_chunks()):
            return []
        keys = Text.from_arrow(rows[0].chunk(0))
        if Groups.of(keys).count < len(keys):
            rows = run_on_block(combining, rows, zone).combine_chunks()
            keys = Text.from_arrow(rows[0].chunk(0))
        rows = rows.take(fixed_array(pa.uint32(), keys.order()))
        measures = run_on_block(finishing, rows.drop_columns(key_names), zone)
        columns = [*rows.select(key_names).columns, *measures.columns]
        return list(
            pa.Table.from_arrays(columns, [*key_names, *measures.column_names]).to_batches()
        )

    with merging.scratch() as folder, (folder / "ranges").open("w+b") as file:
        ranges = KeyRanges(limits, file)
        ranges.spill(prefetch_map(ranges.split, batches, merging.threads))
        for results in prefetch_map(finished, range(ranges.count), merging.threads):
            yield from results
