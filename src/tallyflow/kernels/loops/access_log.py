"""Splits the lines of an access log that have the plainest form of the Combined or the Common Log Format.

client ident user [time] "request" status bytes "referer" "agent"
"""

from tallyflow.kernels.codes import CR, LOG_FIELDS, SPACE, Bytes, Offsets
from tallyflow.kernels.loops.machine import (
    LANES,
    U64,
    ZERO,
    Int,
    at_least_bits,
    bits_below,
    equal_bits,
    first_bit,
    inlined,
    kernel,
    load_up_to,
)

QUOTE, BACKSLASH, COMMA, DASH, OPENING, CLOSING, DIGIT_0, TILDE = b'"\\,-[]0~'
AFTER_TIME, BETWEEN_QUOTES = (U64(int.from_bytes(text, "little")) for text in (b'] "', b'" "'))
MOST_DIGITS, FIELD_COUNT = 18, len(LOG_FIELDS)


@kernel
def split_log_lines(data: Bytes, bounds: Offsets, spans: Offsets, others: Offsets) -> int:
    """Store the starts and then the ends of each of LOG_FIELDS, for all the lines between `bounds`.

    List the lines of any other form in `others`, and return their count.
    """
    count, lines = 0, len(bounds) - 1
    for line in range(lines):
        start, end = Int(bounds[line]), Int(bounds[line + 1]) - 1
        end -= end > start and data[U64(end - 1)] == CR
        # The client, the ident and the user are words of plain ASCII within the first 64 bytes.
        plain = at_least_bits(data, start, SPACE + 1) & ~at_least_bits(data, start, TILDE + 1)
        marks = equal_bits(data, start, COMMA) | equal_bits(data, start, OPENING)
        stops = ~plain | marks | equal_bits(data, start, BACKSLASH)
        client_end = _stop(stops, start, start)
        ident_end = _stop(stops, start, client_end + 1)
        user_end = _stop(stops, start, ident_end + 1)
        fits = (start < client_end) & (client_end + 1 < ident_end) & (ident_end + 1 < user_end)
        fits &= (user_end < start + LANES) & (user_end + 2 < end)
        if fits:
            fits = data[U64(client_end)] == data[U64(ident_end)] == data[U64(user_end)] == SPACE
            fits &= data[U64(user_end + 1)] == OPENING
        time = min(user_end + 2, end)
        brackets = equal_bits(data, time, CLOSING) | equal_bits(data, time, OPENING)
        time_end = min(time + first_bit(brackets | equal_bits(data, time, BACKSLASH)), end)
        fits &= (time_end < time + LANES) & (load_up_to(data, time_end, 3) == AFTER_TIME)
        request = min(time_end + 3, end)
        request_end = _quote_or_backslash(data, request, end)
        status = min(request_end + 2, end)
        status_end = _count_end(data, status, end)
        size = min(status_end + 1, end)
        size_end = _count_end(data, size, end)
        fits &= (data[U64(request_end)] == QUOTE) & (data[U64(request_end + 1)] == SPACE)
        fits &= (status < status_end) & (data[U64(status_end)] == SPACE) & (size < size_end)
        referer = referer_end = agent = agent_end = end
        if size_end < end:
            referer = min(size_end + 2, end)
            referer_end = _quote_or_backslash(data, referer, end)
            agent = min(referer_end + 3, end)
            agent_end = _quote_or_backslash(data, agent, end)
            fits &= (data[U64(size_end)] == SPACE) & (data[U64(size_end + 1)] == QUOTE)
            fits &= (load_up_to(data, referer_end, 3) == BETWEEN_QUOTES) & (agent_end == end - 1)
            fits &= data[U64(agent_end)] == QUOTE
        if not fits:
            others[count], count = line, count + 1
        starts = start, ident_end + 1, time, request, status, size, referer, agent
        ends = (
            client_end,
            user_end,
            time_end,
            request_end,
            status_end,
            size_end,
            referer_end,
            agent_end,
        )
        _store(spans, line, lines, starts)
        _store(spans, FIELD_COUNT * lines + line, lines, ends)
    return count


@inlined
def _store(spans: Offsets, at: int, step: int, places: tuple[int, ...]) -> None:
    spans[U64(at)], spans[U64(at + step)] = places[0], places[1]
    spans[U64(at + 2 * step)], spans[U64(at + 3 * step)] = places[2], places[3]
    spans[U64(at + 4 * step)], spans[U64(at + 5 * step)] = places[4], places[5]
    spans[U64(at + 6 * step)], spans[U64(at + 7 * step)] = places[6], places[7]


@inlined
def _stop(stops: int, start: int, at: int) -> int:
    """Return the offset of the first stop from `at` on. Bit n of `stops` stands for the byte `start` + n."""
    return Int(start + first_bit(stops & ~bits_below(at - start)))


@inlined
def _quote_or_backslash(data: Bytes, at: int, end: int) -> int:
    marks = ZERO
    while at < end and not marks:
        marks = equal_bits(data, at, QUOTE) | equal_bits(data, at, BACKSLASH)
        at += first_bit(marks)
    return min(at, end)


@inlined
def _count_end(data: Bytes, at: int, end: int) -> int:
    """Return the end of a dash or of some digits."""
    digits = first_bit(~at_least_bits(data, at, DIGIT_0) | at_least_bits(data, at, DIGIT_0 + 10))
    return min(at + (1 if data[U64(at)] == DASH else min(digits, MOST_DIGITS)), end)
