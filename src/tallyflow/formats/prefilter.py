"""Keeps only the lines that hold text which `where` requires, so that the others need no parsing."""

import re

import numpy as np

from tallyflow.formats.blocks import Block
from tallyflow.kernels.codes import Integers
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text, offsets, padded

HEAD_LINES = 1000  # always parsed, so that a wrong format shows
MOST_LITERALS = 16
SHORTEST_LITERAL = 3
LONGEST_LITERAL = 48  # bytes; the search loads this far ahead
BATCH_BYTES = 1 << 20


def searchable(text: str) -> bytes:
    """Return the longest piece of `text` that a line must hold verbatim if its parsed form has it."""
    # A byte that is not UTF-8 is parsed as \xNN, so whatever could be part of that is left out.
    pieces = re.split(r"\\(?:x[0-9a-f]{0,2})?|^x?[0-9a-f]{1,2}|[\r\n]", text)
    return max((piece.encode() for piece in pieces), key=len)[:LONGEST_LITERAL]


class Prefilter:
    """Gathers a file's first lines, its last line, and those that hold one of the literals."""

    def __init__(self, literals: tuple[bytes, ...], first_line: int = 1) -> None:
        self.literals, self.searched = literals, Text.of(literals).packed()
        self.pieces: list[bytes] = []
        self.numbers: list[Integers] = []
        self.size, self.reported = 0, first_line - 1
        self.last: tuple[bytes, Integers] | None = None  # tells up to which hour the file reaches

    def sift(self, block: Block) -> Block | None:
        """Gather the lines that hold a literal, and return them once they are enough for a block."""
        starts, ends, places = offsets(3 * block.lines).reshape(3, -1)
        head = HEAD_LINES - block.first_line + 1
        count = loops.find_lines(block.data, block.size, *self.searched, head, starts, ends, places)
        lines = Text(block.data, starts[:count], ends[:count])
        numbers = places[:count].astype(np.int64) + block.first_line
        last = lines.cell(count - 1)
        wanted = numbers[-1] <= HEAD_LINES or any(literal in last for literal in self.literals)
        self.last = None if wanted else (last, numbers[-1:])
        if count := count - (not wanted):
            data, edges = lines[:count].packed()
            self._keep(data[: edges[-1]].tobytes(), numbers[:count])
        return self._block() if self.size >= BATCH_BYTES else None

    def rest(self) -> Block | None:
        """Return the lines that are still held at the file's end, as a last block."""
        if self.last:
            self._keep(*self.last)
        return self._block() if self.pieces else None

    def _keep(self, piece: bytes, numbers: Integers) -> None:
        self.pieces.append(piece)
        self.numbers.append(numbers)
        self.size += len(piece)

    def _block(self) -> Block:
        numbers, data = np.concatenate(self.numbers), padded(b"".join(self.pieces))
        block = Block(data, self.size, 0, len(numbers), line_numbers=numbers)
        block.unparsed = int(numbers[-1]) - self.reported - len(numbers)
        self.pieces, self.numbers, self.size, self.reported = [], [], 0, int(numbers[-1])
        return block
