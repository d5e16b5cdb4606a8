"""These loops scan a whole block for its content flags, its line ends or lines with a literal."""

from tallyflow.kernels.codes import (
    BOM,
    COMBINING,
    CR,
    LF,
    LOW_BYTES,
    NON_ASCII,
    NOT_UTF8,
    SPACE,
    Bytes,
    Offsets,
)
from tallyflow.kernels.loops.machine import (
    LANES,
    ONE,
    U64,
    ZERO,
    Int,
    Word,
    at_least_bits,
    bits_below,
    count_bits,
    equal_bits,
    first_bit,
    inlined,
    kernel,
)

DIGIT_0, DIGIT_9, SMALL_A, SMALL_Z = b"09az"
TRIED_LINES = 8


@kernel
def inspect_text(data: Bytes, size: int) -> int:
    """Return the content flags of data[:size]."""
    return content_flags(data, size)


@inlined
def content_flags(data: Bytes, size: int) -> int:
    """Return which of NOT_UTF8, LOW_BYTES, NON_ASCII, COMBINING and BOM apply to the text."""
    low = high = combining = marks = wrong = carried = ZERO
    for at in range(0, size, LANES):
        within = bits_below(size - at)
        low |= ~at_least_bits(data, at, 2) & within
        non_ascii = at_least_bits(data, at, 0x80) & within
        if not (non_ascii | carried):
            continue
        high |= non_ascii
        # A lead byte of two, three or four must be followed by just that many continuation bytes.
        two = at_least_bits(data, at, 0xC0) & within
        rare = at_least_bits(data, at, 0xCC) & within
        expected, carried = (two << ONE) | carried, two >> U64(63)
        wrong |= two & ~at_least_bits(data, at, 0xC2)
        if rare:
            combining |= rare
            three, four = (
                (at_least_bits(data, at, 0xE0) & within),
                (at_least_bits(data, at, 0xF0) & within),
            )
            expected |= (three << U64(2)) | (four << U64(3))
            carried |= (three >> U64(62)) | (four >> U64(61))
            wrong |= _out_of_range(data, at) & within
            marks |= equal_bits(data, at, 0xEF) & equal_bits(data, at + 1, 0xBB) & within
        wrong |= expected ^ (non_ascii & ~two)
    flags = NOT_UTF8 * ((wrong | carried) != 0) + LOW_BYTES * (low != 0) + NON_ASCII * (high != 0)
    return Int(flags + COMBINING * (combining != 0) + BOM * (marks != 0))


@inlined
def _out_of_range(data: Bytes, at: int) -> Word:
    """Return a bit for each overlong form, surrogate and code point past U+10FFFF."""
    from_90, from_a0 = at_least_bits(data, at + 1, 0x90), at_least_bits(data, at + 1, 0xA0)
    wrong = (equal_bits(data, at, 0xE0) & ~from_a0) | (equal_bits(data, at, 0xED) & from_a0)
    wrong |= (equal_bits(data, at, 0xF0) & ~from_90) | (equal_bits(data, at, 0xF4) & from_90)
    return wrong | at_least_bits(data, at, 0xF5)


@inlined
def line_end_bits(data: Bytes, at: int, lone_cr: int) -> Word:
    """Return a bit for the last byte of each line end in the 64 bytes from `at`."""
    ends = equal_bits(data, at, LF)
    returns = equal_bits(data, at, CR) if lone_cr else ZERO
    if returns:
        ends |= returns & ~equal_bits(data, at + 1, LF)
    return ends


@kernel
def count_lines(data: Bytes, stops: Offsets, lone_cr: int, counts: Offsets) -> int:
    """Store the number of line ends before each of the ascending `stops`."""
    start = total = 0
    for n in range(len(stops)):
        stop = Int(stops[n])
        for at in range(start, stop, LANES):
            total += count_bits(line_end_bits(data, at, lone_cr) & bits_below(stop - at))
        counts[n], start = total, stop
    return total


@kernel
def has_trailing_space(data: Bytes, size: int) -> int:
    """Return whether a space stands before a control character, such as a line end."""
    trailing = ZERO
    for at in range(0, size, LANES):
        spaces = equal_bits(data, at, SPACE) & bits_below(size - at)
        trailing |= spaces & ~at_least_bits(data, at + 1, SPACE)
    return Int(trailing != 0)


@kernel
def end_of_lines(data: Bytes, size: int, lone_cr: int) -> int:
    """Return the offset after the last line end. A final CR is ignored, as it may be half of one."""
    at = size - 1 - (size > 0 and data[size - 1] == CR)
    while at >= 0 and data[at] != LF and not (lone_cr and data[at] == CR):
        at -= 1
    return at + 1


@kernel
def sure_end_of_records(data: Bytes, size: int, separator: int, quote: int) -> int:
    """Return the offset after one of the last lines that is not blank and surely ends a record, or 0.

    The text starts with a record. A quote that follows a letter or a digit opens no cell, so up to
    the next quote all is outside quotes, whatever came before.
    """
    end = size
    for _ in range(TRIED_LINES):
        while end and data[end - 1] != LF:
            end -= 1
        at, has_content = end - 1 - (end > 1 and data[end - 2] == CR), False
        while at > 0 and data[at - 1] != LF and data[at - 1] != CR:
            at -= 1
            has_content |= _is_alphanumeric(data[at]) and data[at] != separator
        last = _last_place(data, end, quote) if quote >= 0 else -1
        is_closed = last > 0 and _is_alphanumeric(data[last - 1]) and data[last - 1] != separator
        if has_content and (last < 0 or is_closed):
            return end
        end = max(end - 1, 0)
    return 0


@inlined
def _is_alphanumeric(byte: int) -> bool:
    return bool(DIGIT_0 <= byte <= DIGIT_9 or SMALL_A <= byte | 32 <= SMALL_Z)


@inlined
def _last_place(data: Bytes, end: int, byte: int) -> int:
    """Return the offset of the last `byte` before `end`, or -1."""
    while end >= LANES and not equal_bits(data, end - LANES, byte):
        end -= LANES
    while end and data[end - 1] != byte:
        end -= 1
    return end - 1


@kernel
def find_lines(
    data: Bytes,
    size: int,
    literals: Bytes,
    edges: Offsets,
    first_lines: int,
    starts: Offsets,
    ends: Offsets,
    numbers: Offsets,
) -> int:
    """Find the first lines, the last line and those that contain a literal. Return their count.

    Their spans go into `starts` and `ends`, and their line numbers, from 0, into `numbers`.

    `edges` bounds the literals. Comparing three of a literal's bytes at 64 places at once leaves
    few places to look at.
    """
    count = lines = kept_until = 0
    for at in range(0, size, LANES):
        within = bits_below(size - at)
        line_ends, places = equal_bits(data, at, LF) & within, ZERO
        for n in range(len(edges) - 1):
            first, reach = Int(edges[n]), Int(edges[n + 1]) - Int(edges[n]) - 1
            likely = equal_bits(data, at, literals[first]) & within
            likely &= equal_bits(data, at + reach // 2, literals[first + reach // 2])
            likely &= equal_bits(data, at + reach, literals[first + reach])
            while likely:
                place, same = at + first_bit(likely), 1
                while same < reach and data[place + same] == literals[first + same]:
                    same += 1
                places |= U64(same >= reach) << U64(place - at)
                likely &= likely - ONE
        past_head = line_ends
        for _ in range(min(first_lines - lines, LANES)):
            past_head &= past_head - ONE
        places |= line_ends ^ past_head
        if size - at <= LANES:
            places |= ONE << U64(size - at - 1)
        while places:
            start = end = at + first_bit(places)
            places &= places - ONE
            if start < kept_until:
                continue
            numbers[count] = lines + count_bits(line_ends & bits_below(start - at))
            while start and data[start - 1] != LF:
                start -= 1
            while data[end] != LF:
                end += 1
            kept_until = end + 1
            starts[count], ends[count] = start, kept_until
            count += 1
        lines += count_bits(line_ends)
    return count
