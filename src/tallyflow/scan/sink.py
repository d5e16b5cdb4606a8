"""Defines the scan's side of a job kind: a collector for each scan, and its sink for each file."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from tallyflow.errors import TallyError
from tallyflow.formats.batch import Batch
from tallyflow.formats.parser import Header, Needs, OpenFile
from tallyflow.plan.scan import Scan
from tallyflow.plan.scan_partials import LineSet
from tallyflow.store.partials import Partial, PartialStore
from tallyflow.values.assumptions import Types


class Destination(NamedTuple):
    """Describes the partial that a sink fills for one file."""

    path: str  # of the input
    partial: Partial
    store: PartialStore
    is_sample: bool  # it must then be stored as one part
    guess: Types
    earlier: Partial | None = None  # of the text that the file had before it grew
    listed_lines: LineSet | None = None  # see `Scan.line_sets`


class Sink(ABC):
    """Fills the partial of one scan and one file."""

    partial: Partial
    fault: TallyError | None = None

    def abort(self) -> None:  # noqa: B027
        """End any process that the sink has started. Any thread may call this."""

    def note_types(self, partial: Partial) -> None:  # noqa: B027
        """Write into a partial, even one that holds a fault, which types it saw and assumed."""


class ByteSink(Sink):
    """Takes the file's text as it comes."""

    @abstractmethod
    def feed(self, chunk: memoryview) -> None: ...

    @abstractmethod
    def finish(self, cut_short: bool) -> None: ...


class BatchSink(Sink):
    """Takes the file's rows, from several threads at once. `turn` gives their order."""

    needs: Needs

    @property
    @abstractmethod
    def is_done(self) -> bool: ...

    @abstractmethod
    def start(self, header: Header) -> None: ...

    @abstractmethod
    def take(self, turn: int, batch: Batch) -> None: ...

    @abstractmethod
    def finish(self, file: OpenFile) -> None: ...

    @abstractmethod
    def is_other_format(self) -> bool: ...


class Collector(ABC):
    """Runs one scan, by opening a sink for each file."""

    scan: Scan
    literals: tuple[bytes, ...] = ()
    """Texts of which a line must hold one to be of any use."""

    @abstractmethod
    def open(self, destination: Destination) -> Sink: ...
