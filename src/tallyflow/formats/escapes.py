"""Undoes the quoting of logs, in which a backslash escapes a quote or itself, and is text elsewhere."""

import re

import numpy as np

from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text

QUOTE, BACKSLASH = b'"\\'
ESCAPE = re.compile(rb'\\(["\\])')


def without_escapes(cells: Text, quoted: Mask | bool = True) -> Text:
    rows = np.flatnonzero(quoted & (cells.find(BACKSLASH)[0] < cells.ends))
    return cells.replaced(rows, Text.of(ESCAPE.sub(rb"\1", cell) for cell in cells[rows].to_list()))
