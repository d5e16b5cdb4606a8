"""Parses and sums exact numbers. Each is a 128-bit integer in two words, with decimal places."""

import numpy as np

from tallyflow.kernels.codes import (
    COUNT,
    EMPTY,
    GREATEST,
    LEAST,
    PLACES,
    SUM,
    TOO_LONG,
    UNUSUAL,
    WORD_DIGITS,
    Bytes,
    Floats,
    Integers,
    Offsets,
)
from tallyflow.kernels.loops.machine import (
    ONE,
    U64,
    Int,
    add_wide,
    inlined,
    kernel,
    multiply_wide,
)

PLUS, MINUS, DIGIT_0, LETTER_E = 43, 45, 48, 101
POWERS_OF_TEN = 10 ** np.arange(WORD_DIGITS + 1)


@kernel
def parse_numbers(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    mark: int,
    lows: Integers,
    highs: Integers,
    places: Integers,
) -> int:
    """Parse a sign, digits, the decimal `mark` and an exponent, or only digits if `mark` is -1.

    Return how many cells are UNUSUAL.
    """
    unusual = 0
    for n in range(len(starts)):
        start, end = Int(starts[n]), Int(ends[n])
        sign = data[U64(start)] if start < end else 0
        negative = sign == MINUS and mark >= 0
        start += negative or sign == PLUS
        low, high, decimals = 0, 0, UNUSUAL if ends[n] > starts[n] else EMPTY
        if decimals == UNUSUAL:
            low, high, decimals = _unsigned_number(data, start, end, mark)
        if negative:
            low, high, _ = add_wide(~low, ~high, 1, 0)
        lows[n], highs[n], places[n] = low, high, decimals
        unusual += decimals == UNUSUAL
    return unusual


@inlined
def _unsigned_number(data: Bytes, at: int, end: int, mark: int) -> tuple[int, int, int]:
    """Parse a number byte by byte. Return its low word, its high word and its places."""
    low = high = digits = 0
    decimals, too_long = -1, False
    while at < end:
        digit = Int(data[at]) - DIGIT_0
        if 0 <= digit <= 9:
            if digits < 18:
                low = 10 * low + digit
            else:
                low, high, over = _times_power_of_ten(low, high, 1)
                low, high, carried = add_wide(low, high, digit, 0)
                too_long |= over or carried
            digits, decimals = digits + 1, decimals + (decimals >= 0)
        elif data[at] == mark and decimals < 0:
            decimals = 0
        else:
            break
        at += 1
    exponent = 0
    if at + 1 < end and data[at] | 32 == LETTER_E and mark >= 0:
        sign = data[at + 1]
        at += 1 + ((sign == PLUS or sign == MINUS) and at + 2 < end)
        while at < end and 0 <= Int(data[at]) - DIGIT_0 <= 9 and exponent < 1000:
            exponent, at = 10 * exponent + Int(data[at]) - DIGIT_0, at + 1
        exponent = -exponent if sign == MINUS else exponent
    if at < end or not digits:
        return 0, 0, UNUSUAL
    decimals = max(decimals, 0) - exponent
    low, high, over = _times_power_of_ten(low, high, -decimals)
    return low, high, TOO_LONG if too_long or over else max(decimals, 0)


@inlined
def _times_power_of_ten(low: int, high: int, digits: int) -> tuple[int, int, bool]:
    """Multiply by 10^digits. Return the low word, the high word and whether that overflowed."""
    overflowed = False
    while digits > 0 and not overflowed:
        low_2, high_2, over_2 = add_wide(low, high, low, high)
        low_4, high_4, over_4 = add_wide(low_2, high_2, low_2, high_2)
        low, high, over_5 = add_wide(low_4, high_4, low, high)
        low, high, over_10 = add_wide(low, high, low, high)
        digits, overflowed = digits - 1, over_2 | over_4 | over_5 | over_10
    return low, high, overflowed


@inlined
def _is_less(low: int, high: int, other_low: int, other_high: int) -> bool:
    return bool(high < other_high or (high == other_high and U64(low) < U64(other_low)))


@kernel
def count_rows(groups: Offsets, table: Integers, width: int) -> int:
    """Add one to the first column of each row's group."""
    for n in range(len(groups)):
        table[U64(groups[n]) * U64(width)] += 1
    return 0


@kernel
def accumulate(
    groups: Offsets,
    lows: Integers,
    highs: Integers,
    places: Integers,
    table: Integers,
    width: int,
    column: int,
    summed: int,
    extremes: int,
) -> int:
    """Add each number to its group's COUNT, PLACES, SUM and, if wanted, LEAST and GREATEST.

    A group is kept at the most places that it has seen. Return whether anything overflowed.
    Narrow numbers need no `highs`, and those with the same `places` only one of these.
    """
    overflowed, step, n = False, U64(len(places) > 1), -1
    while True:
        n += 1
        if not (len(highs) or extremes):
            n = _add_narrow(groups, lows, places, table, width, column, summed, n)
        if n >= len(groups):
            break
        own_places = places[U64(n) * step]
        if own_places < 0:
            continue
        at, low = Int(groups[U64(n)]) * width + column, lows[U64(n)]
        high = highs[U64(n)] if len(highs) else low >> 63
        more = own_places - table[U64(at + PLACES)]
        # With 1.5 among 2.25, a branch on `more` alone would often be guessed wrongly.
        if (U64(-more) < U64(len(POWERS_OF_TEN))) & (high == low >> 63):
            low, high = multiply_wide(low, POWERS_OF_TEN[U64(-more)])
        elif more:
            low, high, over = _times_power_of_ten(low, high, -more)
            overflowed |= over
            for held in range(at + SUM, at + (GREATEST if extremes else SUM) + 1, 2):
                table[held], table[held + 1], over = _times_power_of_ten(
                    table[held], table[held + 1], more
                )
                overflowed |= over
            table[at + PLACES] += max(more, 0)
        if summed:
            total = U64(at + SUM)
            table[total], table[total + ONE], over = add_wide(
                table[total], table[total + ONE], low, high
            )
            overflowed |= over
        if extremes:
            first = not table[at + COUNT]
            if first or _is_less(low, high, table[at + LEAST], table[at + LEAST + 1]):
                table[at + LEAST], table[at + LEAST + 1] = low, high
            if first or _is_less(table[at + GREATEST], table[at + GREATEST + 1], low, high):
                table[at + GREATEST], table[at + GREATEST + 1] = low, high
        table[U64(at + COUNT)] += 1
    return Int(overflowed)


@inlined
def _add_narrow(
    groups: Offsets,
    lows: Integers,
    places: Integers,
    table: Integers,
    width: int,
    column: int,
    summed: int,
    first: int,
) -> int:
    """Count and add up from `first` on, with no branch for an empty cell.

    Return the first row that would change its group's places or overflow, or else the count of rows.
    """
    step = U64(len(places) > 1)
    for n in range(U64(first), U64(len(groups))):
        at, own_places = U64(groups[n]) * U64(width) + U64(column), places[n * step]
        if_there = ~(own_places >> 63)
        fewer = U64((table[at + U64(PLACES)] - own_places) & if_there)
        if fewer >= U64(len(POWERS_OF_TEN)):
            return Int(n)
        if summed:
            total = at + U64(SUM)
            low, high = multiply_wide(lows[n] & if_there, POWERS_OF_TEN[fewer])
            low, high, overflowed = add_wide(table[total], table[total + ONE], low, high)
            if overflowed:
                return Int(n)
            table[total], table[total + ONE] = low, high
        table[at + U64(COUNT)] -= if_there
    return len(groups)


@kernel
def copy_words(words: Integers, step: int, copies: Integers) -> int:
    """Copy one of every `step` words. Return the greatest magnitude, less one if it is a negative's."""
    greatest = 0
    for n in range(len(copies)):
        copies[n] = word = words[U64(n * step)]
        greatest = max(greatest, word ^ (word >> 63))
    return greatest


@kernel
def rescale(pairs: Integers, places: Integers, scale: int) -> int:
    """Bring each pair of words to `scale` places. Return whether any overflowed."""
    overflowed = False
    for n in range(len(places)):
        pairs[2 * n], pairs[2 * n + 1], over = _times_power_of_ten(
            pairs[2 * n], pairs[2 * n + 1], scale - places[n]
        )
        overflowed |= over
    return Int(overflowed)


@kernel
def shorten_floats(values: Floats, lows: Integers, places: Integers) -> int:
    """Convert each float to its shortest decimal, if that fits in 6 places and 15 digits.

    No two such decimals are the same float. Return how many floats do not fit. The loop has no
    branch, so it is vectorised.
    """
    others = 0
    for n in range(len(values)):
        scaled = np.rint(values[n] * 1e6)
        fits = (abs(scaled) < 1e15) & (scaled / 1e6 == values[n])
        scaled, kept = _without_zeros(scaled if fits else 0.0, 6, 4, 1e4)
        scaled, kept = _without_zeros(scaled, kept, 2, 1e2)
        scaled, kept = _without_zeros(scaled, kept, 1, 1e1)
        lows[n], places[n] = Int(scaled), kept
        others += not fits
    return others


@inlined
def _without_zeros(whole: float, places: int, zeros: int, power: float) -> tuple[float, int]:
    """Drop `zeros` trailing decimal zeros if the number has them. `power` is 10^zeros."""
    shorter = np.rint(whole * (1 / power))
    fits = (shorter * power == whole) & (places >= zeros)
    return shorter if fits else whole, places - zeros * fits
