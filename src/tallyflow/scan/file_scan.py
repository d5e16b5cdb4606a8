"""Reads one file once for all the specs that need it, on one thread or several."""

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
from tallyflow.kernels.text import buffer
from tallyflow.scan.sink import BatchSink, ByteSink, Collector, Sink
from tallyflow.sources.checksums import Checksums, ContentDigest
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source
from tallyflow.sources.watch import Watch
from tallyflow.store.partials import Partial, PartialStore

CHUNK = 1 << 20  # stays in the processor's cache, yet outweighs what Python spends on a block

Work = tuple[int, Unparsed, list[BatchSink]]


@dataclass(frozen=True, eq=False)
class Target:
    """A collector, and where its partials go."""

    collector: Collector
    store: PartialStore
    watch: Watch  # on the files that its spec names


@dataclass(frozen=True)
class ScanOptions:
    root: Path
    advance: Callable[[int], None] = field(default=lambda _: None)
    sample_size: int | None = None
    chunk_size: int | None = None
    shortcut: bool = True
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
        self.sieved = all(map(self._literals, targets))
        self.spec = targets[0].collector.spec  # all are of one dataset
        self.source = Source(
            file,
            copy or options.root / file.stored,
            self.spec.dataset.encoding,
            options.chunk_size or CHUNK,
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
        if self.spec.checksum and not source.fault and not source.sample_size:
            place = self.options.root, source.location
            checksum = self.options.checksums.of(self.file, *place, self.spec.checksum)
        unavailable = isinstance(source.fault, UnavailableError)
        if not unavailable and not self.file.unchanged(self.options.root):
            source.fault = UnavailableError(
                "changed while it was read. Run again once it is whole."
            )
        # The sieved lines alone cannot show that a file is mostly rejects.
        doubtful = [
            target
            for target, sink in self.sinks.items()
            if self._literals(target) and isinstance(sink, BatchSink) and sink.mostly_rejects()
        ]
        for target in self.targets:
            if target not in self.postponed and target not in doubtful:
                self._store(target, checksum)
        self.sinks, self.opened = {}, None
        self.source.close()
        for targets, shortcut in ((self.postponed, self.options.shortcut), (doubtful, False)):
            if targets:
                options = replace(self.options, advance=lambda _: None, shortcut=shortcut)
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
        partial.content, partial.checksum = "" if fault else self.content.result(), checksum
        if not self.aborted:
            target.store.save(partial)

    def _literals(self, target: Target) -> Literals:
        return target.collector.literals if self.options.shortcut else ()

    def _read(self) -> Iterator[Work]:
        source = self.source
        for target in self.targets:
            partial = Partial(self.file.id, shortcut=bool(self._literals(target)))
            sampled = bool(source.sample_size)
            self.sinks[target] = target.collector.open(
                self.file.path, partial, target.store, sampled
            )
        feeds = [sink.feed for sink in self.sinks.values() if isinstance(sink, ByteSink)]
        source.listeners += feeds
        if not self.spec.dataset.traits.hourly:  # two hours may rightly be alike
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
        self.opened = open_file(self.source, next(iter(sinks)).collector.spec.dataset)
        header: Header | None = None
        views = dict[Literals, list[BatchSink]]()
        for target, sink in sinks.items():
            try:
                own = self.opened.header(sink.needs)
                if header and own != header:  # its columns stand in another header row
                    self.postponed.append(target)
                    continue
                sink.start(header := own)
                views.setdefault(self._literals(target), []).append(sink)
            except TallyError as error:
                sink.fault = error
        if header and views:
            turns = {view: count() for view in views}
            for view, parse in self.opened.blocks(header, list(views)):
                if self.unparsable or all(sink.fault for each in views.values() for sink in each):
                    return
                yield next(turns[view]), parse, views[view]


def _failed(file: InputFile, fault: TallyError) -> Partial:
    return Partial(
        file.id,
        fault=str(fault),
        lasting=not isinstance(fault, UnavailableError | CommandError),
        damaged=isinstance(fault, DamagedError),
        wrong_setting=isinstance(fault, WrongSettingError),
    )
