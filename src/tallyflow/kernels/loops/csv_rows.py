"""Joins columns of text into lines of CSV that a spreadsheet will not run."""

from tallyflow.kernels.codes import (
    CR,
    CSV_BARE,
    CSV_GUARDED,
    LF,
    SPACE,
    TAB,
    Bytes,
    Integers,
    Offsets,
)
from tallyflow.kernels.loops.machine import (
    LANES,
    U64,
    Int,
    bits_below,
    copy_over,
    equal_bits,
    inlined,
    kernel,
)

QUOTE, APOSTROPHE, PLUS, COMMA, MINUS, POINT, EQUALS, AT_SIGN = 34, 39, 43, 44, 45, 46, 61, 64
DIGIT_0, DIGIT_9, LETTER_E = 48, 57, 101


@kernel
def join_csv_rows(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    treatments: Bytes,
    quote_empty: int,
    target: Bytes,
    guarded: Integers,
) -> int:
    """Write the rows, and return their size. The spans are those of one column after another.

    A cell takes at most twice its length and four bytes. guarded[0] counts the apostrophes.
    """
    size, rows = 0, len(starts) // len(treatments)
    for row in range(rows):
        for column in range(len(treatments)):
            cell = U64(column * rows + row)
            start, end = Int(starts[cell]), Int(ends[cell])
            if treatments[column] != CSV_BARE:
                guards = treatments[column] == CSV_GUARDED and _is_a_formula(data, start, end)
                guarded[0] += guards
                size = write_text(data, start, end, quote_empty, guards, target, size)
            else:
                copy_over(target, size, data, start, end - start)
                size += end - start
            target[U64(size)] = COMMA
            size += 1
        target[U64(size - 1)] = LF
    return size


@inlined
def write_text(
    data: Bytes, start: int, end: int, quote_empty: int, guards: bool, target: Bytes, to: int
) -> int:
    """Write one cell at `to`, and return where it ends."""
    quoted = needs_quotes(data, start, end) if start < end else quote_empty != 0
    target[U64(to)] = QUOTE
    to += quoted
    if guards:
        target[to] = APOSTROPHE
        to += 1
    if not quoted:
        copy_over(target, to, data, start, end - start)
        return to + end - start
    for at in range(start, end):
        target[U64(to)], target[U64(to + 1)] = data[U64(at)], QUOTE
        to += 1 + (data[U64(at)] == QUOTE)
    target[to] = QUOTE
    return to + 1


@inlined
def needs_quotes(data: Bytes, start: int, end: int) -> bool:
    for at in range(start, end, LANES):
        marks = equal_bits(data, at, COMMA) | equal_bits(data, at, QUOTE)
        if (marks | equal_bits(data, at, LF) | equal_bits(data, at, CR)) & bits_below(end - at):
            return True
    return False


@inlined
def _is_a_formula(data: Bytes, start: int, end: int) -> bool:
    return _opens_a_formula(data, start, end) and not _is_number(data, start, end)


@inlined
def _opens_a_formula(data: Bytes, at: int, end: int) -> bool:
    """Tell whether the cell starts with a tab or a CR, or with one of =+-@ after any white space."""
    if at < end and (data[U64(at)] == TAB or data[U64(at)] == CR):
        return True
    while at < end and _white_space_length(data, at):
        at += _white_space_length(data, at)
    first = data[U64(at)]
    return at < end and (first == EQUALS or first == PLUS or first == MINUS or first == AT_SIGN)


@inlined
def _white_space_length(data: Bytes, at: int) -> int:
    """Return the length in bytes of the character at `at` if Unicode calls it white space, or 0."""
    first = data[U64(at)]
    if first < 0xC2:
        return 1 if first == SPACE or TAB <= first <= CR else 0
    if first == 0xC2:
        return 2 if data[at + 1] == 0x85 or data[at + 1] == 0xA0 else 0
    code = Int(first) << 16 | Int(data[at + 1]) << 8 | Int(data[at + 2])
    in_a_range = 0xE28080 <= code <= 0xE2808A or 0xE280A8 <= code <= 0xE280A9
    alone = code == 0xE19A80 or code == 0xE280AF or code == 0xE2819F or code == 0xE38080
    return 3 if in_a_range or alone else 0


@inlined
def _is_number(data: Bytes, at: int, end: int) -> bool:
    """Tell whether the cell is a number such as -1.200,50 or +1e-3, perhaps between spaces."""
    while at < end and data[at] == SPACE:
        at += 1
    while at < end and data[end - 1] == SPACE:
        end -= 1
    at, has_digit = _after_sign(data, at, end), False
    while at < end and (is_digit(data, at) or data[at] == POINT or data[at] == COMMA):
        at, has_digit = at + 1, has_digit or is_digit(data, at)
    if has_digit and at < end and data[at] | 32 == LETTER_E:
        at, has_digit = _after_sign(data, at + 1, end), False
        while at < end and is_digit(data, at):
            at, has_digit = at + 1, True
    return has_digit and at == end


@inlined
def _after_sign(data: Bytes, at: int, end: int) -> int:
    return at + 1 if at < end and (data[at] == PLUS or data[at] == MINUS) else at


@inlined
def is_digit(data: Bytes, at: int) -> bool:
    return bool(DIGIT_0 <= data[U64(at)] <= DIGIT_9)
