"""Parses the commonest forms of dates and times. `values.times` explains the resulting integer."""

import numpy as np

from tallyflow.kernels.codes import (
    CLOCK,
    DATE,
    FAR,
    NO_FORM,
    NO_TIME,
    SPACE,
    TILE,
    UNUSUAL_TIME,
    ZONED,
    Bytes,
    Days,
    Integers,
    Offsets,
)
from tallyflow.kernels.loops.machine import (
    EACH_BYTE,
    U32,
    U64,
    ZERO,
    Half,
    Int,
    Word,
    inlined,
    kernel,
    load_word,
)

PLUS, MINUS, POINT, COLON, LETTER_A, LETTER_T, LETTER_Z = 43, 45, 46, 58, 65, 84, 90
SMALL_M, SMALL_P = b"mp"
MOST_HOUR_DIGITS = 9
SHORTEST_BEFORE_FRACTION = len("1.1.24 0:00:00.")
MIDNIGHT = int.from_bytes(b"00:00:00", "little")
MONTH_LENGTHS = 0x3BBEECC  # beyond 28, in two bits for each month
DAY = 86_400_000_000
NEAR_DAYS = 100_000  # from 1970, which a count of nanoseconds safely reaches
INVALID = -(1 << 40)  # stays far below 0 through all the arithmetic here


@inlined
def _two_digits(data: Bytes, at: int, most: int) -> int:
    """Return the value of two digits, or -1 if they are not digits or exceed `most`."""
    tens, ones = Int(data[at]) - 48, Int(data[at + 1]) - 48
    value = 10 * tens + ones
    return value if 0 <= tens <= 9 and 0 <= ones <= 9 and value <= most else -1


@inlined
def _digit_pairs(word: Word, zeros: int, marks: int) -> tuple[Word, bool]:
    """Return a word with each two digits' value at the first, and whether it is spelt like `zeros`.

    `marks` has the bytes that are no digits.
    """
    word ^= U64(zeros)
    wrong = (((word + EACH_BYTE * U64(0x76)) | word) & EACH_BYTE * U64(0x80)) | (word & U64(marks))
    return word * U64(10) + (word >> U64(8)), not wrong


@inlined
def _byte(word: Word, place: int) -> int:
    return Int((word >> U64(8 * place)) & U64(0xFF))


@inlined
def _day_of(century: Half, year: Half, month: Half, day: Half) -> int:
    """Return the days since 1970, or INVALID. Narrow words and no branch let it run on vectors."""
    is_leap = (year if year else century) & U32(3) == 0
    longer = U32(U32(MONTH_LENGTHS) >> U32(U32(2) * month & U32(31))) & U32(3)
    last = U32(U32(28) + longer + U32((month == 2) & is_leap))
    fits = (century >= 10) & (U32(month - U32(1)) < 12) & (U32(day - U32(1)) < last)
    # Counted from March, a leap day comes last, and the months follow a line.
    years = U32(U32(100) * century + year - U32(month < 3))
    months = U32(month + U32(9)) if month < 3 else U32(month - U32(3))
    centuries = U32(U32(years * U32(5243)) >> U32(19))
    in_year = U32(U32(U32(979) * months + U32(15)) >> U32(5))
    days = U32(
        U32(365) * years + (years >> U32(2)) - centuries + (centuries >> U32(2)) + in_year + day
    )
    return Int(days) - 719_469 if fits else INVALID


@inlined
def _day_of_digits(year: Half, month_and_day: Half) -> int:
    """Return the days since 1970 of YYYY and MMDD, or INVALID."""
    year, rest = U32(year ^ U32(0x30303030)), U32(month_and_day ^ U32(0x30303030))
    others = U32(year + U32(0x76767676)) | year | U32(rest + U32(0x76767676)) | rest
    year, rest = U32(year * U32(10) + (year >> U32(8))), U32(rest * U32(10) + (rest >> U32(8)))
    low, high = U32(0xFF), U32(16)
    day = _day_of(
        U32(year & low), U32(year >> high & low), U32(rest & low), U32(rest >> high & low)
    )
    return INVALID if others & U32(0x80808080) else day


@kernel
def parse_iso_times(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    digits: Offsets,
    words: Integers,
    times: Integers,
    summary: Integers,
) -> int:
    """Parse YYYY-MM-DD, optionally followed by HH:MM, :SS, .fraction and Z or +HH:MM.

    Return how many cells are UNUSUAL_TIME. `digits` is room for two tiles and `words` for one. `summary` gets the
    bits of the forms that the cells have.
    """
    unusual = forms = 0
    for first in range(0, len(starts), TILE):
        tile, odd = slice(first, first + TILE), ZERO
        own_starts, own_ends, own = starts[tile], ends[tile], times[tile]
        for n in range(len(own)):
            head, tail = (
                load_word(data, Int(own_starts[n])),
                load_word(data, Int(own_starts[n]) + 6),
            )
            has_dashes = head & U64(0xFF0000FF00000000) == U64(0x2D00002D00000000)
            digits[n] = head if has_dashes else ZERO
            digits[U64(TILE + n)] = (head >> U64(40) & U64(0xFFFF)) | (tail & U64(0xFFFF0000))
        for n in range(len(own)):
            own[n] = _day_of_digits(digits[n], digits[U64(TILE + n)])
            odd |= U64((U32(own_ends[n] - own_starts[n]) != 10) | (abs(own[n]) > NEAR_DAYS))
        if not odd:
            for n in range(len(own)):
                own[n] = (Int(np.int32(own[n])) * (2 * DAY >> 14) << 14) + 1
            forms |= DATE
            continue
        length = Int(own_ends[0]) - Int(own_starts[0])
        if 19 <= length <= 20 and _add_seconds(data, own_starts, own_ends, length, own, words):
            forms |= CLOCK if length == 19 else ZONED
            continue
        for n in range(len(own)):
            at, end, day = Int(own_starts[n]), Int(own_ends[n]), own[n]
            micros, zoned = _time_of_day(data, at + 10, end) if end - at > 10 else (0, False)
            if end - at >= 10 and day != INVALID and micros != INVALID:
                own[n] = 2 * (day * DAY + micros) + (not zoned)
                forms |= ZONED if zoned else CLOCK if end - at > 10 else DATE
                forms |= FAR * (abs(day) > NEAR_DAYS)
            else:
                own[n] = NO_TIME if at == end else UNUSUAL_TIME
                forms |= NO_FORM
                unusual += at != end
    summary[0] = forms
    return unusual


@inlined
def _add_seconds(
    data: Bytes, starts: Offsets, ends: Offsets, length: int, days: Integers, times: Integers
) -> bool:
    """Turn the days into times, if all cells go on with just HH:MM:SS, or all with that and Z."""
    fits = True
    for n in range(len(days)):
        at = Int(starts[n])
        pairs, is_clock = _digit_pairs(load_word(data, at + 11), MIDNIGHT, 0xFF0000FF0000)
        hour, minute, second = _byte(pairs, 0), _byte(pairs, 3), _byte(pairs, 6)
        gap, has_zone = data[U64(at + 10)], data[U64(at + 19)] == LETTER_Z
        fits &= is_clock & (hour < 24) & (minute < 60) & (second < 60) & (abs(days[n]) <= NEAR_DAYS)
        fits &= (Int(ends[n]) - at == length) & ((gap == SPACE) | (gap == LETTER_T))
        fits &= has_zone | (length == 19)
        times[n] = (((24 * days[n] + hour) * 60 + minute) * 60 + second) * 2_000_000 + (
            length == 19
        )
    for n in range(len(days) if fits else 0):
        days[n] = times[n]
    return fits


@kernel
def days_of_dates(times: Integers, days: Days) -> int:
    """Store the days since 1970 of times that are midnights, for which their upper bits are enough."""
    for n in range(len(times)):
        days[n] = np.int32(np.rint(np.int32(times[n] >> 30) * (2**30 / (2 * DAY))))
    return 0


@inlined
def _time_of_day(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Return the microseconds since midnight less any UTC offset, and whether a zone was given."""
    if end - at < 6 or (data[at] != LETTER_T and data[at] != SPACE) or data[at + 3] != COLON:
        return INVALID, False
    pairs, has_seconds = _digit_pairs(load_word(data, at + 1), MIDNIGHT, 0xFF0000FF0000)
    hour, minute, second, micros = _byte(pairs, 0), _byte(pairs, 3), _byte(pairs, 6), 0
    if not (has_seconds & (end - at >= 9) & (hour < 24) & (minute < 60) & (second < 60)):
        hour, minute = _two_digits(data, at + 1, 23), _two_digits(data, at + 4, 59)
        at, second = at + 6, 0
    else:
        at += 9
        if end - at >= 2 and data[at] == POINT and 48 <= data[at + 1] <= 57:
            at, unit = at + 1, 100_000
            while at < end and 48 <= data[at] <= 57:
                at, micros, unit = at + 1, micros + unit * (Int(data[at]) - 48), unit // 10
    zoned, hours, minutes, sign = at < end, 0, 0, 1
    if end - at == 6 and (data[at] == PLUS or data[at] == MINUS) and data[at + 3] == COLON:
        hours, minutes = _two_digits(data, at + 1, 23), _two_digits(data, at + 4, 59)
        at, sign = end, 1 if data[at] == PLUS else -1
    at += at < end and data[at] == LETTER_Z
    if at < end or min(hour, minute, second, hours, minutes) < 0:
        return INVALID, False
    minute += 60 * hour - sign * (60 * hours + minutes)
    return (60 * minute + second) * 1_000_000 + micros, zoned


@kernel
def parse_hour_stamps(data: Bytes, starts: Offsets, hours: Integers) -> int:
    """Parse stamps such as `20081104 110000 ` to their hour, in Unix seconds.

    Return how many are UNUSUAL_TIME.
    """
    unusual, hour = 0, UNUSUAL_TIME
    for n in range(len(starts)):
        at, before = Int(starts[n]), Int(starts[n - 1]) if n else 0
        stamp = load_word(data, at)
        same = stamp == load_word(data, before)
        if not (n and same and load_word(data, at + 8) == load_word(data, before + 8)):
            day, clock = (
                _day_of_digits(U32(stamp), U32(stamp >> U64(32))),
                _two_digits(data, at + 9, 23),
            )
            valid = min(clock, _two_digits(data, at + 11, 59), _two_digits(data, at + 13, 60)) >= 0
            valid &= data[at + 8] == SPACE and data[at + 15] == SPACE
            valid &= day != INVALID and 19 <= _two_digits(data, at, 99) <= 21
            hour = (24 * day + clock) * 3600 if valid else UNUSUAL_TIME
        hours[n] = hour
        unusual += hour == UNUSUAL_TIME
    return unusual


@kernel
def split_letter_codes(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    letter_count: int,
    counts: Offsets,
    letters: Offsets,
    digit_starts: Offsets,
    digit_ends: Offsets,
) -> int:
    """Split each code such as `K1U20` into its letters, from A as 0, and the spans of their digits.

    `counts` gets how many each code has, and 0 if it is malformed. Return their total.
    """
    total = 0
    for n in range(len(starts)):
        at, end, first = Int(starts[n]), Int(ends[n]), total
        while (
            at + 1 < end
            and 0 <= Int(data[at]) - LETTER_A < letter_count
            and 48 <= data[at + 1] <= 57
        ):
            letters[total], digit_starts[total] = data[at] - LETTER_A, at + 1
            at += 1
            while at < end and 48 <= data[at] <= 57:
                at += 1
            digit_ends[total] = at
            total += 1
        total = total if at == end else first
        counts[n] = total - first
    return total


@kernel
def parse_nanos(data: Bytes, starts: Offsets, ends: Offsets, nanos: Integers) -> int:
    """Store the seventh to ninth decimals of each time's seconds. Return how many are not 0."""
    count = 0
    for n in range(len(starts)):
        at, end, value = Int(starts[n]) + SHORTEST_BEFORE_FRACTION, Int(ends[n]), 0
        while at < end and not (data[at - 1] | 2 == POINT and 48 <= data[at] <= 57):  # or a comma
            at += 1
        for place in range(9):
            is_digit = at < end and 48 <= data[at] <= 57
            value = 10 * value * (place > 6) + (Int(data[at]) - 48) * is_digit
            at += is_digit
        nanos[n] = value
        count += value != 0
    return count


@kernel
def parse_clocks(data: Bytes, starts: Offsets, ends: Offsets, micros: Integers) -> int:
    """Parse H:MM, optionally with a minus, :SS, .fraction and AM or PM, to microseconds.

    Return how many cells are UNUSUAL_TIME. So is one that is finer than a microsecond.
    """
    unusual = 0
    for n in range(len(starts)):
        at, end = Int(starts[n]), Int(ends[n])
        sign = -1 if at < end and data[at] == MINUS else 1
        length = _clock(data, at + (sign < 0), end)
        micros[n] = NO_TIME if at == end else UNUSUAL_TIME if length == INVALID else sign * length
        unusual += micros[n] == UNUSUAL_TIME
    return unusual


@inlined
def _clock(data: Bytes, start: int, end: int) -> int:
    at, hours = start, 0
    while at < min(end, start + MOST_HOUR_DIGITS) and 48 <= data[at] <= 57:
        at, hours = at + 1, 10 * hours + Int(data[at]) - 48
    if at == start or end - at < 3 or data[at] != COLON:
        return INVALID
    at, minute, second, micros = at + 3, _two_digits(data, at + 1, 59), 0, 0
    if end - at >= 3 and data[at] == COLON:
        at, second = at + 3, _two_digits(data, at + 1, 59)
        if end - at >= 2 and data[at] == POINT:
            at, unit = at + 1, 100_000
            while at < end and 48 <= data[at] <= (57 if unit else 48):
                at, micros, unit = at + 1, micros + unit * (Int(data[at]) - 48), unit // 10
    at += end - at == 3 and data[at] == SPACE
    if end - at == 2 and data[at + 1] | 32 == SMALL_M and 1 <= hours <= 12:
        is_afternoon = data[at] | 32 == SMALL_P
        at += 2 * (is_afternoon or data[at] | 32 == LETTER_A | 32)
        hours = hours % 12 + 12 * is_afternoon
    if at < end or min(minute, second) < 0:
        return INVALID
    return ((60 * hours + minute) * 60 + second) * 1_000_000 + micros
