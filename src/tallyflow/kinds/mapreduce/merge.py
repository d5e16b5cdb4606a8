"""The `reduce` step: sorts the stored lines, on disk if need be, and streams them to reducers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa

from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.kinds.mapreduce import dependencies
from tallyflow.kinds.mapreduce.reducer import Reducer
from tallyflow.kinds.merging import Merging
from tallyflow.sources.watch import Watch

BATCH_ROWS = 100_000
BATCH_BYTES = 16 << 20
LISTED_NOTES = 20


def merge(job: MapReduce, merging: Merging) -> None:
    watch = Watch(dependencies.files(job.reduce, merging.root), merging.root)
    running: dict[int, Reducer] = {}
    notes: dict[int, str] = {}
    out = merging.folder / "out"
    out.mkdir(exist_ok=True)
    lanes = min(merging.threads, job.partitions)
    parts = [part for partial in merging.ledger.good for part in partial.parts]
    widest = max((part.size // part.rows for part in parts), default=1)
    batch_rows = max(1, min(BATCH_ROWS, BATCH_BYTES // (4 * widest + 1)))

    def run_lane(lane: int) -> dict[int, int]:
        """Reduce every partition of this lane from one sort, so that none is read for each."""
        pieces = _sorted_pieces(job, merging, lane, lanes, batch_rows)
        piece, lines = next(pieces, None), {}
        for number in range(lane, job.partitions, lanes):
            reducer = running[lane] = Reducer(job, number, out / str(number), merging.root)
            while piece and piece[0] == number:
                reducer.feed(piece[1])
                piece = next(pieces, None)
            if note := reducer.finish():
                notes[number] = note
            lines[number] = reducer.lines
        return lines

    with ThreadPoolExecutor(lanes) as pool:
        try:
            lines = {
                n: each for lane in pool.map(run_lane, range(lanes)) for n, each in lane.items()
            }
        except BaseException:
            for reducer in list(running.values()):
                reducer.pipeline.abort()
            raise
    watch.require_unchanged()
    if notes:
        merging.facts["command_notes"] = [notes[n] for n in sorted(notes)[:LISTED_NOTES]]
    rows = [(n, lines[n], (out / str(n)).stat().st_size) for n in range(job.partitions)]
    merging.table.write(pl.DataFrame(rows, ["partition", "lines_in", "bytes_out"], orient="row"))


def _sorted_pieces(
    job: MapReduce, merging: Merging, lane: int, lanes: int, batch_rows: int
) -> Iterator[tuple[int, pa.RecordBatch]]:
    if not (paths := merging.ledger.part_paths()):
        return
    with merging.database(sharers=lanes) as database:
        database.read_parquet(paths).create_view("lines")
        query = (
            f"select (hash % {job.partitions})::usmallint as part, key, rest, n from lines "
            f"where part % {lanes} = {lane} order by part, key, rest"
        )
        for batch in database.sql(query).to_arrow_reader(batch_rows):
            numbers, starts = np.unique(batch["part"].to_numpy(), return_index=True)
            for number, start, end in zip(numbers, starts, [*starts[1:], len(batch)], strict=True):
                yield int(number), batch.slice(start, end - start)
