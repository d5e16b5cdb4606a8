"""Parses the commonest forms of dates and times. `formats.times` explains the resulting integer."""

from tallyflow.kernels.codes import NO_TIME, SPACE, UNUSUAL_TIME, Bytes, Integers, Offsets
from tallyflow.kernels.loops.machine import Int, inlined, kernel, load_word

PLUS, MINUS, POINT, COLON, LETTER_A, LETTER_T, LETTER_Z = 43, 45, 46, 58, 65, 84, 90
SMALL_M, SMALL_P = b"mp"
MOST_HOUR_DIGITS = 9
SHORTEST_BEFORE_FRACTION = len("1.1.24 0:00:00.")
INVALID = -(1 << 40)  # stays far below 0 through all the arithmetic here


@inlined
def _two_digits(data: Bytes, at: int, most: int) -> int:
    """Return the value of two digits, or -1 if they are not digits or exceed `most`."""
    tens, ones = Int(data[at]) - 48, Int(data[at + 1]) - 48
    value = 10 * tens + ones
    return value if 0 <= tens <= 9 and 0 <= ones <= 9 and value <= most else -1


@inlined
def _day_number(data: Bytes, at: int, gap: int) -> int:
    """Return the days since 1970 of YYYYMMDD, which has `gap` bytes between its parts."""
    century, year = _two_digits(data, at, 99), _two_digits(data, at + 2, 99)
    month, day = _two_digits(data, at + 4 + gap, 12), _two_digits(data, at + 6 + 2 * gap, 31)
    if century < 10 or year < 0 or month < 1 or day < 1:
        return INVALID
    leap = (year or century) % 4 == 0
    if day > (28 + leap if month == 2 else 30 + (month + month // 8) % 2):
        return INVALID
    # Counted from March, a leap day comes last, and the months follow a line.
    year, month = 100 * century + year - (month < 3), (month + 9) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    return days - 719_469


@kernel
def parse_iso_times(data: Bytes, starts: Offsets, ends: Offsets, times: Integers) -> int:
    """Parse YYYY-MM-DD, optionally followed by HH:MM, :SS, .fraction and Z or +HH:MM.

    Return how many cells are UNUSUAL_TIME.
    """
    unusual = 0
    for n in range(len(starts)):
        at, end = Int(starts[n]), Int(ends[n])
        time = NO_TIME if at == end else UNUSUAL_TIME
        if end - at >= 10 and data[at + 4] == MINUS and data[at + 7] == MINUS:
            day = _day_number(data, at, 1)
            micros, zoned = _time_of_day(data, at + 10, end) if end - at > 10 else (0, False)
            if day != INVALID and micros != INVALID:
                time = 2 * (day * 86_400_000_000 + micros) + (not zoned)
        times[n] = time
        unusual += time == UNUSUAL_TIME
    return unusual


@inlined
def _time_of_day(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Return the microseconds since midnight less any UTC offset, and whether a zone was given."""
    if end - at < 6 or (data[at] != LETTER_T and data[at] != SPACE) or data[at + 3] != COLON:
        return INVALID, False
    hour, minute = _two_digits(data, at + 1, 23), _two_digits(data, at + 4, 59)
    at, second, micros = at + 6, 0, 0
    if end - at >= 3 and data[at] == COLON:
        at, second = at + 3, _two_digits(data, at + 1, 59)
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
        same = load_word(data, at) == load_word(data, before)
        if not (n and same and load_word(data, at + 8) == load_word(data, before + 8)):
            day, clock = _day_number(data, at, 0), _two_digits(data, at + 9, 23)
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
    found = 0
    for n in range(len(starts)):
        at, end, first = Int(starts[n]), Int(ends[n]), found
        while (
            at + 1 < end
            and 0 <= Int(data[at]) - LETTER_A < letter_count
            and 48 <= data[at + 1] <= 57
        ):
            letters[found], digit_starts[found] = data[at] - LETTER_A, at + 1
            at += 1
            while at < end and 48 <= data[at] <= 57:
                at += 1
            digit_ends[found] = at
            found += 1
        found = found if at == end else first
        counts[n] = found - first
    return found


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
