"""What a format gives to the reader."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tallyflow.config.dataset import Dataset
from tallyflow.formats.batch import Batch, LastRecord
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.kernels.codes import NOT_UTF8
from tallyflow.kernels.records import Dialect, Records
from tallyflow.store.partials import Partial


class Head(NamedTuple):
    """The start of a file, from which a format learns its layout."""

    data: bytes
    whole: bool


@dataclass(frozen=True)
class Needs:
    """What a job asks of a file."""

    path: str
    columns: tuple[str, ...] = ()
    time: bool = False
    all_columns: bool = False


class Footer(Protocol):
    """A format's judge of one file's last records."""

    def left_out(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]: ...

    def judge(self, dataset: Dataset, partial: Partial, last: list[LastRecord]) -> None: ...


@dataclass(frozen=True)
class Parser(ABC):
    """Reads one file. Jobs whose parsers are equal share the work."""

    columns: tuple[str, ...]
    cutter: Cutter
    offset: int = 0  # of the first record
    first_line: int = 1
    skipped: tuple[str, ...] = ()
    hours: tuple[int, int] | None = None  # the first and last that the file's name stands for
    commas_may_be_decimal: bool = False

    @abstractmethod
    def parse(self, block: Block) -> Batch: ...

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> Footer | None:
        return None


def line_cutter(head: Head) -> Cutter:
    """For a format in which a line is a record."""
    return Cutter(cr_only=b"\n" not in head.data and b"\r" in head.data)


def split_lines(block: Block, dialect: Dialect) -> Records:
    """For a format that allows any byte: one that is not UTF-8 is spelt \\xNN."""
    records = dialect.split(block.data, block.size)
    if records.holds & NOT_UTF8:
        return dialect.split_bytes(block.content().decode(errors="backslashreplace").encode())
    return records
