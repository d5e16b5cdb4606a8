"""What a format gives to the reader."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import polars as pl

from tallyflow.config.dataset import Dataset
from tallyflow.formats.blocks import Block, Cut, Head, Offsets, Rejections, cut_at_newline
from tallyflow.formats.fields import is_utf8
from tallyflow.sources.source import wrong_encoding
from tallyflow.store.partials import Partial


@dataclass
class Batch:
    """The rows of one block."""

    block: Block
    column: Callable[[str], pl.Series]  # by folded name; an empty cell is ""
    starts: Offsets  # the bytes that each row came from
    ends: Offsets
    read: int
    empty: int = 0
    rejections: Rejections = field(default_factory=Rejections)
    skipped: list[str] = field(default_factory=list)  # records that are no rows, such as a rule
    last_records: list[tuple[int, bytes]] = field(default_factory=list)  # csv: offset and text


class LastRecord(NamedTuple):
    line: int
    text: bytes
    counted: bool


class Footer(Protocol):
    """A format's judge of one file's last records."""

    def left_out(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]: ...

    def judge(self, dataset: Dataset, partial: Partial, last: list[LastRecord]) -> None: ...


@dataclass(frozen=True)
class Needs:
    """What a job asks of a file."""

    path: str
    columns: tuple[str, ...] = ()
    time: bool = False
    all_columns: bool = False


@dataclass(frozen=True)
class Parser:
    """Reads one file. Jobs whose parsers are equal share the work."""

    columns: tuple[str, ...]
    offset: int = 0  # of the first record
    first_line: int = 1
    skipped: tuple[str, ...] = ()
    hours: tuple[int, int] | None = None  # the first and last that the file's name stands for
    commas_may_be_decimal: bool = False

    def cut(self) -> Cut:
        raise NotImplementedError

    def translate(self, chunks: Iterable[bytes]) -> Iterable[bytes]:
        return chunks

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> Footer | None:
        return None

    def parse(self, block: Block) -> Batch:
        raise NotImplementedError


@dataclass(frozen=True)
class LineParser(Parser):
    """A format in which a line is a record and any byte is allowed."""

    cr_only: bool = False

    def cut(self) -> Cut:
        return cut_at_newline

    def translate(self, chunks: Iterable[bytes]) -> Iterable[bytes]:
        return (chunk.replace(b"\r", b"\n") for chunk in chunks) if self.cr_only else chunks

    @staticmethod
    def ends_lines_with_cr(head: Head) -> bool:
        if head.data.startswith((b"\xff\xfe", b"\xfe\xff")) and b"\0" in head.data[:200]:
            raise wrong_encoding("utf-8", "it starts with a UTF-16 mark")
        return b"\n" not in head.data and b"\r" in head.data

    @staticmethod
    def as_text(block: Block) -> Block:
        """`block` with LF line ends, and bytes that are not UTF-8 spelt as \\xNN."""
        data = block.data.replace(b"\r\n", b"\n") if b"\r" in block.data else block.data
        if not is_utf8(data):
            data = data.decode(errors="backslashreplace").encode()
        return block if data is block.data else replace(block, data=data)
