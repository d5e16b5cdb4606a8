"""The scan's side of a job kind: a collector for each spec, and its sink for each file."""

from abc import ABC, abstractmethod

from tallyflow.errors import TallyError
from tallyflow.formats.batch import Batch
from tallyflow.formats.parser import Header, Needs, OpenFile
from tallyflow.plan.spec import Spec
from tallyflow.store.partials import Partial, PartialStore


class Sink(ABC):
    partial: Partial
    fault: TallyError | None = None

    def abort(self) -> None:  # noqa: B027
        """End whatever it has started. Any thread may call this."""


class ByteSink(Sink):
    """Takes the file's text as it comes."""

    @abstractmethod
    def feed(self, chunk: memoryview) -> None: ...

    @abstractmethod
    def finish(self, cut_short: bool) -> None: ...


class BatchSink(Sink):
    """Takes the file's rows, from several threads at once. `turn` gives their order."""

    needs: Needs

    @abstractmethod
    def start(self, header: Header) -> None: ...

    @abstractmethod
    def take(self, turn: int, batch: Batch) -> None: ...

    @abstractmethod
    def finish(self, file: OpenFile) -> None: ...

    @abstractmethod
    def mostly_rejects(self) -> bool: ...


class Collector(ABC):
    spec: Spec
    literals: tuple[bytes, ...] = ()
    """Texts of which a line must hold one to be of any use."""

    @abstractmethod
    def open(self, path: str, partial: Partial, store: PartialStore, sampled: bool) -> Sink: ...
