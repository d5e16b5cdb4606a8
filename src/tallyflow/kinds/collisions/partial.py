"""A collision job's side of the scan: Parquet, sorted into buckets by a hash of the values.

Equal values share a bucket, so each range of buckets can later be counted alone. The hash only
routes rows; the values themselves are compared.
"""

import io

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from tallyflow.config.jobs.collisions import Collisions
from tallyflow.kinds.collisions.tasks import BUCKETS
from tallyflow.kinds.filtering.selection import Selection
from tallyflow.kinds.parts import Aggregator, detached
from tallyflow.kinds.spec import Spec

ROW_GROUP = 16_384
WIDE_ROW = 64  # bytes of block for each kept row, past which holding whole blocks is wasteful


class CollisionsAggregator(Aggregator):
    """`c<n>` is a compared value, and with ignore_case `shown<n>` is how it was written."""

    batch_rows = 1_500_000
    batch_bytes = 96 << 20

    def __init__(self, spec: Spec) -> None:
        assert isinstance(spec.job, Collisions)
        self.job = spec.job

    def aggregate_block(self, rows: Selection) -> pl.DataFrame:
        names, matched = self.job.compared(), len(rows)
        for name in names:
            rows.keep(rows.text(name) != "")
        rows.unkeyed = matched - len(rows)
        values = [rows.text(name) for name in names]
        if len(rows.batch.block.data) > WIDE_ROW * len(rows):
            values = list(map(detached, values))
        shown = {}
        if self.job.ignore_case:
            shown = {f"shown{n}": detached(column) for n, column in enumerate(values)}
            # Down, up and down again, so that a sharp s meets SS and both sigmas meet.
            values = [v.str.to_lowercase().str.to_uppercase().str.to_lowercase() for v in values]
        frame = pl.DataFrame({f"c{n}": column for n, column in enumerate(values)})
        bucket = (frame.hash_rows().to_numpy() >> 40) % BUCKETS
        return frame.with_columns(**shown, bucket=pl.Series(bucket.astype(np.uint8)))

    def stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        # Gathering from one chunk is nine times as fast.
        frame = frame.rechunk()
        return frame[np.argsort(frame["bucket"].to_numpy(), kind="stable").astype(np.uint32)]

    def write(self, frame: pl.DataFrame, target: io.BytesIO) -> None:
        # Readers skip row groups by their buckets. Dictionaries would cost half as much again.
        pq.write_table(
            frame.to_arrow(compat_level=pl.CompatLevel.newest()),
            target,
            row_group_size=ROW_GROUP,
            write_batch_size=ROW_GROUP,
            compression="lz4",
            use_dictionary=False,
            write_statistics=["bucket"],
            store_schema=False,
        )
