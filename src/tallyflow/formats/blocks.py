"""Cuts a stream into blocks of whole records that know their line numbers."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tallyflow.errors import DamagedError, shorten
from tallyflow.store.partials import LISTED_REJECTS, Reject

LF, CR = 10, 13
LONGEST_LINE = 16 << 20
HEAD_BYTES = 1 << 17
HEAD_LINES = 200
SHOWN_TEXT = 500

Mask = NDArray[np.bool_]
Offsets = NDArray[np.int64]


@dataclass
class Block:
    data: bytes
    first_line: int = 1
    cr_ends_lines: bool = False
    line_numbers: Offsets | None = None  # of each line, in a block of sieved lines
    unparsed: int = 0  # lines that the sieve left out
    delimiters: Mask | None = None  # separators and line ends outside quotes, if it has quotes
    strays: list[tuple[int, bytes]] = field(default_factory=list)  # lines blanked for bad quotes

    @cached_property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def has_cr(self) -> bool:
        return self.cr_ends_lines and b"\r" in self.data

    @cached_property
    def line_ends(self) -> Mask:
        ends: Mask = self.array == LF
        if self.has_cr:
            lone = self.array == CR
            lone[:-1] &= ~ends[1:]
            ends |= lone
        return ends

    @cached_property
    def lines(self) -> int:
        return int(np.count_nonzero(self.line_ends))

    @cached_property
    def may_need_composing(self) -> bool:
        """Text wholly below U+0300, where the combining marks start, is in NFC already."""
        return bool(self.array.max(initial=0) >= 0xCC)

    @cached_property
    def may_need_trimming(self) -> bool:
        return self.may_need_composing or any(byte in self.data for byte in b" \t\xc2")

    def lines_at(self, offsets: Offsets) -> list[int]:
        """The line numbers of ascending offsets."""
        ends, edges = self.line_ends, [0, *offsets]
        index = np.cumsum([np.count_nonzero(ends[start:stop]) for start, stop in pairwise(edges)])
        numbers = index + self.first_line if self.line_numbers is None else self.line_numbers[index]
        return [int(number) for number in numbers]


@dataclass
class Rejections:
    """An exact count of rejects, and the first of them."""

    count: int = 0
    listed: list[Reject] = field(default_factory=list)

    def add(self, block: Block, starts: Offsets, ends: Offsets, why: Callable[[int], str]) -> None:
        """Reject the records at these byte spans; `why` gives the reason for the n-th."""
        self.count += len(starts)
        if len(starts):
            for n, line in enumerate(block.lines_at(starts[:LISTED_REJECTS])):
                self.listed.append(Reject(line, why(n), shown(block.data[starts[n] : ends[n]])))


def shown(text: bytes) -> str:
    return shorten(text[: 4 * SHOWN_TEXT].decode(errors="backslashreplace"), SHOWN_TEXT)


class Head(NamedTuple):
    """The start of a file, from which a format learns its layout."""

    data: bytes  # the same bytes whatever the size of the chunks
    whole: bool


def take_head(chunks: Iterator[bytes]) -> tuple[Head, bytes]:
    """The file's head, and all the bytes that were taken from `chunks` to get it."""
    taken, size = b"", HEAD_BYTES
    while True:
        while len(taken) <= size + 3 and (chunk := next(chunks, None)) is not None:
            taken += chunk
        text = taken.removeprefix(codecs.BOM_UTF8)
        data = text[:size]
        if len(text) <= size:
            return Head(data, True), text
        if size > LONGEST_LINE or _holds_lines(data, HEAD_LINES):
            return Head(data, False), text
        size *= 4


def _holds_lines(data: bytes, lines: int) -> bool:
    array = np.frombuffer(data, np.uint8)
    return any(np.count_nonzero(array == end) >= lines for end in (LF, CR))


# Takes the carried bytes, the next chunk and whether it is the last. Gives a block and a new carry.
Cut = Callable[[bytes, bytes, bool], tuple[Block, bytes]]


def cut_at_newline(carry: bytes, chunk: bytes, last: bool) -> tuple[Block, bytes]:
    end = chunk.rfind(b"\n") + 1
    if not end:
        return Block(b""), carry + chunk
    return Block(b"".join((carry, memoryview(chunk)[:end]))), chunk[end:]


class Cutter:
    """Turns chunks into blocks of whole records."""

    def __init__(self, cut: Cut, first_line: int = 1) -> None:
        self.cut, self.line, self.carry = cut, first_line, b""

    def feed(self, chunk: bytes, last: bool = False) -> Iterator[Block]:
        refuse_long_line(self.carry, chunk, self.line, self.cut is not cut_at_newline)
        block, self.carry = self.cut(self.carry, chunk, last)
        if block.data:
            block.first_line = self.line
            self.line += block.lines
            yield block

    def drain(self, cut_short: bool) -> Iterator[Block]:
        """The last record, which may lack its line end. That of a sample is dropped."""
        if self.carry and not cut_short:
            yield from self.feed(b"" if self.carry.endswith(b"\n") else b"\n", last=True)

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[Block]:
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.drain(cut_short=False)


def refuse_long_line(carry: bytes, chunk: bytes, line: int, cr_ends_lines: bool = False) -> None:
    if len(carry) + len(chunk) <= LONGEST_LINE:
        return
    data, start = carry + chunk, 0
    while len(data) - start > LONGEST_LINE:
        ends = (b"\n", b"\r") if cr_ends_lines else (b"\n",)
        found = max(data.rfind(end, start, start + LONGEST_LINE + 1) for end in ends)
        if found < 0:
            line += data.count(b"\n", 0, start)
            raise DamagedError(
                f"line {line:,} is longer than 16 MB, the limit. Check that the file is text."
            )
        start = found + 1
