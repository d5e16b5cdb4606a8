"""Tells how much of a file's end is a line that is still being written."""

import os
import re
from functools import partial

from tallyflow.config.dataset import Dataset
from tallyflow.config.log_layout import log_layout
from tallyflow.formats.blocks import LONGEST_LINE
from tallyflow.formats.logs.cutter import NUL_RUN
from tallyflow.sources.source import WaitingBytes

TAIL_SIZES = (1 << 16, 2 * LONGEST_LINE)
# A quote or a bracket that is still open takes the rest of the line, and is no field yet.
LOG_FIELD = re.compile(rb'("(?:[^"\\]|\\.)*"|\[[^]]*]|[^\s"[]\S*)|["[].*')
FEWEST_LOG_FIELDS = 7


def waiting_bytes_of(dataset: Dataset) -> WaitingBytes | None:
    """Return the dataset's rule for a last line without its line end; None if its files may not grow."""
    return partial(_waiting_bytes, dataset) if dataset.may_grow else None


def _waiting_bytes(dataset: Dataset, descriptor: int, size: int) -> int:
    for wanted in TAIL_SIZES:
        start = max(0, size - wanted)
        tail = os.pread(descriptor, size - start, start)
        line_end = b"\n" if b"\n" in tail else b"\r"
        if not start or tail.count(line_end) > 1:
            break
    before, has_line_end, last = tail.rpartition(line_end)
    if last.endswith(NUL_RUN):  # no line, but what a crash has left
        return 0
    if dataset.waiting_rule == "fewer fields":
        previous = before.rpartition(line_end)[2]
        return len(last) if last and _is_short(last.lstrip(b"\0"), previous, dataset) else 0
    unit = len("aa".encode(dataset.encoding)) - len("a".encode(dataset.encoding))
    rest_of_line_end = -(size - len(last)) % unit if has_line_end else 0  # in UTF-16 and UTF-32
    return max(0, len(last) - rest_of_line_end)


def _is_short(line: bytes, previous: bytes, dataset: Dataset) -> bool:
    """Tell whether a line lacks fields that the `log_format` has, or else the line before."""
    if not dataset.log_format:
        return _fields(line) < (_fields(previous) or FEWEST_LOG_FIELDS)

    from tallyflow.formats.logs.log_fields import is_whole_line

    return not is_whole_line(line.removesuffix(b"\r"), log_layout(dataset.log_format))


def _fields(line: bytes) -> int:
    return sum(map(bool, LOG_FIELD.findall(line.lstrip(b"\0"))))
