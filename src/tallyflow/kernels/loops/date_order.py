"""Respells dates such as 30.05.2024 in ISO 8601, for the loop that parses those."""

from tallyflow.kernels.codes import Bytes, Offsets
from tallyflow.kernels.loops.machine import U64, Int, inlined, kernel

DASH, DIGIT_0 = 45, 48
DATE_BYTES = 10


@kernel
def dates_in_iso_order(
    data: Bytes, starts: Offsets, ends: Offsets, mark: int, is_day_first: int, target: Bytes
) -> int:
    """Write ten bytes for each cell. They are no date unless it is d.m.yyyy, or m.d.yyyy, with `mark` for the point."""
    for n in range(len(starts)):
        at, end, to = Int(starts[n]), Int(ends[n]), n * DATE_BYTES
        at = _copy_part(data, at, mark, target, to + (8 if is_day_first else 5))
        at = _copy_part(data, at, mark, target, to + (5 if is_day_first else 8))
        for digit in range(4):
            target[U64(to + digit)] = data[U64(at + digit)]
        is_sound = end - at == 4 and data[U64(at)] != DIGIT_0
        target[U64(to + 4)] = target[U64(to + 7)] = DASH if is_sound else 0
    return 0


@inlined
def _copy_part(data: Bytes, at: int, mark: int, target: Bytes, to: int) -> int:
    """Copy a day or a month as two digits, and return where the next part starts."""
    is_short = data[U64(at + 1)] == mark
    target[U64(to)] = DIGIT_0 if is_short else data[U64(at)]
    at += 0 if is_short else 1
    target[U64(to + 1)] = data[U64(at)] if data[U64(at + 1)] == mark else 0
    return at + 2
