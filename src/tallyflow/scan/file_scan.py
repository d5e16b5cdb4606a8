"""Reads one file once for all the scans that need it, on one thread or several."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from tallyflow.errors import (
    CommandError,
    DamagedError,
    KilledError,
    MovedError,
    StoreError,
    TallyError,
    UnavailableError,
    WrongSettingError,
)
from tallyflow.formats.batch import Batch
from tallyflow.formats.growing import waiting_bytes_of
from tallyflow.formats.opening import open_file
from tallyflow.formats.parser import Header, Literals, NewColumnsError, OpenFile, Unparsed
from tallyflow.kernels.text import buffer
from tallyflow.plan.column_store import ColumnUse
from tallyflow.scan.cached.contents import NotCachedError
from tallyflow.scan.cached.file_cache import FileCache
from tallyflow.scan.outcome import ScannedFile
from tallyflow.scan.recognition import Catalogue, content_of
from tallyflow.scan.reuse import Beginning, Target, longest_beginning
from tallyflow.scan.sink import BatchSink, ByteSink, Destination, Sink
from tallyflow.sources.checksums import Checksums
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source
from tallyflow.store.contents import Content
from tallyflow.store.partials import Counts, Fault, Partial

CHUNK = (
    8_000_000  # stays in the processor's last cache, yet outweighs what Python spends on a block
)

Work = tuple[int, Unparsed, Sequence[Callable[[int, Batch], None]]]


@dataclass(frozen=True)
class ScanOptions:
    """Holds the settings and shared resources with which files are read."""

    root: Path
    advance: Callable[[int], None] = field(default=lambda _: None)
    sample_size: int | None = None
    chunk_size: int | None = None
    prefilter: bool = True
    catalogue: Catalogue = field(default_factory=Catalogue)  # of the contents that need no parsing
    resumes: bool = True
    has_the_cache: bool = True  # a Dask worker has not, and leaves known content to the run
    streams: Streams = field(default_factory=Streams)
    checksums: Checksums = field(default_factory=Checksums)
    column_use: ColumnUse | None = None  # of the file in hand
    not_cached: NotCachedError | None = None  # why its cached columns have failed it already


class FileScan:
    """Reads one file for several scans, and returns their partials without saving them.

    Any number of threads may call `work`; then one calls `finish`.
    The threads take turns to inflate and cut the next block, and parse their blocks side by side.
    A cut is made only where a record is known to end, so quoted newlines are safe.
    """

    def __init__(
        self, file: InputFile, targets: list[Target], options: ScanOptions, copy: Path | None = None
    ) -> None:
        self.file, self.targets, self.options, self.copy = file, targets, options, copy
        self.prefiltered = all(map(self._literals, targets))
        self.scan = targets[0].collector.scan  # all are of one dataset
        self.source = Source(
            file,
            copy or options.root / file.stored,
            self.scan.reading.encoding,
            options.chunk_size or CHUNK,
            options.sample_size,
            options.advance,
            options.streams,
            waiting_bytes_of(self.scan.reading),
        )
        self.content: Content | None = None
        self.beginning: Beginning | None = None
        self.lock = threading.Lock()
        self.pending = self._read()
        self.sinks: dict[Target, Sink] = {}  # for the targets that lack a partial of its content
        self.opened: OpenFile | None = None
        self.unparsable: TallyError | None = None
        self.postponed: list[Target] = []
        self.unresumed: list[Target] = []
        self.cache = FileCache(options.column_use, self.source, options.not_cached)
        self.not_cached: NotCachedError | None = None  # met in mid-file
        self.outcome = ScannedFile(file)
        self.aborted = False

    def work(self) -> None:
        """Parse blocks and hand them to the sinks, until none is left."""
        while not (self.aborted or self.not_cached):
            with self.lock:
                work = next(self.pending, None)
            if work is None:
                return
            turn, parse, takers = work
            try:
                batch = parse()
            except TallyError as error:
                self.unparsable = self.unparsable or error
                continue
            try:
                for take in takers:
                    take(turn, batch)
            except NotCachedError as error:
                self.not_cached = error

    def abort(self) -> None:
        self.aborted = True
        for sink in list(self.sinks.values()):
            sink.abort()

    def run(self) -> ScannedFile:
        """Do all the work on this thread."""
        try:
            self.work()
            self.finish()
        except BaseException:
            self.abort()
            raise
        return self.outcome

    def finish(self) -> ScannedFile | None:
        """Return a partial for each target that lacks one: its rows, or the fault that stopped it."""
        if self.aborted:
            self.source.close()
            return None
        # The prefiltered lines alone cannot show that a file is mostly rejects.
        doubtful = [
            target
            for target, sink in self.sinks.items()
            if self._literals(target) and isinstance(sink, BatchSink) and sink.is_other_format()
        ]
        again = [
            (self.postponed, self.options),
            (self.unresumed, replace(self.options, resumes=False)),
            (doubtful, replace(self.options, prefilter=False, resumes=False)),
        ]
        again = [(targets, replace(options, column_use=None)) for targets, options in again]
        left = [target for target in self.targets if not any(target in later for later, _ in again)]
        if not self.not_cached:
            try:
                self._complete(left)
            except NotCachedError as error:
                self.not_cached = error
        if self.not_cached:
            again = [(self.targets, replace(self.options, not_cached=self.not_cached))]
        self.sinks, self.opened, self.beginning = {}, None, None
        self.source.close()
        for targets, options in again:
            if targets:
                scan = FileScan(
                    self.file, targets, replace(options, advance=lambda _: None), self.copy
                )
                self.outcome.join(scan.run())
        return None if self.aborted else self.outcome

    def _complete(self, targets: list[Target]) -> None:
        faults = {target: self._finish_sink(target) for target in targets}
        content = self._content_as_read()
        moved = self._change_since_listing(content)
        if not moved and not isinstance(self.source.fault, UnavailableError):
            self.outcome.content = content
        self.outcome.is_left_for_the_cache &= not moved
        is_sound = not (moved or self.source.fault or self.unparsable)
        self.outcome.is_disk_full = self.cache.finish(content.hash if is_sound else "")
        for target, fault in faults.items() if not self.outcome.is_left_for_the_cache else ():
            self._note(target, content, moved or fault or self.source.fault)

    def _finish_sink(self, target: Target) -> TallyError | None:
        """Have a target's sink complete its partial, and return the fault that stands in its place."""
        sink, fault = self.sinks.get(target), self.source.fault
        try:
            if isinstance(sink, ByteSink):
                sink.finish(self.source.cut_short)
            elif sink and not (fault := fault or sink.fault or self.unparsable):
                assert isinstance(sink, BatchSink) and self.opened
                sink.finish(self.opened)
        except TallyError as error:
            fault = fault or error
        try:
            target.watch.require_unchanged()
        except CommandError as error:
            fault = error
        if isinstance(fault, KilledError):
            self.outcome.killed = f"{self.file.path}: {fault}"
        return fault

    def _content_as_read(self) -> Content:
        source, content = self.source, self.content or Content(self.file.path)
        if source.sample_size:
            return content
        try:
            if source.is_exhausted and not source.fault:
                content = content_of(source)._replace(begins=content.begins)
            if self.scan.checksum and self.targets[0].partials.lacks_checksum(self.file):
                place = self.file, self.options.root, source.location, self.scan.checksum
                checksum = "" if source.fault else self.options.checksums.of(*place)
                content = content._replace(checksums={self.scan.checksum: checksum})
        except UnavailableError as error:
            source.fault = error
        except OSError:  # the file has gone, which is found next
            pass
        return content

    def _change_since_listing(self, content: Content) -> MovedError | None:
        """Return a fault unless the bytes that were read are still those of the file."""
        file, root, source = self.file, self.options.root, self.source
        is_settled = isinstance(source.fault, UnavailableError) or file.unchanged(root)
        if is_settled and not self._beginning_differs():
            return None
        if not self.scan.reading.may_grow:
            cure = ", or set the dataset's `growing: true` if lines are being added to it"
            cure = cure if file.can_grow and self.scan.reading.traits.is_by_lines else ""
            return MovedError(f"changed while it was read. Run again once it is whole{cure}.")
        if file.has_only_grown(root) and not self._beginning_differs():
            with suppress(DamagedError), source.reopened(root / file.path) as again:
                if content.hash:
                    again.skip_to_end()
                if not content.hash or again.hashed.hexdigest() == content.hash:
                    return None
        return MovedError("was replaced or truncated while it was read. Run again.")

    def _beginning_differs(self) -> bool:
        if not self.beginning:
            return False
        known = self.beginning.content
        return self.source.hashed.beginnings.get(known.size, known.hash) != known.hash

    def _note(self, target: Target, content: Content, fault: TallyError | None) -> None:
        key, sink, outcome = target.collector.scan.key, self.sinks.get(target), self.outcome
        if sink and (content.size or not content.hash) and not self.cache.is_read:
            outcome.parsed.add(key)
        if fault:
            # A file that is being written may be whole by the next look.
            stored = _as_stored(fault, is_lasting=self.file.unchanged(self.options.root))
            outcome.partials[key] = Partial(target.partials.version(self.file), fault=stored)
        elif sink:
            outcome.partials[key] = sink.partial
            if self.scan.reading.traits.binary:
                sink.partial.opening.append(content.mark)
        if sink and not isinstance(fault, DamagedError):
            sink.note_types(outcome.partials[key])
        if content.hash and not fault:
            outcome.served.add(key)

    def _literals(self, target: Target) -> Literals:
        return target.collector.literals if self.options.prefilter else ()

    def _read(self) -> Iterator[Work]:
        source = self.source
        for target in self._targets_to_parse():
            partials, is_sample = target.partials, bool(source.sample_size)
            counts = Counts(prefiltered=bool(self._literals(target)))
            self.sinks[target] = target.collector.open(
                Destination(
                    self.file.path,
                    Partial(partials.version(self.file), counts),
                    partials.store,
                    is_sample,
                    target.guess,
                    self.beginning.partials.get(target) if self.beginning else None,
                    partials.line_sets.get(self.file.path),
                )
            )
        feeds = [sink.feed for sink in self.sinks.values() if isinstance(sink, ByteSink)]
        for feed in feeds:
            source.listen(feed)
        try:
            if len(feeds) < len(self.sinks) and not source.fault:
                yield from self._blocks()
        except TallyError as error:
            self.unparsable = error
        with suppress(DamagedError):  # the source keeps it
            rest = buffer(source.chunk_size).data if feeds else None
            while rest and not self.aborted and source.read_into(rest):
                pass
        if not self.sinks:
            source.note_progress(1)

    def _targets_to_parse(self) -> list[Target]:
        """Return the targets that lack a partial of the file's content, and find where they can start."""
        source, catalogue = self.source, self.options.catalogue
        if source.sample_size:
            return self.targets
        use = self.options.column_use
        known = self.targets[0].partials.content(self.file) or (use.content if use else None)
        try:
            is_known = known and (known.hash or known.mark)
            self.content = known if is_known else catalogue.recognise(source, self.scan.reading)
        except DamagedError:  # the parsing meets it too
            return self.targets
        if not (content := self.content) or not content.hash or not catalogue.sizes:
            return self.targets
        if not self.options.has_the_cache:
            is_in_the_cache = content.hash in catalogue.by_hash or bool(content.begins)
            self.outcome.is_left_for_the_cache = is_in_the_cache
            return [] if is_in_the_cache else self.targets
        lacking = [
            target for target in self.targets if not target.stored(content.hash, self.file.path)
        ]
        if self.options.resumes:
            of_rows = [target for target in lacking if target.collector.scan.output.is_repeatable]
            self.beginning = longest_beginning(content, of_rows, catalogue)
        if self.beginning:
            source.hashed.note_at(self.beginning.content.size)
        return lacking

    def _blocks(self) -> Iterator[Work]:
        sinks = {t: sink for t, sink in self.sinks.items() if isinstance(sink, BatchSink)}
        reading = next(iter(sinks)).collector.scan.reading
        needs = [sink.needs for sink in sinks.values()]
        needs_lines = len(sinks) < len(self.sinks) or any(map(self._literals, sinks))
        content_hash = self.content.hash if self.content else ""
        cached = self.cache.open(content_hash, reading, needs, needs_lines)
        self.opened = cached or open_file(self.source, reading)
        header: Header | None = None
        readers = dict[Literals, list[BatchSink]]()
        for target, sink in sinks.items():
            try:
                own = self.opened.header(sink.needs)
                if header and own != header:  # its columns stand in another header row
                    self.postponed.append(target)
                    continue
                sink.start(header := own)
                start = sink.needs.start
                readers.setdefault(self._literals(target), []).append(sink)
            except NewColumnsError:
                self.unresumed.append(target)
            except TallyError as error:
                sink.fault = error
        if not (header and readers):
            return
        takers = {literals: [sink.take for sink in own] for literals, own in readers.items()}
        if () in takers and (recorder := self.cache.recorder(self.opened, header, needs)):
            takers[()].append(recorder.take)
        turns = {literals: count() for literals in readers}
        for literals, parse in self.opened.blocks(header, list(readers), start):
            if self.unparsable or all(sink.is_done for own in readers.values() for sink in own):
                return
            yield next(turns[literals]), parse, takers[literals]
        self.cache.has_all_blocks = True


def _as_stored(fault: TallyError, is_lasting: bool) -> Fault:
    return Fault(
        str(fault),
        cacheable=is_lasting and not isinstance(fault, UnavailableError | CommandError),
        damaged=isinstance(fault, DamagedError) and not isinstance(fault, StoreError),
        wrong_setting=isinstance(fault, WrongSettingError),
        moved=isinstance(fault, MovedError),
    )
