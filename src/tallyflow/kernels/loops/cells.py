"""Tells rows from other records, and extracts columns. `split` explains `bounds` and `firsts`."""

from tallyflow.kernels.codes import (
    ALIGNED,
    BLANK,
    BY_CELL,
    BY_FIRST_NAME,
    BY_START,
    CR,
    IN_RULE,
    LF,
    SPACE,
    SUSPECT,
    TAB,
    WRONG_WIDTH,
    Bytes,
    Offsets,
)
from tallyflow.kernels.loops.machine import (
    ONE,
    U64,
    ZERO,
    Int,
    at_least_bits,
    copy_over,
    equal_bits,
    first_bit,
    inlined,
    kernel,
    load_up_to,
)
from tallyflow.kernels.loops.split import after_bom

DIGIT_0, CAPITAL_N = 48, 78


@inlined
def field_span(data: Bytes, bounds: Offsets, slot: int, beyond: int, gap: int) -> tuple[int, int]:
    """Return the span of the field at `slot`, in a record that ends at `beyond`."""
    start, after = Int(bounds[U64(slot)]), Int(bounds[U64(slot + 1)])
    if slot + 1 < beyond:
        return start, after - gap
    # With &, since empty cells would make a branch hard to foresee.
    crlf = (after - start > 1) & (data[U64(max(after - 2, 0))] == CR) & (data[U64(after - 1)] == LF)
    return start, after - 1 - crlf


@kernel
def check_records(
    data: Bytes,
    bounds: Offsets,
    firsts: Offsets,
    gap: int,
    quote: int,
    narrowest: int,
    widest: int,
    suspects: Bytes,
    states: Bytes,
) -> int:
    """Set each record's state to 0 if it is plainly a row, or else to the reason why not.

    Return how many are not.
    """
    irregular = 0
    for record in range(len(states)):
        slot, beyond = Int(firsts[record]), Int(firsts[record + 1])
        start = Int(bounds[U64(slot)])
        state = 0 if narrowest <= beyond - slot <= widest else WRONG_WIDTH
        if suspects[load_up_to(data, start + (data[U64(start)] == quote), 2)] & BY_START:
            # In a file of one column, "" is how a writer spells a row with an empty cell.
            empty_row = widest == 1 == beyond - slot and data[start] == data[start + 1] == quote
            if not empty_row:
                state = _classify_suspect(data, bounds, slot, beyond, gap, quote, suspects, state)
        states[record] = state
        irregular += state != 0
    return irregular


@inlined
def _classify_suspect(
    data: Bytes,
    bounds: Offsets,
    slot: int,
    beyond: int,
    gap: int,
    quote: int,
    suspects: Bytes,
    state: int,
) -> int:
    """Return the state of a record whose first bytes are suspect.

    It is SUSPECT if it could be a ruled line such as `-----`, or if its cells could be a header's.
    """
    blank = ruled = named = opens_named = True
    opens_as_header = False
    first = after_bom(data, Int(bounds[slot]))
    for field in range(slot, beyond):
        start, end = field_span(data, bounds, field, beyond, gap)
        start = max(start, first)
        if field - slot < 2 or field == beyond - 1:
            flags = suspects[_signature(data, start, end, quote)]
            known = flags & BY_CELL != 0
            known |= field > slot and start == end  # a title has empty cells after it
            if field == slot:
                named = opens_named = known
                opens_as_header = flags & BY_FIRST_NAME != 0
            else:
                named = opens_named and (known or (named and field > slot + 1))
        if not (blank or ruled or opens_named):
            break
        if end - start != 2 or data[start] != quote:
            while (blank or ruled) and start < end:
                blank &= data[start] == SPACE or data[start] == TAB
                ruled &= suspects[data[start]] & IN_RULE != 0
                start += 1
    return BLANK if blank else state | SUSPECT * (ruled or named or opens_as_header)


@inlined
def _signature(data: Bytes, start: int, end: int, quote: int) -> int:
    """Return a 16-bit hash that ignores spaces, quotes and the case of ASCII letters."""
    signature = 0
    for at in range(start, end):
        if data[at] > SPACE and data[at] != quote:
            signature = (signature * 31 + (data[at] | 32)) & 0xFFFF
    return signature


@kernel
def mark_suspects(
    data: Bytes, starts: Offsets, ends: Offsets, quote: int, flag: int, suspects: Bytes
) -> int:
    """Set `flag` in the table of suspects, at the signature of each cell."""
    for n in range(len(starts)):
        suspects[_signature(data, Int(starts[n]), Int(ends[n]), quote)] |= flag
    return 0


@kernel
def find_cells(
    data: Bytes,
    bounds: Offsets,
    firsts: Offsets,
    gap: int,
    rows: Offsets,
    position: int,
    quote: int,
    spacing: int,
    strip_bom: int,
    starts: Offsets,
    ends: Offsets,
) -> int:
    """Store the spans of one column, inside any quotes. A negative position counts from the end.

    Return whether any has quotes.
    """
    has_quotes = False
    for n in range(len(rows)):
        record = U64(rows[n])
        first, beyond = Int(firsts[record]), Int(firsts[record + U64(1)])
        slot = position + (first if position >= 0 else beyond)
        start = end = 0
        if slot < beyond:
            start, end = field_span(data, bounds, slot, beyond, gap)
            if strip_bom:
                start = after_bom(data, start)
            if spacing == ALIGNED:
                while start < end and (data[start] == SPACE or data[start] == TAB):
                    start += 1
                while start < end and (data[end - 1] == SPACE or data[end - 1] == TAB):
                    end -= 1
            elif spacing and position:
                start += start < end and data[U64(start)] == SPACE
            if quote >= 0:
                quoted = (end - start > 1) & (data[U64(start)] == quote)
                start, end, has_quotes = start + quoted, end - quoted, has_quotes | quoted
        starts[n], ends[n] = start, end
    return has_quotes


@kernel
def find_even_cells(
    data: Bytes,
    bounds: Offsets,
    width: int,
    gap: int,
    rows: Offsets,
    position: int,
    quote: int,
    starts: Offsets,
    ends: Offsets,
) -> int:
    """Do as `find_cells` does, in a block without spacing or a BOM whose records all have `width` fields."""
    has_quotes, is_last = False, position == width - 1
    for n in range(len(rows)):
        slot = U64(rows[n]) * U64(width) + U64(position)
        start, end = Int(bounds[slot]), Int(bounds[slot + ONE]) - gap
        if is_last:
            start, end = field_span(data, bounds, Int(slot), 0, gap)
        if quote >= 0:
            quoted = (end - start > 1) & (data[U64(start)] == quote)
            start, end, has_quotes = start + quoted, end - quoted, has_quotes | quoted
        starts[n], ends[n] = start, end
    return has_quotes


@kernel
def all_digits(
    data: Bytes, bounds: Offsets, firsts: Offsets, gap: int, rows: Offsets, position: int
) -> int:
    """Return whether the field is 1 to 64 digits in each of the rows, which must all have it."""
    others = ZERO
    for n in range(len(rows)):
        record = U64(rows[n])
        first, beyond = Int(firsts[record]), Int(firsts[record + U64(1)])
        start, end = field_span(
            data, bounds, position + (first if position >= 0 else beyond), beyond, gap
        )
        digits = at_least_bits(data, start, DIGIT_0) & ~at_least_bits(data, start, DIGIT_0 + 10)
        others |= U64(first_bit(~digits) != end - start) | U64(start == end)
    return not others


@kernel
def unescape(
    data: Bytes, starts: Offsets, ends: Offsets, quote: int, escape: int, target: Bytes
) -> int:
    """Copy the cells without their escapes and doubled quotes, and point the spans at the copies."""
    size = 0
    for n in range(len(starts)):
        at, end = Int(starts[n]), Int(ends[n])
        doubling = quote if at and data[at - 1] == quote else -1
        is_null = end - at == 2 and data[at + 1] == CAPITAL_N  # \N, as databases write it
        starts[n] = size
        while at < end:
            marks = equal_bits(data, at, doubling) if doubling >= 0 else ZERO
            marks |= equal_bits(data, at, escape) if escape >= 0 else ZERO
            plain = min(first_bit(marks), end - at)
            copy_over(target, size, data, at, plain)
            at, size = at + plain, size + plain
            if at < end and marks:
                at += at + 1 < end and not is_null
                target[size] = data[at]
                at, size = at + 1, size + 1
        ends[n] = size
    return size
