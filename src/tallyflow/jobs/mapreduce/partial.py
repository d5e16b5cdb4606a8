"""Runs the map command on a file, and stores its distinct lines with their counts."""

import subprocess
import threading
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from tallyflow.errors import TallyError
from tallyflow.formats.blocks import Cutter
from tallyflow.formats.parser import LINES
from tallyflow.jobs.mapreduce import MappedLines
from tallyflow.jobs.mapreduce.shell import Pipeline
from tallyflow.plan.scan import Scan
from tallyflow.scan.sink import ByteSink, Collector, Destination
from tallyflow.shuffle.entries import Accumulator
from tallyflow.shuffle.writer import EntryWriter

OUTPUT_CHUNK = 1 << 19


class MapCollector(Collector):
    """Starts the map command for each file."""

    def __init__(self, scan: Scan, root: Path) -> None:
        self.scan, self.root = scan, root

    def open(self, destination: Destination) -> "Mapper":
        assert isinstance(self.scan.output, MappedLines)
        return Mapper(self.scan.output, destination, self.root)


collector = MapCollector


class Mapper(ByteSink):
    """Runs the map command on one file. A thread drains its output while the reader feeds it."""

    def __init__(self, output: MappedLines, destination: Destination, root: Path) -> None:
        self.pipeline = Pipeline("map", output.command, output.ok_status, subprocess.PIPE, root)
        self.partial = destination.partial
        self.writer = EntryWriter(destination.store, self.partial.name)
        self.sample = bytearray() if destination.is_sample else None
        self.lines_in = self.lines_out = 0
        self.open_line = False
        self.error: BaseException | None = None
        self.drain = threading.Thread(target=self._collect, daemon=True)
        self.drain.start()

    def feed(self, chunk: memoryview) -> None:
        if not self.lines_in and not self.open_line and bytes(chunk[:3]) == BOM_UTF8:
            chunk = chunk[3:]  # the mark is no part of the first line
        if not chunk:
            return
        self.lines_in += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        self.open_line = chunk[-1] != ord("\n")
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
            into.states.warnings.append(note)
        into.counts.read, into.counts.matched = self.lines_in + self.open_line, self.lines_out
        self.writer.finish(into)

    def _collect(self) -> None:
        output = self.pipeline.process.stdout
        assert output
        with output:
            try:
                counts = Accumulator()
                for block in Cutter().blocks(output.readinto, OUTPUT_CHUNK):  # type: ignore[attr-defined]
                    self.lines_out += block.lines
                    counts.count(LINES.split(block.data, block.size).whole(slice(None)))
                    if counts.is_full():
                        self.writer.add(counts.entries())
                        counts = Accumulator()
                self.writer.add(counts.entries())
            except TallyError as error:
                self.error = TallyError(f"in the output of map, {error}")
            except BaseException as error:
                self.error = error
