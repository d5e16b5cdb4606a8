"""Takes the lines of a block apart from left to right, all at once."""

import numpy as np
from numpy.typing import NDArray

from tallyflow.kernels.codes import Mask
from tallyflow.kernels.numbers import parse_numbers
from tallyflow.kernels.text import Text

DASH = ord("-")
WORD_BYTES = 8


class Cursor:
    """Goes through all lines at once, and notes which of them hold what is expected."""

    def __init__(self, lines: Text) -> None:
        self.rest, self.fits = lines, np.ones(len(lines), np.bool_)

    def up_to(self, byte: int) -> Text:
        """Return the text before `byte`, and step past that byte. A line without it does not fit."""
        taken, self.rest = self.rest.partition(byte)
        self.fits &= taken.ends < self.rest.ends
        return taken

    def skip(self, text: bytes) -> None:
        """Step past `text`. A line that does not go on with it does not fit."""
        if text:
            self.fits &= starts_with(self.rest, text)
            data, starts, ends = self.rest.spans
            self.rest = Text(data, np.minimum(starts + len(text), ends), ends)


def holds(cells: Text, byte: int) -> Mask:
    """Tell which cells contain the byte."""
    has_byte: Mask = cells.find(byte)[0] < cells.ends
    return has_byte


def starts_with(cells: Text, text: bytes) -> Mask:
    fits: Mask = cells.lengths() >= len(text)
    if len(text) == 1:
        fits &= cells.data[cells.starts] == text[0]
        return fits
    for place in range(0, len(text), WORD_BYTES):
        part = text[place : place + WORD_BYTES]
        mask = np.uint64(256 ** len(part) - 1)
        fits &= words_at(cells, place) & mask == int.from_bytes(part, "little")
    return fits


def words_at(cells: Text, place: int) -> NDArray[np.uint64]:
    """Return the eight bytes at a place in each cell as one number, so they are compared at once."""
    count = len(cells.data) - WORD_BYTES + 1
    words: NDArray[np.uint64] = np.ndarray(count, "<u8", cells.data.data, strides=(1,))
    return words[np.minimum(cells.starts + place, count - 1)]


def is_dash(cells: Text) -> Mask:
    dashes: Mask = cells.lengths() == 1
    rows = np.flatnonzero(dashes)
    dashes[rows] = cells.data.take(cells.starts.take(rows)) == DASH
    return dashes


def is_count(cells: Text) -> Mask:
    """Tell which cells are a whole number, or the dash that stands for none."""
    counts: Mask = (parse_numbers(cells, None)[0].places == 0) | is_dash(cells)
    return counts
