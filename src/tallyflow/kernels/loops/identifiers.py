"""Finds the cells that would read as numbers but are codes, such as 01234 or an IP address."""

from tallyflow.kernels.codes import ADDRESS, CODE, LONG_CODE, SPACE, Bytes, Offsets
from tallyflow.kernels.loops.machine import U64, Int, inlined, kernel, load_up_to

PLUS, MINUS, POINT, COMMA, DIGIT_0, DIGIT_9, LETTER_E = b"+-.,09e"
NO_BREAK_FIRST, NO_BREAK_LAST = "\u00a0".encode()
LETTER_BITS = U64(0x4040404040404040)  # no digit, sign or mark has this bit
PHONE_DIGITS, MOST_DIGITS = 7, 38


@kernel
def mark_codes(data: Bytes, starts: Offsets, ends: Offsets, kinds: Bytes) -> int:
    """Store 0 or the kind of code for each cell, and return how many are codes."""
    count = 0
    for n in range(len(starts)):
        start, length, kind = Int(starts[n]), Int(ends[n]) - Int(starts[n]), 0
        is_plain = length <= 8 and DIGIT_0 < data[U64(start)] <= DIGIT_9
        if length and not (is_plain and not load_up_to(data, start, length) & LETTER_BITS):
            kind = _kind_of_code(data, start, start + length)
        kinds[n] = kind
        count += kind != 0
    return count


@inlined
def _kind_of_code(data: Bytes, at: int, end: int) -> int:
    while at < end and _is_padding(data[at]):
        at += 1
    while at < end and _is_padding(data[end - 1]):
        end -= 1
    sign = Int(data[at]) if at < end and (data[at] == PLUS or data[at] == MINUS) else 0
    at += sign != 0
    if end - at > 1 and data[at] == DIGIT_0 and DIGIT_0 <= data[at + 1] <= DIGIT_9:
        return CODE
    digits = marks = exponents = 0
    for place in range(at, end):
        byte = data[U64(place)]
        digits += DIGIT_0 <= byte <= DIGIT_9
        marks += byte == POINT or byte == COMMA
        exponents += byte | 32 == LETTER_E
    if exponents:
        return CODE if not sign and digits and digits + 1 == end - at else 0
    if digits > MOST_DIGITS:
        return LONG_CODE
    if sign == PLUS and digits >= PHONE_DIGITS and not marks:
        return CODE
    return ADDRESS if marks == 3 and not sign and _is_address(data, at, end) else 0


@inlined
def _is_padding(byte: int) -> bool:
    return bool(byte <= SPACE or byte == NO_BREAK_FIRST or byte == NO_BREAK_LAST)


@inlined
def _is_address(data: Bytes, start: int, end: int) -> bool:
    """Tell whether points divide the cell into numbers up to 255, none with a leading zero."""
    part = -1
    for at in range(start, end):
        digit = Int(data[at]) - DIGIT_0
        if data[at] == POINT and part >= 0:
            part = -1
        elif 0 <= digit <= 9 and part and 10 * part + digit <= 255:
            part = 10 * max(part, 0) + digit
        else:
            return False
    return part >= 0
