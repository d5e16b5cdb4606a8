"""Finds the cells in the rows of an xlsx sheet, as long as its XML has the plainest form.

<row r="2"><c r="A2" s="1" t="s"><v>7</v></c><c r="B2" t="inlineStr"><is><t>x</t></is></c></row>
"""

from tallyflow.kernels.codes import INLINE_TEXT, NUMBER, SHARED_TEXT, TRUTH, Bytes, Offsets
from tallyflow.kernels.loops.machine import (
    LANES,
    U64,
    Int,
    Word,
    equal_bits,
    first_bit,
    inlined,
    kernel,
    load_up_to,
)

OPENING, CLOSING, QUOTE, DIGIT_0, LETTER_A = b'<>"0A'
MOST_DIGITS = 7  # of a row's number or a style's
NOT_PLAIN = -1


def _word(text: bytes) -> Word:
    return U64(int.from_bytes(text, "little"))


ROW, ROW_END, CELL, CELL_END = map(_word, (b"<row ", b"</row>", b'<c r="', b"</c>"))
STYLE, TYPE, NO_CONTENT = map(_word, (b' s="', b' t="', b"/>"))
OF_NUMBER, OF_SHARED, OF_TRUTH, OF_INLINE, OF_INLINE_END = map(
    _word, (b'n"', b's"', b'b"', b"inlineSt", b'r"')
)
VALUE, VALUE_END, INLINE, INLINE_END = map(_word, (b"><v>", b"</v></c>", b"><is><t", b"</t></is"))


@kernel
def split_sheet_cells(
    data: Bytes,
    size: int,
    rows: Offsets,
    columns: Offsets,
    styles: Offsets,
    kinds: Bytes,
    starts: Offsets,
    ends: Offsets,
) -> int:
    """Store the place from 1, the style, the kind and the span of each cell with a value.

    Return their count, or -1 at anything else, such as a formula. The span of inline text has its tags.
    """
    at = count = 0
    while at < size:
        if load_up_to(data, at, 6) != CELL:
            if load_up_to(data, at, 6) != ROW_END and load_up_to(data, at, 5) != ROW:
                return NOT_PLAIN
            at = _next(data, at, size, CLOSING) + 1
            continue
        column, at = _count(data, at + 6, size, LETTER_A - 1, 1, 26, 3)
        row, at = _count(data, at, size, DIGIT_0, 0, 10, MOST_DIGITS)
        fits, style, kind, at = min(row, column) > 0 and data[at] == QUOTE, 0, NUMBER, at + 1
        while fits and at < size:
            if load_up_to(data, at, 4) == STYLE:
                style, at = _count(data, at + 4, size, DIGIT_0, 0, 10, MOST_DIGITS)
                fits, at = data[at] == QUOTE, at + 1
            elif load_up_to(data, at, 4) == TYPE:
                kind, at = _kind(data, at + 4)
            else:
                break
        if not fits or at >= size or kind == NOT_PLAIN:
            return NOT_PLAIN
        if load_up_to(data, at, 2) == NO_CONTENT:
            at += 2
            continue
        if data[at] == CLOSING and load_up_to(data, at + 1, 4) == CELL_END:
            at += 5
            continue
        if kind == INLINE_TEXT and load_up_to(data, at, 7) == INLINE:
            start, end = at + 5, _next(data, at + 7, size, OPENING) + 4
            fits = load_up_to(data, end - 4, 8) == INLINE_END and data[end + 4] == CLOSING
            fits, at = fits and load_up_to(data, end + 5, 4) == CELL_END, end + 9
        else:
            start, end = at + 4, _next(data, at + 4, size, OPENING)
            fits = kind != INLINE_TEXT and load_up_to(data, at, 4) == VALUE and start < end
            fits, at = fits and load_up_to(data, end, 8) == VALUE_END, end + 8
        if not fits:
            return NOT_PLAIN
        rows[count], columns[count], styles[count], kinds[count] = row, column, style, kind
        starts[count], ends[count], count = start, end, count + 1
    return count if at == size else NOT_PLAIN


@inlined
def _next(data: Bytes, at: int, size: int, byte: int) -> int:
    """Return the offset of the next `byte`, or else `size`."""
    step = LANES
    while step == LANES and at < size:
        step = first_bit(equal_bits(data, at, byte))
        at += step
    return min(at, size)


@inlined
def _count(
    data: Bytes, at: int, size: int, zero: int, least: int, base: int, most: int
) -> tuple[int, int]:
    """Read up to `most` digits or letters as a number in `base`, and return it with their end.

    A byte's value is its distance from `zero`, and is at least `least`.
    """
    value, beyond = 0, min(at + most, size)
    while at < beyond and least <= Int(data[U64(at)]) - zero < least + base:
        value, at = base * value + Int(data[U64(at)]) - zero, at + 1
    return value, at


@inlined
def _kind(data: Bytes, at: int) -> tuple[int, int]:
    """Return the kind that a cell's type names, and the end of that attribute."""
    if load_up_to(data, at, 8) == OF_INLINE and load_up_to(data, at + 8, 2) == OF_INLINE_END:
        return INLINE_TEXT, at + 10
    name = load_up_to(data, at, 2)
    if name == OF_NUMBER or name == OF_TRUTH:
        return NUMBER if name == OF_NUMBER else TRUTH, at + 2
    return SHARED_TEXT if name == OF_SHARED else NOT_PLAIN, at + 2
