"""Reads one file once for all the jobs that need it, on one thread or several."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, count

from isal import isal_zlib

from tallyflow.checksums import file_checksums
from tallyflow.config.dataset import Dataset
from tallyflow.errors import (
    CommandError,
    DamagedError,
    KilledError,
    MisfitError,
    TallyError,
    UnavailableError,
)
from tallyflow.formats.csv import CsvParser
from tallyflow.inputs import InputFile
from tallyflow.kinds.mapreduce import MapReduce
from tallyflow.kinds.mapreduce.partial import LineCounter, Mapper
from tallyflow.partials import Partial, PartialStore
from tallyflow.reading.blocks import Block, Cutter, take_head
from tallyflow.reading.collector import PartWriter
from tallyflow.reading.parser import Parser, open_parser
from tallyflow.reading.query import Query
from tallyflow.reading.row_sink import RowSink
from tallyflow.reading.sieve import Sieve
from tallyflow.reading.source import Source, as_utf8
from tallyflow.reading.tail import Tail
from tallyflow.watch import Watch

PARSED_CHUNK = 3 << 20  # repays each call into Polars; keep it within fields.FILTERED_SIZES
SIEVED_CHUNK = 1 << 20  # small enough to stay in the processor's cache

Work = tuple[int, Block, list[RowSink]]


@dataclass(frozen=True)
class Target:
    """A job, and where its partials go."""

    name: str
    reader: Query | MapReduce
    store: PartialStore
    watch: Watch | None = None  # on the files that the job names


@dataclass(frozen=True)
class Options:
    dataset: Dataset
    run_id: str = ""
    checksum: str | None = None  # the manifest's algorithm
    sample_size: int | None = None
    chunk_size: int | None = None
    shortcut: bool = True
    advance: Callable[[int], None] = field(default=lambda _: None)


class FileScan:
    """Any number of threads may call `work`; then one calls `finish`.

    The threads take turns to inflate and cut the next block, and parse their blocks side by side.
    A cut is made only where a record is known to end, so quoted newlines are safe.
    """

    def __init__(self, file: InputFile, location: str, targets: list[Target], options: Options):
        self.file, self.location, self.targets, self.options = file, location, targets, options
        self.sieved = all(self._literals(target) for target in targets)
        chunk_size = options.chunk_size or (SIEVED_CHUNK if self.sieved else PARSED_CHUNK)
        self.source = Source(file, location, chunk_size, options.sample_size, options.advance)
        self.lock = threading.Lock()
        self.pending = self._read()
        self.partials: dict[str, Partial] = {}
        self.sinks: dict[str, RowSink] = {}
        self.mappers: dict[str, Mapper] = {}
        self.faults: dict[str, TallyError] = {}
        self.postponed: list[Target] = []
        self.unreadable: TallyError | None = None  # as bytes
        self.unparsable: TallyError | None = None  # as rows
        self.tail: Tail | None = None
        self.killed = ""
        self.crc, self.opening = 0, ""

    def work(self) -> None:
        while True:
            with self.lock:
                work = next(self.pending, None)
            if work is None:
                return
            turn, block, sinks = work
            try:
                parsed = sinks[0].parser.parse(block)
            except TallyError as error:
                self.unparsable = self.unparsable or error
                continue
            for sink in sinks:
                sink.take(turn, parsed)

    def finish(self) -> None:
        """Store a partial for each job: its rows, or the fault that stopped it."""
        checksum = ""
        if self.options.checksum and not self.unreadable and not self.options.sample_size:
            checksum = file_checksums(self.location, self.options.checksum)
        if not isinstance(self.unreadable, UnavailableError) and not self.file.unchanged():
            self.unreadable = UnavailableError(
                "changed while it was read. Run again once it is whole."
            )
        # The sieved lines alone cannot show that a file is mostly rejects.
        doubtful = [
            target
            for target in self.targets
            if self._literals(target)
            and (sink := self.sinks.get(target.name))
            and sink.mostly_rejects()
        ]
        for target in self.targets:
            if target not in self.postponed and target not in doubtful:
                self._store(target, checksum)
        self.sinks, self.mappers, self.partials, self.tail = {}, {}, {}, None
        quiet = replace(self.options, advance=lambda _: None)
        for targets, options in (
            (self.postponed, quiet),
            (doubtful, replace(quiet, shortcut=False)),
        ):
            if targets:
                again = FileScan(self.file, self.location, targets, options)
                again.work()
                again.finish()

    def _store(self, target: Target, checksum: str) -> None:
        partial = self.partials[target.name]
        fault = self.unreadable or self.faults.get(target.name)
        try:
            if mapper := self.mappers.get(target.name):
                mapper.finish(partial, self.source.cut_short)
            elif not (fault := fault or self.unparsable):
                sink = self.sinks[target.name]
                if self.tail and not sink.fault and not self.source.cut_short:
                    self.tail.judge(sink)
                sink.finish()
        except TallyError as error:
            fault = fault or error
        try:
            if target.watch:
                target.watch.require_unchanged()
        except CommandError as error:
            fault = error
        if isinstance(fault, KilledError):
            self.killed = f"{target.name}: {self.file.path}: {fault}"
        if fault:
            partial = Partial(self.file.id, self.options.run_id, fault=str(fault))
            partial.damaged = isinstance(fault, DamagedError)
            partial.misfit = isinstance(fault, MisfitError)
        elif not self.options.dataset.traits.hourly:
            partial.content = f"{self.source.inflated_bytes}:{self.crc:x}:{self.opening}"
        partial.checksum = checksum
        target.store.save(partial, lasting=not isinstance(fault, UnavailableError | CommandError))

    def _literals(self, target: Target) -> tuple[bytes, ...]:
        sieved = self.options.shortcut and isinstance(target.reader, Query)
        return target.reader.literals if sieved else ()  # type: ignore[union-attr]

    def _read(self) -> Iterator[Work]:
        sampled = bool(self.options.sample_size)
        for target in self.targets:
            self.partials[target.name] = Partial(self.file.id, self.options.run_id)
            if isinstance(target.reader, MapReduce):
                writer = PartWriter(LineCounter(), target.store, self.file.id, sampled)
                self.mappers[target.name] = Mapper(target.reader, writer, sampled)
        chunks = self._tapped()
        try:
            if len(self.mappers) < len(self.targets):
                yield from self._blocks(chunks)
        except TallyError as error:
            self.unparsable = error
        if self.mappers:
            for _ in chunks:
                pass
        chunks.close()  # type: ignore[attr-defined]

    def _tapped(self) -> Iterator[bytes]:
        """The file as UTF-8, which also goes to the map commands and into a CRC of the content."""
        try:
            for chunk in as_utf8(self.source.chunks(), self.options.dataset.encoding, self.source):
                if not self.options.dataset.traits.hourly:
                    self.crc = isal_zlib.crc32(chunk, self.crc)
                    # Among thousands of small files of one size, CRCs alone would clash.
                    self.opening = self.opening or hashlib.sha256(chunk[:65536]).hexdigest()[:16]
                for mapper in self.mappers.values():
                    mapper.feed(chunk)
                yield chunk
        except DamagedError as error:
            self.unreadable = error

    def _blocks(self, text: Iterator[bytes]) -> Iterator[Work]:
        head, taken = take_head(text)
        parser = None
        views: dict[tuple[bytes, ...], list[RowSink]] = {}
        for target in self.targets:
            if isinstance(target.reader, Query):
                try:
                    own = open_parser(
                        self.options.dataset, head, target.reader.needs(self.file.path)
                    )
                except TallyError as error:
                    self.faults[target.name] = error
                    continue
                parser = parser or own
                if own == parser:
                    views.setdefault(self._literals(target), []).append(self._sink(target, parser))
                else:  # its columns stand in another header row
                    self.postponed.append(target)
        if parser:
            size = self.source.chunk_size
            again = (taken[at : at + size] for at in range(parser.offset, len(taken), size))
            work = self._deal(parser.translate(chain(again, text)), parser, views)
            if isinstance(parser, CsvParser):
                work = self._without_footer(work, parser, views[()])
            yield from work

    def _without_footer(
        self, work: Iterator[Work], parser: CsvParser, sinks: list[RowSink]
    ) -> Iterator[Work]:
        self.tail = Tail(parser, self.options.dataset.skip_footer, lambda: self._reread(parser))
        blocks = (block for _, block, _ in work)
        kept = self.tail.without_footer(blocks, lambda: not self.source.cut_short)
        return ((turn, block, sinks) for turn, block in enumerate(kept))

    def _reread(self, parser: Parser) -> Iterator[Block]:
        source = Source(self.file, self.location, PARSED_CHUNK)
        text = as_utf8(source.chunks(), self.options.dataset.encoding, source)
        taken = take_head(text)[1]
        return Cutter(parser.cut(), parser.first_line).blocks(chain([taken[parser.offset :]], text))

    def _sink(self, target: Target, parser: Parser) -> RowSink:
        assert isinstance(target.reader, Query)
        partial = self.partials[target.name]
        partial.shortcut = bool(self._literals(target))
        sampled = bool(self.options.sample_size)
        writer = PartWriter(target.reader.collector, target.store, self.file.id, sampled)
        self.sinks[target.name] = RowSink(target.reader, parser, writer, partial)
        return self.sinks[target.name]

    def _deal(
        self, chunks: Iterable[bytes], parser: Parser, views: dict[tuple[bytes, ...], list[RowSink]]
    ) -> Iterator[Work]:
        """Each block, whole or sieved, with the jobs that want it that way."""
        cutters = [
            (
                Sieve(literals) if literals else Cutter(parser.cut(), parser.first_line),
                count(),
                sinks,
            )
            for literals, sinks in views.items()
        ]
        for chunk in chunks:
            if self.unparsable or all(sink.fault for sink in self.sinks.values()):
                return
            for cutter, turns, sinks in cutters:
                yield from ((next(turns), block, sinks) for block in cutter.feed(chunk))
        cut_short = self.source.cut_short or bool(self.unreadable)
        for cutter, turns, sinks in cutters:
            yield from ((next(turns), block, sinks) for block in cutter.drain(cut_short))
