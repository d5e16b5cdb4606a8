"""The map step: runs the command on a file, and stores its distinct lines with their counts."""

import subprocess
import threading
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tallyflow.config.jobs.mapreduce import MapReduce
from tallyflow.errors import TallyError
from tallyflow.formats.blocks import Cutter, cut_at_newline
from tallyflow.formats.fields import Fields, spans_as_text
from tallyflow.kinds.mapreduce.shell import Pipeline
from tallyflow.kinds.parts import Aggregator, PartWriter
from tallyflow.kinds.sink import ByteSink, Collector
from tallyflow.kinds.spec import Spec
from tallyflow.store.partials import Partial, PartialStore

OUTPUT_CHUNK = 2 << 20
HASHED_AT_ONCE = 1 << 19
TAB = 9
MULTIPLIER = 0x9E3779B97F4A7C15


class LineCounter(Aggregator):
    """Stores each distinct line as its `key`, the `rest` from its first tab on, and a count `n`."""

    shrinks = True
    batch_rows = 800_000
    batch_bytes = 24 << 20

    def combine(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        return frames[0] if len(frames) == 1 else pl.concat(frames).group_by("line").sum()

    def stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        lines = frame["line"].rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        _, offset_buffer, data_buffer = lines.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[: len(lines) + 1]
        data = data_buffer.to_pybytes() if data_buffer else b""
        array, starts, ends = np.frombuffer(data, np.uint8), offsets[:-1], offsets[1:]
        tabs = np.append(np.flatnonzero(array == TAB), len(array))
        key_ends = np.minimum(tabs[np.searchsorted(tabs, starts)], ends)
        return pl.DataFrame(
            {
                "hash": key_hashes(array, starts, key_ends),
                "key": spans_as_text(data, starts, key_ends, binary=True),
                "rest": spans_as_text(data, key_ends, ends, binary=True),
                "n": frame["n"],
            }
        )


def key_hashes(
    array: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> NDArray[np.uint32]:
    """A polynomial hash of each span.

    Not Polars' own, which changes between its versions and would move keys between partitions.
    """
    lengths = ends - starts
    powers = np.cumprod(np.full(int(lengths.max(initial=0)) + 1, MULTIPLIER, np.uint64))
    sums = np.empty(len(starts), np.uint64)
    cuts = np.unique(np.searchsorted(starts, np.arange(0, len(array) + 1, HASHED_AT_ONCE)))
    for first, last in zip(cuts, [*cuts[1:], len(starts)], strict=True):
        sizes = lengths[first:last]
        stops = np.cumsum(sizes)
        within = np.arange(sizes.sum()) - np.repeat(stops - sizes, sizes)
        terms = powers[within] * array[np.repeat(starts[first:last], sizes) + within]
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
        sums[first:last] = running[stops] - running[stops - sizes]
    sums += lengths.astype(np.uint64)
    mixed = (sums ^ (sums >> 32)) * np.uint64(MULTIPLIER)
    return (mixed >> 32).astype(np.uint32)


class MapCollector(Collector):
    def __init__(self, spec: Spec, root: Path) -> None:
        self.spec, self.root = spec, root

    def open(self, path: str, partial: Partial, store: PartialStore, sampled: bool) -> "Mapper":
        assert isinstance(self.spec.job, MapReduce)
        writer = PartWriter(LineCounter(), store, partial.file_id, sampled)
        return Mapper(self.spec.job, writer, partial, self.root, sampled)


class Mapper(ByteSink):
    """The map command on one file. A thread drains its output while the reader feeds it."""

    def __init__(
        self, job: MapReduce, writer: PartWriter, partial: Partial, root: Path, sampled: bool
    ) -> None:
        self.pipeline = Pipeline("map", job.map, job.ok_status, subprocess.PIPE, root)
        self.writer, self.partial = writer, partial
        self.sample = bytearray() if sampled else None
        self.lines_in = self.lines_out = 0
        self.open_line = False
        self.error: BaseException | None = None
        self.drain = threading.Thread(target=self._collect, daemon=True)
        self.drain.start()

    def feed(self, chunk: bytes) -> None:
        if not self.lines_in and not self.open_line:  # the mark is no part of the first line
            chunk = chunk.removeprefix(BOM_UTF8)
        if not chunk:
            return
        self.lines_in += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        self.open_line = not chunk.endswith(b"\n")
        if self.sample is None:
            self.pipeline.write(chunk)
        else:
            self.sample += chunk

    def abort(self) -> None:
        self.pipeline.abort()

    def finish(self, cut_short: bool) -> None:
        into = self.partial
        if self.sample:
            end = self.sample.rfind(b"\n") + 1 if cut_short else len(self.sample)
            self.pipeline.write(bytes(self.sample[:end]))
        self.pipeline.wait()
        self.drain.join()
        if self.error:
            raise self.error
        if note := self.pipeline.finish():
            into.notes.append(note)
        into.read, into.matched = self.lines_in + self.open_line, self.lines_out
        self.writer.finish(into)

    def _collect(self) -> None:
        output = self.pipeline.process.stdout
        assert output
        with output:
            chunks = iter(lambda: output.read(OUTPUT_CHUNK), b"")
            try:
                for turn, block in enumerate(Cutter(cut_at_newline).blocks(chunks)):
                    lines = Fields.split(block, b"", 1)
                    self.lines_out += len(lines)
                    column = spans_as_text(block.data, lines.starts, lines.ends, binary=True)
                    counts = column.to_frame("line").group_by("line").agg(n=pl.len().cast(pl.Int64))
                    self.writer.add(turn, counts)
            except TallyError as error:
                self.error = TallyError(f"in the output of map, {error}")
            except BaseException as error:
                self.error = error
