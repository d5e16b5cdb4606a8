"""Hashes a file's rows so that its line ends, title and footer make no difference."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_hexdigest

from tallyflow.formats.blocks import Block
from tallyflow.kernels.codes import LF
from tallyflow.sources.hashing import DOUBLINGS, MARK_DIGITS, RunningHash

OPENING_BYTES = 1 << 16


def with_plain_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


class Opening:
    """Gathers a file's first rows, by which other files with the same rows are found."""

    def __init__(self) -> None:
        self.text = b""

    @property
    def is_full(self) -> bool:
        return len(self.text) > OPENING_BYTES

    def add(self, block: Block) -> None:
        if not self.is_full:
            most = min(block.size, 2 * OPENING_BYTES + 2)
            self.text += with_plain_line_ends(block.data[:most].tobytes())

    def marks(self, may_be_cut: bool) -> list[str]:
        """Return short hashes of the first 1, 2, 4 and more lines.

        A file begins with the rows of another only if it has the last mark of that. A last line
        that `may_be_cut` is left out, unless it is the only one.
        """
        text = self.text[:OPENING_BYTES] if self.is_full else self.text.rstrip(b"\n") + b"\n"
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == LF)
        if may_be_cut and not self.is_full and len(ends) > 1:
            ends = ends[:-1]
        sizes = [ends[count - 1] for count in DOUBLINGS[: len(ends).bit_length()]] or [len(text)]
        return [xxh3_64_hexdigest(text[:size])[:MARK_DIGITS] for size in sizes]


def hash_rows(blocks: Iterable[Block], hashed: RunningHash) -> None:
    """Hash the rows' text, but for the line ends after the last."""
    held = b""
    for block in blocks:
        text = with_plain_line_ends(block.content())
        if rows := text.rstrip(b"\n"):
            hashed.update(held)
            hashed.update(rows)
            held = b""
        held += text[len(rows) :]
