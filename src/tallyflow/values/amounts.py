"""Takes the currency signs off the numbers that a workbook stores with a currency format."""

import numpy as np

from tallyflow.kernels.text import Text

# By its first byte in UTF-8. No other value that is not stored as text starts with such a byte.
SIGN_LENGTHS = np.zeros(256, np.uint32)
SIGN_LENGTHS[ord("$")], SIGN_LENGTHS[0xC2:], SIGN_LENGTHS[0xE0:], SIGN_LENGTHS[0xF0:] = 1, 2, 3, 4


def without_format_signs(cells: Text) -> Text:
    """Return the cells as they are stored: `€5` is 5 if it is a number, and stays if it is text."""
    if cells.strings is None:
        return cells
    lengths = np.where(cells.filled() & ~cells.strings, SIGN_LENGTHS[cells.data[cells.starts]], 0)
    return Text(cells.data, cells.starts + lengths, cells.ends, cells.content_flags, cells.strings)
