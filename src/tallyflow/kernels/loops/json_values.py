"""Finds where JSON values end, by their brackets and quotes alone. `json_lines` checks the rest."""

from tallyflow.kernels.codes import (
    CR,
    DEPTH,
    ENDS,
    IN_AN_ARRAY,
    IN_STRING,
    IS_ESCAPED,
    LF,
    ONE_VALUE,
    TAB,
    Bytes,
    Integers,
    Offsets,
)
from tallyflow.kernels.loops.json_lines import BACKSLASH, BRACE, BRACKET, CLOSING, COMMA, QUOTE
from tallyflow.kernels.loops.machine import (
    LANES,
    ONE,
    U64,
    ZERO,
    Int,
    Word,
    bits_below,
    equal_bits,
    first_bit,
    inlined,
    kernel,
)


@kernel
def split_json_values(
    data: Bytes, start: int, size: int, goal: int, state: Integers, ends: Offsets
) -> int:
    """Scan data[start:size] from `state`, and return the offset at which the scan stopped, or `size`.

    It stops at a bracket that closes what it has not opened, and for ONE_VALUE also at a comma.
    Line ends become tabs, which JSON allows in the same places. IN_AN_ARRAY, the commas between
    values become line ends; for a SEQUENCE, `ends` gets the offset after each value.
    """
    state[ENDS], depth = 0, state[DEPTH]
    for at in range(start, size, LANES):
        count = min(LANES, size - at)
        outside = ~_in_strings(data, at, count, state) & bits_below(count)
        line_ends = (equal_bits(data, at, LF) | equal_bits(data, at, CR)) & bits_below(count)
        openings = equal_bits(data, at, BRACE) | equal_bits(data, at, BRACKET)
        closings = equal_bits(data, at, BRACE + CLOSING) | equal_bits(data, at, BRACKET + CLOSING)
        commas, brackets = equal_bits(data, at, COMMA) & outside, (openings | closings) & outside
        _replace(data, at, line_ends, TAB)
        while True:
            place = first_bit(brackets)
            between = commas & bits_below(place) if not depth else ZERO
            if between and goal == ONE_VALUE:
                return Int(at + first_bit(between))
            if goal == IN_AN_ARRAY:
                _replace(data, at, between, LF)
            if not brackets:
                break
            commas, brackets = commas & ~bits_below(place), brackets & (brackets - ONE)
            depth += 2 * Int(openings >> U64(place) & ONE) - 1
            if depth < 0:
                return Int(at + place)
            if not depth and goal != IN_AN_ARRAY and goal != ONE_VALUE:
                ends[state[ENDS]] = at + place + 1
                state[ENDS] += 1
    state[DEPTH] = depth
    return size


@inlined
def _in_strings(data: Bytes, at: int, count: int, state: Integers) -> Word:
    """Return a bit for each of `count` bytes that lies in a string, and note how they end."""
    escaped = U64(state[IS_ESCAPED])
    backslashes = equal_bits(data, at, BACKSLASH) & bits_below(count) & ~escaped
    state[IS_ESCAPED] = 0
    while backslashes:
        place = first_bit(backslashes)
        state[IS_ESCAPED] = place == count - 1
        escaped |= ONE << U64(place) << ONE
        backslashes &= (backslashes - ONE) & ~escaped
    inside = equal_bits(data, at, QUOTE) & ~escaped
    for step in range(6):  # each bit becomes the parity of the quotes up to it
        inside ^= inside << (ONE << U64(step))
    if state[IN_STRING]:
        inside = ~inside
    state[IN_STRING] = inside >> U64(count - 1) & ONE
    return inside


@inlined
def _replace(data: Bytes, at: int, places: Word, byte: int) -> None:
    while places:
        data[U64(at + first_bit(places))] = byte
        places &= places - ONE
