"""Reads one file once for all the scans that need it, on one thread or several."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from tallyflow.errors import (
    CommandError,
    DamagedError,
    KilledError,
    TallyError,
    UnavailableError,
    WrongSettingError,
)
from tallyflow.formats.opening import open_file
from tallyflow.formats.parser import Header, Literals, OpenFile, Unparsed
from tallyflow.formats.rules import rules_of
from tallyflow.kernels.text import buffer
from tallyflow.scan.sink import BatchSink, ByteSink, Collector, Destination, Sink
from tallyflow.sources.checksums import Checksums, ContentDigest
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source
from tallyflow.sources.watch import Watch
from tallyflow.store.partials import Counts, Fault, Partial, PartialStore
from tallyflow.values.assumptions import Types

CHUNK = 1 << 20  # stays in the processor's cache, yet outweighs what Python spends on a block
QUERY_CHUNKS = 8  # in a block that DuckDB sees, since a query costs milliseconds by itself

Work = tuple[int, Unparsed, list[BatchSink]]


@dataclass(frozen=True, eq=False)
class Target:
    """A collector, and where its partials go."""

    collector: Collector
    store: PartialStore
    watch: Watch  # on the files that its scan names
    guess: Types = field(default_factory=dict)


@dataclass(frozen=True)
class ScanOptions:
    root: Path
    advance: Callable[[int], None] = field(default=lambda _: None)
    sample_size: int | None = None
    chunk_size: int | None = None
    prefilter: bool = True
    streams: Streams = field(default_factory=Streams)
    checksums: Checksums = field(default_factory=Checksums)


class FileScan:
    """Any number of threads may call `work`; then one calls `finish`.

    The threads take turns to inflate and cut the next block, and parse their blocks side by side.
    A cut is made only where a record is known to end, so quoted newlines are safe.
    """

    def __init__(
        self, file: InputFile, targets: list[Target], options: ScanOptions, copy: Path | None = None
    ) -> None:
        self.file, self.targets, self.options, self.copy = file, targets, options, copy
        self.prefiltered = all(map(self._literals, targets))
        self.scan = targets[0].collector.scan  # all are of one dataset
        wants_large_blocks = any(target.collector.wants_large_blocks for target in targets)
        self.source = Source(
            file,
            copy or options.root / file.stored,
            self.scan.reading.encoding,
            options.chunk_size or CHUNK * (QUERY_CHUNKS if wants_large_blocks else 1),
            options.sample_size,
            options.advance,
            options.streams,
        )
        self.content = ContentDigest()
        self.lock = threading.Lock()
        self.pending = self._read()
        self.sinks: dict[Target, Sink] = {}
        self.opened: OpenFile | None = None
        self.unparsable: TallyError | None = None
        self.postponed: list[Target] = []
        self.aborted = False
        self.killed = ""

    def work(self) -> None:
        while not self.aborted:
            with self.lock:
                work = next(self.pending, None)
            if work is None:
                return
            turn, parse, sinks = work
            try:
                batch = parse()
            except TallyError as error:
                self.unparsable = self.unparsable or error
                continue
            for sink in sinks:
                sink.take(turn, batch)

    def abort(self) -> None:
        self.aborted = True
        for sink in list(self.sinks.values()):
            sink.abort()

    def finish(self) -> None:
        """Store a partial for each target: its rows, or the fault that stopped it."""
        if self.aborted:
            return
        source, checksum = self.source, ""
        if self.scan.checksum and not source.fault and not source.sample_size:
            place = self.options.root, source.location
            checksum = self.options.checksums.of(self.file, *place, self.scan.checksum)
        unavailable = isinstance(source.fault, UnavailableError)
        if not unavailable and not self.file.unchanged(self.options.root):
            source.fault = UnavailableError(
                "changed while it was read. Run again once it is whole."
            )
        # The prefiltered lines alone cannot show that a file is mostly rejects.
        doubtful = [
            target
            for target, sink in self.sinks.items()
            if self._literals(target) and isinstance(sink, BatchSink) and sink.is_other_format()
        ]
        for target in self.targets:
            if target not in self.postponed and target not in doubtful:
                self._store(target, checksum)
        self.sinks, self.opened = {}, None
        self.source.close()
        for targets, prefilter in ((self.postponed, self.options.prefilter), (doubtful, False)):
            if targets:
                options = replace(self.options, advance=lambda _: None, prefilter=prefilter)
                again = FileScan(self.file, targets, options, self.copy)
                again.work()
                again.finish()

    def _store(self, target: Target, checksum: str) -> None:
        sink, fault = self.sinks[target], self.source.fault
        try:
            if isinstance(sink, ByteSink):
                sink.finish(self.source.cut_short)
            elif not (fault := fault or sink.fault or self.unparsable):
                assert isinstance(sink, BatchSink) and self.opened
                sink.finish(self.opened)
        except TallyError as error:
            fault = fault or error
        try:
            target.watch.require_unchanged()
        except CommandError as error:
            fault = error
        if isinstance(fault, KilledError):
            self.killed = f"{self.file.path}: {fault}"
        partial = _failed(self.file, fault) if fault else sink.partial
        if not (partial.fault and partial.fault.damaged):
            sink.note_types(partial)
        partial.content, partial.checksum = "" if fault else self.content.result(), checksum
        if not self.aborted:
            target.store.save(partial)

    def _literals(self, target: Target) -> Literals:
        return target.collector.literals if self.options.prefilter else ()

    def _read(self) -> Iterator[Work]:
        source = self.source
        for target in self.targets:
            partial = Partial(self.file.id, Counts(prefiltered=bool(self._literals(target))))
            is_sample = bool(source.sample_size)
            self.sinks[target] = target.collector.open(
                Destination(self.file.path, partial, target.store, is_sample, target.guess)
            )
        feeds = [sink.feed for sink in self.sinks.values() if isinstance(sink, ByteSink)]
        source.listeners += feeds
        if not rules_of(self.scan.reading).files_may_repeat:
            source.listeners.append(self.content.update)
        try:
            if len(feeds) < len(self.targets):
                yield from self._blocks()
        except TallyError as error:
            self.unparsable = error
        with suppress(DamagedError):  # the source keeps it
            rest = buffer(source.chunk_size).data if feeds else None
            while rest and not self.aborted and source.read_into(rest):
                pass

    def _blocks(self) -> Iterator[Work]:
        sinks = {t: sink for t, sink in self.sinks.items() if isinstance(sink, BatchSink)}
        self.opened = open_file(self.source, next(iter(sinks)).collector.scan.reading)
        header: Header | None = None
        readers = dict[Literals, list[BatchSink]]()
        for target, sink in sinks.items():
            try:
                own = self.opened.header(sink.needs)
                if header and own != header:  # its columns stand in another header row
                    self.postponed.append(target)
                    continue
                sink.start(header := own)
                readers.setdefault(self._literals(target), []).append(sink)
            except TallyError as error:
                sink.fault = error
        if header and readers:
            turns = {literals: count() for literals in readers}
            for literals, parse in self.opened.blocks(header, list(readers)):
                if self.unparsable or all(
                    sink.is_done for each in readers.values() for sink in each
                ):
                    return
                yield next(turns[literals]), parse, readers[literals]


def _failed(file: InputFile, fault: TallyError) -> Partial:
    found = Fault(
        str(fault),
        cacheable=not isinstance(fault, UnavailableError | CommandError),
        damaged=isinstance(fault, DamagedError),
        wrong_setting=isinstance(fault, WrongSettingError),
    )
    return Partial(file.id, fault=found)
