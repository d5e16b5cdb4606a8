"""Finds where one file's lines stand within another's, by a hash of each line."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tallyflow.formats.blocks import Block
from tallyflow.formats.row_text import with_plain_line_ends
from tallyflow.sources.hashing import DOUBLINGS, MARK_DIGITS

LineHashes = NDArray[np.uint64]


class LineRun(NamedTuple):
    """Says which lines of a file are the first lines of a part."""

    start: int
    end: int
    is_whole_part: bool


def hash_lines(blocks: Iterable[Block]) -> LineHashes:
    """Return the hash of each line that is not empty."""
    hashes = [np.zeros(0, np.uint64)]
    for block in blocks:
        lines = filter(None, with_plain_line_ends(block.content()).split(b"\n"))
        hashes.append(np.fromiter(map(xxh3_64_intdigest, lines), np.uint64))
    return np.concatenate(hashes)


def marks_among(lines: LineHashes, marks: list[str]) -> set[str]:
    """Return the `marks` that match the hash of one of the lines. `row_text` makes such marks."""
    shortened = lines >> np.uint64(64 - 4 * MARK_DIGITS)
    held = np.isin(np.array([int(mark, 16) for mark in marks], np.uint64), shortened)
    return {mark for mark, is_held in zip(marks, held, strict=True) if is_held}


def run_of(part: LineHashes, lines: LineHashes) -> LineRun | None:
    """Return the run of `lines` with which `part` begins, at the place where it reaches furthest."""
    starts = np.flatnonzero(lines == part[0]) if len(part) else np.zeros(0, np.int64)
    if not len(starts):
        return None
    for step in (*DOUBLINGS[: (len(part) - 1).bit_length()], len(part) - 1):
        inside = starts[starts + step < len(lines)]
        if not len(alike := inside[lines[inside + step] == part[step]]):
            break
        starts = alike
    start = int(starts[0])
    beside = lines[start : start + len(part)]
    differing = np.flatnonzero(beside != part[: len(beside)])
    length = int(differing[0]) if len(differing) else len(beside)
    return LineRun(start, start + length, length == len(part))
