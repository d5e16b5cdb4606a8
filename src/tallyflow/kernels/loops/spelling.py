"""Writes numbers and times as text. Each cell has a slot of its own, which is filled from its end."""

from tallyflow.kernels.codes import Bytes, Integers, Offsets
from tallyflow.kernels.loops.machine import U64, ZERO, Int, Word, add_wide, inlined, kernel

PLUS, MINUS, POINT, DIGIT_0, COLON, LETTER_T = 43, 45, 46, 48, 58, 84
TEN, HALF_WORD, LOW_HALF = U64(10), U64(32), U64(0xFFFFFFFF)
DAYS_IN_400_YEARS, DAYS_FROM_MARCH_OF_YEAR_0 = 146_097, 719_468


@kernel
def spell_numbers(
    lows: Integers, highs: Integers, places: Integers, target: Bytes, starts: Offsets, ends: Offsets
) -> int:
    """Write each number before its end, and store its start. Negative places append zeros."""
    for n in range(len(lows)):
        at, low, high, negative = Int(ends[n]), lows[n], highs[n], highs[n] < 0
        if negative:
            low, high, _ = add_wide(~low, ~high, 1, 0)
        if places[n] < 0:
            at = _prepend_digits(target, at, 0, -places[n])
        rest, upper, digits = U64(low), U64(high), 0
        while rest or upper or digits <= max(places[n], 0):
            if digits and digits == places[n]:
                at = _prepend(target, at, POINT)
            rest, upper, digit = _divided_by_ten(rest, upper)
            at, digits = _prepend(target, at, DIGIT_0 + Int(digit)), digits + 1
        starts[n] = _prepend(target, at, MINUS) if negative else at
    return 0


@inlined
def _divided_by_ten(low: Word, high: Word) -> tuple[Word, Word, Word]:
    """Divide an unsigned 128-bit integer. Return the quotient's two words, and the remainder."""
    if not high:
        return low // TEN, ZERO, low % TEN
    middle = (high % TEN) << HALF_WORD | low >> HALF_WORD
    last = (middle % TEN) << HALF_WORD | low & LOW_HALF
    return (middle // TEN) << HALF_WORD | last // TEN, high // TEN, last % TEN


@kernel
def spell_offsets(seconds: Integers, target: Bytes, starts: Offsets) -> int:
    """Prepend an offset from UTC to each cell: +02:00, or +00:17:30 if it has seconds."""
    for n in range(len(seconds)):
        at, size = Int(starts[n]), abs(seconds[n])
        if size % 60:
            at = _prepend(target, _prepend_digits(target, at, size % 60, 2), COLON)
        at = _prepend_hour_and_minute(target, at, size)
        starts[n] = _prepend(target, at, MINUS if seconds[n] < 0 else PLUS)
    return 0


@kernel
def spell_clocks(seconds: Integers, nanos: Integers, target: Bytes, starts: Offsets) -> int:
    """Prepend a time of day such as T09:30:00 to each cell, with 0, 3, 6 or 9 decimals."""
    for n in range(len(seconds)):
        at, fraction, decimals = Int(starts[n]), nanos[n], 9
        if fraction:
            while fraction % 1000 == 0:
                fraction, decimals = fraction // 1000, decimals - 3
            at = _prepend(target, _prepend_digits(target, at, fraction, decimals), POINT)
        at = _prepend(target, _prepend_digits(target, at, seconds[n] % 60, 2), COLON)
        starts[n] = _prepend(target, _prepend_hour_and_minute(target, at, seconds[n]), LETTER_T)
    return 0


@kernel
def spell_dates(days: Integers, target: Bytes, starts: Offsets) -> int:
    """Prepend an ISO 8601 date to each cell. A year outside 0 to 9999 has a sign."""
    for n in range(len(days)):
        year, month, day = _calendar_date(days[n])
        at = _prepend(target, _prepend_digits(target, Int(starts[n]), day, 2), MINUS)
        at = _prepend(target, _prepend_digits(target, at, month, 2), MINUS)
        at = _prepend_digits(target, at, abs(year), 4)
        if not 0 <= year <= 9999:
            at = _prepend(target, at, MINUS if year < 0 else PLUS)
        starts[n] = at
    return 0


@inlined
def _calendar_date(days: int) -> tuple[int, int, int]:
    """Return the year, month and day. Years are counted from March, so that a leap day comes last."""
    era = (days + DAYS_FROM_MARCH_OF_YEAR_0) // DAYS_IN_400_YEARS
    day = days + DAYS_FROM_MARCH_OF_YEAR_0 - era * DAYS_IN_400_YEARS
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    day -= (153 * month + 2) // 5
    return 400 * era + year + (month >= 10), (month + 2) % 12 + 1, day + 1


@inlined
def _prepend_hour_and_minute(target: Bytes, at: int, seconds: int) -> int:
    at = _prepend(target, _prepend_digits(target, at, seconds // 60 % 60, 2), COLON)
    return _prepend_digits(target, at, seconds // 3600, 2)


@inlined
def _prepend_digits(target: Bytes, at: int, number: int, width: int) -> int:
    """Write a number that is not negative before `at`, padded with zeros. Return its start."""
    rest = U64(number)
    while rest or width > 0:
        at = _prepend(target, at, DIGIT_0 + Int(rest % TEN))
        rest, width = rest // TEN, width - 1
    return at


@inlined
def _prepend(target: Bytes, at: int, byte: int) -> int:
    target[U64(at - 1)] = byte
    return at - 1
