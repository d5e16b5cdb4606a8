"""The literal shortcut: keeps only the lines that hold text which `where` requires."""

import re
from collections.abc import Iterator

import numpy as np
from stringzilla import Str

from tallyflow.reading.blocks import Block, Mask
from tallyflow.reading.fields import Fields, spans_as_text

HEAD_LINES = 1000  # always parsed, so that a wrong format shows
MOST_LITERALS = 16
SHORTEST_LITERAL = 3
DENSE = 500  # past this many hits in a block, a column-wise search is quicker
BATCH_BYTES = 2 << 20


def searchable(text: str) -> bytes:
    """The longest piece of `text` that must stand verbatim in a line whose parsed form holds it."""
    # A byte that is not UTF-8 is parsed as \xNN, so whatever could be part of that is left out.
    pieces = re.split(r"\\(?:x[0-9a-f]{0,2})?|^x?[0-9a-f]{1,2}|[\r\n]", text)
    return max((piece.encode() for piece in pieces), key=len)


class Sieve:
    """Gathers a file's first lines, its last line, and those that hold one of the literals."""

    def __init__(self, literals: tuple[bytes, ...]) -> None:
        self.literals = literals
        self.pieces: list[bytes] = []
        self.numbers: list[int] = []
        self.size = 0
        self.seen = self.reported = 0
        self.last_line: bytes | None = None

    def feed(self, block: Block) -> Iterator[Block]:
        data, ends = block.data, block.line_ends
        self.seen = block.first_line - 1 + block.lines
        at, line = 0, block.first_line
        if line <= HEAD_LINES:
            count = min(HEAD_LINES, self.seen) - line + 1
            at = _end_of_lines(ends, count)
            self._keep(data[:at], list(range(line, line + count)))
            line += count
        starts = self._lines_with_hits(data, at)
        if starts is None:
            self._keep_dense(block, line)
        for start in starts or ():
            line += int(np.count_nonzero(ends[at:start]))
            at = start
            self._keep(data[start : data.index(b"\n", start) + 1], [line])
        kept = self.numbers[-1:] == [self.seen]
        self.last_line = None if kept else data[data.rfind(b"\n", 0, -1) + 1 :]
        if self.size >= BATCH_BYTES:
            yield self._batch()

    def drain(self) -> Iterator[Block]:
        if self.last_line:  # tells up to which hour the file reaches
            self._keep(self.last_line, [self.seen])
        if self.numbers:
            yield self._batch()

    def _lines_with_hits(self, data: bytes, begin: int) -> list[int] | None:
        text, starts = Str(data), set()
        for literal in self.literals:
            hit = text.find(literal, begin)
            while hit >= 0:
                starts.add(data.rfind(b"\n", 0, hit) + 1)
                if len(starts) > DENSE:
                    return None
                hit = text.find(literal, data.index(b"\n", hit))
        return sorted(starts)

    def _keep_dense(self, block: Block, from_line: int) -> None:
        lines = Fields.split(block, b"", 1)
        texts = spans_as_text(block.data, lines.starts, lines.ends, binary=True)
        wanted = np.logical_or.reduce([texts.bin.contains(x).to_numpy() for x in self.literals])
        wanted[: from_line - block.first_line] = False
        piece = block.array[np.repeat(wanted, lines.ends - lines.starts + 1)].tobytes()
        self._keep(piece, (np.flatnonzero(wanted) + block.first_line).tolist())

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


def _end_of_lines(ends: Mask, count: int) -> int:
    size = 1 << 17
    while len(found := np.flatnonzero(ends[:size])) < count:
        size *= 8
    return int(found[count - 1]) + 1
