"""Packs a set of line numbers as its unbroken runs, so that a whole file costs no more than one line."""

import base64
import zlib

import numpy as np

from tallyflow.kernels.codes import Integers, Mask
from tallyflow.plan.scan_partials import LineSet
from tallyflow.store.files import digest


def line_set(lines: Integers) -> LineSet:
    """Return the set of one or more lines, which are in order."""
    gaps = np.flatnonzero(np.diff(lines) > 1)
    return _packed(np.column_stack([lines[np.r_[0, gaps + 1]], lines[np.r_[gaps, -1]] + 1]).ravel())


def united(one: LineSet, other: LineSet | None) -> LineSet:
    """Return the lines that are in either set."""
    first, second = ListedLines(one), ListedLines(other)
    edges = np.union1d(first.edges, second.edges)
    starts_a_run = first.contains(edges) | second.contains(edges)
    return _packed(edges[np.diff(starts_a_run, prepend=False)])


def _packed(edges: Integers) -> LineSet:
    steps = np.diff(edges, prepend=0).astype("<i8")
    packed = base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()
    return LineSet(digest(packed), packed)


class ListedLines:
    """Tells which lines are in a set."""

    def __init__(self, lines: LineSet | None) -> None:
        steps = zlib.decompress(base64.b64decode(lines.packed)) if lines else b""
        self.edges: Integers = np.frombuffer(steps, "<i8").cumsum()  # of each run, start and end

    def contains(self, lines: Integers) -> Mask:
        is_in_a_run: Mask = np.searchsorted(self.edges, lines, "right") % 2 == 1
        return is_in_a_run
