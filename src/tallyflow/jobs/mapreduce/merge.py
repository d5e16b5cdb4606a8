"""Runs the `reduce` step: sorts the stored lines, on disk if need be, and streams them to reducers."""

from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.jobs.mapreduce import dependencies, shuffle
from tallyflow.jobs.mapreduce.reducer import Reducer
from tallyflow.merge.merging import Merging
from tallyflow.shuffle.ordering import Ranges, in_ranges, prefetch_map
from tallyflow.shuffle.reader import EntryParts
from tallyflow.sources.watch import Watch
from tallyflow.values.row_tables import table_of_rows

LISTED_NOTES = 20


def merge(job: MapReduce, merging: Merging) -> None:
    watch = Watch(dependencies.files(job.reduce, merging.root), merging.root)
    (merging.folder / "out").mkdir()
    count = min(merging.threads, job.partitions)
    lanes = [
        range(*ends) for ends in pairwise(n * job.partitions // count for n in range(count + 1))
    ]
    limits = [shuffle.least_key(lane.start) for lane in lanes[1:]]
    with TemporaryDirectory(dir=merging.folder) as folder:
        parts = EntryParts.of(merging.ledger.partials(), merging.ledger.store, 1, Path(folder))
        with in_ranges(
            parts, lambda lines: shuffle.keyed(lines, job.partitions), merging, limits
        ) as key_ranges:
            reducing = Reducing(job, merging, key_ranges, max(1, merging.threads // count))
            reducing.run(lanes)
    watch.require_unchanged()
    done = sorted(reducing.done.items())
    if notes := [note for _, (_, note) in done if note]:
        merging.facts["command_notes"] = notes[:LISTED_NOTES]
    rows = [(n, lines, (merging.folder / "out" / str(n)).stat().st_size) for n, (lines, _) in done]
    merging.table.write(table_of_rows({"partition": int, "lines_in": int, "bytes_out": int}, rows))


class Reducing:
    """Runs the reducers in lanes side by side. A lane is a run of partitions, reduced one by one."""

    def __init__(self, job: MapReduce, merging: Merging, key_ranges: Ranges, sorters: int) -> None:
        self.job, self.merging, self.key_ranges, self.sorters = job, merging, key_ranges, sorters
        self.running: dict[int, Reducer] = {}
        self.done: dict[int, tuple[int, str]] = {}  # each partition's lines, and its note

    def run(self, lanes: list[range]) -> None:
        with ThreadPoolExecutor(len(lanes)) as pool:
            try:
                list(pool.map(self._run_lane, lanes))
            except BaseException:
                for reducer in list(self.running.values()):
                    reducer.pipeline.abort()
                raise

    def _run_lane(self, lane: range) -> None:
        first, beyond = (
            bisect_right(self.key_ranges.limits, shuffle.least_key(n))
            for n in (lane.start, lane.stop)
        )
        ranges = self.key_ranges.ranges[
            first if lane.start else 0 : beyond if lane.stop < self.job.partitions else None
        ]
        batches = prefetch_map(lambda pieces: shuffle.in_order(pieces()), ranges, self.sorters)
        pieces = (piece for batch in batches for piece in shuffle.by_partition(batch))
        piece = next(pieces, None)
        for number in lane:
            target = self.merging.folder / "out" / str(number)
            reducer = self.running[lane.start] = Reducer(
                self.job, number, target, self.merging.root
            )
            while piece and piece[0] == number:
                reducer.feed(piece[1])
                piece = next(pieces, None)
            self.done[number] = reducer.lines, reducer.finish()
