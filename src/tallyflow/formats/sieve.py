"""The literal shortcut: keeps only the lines that hold text which `where` requires."""

import re
from collections.abc import Iterator

import numpy as np
import stringzilla

from tallyflow.formats.blocks import LF, Block, Mask, Offsets, refuse_long_line
from tallyflow.formats.fields import Fields, spans_as_text

HEAD_LINES = 1000  # always parsed, so that a wrong format shows
MOST_LITERALS = 16
SHORTEST_LITERAL = 3
DENSE = 500  # past this many hits in a block, a column-wise search is quicker
BATCH_BYTES = 2 << 20
AVX512 = {"skylake", "icelake"}

# On many Xeons AVX-512 lowers the clock, and inflating then loses ten times what the search gains.
stringzilla.reset_capabilities(
    [each for each in stringzilla.__capabilities__ if each not in AVX512]
)


def searchable(text: str) -> bytes:
    """The longest piece of `text` that must stand verbatim in a line whose parsed form holds it."""
    # A byte that is not UTF-8 is parsed as \xNN, so whatever could be part of that is left out.
    pieces = re.split(r"\\(?:x[0-9a-f]{0,2})?|^x?[0-9a-f]{1,2}|[\r\n]", text)
    return max((piece.encode() for piece in pieces), key=len)


class Sieve:
    """Gathers a file's first lines, its last line, and those that hold one of the literals.

    It takes chunks as they are inflated: to cut them into blocks first would cost a copy.
    """

    def __init__(self, literals: tuple[bytes, ...]) -> None:
        self.literals = literals
        self.pieces: list[bytes] = []
        self.numbers: list[int] = []
        self.size = 0
        self.seen = self.reported = 0  # lines
        self.carry = self.last_line = b""

    def feed(self, chunk: bytes) -> Iterator[Block]:
        refuse_long_line(self.carry, chunk, self.seen + 1)
        end = chunk.rfind(b"\n") + 1
        if not end:
            self.carry += chunk
            return
        start = chunk.index(b"\n") + 1
        self.last_line = self.carry + chunk[:start]
        self.seen += 1
        if self.seen <= HEAD_LINES or any(each in self.last_line for each in self.literals):
            self._keep(self.last_line, [self.seen])
        if start < end:
            self._sift(chunk, start, end)
            self.last_line = chunk[chunk.rfind(b"\n", 0, end - 1) + 1 : end]
        self.carry = chunk[end:]
        if self.size >= BATCH_BYTES:
            yield self._batch()

    def drain(self, cut_short: bool) -> Iterator[Block]:
        if self.carry and not cut_short:
            yield from self.feed(b"\n")
        # The last line tells up to which hour the file reaches.
        if self.seen > max([self.reported, *self.numbers[-1:]]):
            self._keep(self.last_line, [self.seen])
        if self.numbers:
            yield self._batch()

    def _sift(self, chunk: bytes, at: int, end: int) -> None:
        """Go through the whole lines of chunk[at:end]."""
        ends = np.frombuffer(chunk, np.uint8) == LF
        if self.seen < HEAD_LINES:
            stops = _first_offsets(ends[at:end], HEAD_LINES - self.seen) + at + 1
            self._keep(
                chunk[at : stops[-1]], list(range(self.seen + 1, self.seen + len(stops) + 1))
            )
            at, self.seen = int(stops[-1]), self.seen + len(stops)
        starts = self._lines_with_hits(chunk, at, end)
        if starts is None:
            self._keep_dense(Block(chunk[at:end]))
        for start in starts or ():
            self.seen += int(np.count_nonzero(ends[at:start]))
            at = start
            self._keep(chunk[start : chunk.index(b"\n", start) + 1], [self.seen + 1])
        self.seen += int(np.count_nonzero(ends[at:end]))

    def _lines_with_hits(self, chunk: bytes, begin: int, end: int) -> list[int] | None:
        text, starts = stringzilla.Str(chunk), set()
        for literal in self.literals:
            hit = text.find(literal, begin, end)
            while hit >= 0:
                starts.add(chunk.rfind(b"\n", 0, hit) + 1)
                if len(starts) > DENSE:
                    return None
                hit = text.find(literal, chunk.index(b"\n", hit), end)
        return sorted(starts)

    def _keep_dense(self, block: Block) -> None:
        lines = Fields.split(block, b"", 1)
        texts = spans_as_text(block.data, lines.starts, lines.ends, binary=True)
        wanted = np.logical_or.reduce([texts.bin.contains(x).to_numpy() for x in self.literals])
        piece = block.array[np.repeat(wanted, lines.ends - lines.starts + 1)].tobytes()
        self._keep(piece, (np.flatnonzero(wanted) + self.seen + 1).tolist())

    def _keep(self, piece: bytes, numbers: list[int]) -> None:
        self.pieces.append(piece)
        self.numbers += numbers
        self.size += len(piece)

    def _batch(self) -> Block:
        reached = self.numbers[-1]
        unparsed = reached - self.reported - len(self.numbers)
        block = Block(b"".join(self.pieces), line_numbers=np.array(self.numbers), unparsed=unparsed)
        self.pieces, self.numbers, self.size, self.reported = [], [], 0, reached
        return block


def _first_offsets(mask: Mask, count: int) -> Offsets:
    size = 1 << 16
    while len(found := np.flatnonzero(mask[:size])) < count and size < len(mask):
        size *= 8
    return found[:count]
