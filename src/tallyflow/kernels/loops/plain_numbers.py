"""Parses numbers that are spelt as a program spells them, such as -12.50, without a branch for a cell.

A cell is read as up to three words, which end where it ends. The words of many cells are fetched
first, so that the arithmetic on them runs on vectors. It is quickest if all have the same places.
"""

import numpy as np

from tallyflow.kernels.codes import (
    EMPTY,
    TILE,
    UNUSUAL,
    WORD_DIGITS,
    Bytes,
    Integers,
    Offsets,
    Words,
)
from tallyflow.kernels.loops.machine import (
    EACH_BYTE,
    ONE,
    U64,
    ZERO,
    Int,
    Word,
    inlined,
    kernel,
    load_word,
)
from tallyflow.kernels.loops.numbers import POWERS_OF_TEN

MINUS, DIGIT_0 = b"-0"


@kernel
def parse_plain_numbers(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    mark: int,
    words: Words,
    values: Integers,
    places: Integers,
    summary: Integers,
) -> int:
    """Store each cell's digits and its places, or else EMPTY or UNUSUAL. Return how many are UNUSUAL.

    `words` is room for three tiles. `summary` gets the count of empty cells, and of the numbers
    the fewest places, the most places, and the most digits before the mark.
    """
    summary[0], summary[1], summary[2], summary[3] = 0, WORD_DIGITS, -1, 0
    unusual, shape = 0, _places_of_first(data, starts, ends, mark)
    for first in range(0, len(starts), TILE):
        tile, longest = slice(first, first + TILE), np.uint32(0)
        own_starts, own_ends = starts[tile], ends[tile]
        for n in range(len(own_starts)):
            longest = max(longest, np.uint32(own_ends[n] - own_starts[n]))
            words[n] = load_word(data, Int(own_starts[n]))
        for n in range(len(own_starts) if longest > 8 else 0):
            words[U64(TILE + n)] = load_word(data, max(Int(own_ends[n]) - 8, Int(own_starts[n])))
        arrays = own_starts, own_ends, words, values[tile], places[tile], summary
        if shape >= 0 and longest <= 8 and _parse_shaped_tile(mark, shape, 1, *arrays):
            continue
        if shape >= 0 and 8 < longest <= 16 and _parse_shaped_tile(mark, shape, 2, *arrays):
            continue
        shape = -1  # which has failed once
        if longest <= 8:
            unusual += _parse_tile(mark, 1, *arrays)
        elif longest <= 16:
            unusual += _parse_tile(mark, 2, *arrays)
        else:
            for n in range(len(own_starts)):
                words[U64(2 * TILE + n)] = words[U64(TILE + n)]
                at = max(Int(own_ends[n]) - 16, Int(own_starts[n]))
                words[U64(TILE + n)] = load_word(data, at)
            unusual += _parse_tile(mark, 3, *arrays)
    return unusual


@inlined
def _places_of_first(data: Bytes, starts: Offsets, ends: Offsets, mark: int) -> int:
    """Return the places of the first number, if its mark lies in its last word, and else 0."""
    for n in range(len(starts)):
        for places in range(min(Int(ends[n]) - Int(starts[n]), 7)):
            if data[Int(ends[n]) - 1 - places] == mark:
                return places
        if ends[n] > starts[n]:
            break
    return 0


@inlined
def _parse_shaped_tile(
    mark: int,
    shape: int,
    width: int,
    starts: Offsets,
    ends: Offsets,
    words: Words,
    values: Integers,
    places: Integers,
    summary: Integers,
) -> bool:
    """Parse cells of up to `width` words, and tell whether each is empty or has `shape` places."""
    fraction, at_mark = shape + (shape > 0), U64(8 * (7 - shape))
    mark_byte = U64(0xFF) << at_mark if shape else ZERO
    the_mark = EACH_BYTE * U64((mark ^ DIGIT_0) & 0xFF) & mark_byte
    before = (ONE << at_mark) - ONE if shape else ZERO
    no_digits = EACH_BYTE * U64(0x80) | mark_byte
    factor = np.uint32(10**7 if shape else 10**8)
    wrong, empty, largest = ZERO, 0, ZERO
    for n in range(len(starts)):
        size = Int(ends[n]) - Int(starts[n])
        is_negative = (words[n] & U64(0xFF) == U64(MINUS)) & (mark >= 0)
        lead = words[n] >> U64(8) if is_negative else words[n]
        last = _right_aligned(words[U64((width - 1) * TILE + n)], size, is_negative) ^ the_mark
        odd = (((last + EACH_BYTE * U64(0x76)) & EACH_BYTE * U64(0x80)) | last) & no_digits
        value = eight_digits(((last & before) << U64(8)) | (last & ~before))
        if width > 1:
            head = _right_aligned(words[n], size - 8, is_negative)
            odd |= ((head + EACH_BYTE * U64(0x76)) | head) & EACH_BYTE * U64(0x80)
            value += U64(np.uint32(eight_digits(head))) * U64(factor)
        whole = size - is_negative - fraction
        is_odd = (whole < 1) | ((lead & U64(0xFF) == U64(DIGIT_0)) & (whole > 1))
        wrong |= odd | U64(is_odd | (is_negative & (value == 0))) if size else ZERO
        value = value if size else ZERO
        values[n] = -Int(value) if is_negative else Int(value)
        places[n] = shape if size else EMPTY
        empty += size == 0
        largest = U64(max(Int(largest), Int(value)))
    if not wrong:
        summary[0] += empty
    if not wrong and empty < len(starts):
        digits = 1
        while largest >= U64(POWERS_OF_TEN[digits]):
            digits += 1
        summary[1], summary[2] = min(summary[1], shape), max(summary[2], shape)
        summary[3] = max(summary[3], digits - shape)
    return not wrong


@inlined
def _parse_tile(
    mark: int,
    width: int,
    starts: Offsets,
    ends: Offsets,
    words: Words,
    values: Integers,
    places: Integers,
    summary: Integers,
) -> int:
    """Parse cells of up to `width` words with any places, and return how many are UNUSUAL."""
    empty, unusual, fewest, most, digits = 0, 0, summary[1], summary[2], summary[3]
    for n in range(len(starts)):
        size = Int(ends[n]) - Int(starts[n])
        is_negative = (words[n] & U64(0xFF) == U64(MINUS)) & (mark >= 0)
        has_zero = (words[n] >> U64(8 * is_negative)) & U64(0xFF) == U64(DIGIT_0)
        value, wrong, marks, decimals = ZERO, ZERO, 0, 0
        for word in range(width):
            after = 8 * (width - 1 - word)
            bytes_ = _right_aligned(words[U64(word * TILE + n)], size - after, is_negative)
            others = ((bytes_ + EACH_BYTE * U64(0x76)) | bytes_) >> U64(7) & EACH_BYTE
            other_bytes = (others << U64(8)) - others
            wrong |= (bytes_ ^ EACH_BYTE * U64((mark ^ DIGIT_0) & 0xFF)) & other_bytes
            wrong |= others & (others - ONE)
            before = others - ONE if others else ZERO
            bytes_ = ((bytes_ & before) << U64(8)) | (bytes_ & ~(before | other_bytes))
            value = value * U64(10**7) if others else value * U64(10**8)
            value += eight_digits(bytes_)
            marks += others != 0
            decimals = (
                Int(others * U64(0x0706050403020100) >> U64(56)) + after if others else decimals
            )
        whole = size - is_negative - marks - decimals
        is_plain = (wrong == 0) & (marks == (decimals > 0)) & (whole > 0)
        is_plain &= (not has_zero) | (whole == 1)
        is_plain &= ((value != 0) | (not is_negative)) & ((mark >= 0) | (marks == 0))
        is_plain &= (width < 3) | (whole + decimals <= WORD_DIGITS)
        values[n] = (-Int(value) if is_negative else Int(value)) if is_plain else 0
        places[n] = decimals if is_plain else UNUSUAL if size else EMPTY
        empty += size == 0
        unusual += not is_plain
        fewest = min(fewest, decimals if is_plain else WORD_DIGITS)
        most = max(most, decimals if is_plain else -1)
        digits = max(digits, whole - (has_zero & (marks > 0)) if is_plain else 0)
    summary[0] += empty
    summary[1], summary[2], summary[3] = fewest, most, digits
    return unusual - empty


@inlined
def _right_aligned(word: Word, length: int, is_negative: bool) -> Word:
    """Return the digits' values in the word's last bytes, and 0 for a minus and what precedes a cell."""
    word ^= EACH_BYTE * U64(DIGIT_0)
    word &= ~U64(0xFF) if is_negative & (length <= 8) else ~ZERO
    return ZERO if length <= 0 else word << U64(8 * max(8 - length, 0) & 63)


@inlined
def eight_digits(word: Word) -> Word:
    """Join neighbours: into pairs of digits, then fours, then all eight."""
    word = (word * U64(10) + (word >> U64(8))) & U64(0x00FF00FF00FF00FF)
    word = (word * U64(100) + (word >> U64(16))) & U64(0x0000FFFF0000FFFF)
    return (word & U64(0xFFFF)) * U64(10_000) + (word >> U64(32))


@kernel
def scale_numbers(values: Integers, places: Integers, wanted: int, scaled: Integers) -> int:
    """Bring each number to the `wanted` places, in one word, which must hold it."""
    for n in range(len(values)):
        scaled[n] = values[n] * POWERS_OF_TEN[min(U64(wanted - places[n]), U64(WORD_DIGITS))]
    return 0
