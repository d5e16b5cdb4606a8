"""Cuts fixed-width lines into cells, and writes those as CSV."""

from tallyflow.kernels.codes import LF, SPACE, Bytes, Integers, Offsets
from tallyflow.kernels.loops.csv_rows import (
    COMMA,
    DIGIT_0,
    MINUS,
    PLUS,
    POINT,
    is_digit,
    needs_quotes,
    write_text,
)
from tallyflow.kernels.loops.machine import U64, Int, copy_over, inlined, kernel


@kernel
def fixed_as_csv(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    layout: Integers,
    edges: Offsets,
    target: Bytes,
    lengths: Offsets,
) -> int:
    """Write a line of CSV for each line, and return their size. `lengths` gets each line's characters.

    `layout` has each column's start, end and places, or -1 for text. Unless all is ASCII, `edges` is
    room for the offset of each character up to the last column's end.
    """
    to = 0
    for row in range(len(starts)):
        line, end = Int(starts[row]), Int(ends[row])
        length = _find_characters(data, line, end, edges) if len(edges) else end - line
        lengths[row], may_need_quotes = length, needs_quotes(data, line, end)
        for column in range(0, len(layout), 3):
            first, last = min(layout[U64(column)], length), min(layout[U64(column + 1)], length)
            if len(edges):
                first, last = Int(edges[U64(first)]), Int(edges[U64(last)])
            else:
                first, last = line + first, line + last
            while first < last and data[U64(first)] == SPACE:
                first += 1
            while first < last and data[U64(last - 1)] == SPACE:
                last -= 1
            places = layout[U64(column + 2)]
            after = _write_number(data, first, last, places, target, to) if places >= 0 else to
            if after > to:
                to = after
            elif may_need_quotes:
                to = write_text(data, first, last, 0, False, target, to)
            else:
                copy_over(target, to, data, first, last - first)
                to += last - first
            target[U64(to)] = COMMA
            to += 1
        target[U64(to - 1)] = LF
    return to


@inlined
def _find_characters(data: Bytes, at: int, end: int, edges: Offsets) -> int:
    """Store where each character starts, and where the last one ends. Return how many there is room for."""
    count = 0
    while at < end and count < len(edges) - 1:
        edges[U64(count)] = at
        count, at = count + 1, at + 1
        while at < end and data[U64(at)] & 0xC0 == 0x80:
            at += 1
    edges[U64(count)] = at
    return count


@inlined
def _write_number(data: Bytes, first: int, last: int, places: int, target: Bytes, to: int) -> int:
    """Write 001050 as 10.50, for 2 places, and return where it ends; `to` if the cell is no such number.

    A sign may stand at either end, and a cell with a point of its own keeps that.
    """
    sign = 0
    if first < last and (data[U64(first)] == MINUS or data[U64(first)] == PLUS):
        sign, first = Int(data[U64(first)]), first + 1
    elif first < last and (data[U64(last - 1)] == MINUS or data[U64(last - 1)] == PLUS):
        sign, last = Int(data[U64(last - 1)]), last - 1
    point = first
    while point < last and is_digit(data, point):
        point += 1
    fraction = point + 1 if point < last and data[U64(point)] == POINT else point
    end = fraction
    while end < last and is_digit(data, end):
        end += 1
    if end < last or (point == first and end == fraction):
        return to
    if fraction == point:
        point = fraction = last - places
    target[U64(to)] = MINUS
    to += sign == MINUS
    whole = first
    while whole < point and data[U64(whole)] == DIGIT_0:
        whole += 1
    target[U64(to)] = DIGIT_0
    copy_over(target, to + (whole >= point), data, whole, max(point - whole, 0))
    to += max(point - whole, 1)
    target[U64(to)] = POINT
    to += fraction < last
    for at in range(fraction, last):
        target[U64(to)] = data[U64(at)] if at >= first else DIGIT_0
        to += 1
    return to
