"""Defines what a format gives to the reader: an open file, its header and its parser."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import DamagedError, TallyError
from tallyflow.formats.batch import Batch, NotableRecord
from tallyflow.formats.blocks import Block, Cutter
from tallyflow.formats.notable_rows import NotableRows
from tallyflow.kernels.codes import NOT_UTF8
from tallyflow.kernels.records import Dialect, Records
from tallyflow.sources.source import Source, wrong_encoding
from tallyflow.store.partials import Partial
from tallyflow.values.types import ColumnType

LINES = Dialect()
NUL_BLOCK = re.compile(rb"\0{16}|(?<![^\r\n])\0")  # a lone NUL within a cell is text

Literals = tuple[bytes, ...]
Unparsed = Callable[[], Batch]  # a block, which any thread may parse


class Head(NamedTuple):
    """Holds the start of a file, from which a format learns its layout."""

    data: bytes
    whole: bool
    row_name: str = "line"  # what a message calls one


class Position(NamedTuple):
    """Marks the end of a text, from which parsing can go on once more has been appended."""

    size: int
    line: int  # the number of the next
    after_blank: bool
    columns: Sequence[str]


class NewColumnsError(Exception):
    """Signals that appended rows name further columns, so a scan of all columns must start over."""


@dataclass(frozen=True)
class Needs:
    """Holds what a job asks of a file: its columns, and where to start."""

    path: str
    columns: tuple[str, ...] = ()
    time: bool = False
    all_columns: bool = False
    optional: tuple[str, ...] = ()  # further columns, which the file need not have
    start: Position | None = None  # if the job has the rows before it already


class Footer(Protocol):
    """Leaves out a file's footer, and judges the records that may not be rows."""

    dropped: list[NotableRecord]

    def left_out(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]: ...

    def judge(self, dataset: Dataset, partial: Partial, notable: NotableRows) -> None: ...


@dataclass(frozen=True)
class Header:
    """Holds what a format has learnt of one file. Jobs with equal headers share the parsing."""

    rows_name_columns: ClassVar[bool] = False  # so that any row may bring a new one

    columns: tuple[str, ...]
    _: KW_ONLY
    skipped: tuple[str, ...] = ()
    facts: Any = None  # what the format's rules need to know of the file
    computed: tuple[str, ...] = ()  # further columns, which are no cells of a row
    types: Mapping[str, ColumnType] = field(
        default_factory=dict
    )  # the file's own, by normalized name
    patterns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of its own times
    decimal_comma: str = field(default="", compare=False)  # a value in its head that has one
    commas_may_be_decimal: bool = False
    numeric: frozenset[str] = frozenset()  # columns of a numeric type, whose text has a point
    row_name: str = "line"  # what a message calls one
    has_iso_times: bool = False  # beside any that are text in the dataset's patterns
    unlisted: tuple[str, ...] = ()  # columns that can be named, but are made of those listed
    ambiguous: Mapping[str, str] = field(default_factory=dict)  # why, by normalized name
    nested: frozenset[str] = frozenset()  # the columns that may hold lists, structs or maps

    def locate(self, name: str) -> str:
        """Return the name by which `Batch.column` knows a column."""
        return normalize_name(name)

    def missing_marks(self) -> set[str]:
        """Return the marks, such as NA, that the file's first rows have among numbers or dates."""
        return set()

    def refuse_twins(self, needs: Needs, cure: str) -> None:
        """Raise an error if a column that the job needs shares its name with another."""
        counts = Counter(map(normalize_name, self.columns))
        for name in self.columns if needs.all_columns else (*needs.columns, *needs.optional):
            if counts[normalize_name(name)] > 1:
                raise TallyError(f"has two columns named {name!r}. {cure}")


@dataclass(frozen=True)
class Parser(Header, ABC):
    """Reads the blocks of one text file."""

    cutter: Cutter
    offset: int = 0  # of the first record
    first_line: int = 1

    @abstractmethod
    def parse(self, block: Block) -> Batch: ...

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> Footer | None:
        """Return what leaves out the last `skip` records; None for a format without footers."""
        return None

    def with_all_columns(self, reread: Callable[[], Iterable[Block]]) -> Self:
        """Return the parser with any further columns that only a pass over the whole file shows."""
        return self


class OpenFile(Protocol):
    """Gives the header and the blocks of one input, whatever its format."""

    source: Source
    footer: Footer | None

    def header(self, needs: Needs) -> Header: ...

    def blocks(
        self, header: Header, prefilters: list[Literals], start: Position | None = None
    ) -> Iterator[tuple[Literals, Unparsed]]:
        """Yield each block once for each prefilter: whole, or with only the lines that hold a literal."""

    # Once all blocks have been yielded:

    def opening(self) -> list[str]:
        """Return the marks of the file's first rows; see `row_text`."""

    def end(self) -> Position | None:
        """Return where parsing could go on if the file grew; None if it would have to start over."""


def line_cutter(head: Head) -> Cutter:
    """Return the cutter of a format in which a line is a record."""
    return Cutter(cr_only=b"\n" not in head.data and b"\r" in head.data)


def split_lines(block: Block, dialect: Dialect) -> Records:
    """Split the lines of a format that allows any byte. One that is not UTF-8 is spelt \\xNN."""
    records = dialect.split(block.data, block.size)
    if records.content_flags & NOT_UTF8:
        return dialect.split_bytes(block.content().decode(errors="backslashreplace").encode())
    return records


def require_text(content: bytes, first_line: int) -> None:
    """Raise an error that names the line if `content` has NUL bytes in place of text, or is not UTF-8."""

    def line_at(offset: int) -> int:
        return first_line + len((content[:offset] + b".").splitlines()) - 1

    if nuls := NUL_BLOCK.search(content):
        raise DamagedError(
            f"line {line_at(nuls.start()):,} holds NUL bytes in place of text, as a crash or a "
            "broken copy leaves them, so rows may be lost. Fetch the file again."
        )
    try:
        content.decode()
    except UnicodeDecodeError as error:
        detail = f"byte {content[error.start]:#x} on line {line_at(error.start):,}"
        raise wrong_encoding("utf-8", detail) from None
