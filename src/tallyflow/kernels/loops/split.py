"""Splits a block into records and fields.

`bounds` holds the offset after each delimiter, behind a first 0. Record r has the fields between
bounds[firsts[r]] and bounds[firsts[r + 1]]. A quote or an escape of -1 means none.
"""

from tallyflow.kernels.codes import (
    ALIGNED,
    COMMENT,
    CR,
    EMPTY_CELLS,
    ESCAPED,
    INNER_LINES,
    LF,
    OPEN,
    QUOTED,
    SPACE,
    STRAY,
    TAB,
    Bytes,
    Integers,
    Offsets,
)
from tallyflow.kernels.loops.lines import content_flags
from tallyflow.kernels.loops.machine import (
    LANES,
    ONE,
    U64,
    ZERO,
    Int,
    bits_below,
    count_bits,
    equal_bits,
    inlined,
    kernel,
    load_up_to,
    low_or_high_bits,
    store_places,
)

BOM_WORD = 0xBFBBEF
DENSE_BYTES = 18  # fields of fewer, on average, have their bounds stored by a table


@kernel
def split(
    data: Bytes,
    size: int,
    last: int,
    separator: Bytes,
    comment: Bytes,
    quote: int,
    escape: int,
    lone_cr: int,
    spacing: int,
    bounds: Offsets,
    firsts: Offsets,
    irregular: Integers,
    summary: Integers,
) -> int:
    """Split data[:size], which ends in a line end, and return the number of whole records.

    Each record that is a comment or has a stray quote goes into `irregular`, as its number times 32
    plus its code. `summary` gets three values: their count, the split flags (QUOTED, ESCAPED,
    INNER_LINES, EMPTY_CELLS) and the content flags.
    """
    bounds[0] = firsts[0] = summary[0] = summary[1] = records = 0
    comment_start, is_ascii = Int(comment[0]) if len(comment) else -1, True
    while True:
        if len(separator) <= 1 and spacing != ALIGNED:
            # With constants for mere lines, their loop loses the other tests.
            progress = bounds, firsts, records
            if not len(separator) and max(comment_start, quote, escape) < 0 and not lone_cr:
                outcome = _split_plain(data, size, LF, -1, -1, -1, 0, 2, *progress)
            else:
                byte = Int(separator[0]) if len(separator) else LF
                outcome = _split_plain(
                    data, size, byte, comment_start, quote, escape, lone_cr, 6, *progress
                )
            records, flags, was_ascii = outcome
            summary[1] |= flags
            is_ascii &= was_ascii
        slot = Int(firsts[records])
        start = Int(bounds[slot])
        if start >= size:
            break
        state, is_ascii = COMMENT, False
        if not (len(comment) and _matches_at(data, after_bom(data, start), comment)):
            state, after, flags = _split_one(
                data, start, size, separator, quote, escape, lone_cr, spacing, bounds, slot
            )
            summary[1] |= flags | EMPTY_CELLS
        if state == OPEN and not last:
            break
        if state:  # its first line is taken alone, so that it swallows no neighbour
            while not _line_end_at(data, start, lone_cr):
                start += 1
            after = slot + 1
            bounds[after] = start + _line_end_at(data, start, lone_cr)
            irregular[summary[0]] = 32 * records + max(state, STRAY)
            summary[0] += 1
        records += 1
        firsts[records] = after
    summary[2] = 0 if is_ascii else content_flags(data, start)
    return records


@inlined
def _split_plain(
    data: Bytes,
    size: int,
    separator: int,
    comment: int,
    quote: int,
    escape: int,
    lone_cr: int,
    few: int,
    bounds: Offsets,
    firsts: Offsets,
    records: int,
) -> tuple[int, int, bool]:
    """Split 64 bytes at a time, up to the first record that is not plain RFC 4180.

    Return the number of records so far, the split flags, and whether all was plainly ASCII.
    Most windows of 64 bytes have only a `few` delimiters, or else many more.
    A branch for quotes or for CR stays taken once it was, so that the processor foresees it.
    """
    slot = Int(firsts[records])
    # What the byte before a window was: in quotes (all bits), a quote, a closing one, a delimiter or quote.
    was_inside, was_quote, was_closing, was_edge = ZERO, ZERO, ZERO, ONE
    quoted = doubled = inner = empty = odd = not_ascii = ZERO
    for at in range(Int(bounds[slot]), size, LANES):
        within, line_ends = bits_below(size - at), equal_bits(data, at, LF)
        delimiters = equal_bits(data, at, separator) | line_ends
        others = low_or_high_bits(data, at, CR + 1) & ~delimiters & within
        odd |= others
        returns = ZERO
        if odd:
            returns = equal_bits(data, at, CR)
            not_ascii |= others & ~returns
            line_ends |= returns & ~equal_bits(data, at + 1, LF) if lone_cr else ZERO
            delimiters |= line_ends
        quotes = equal_bits(data, at, quote) if quote >= 0 else ZERO
        edges, inside = delimiters | quotes, ZERO
        doubled_delimiters = delimiters & ((delimiters << ONE) | (was_edge & ~was_closing))
        unusual = ~within | (equal_bits(data, at, escape) if escape >= 0 else ZERO)
        if comment >= 0:
            unusual |= equal_bits(data, at, comment)
        if quotes | quoted:
            inside = quotes
            for shift in range(6):  # a running XOR marks each opening quote and what follows it
                inside ^= inside << U64(1 << shift)
            inside ^= was_inside
            closing = quotes & ~inside
            after_closing = (closing << ONE) | was_closing
            empty |= closing & ((quotes << ONE) | was_quote)
            unusual |= quotes & inside & ~((edges << ONE) | was_edge)
            unusual |= after_closing & ~(edges | returns)
            quoted, doubled, inner = (
                ONE,
                doubled | (after_closing & quotes),
                inner | (line_ends & inside),
            )
            was_inside, was_closing = ZERO - (inside >> U64(63)), closing >> U64(63)
            was_quote = quotes >> U64(63)
        was_edge = edges >> U64(63)
        usable = ~inside & (unusual - ONE) & ~unusual
        empty |= doubled_delimiters & usable
        delimiters, line_ends = delimiters & usable, line_ends & usable
        # Writing a few too many is cheaper than a branch for each.
        next_record = U64(records)
        records += count_bits(line_ends)
        while True:
            for _ in range(2):
                next_record += ONE
                firsts[next_record] = slot + count_bits(
                    delimiters & (line_ends ^ (line_ends - ONE))
                )
                line_ends &= line_ends - ONE
            if not line_ends:
                break
        store_places(bounds, slot + 1, delimiters, at + 1, few, DENSE_BYTES * slot > at)
        slot += count_bits(delimiters)
        if unusual:
            break
    flags = QUOTED * (quoted != 0) + ESCAPED * (doubled != 0) + INNER_LINES * (inner != 0)
    return records, flags + EMPTY_CELLS * (empty != 0), not_ascii == 0 and separator > 1


@inlined
def _split_one(
    data: Bytes,
    start: int,
    size: int,
    separator: Bytes,
    quote: int,
    escape: int,
    lone_cr: int,
    spacing: int,
    bounds: Offsets,
    slot: int,
) -> tuple[int, int, int]:
    """Split one record byte by byte. Return 0, OPEN or STRAY, its last slot and the split flags."""
    at, flags = after_bom(data, start), 0
    while at < size:
        if spacing == ALIGNED:
            at = _after_blanks(data, at)
        elif spacing and at > start and data[at] == SPACE and data[at + 1] == quote:
            at += 1
        if data[at] == quote:
            at, flags = at + 1, flags | QUOTED
            while at < size and (data[at] != quote or data[at + 1] == quote):
                if data[at] == quote or data[at] == escape:
                    at, flags = at + 1, flags | ESCAPED
                at, flags = at + 1, flags | INNER_LINES * (data[at] == LF or data[at] == CR)
            at += 1
        else:
            only_spaces = True
            while at < size and not (
                _line_end_at(data, at, lone_cr) or _separates(data, at, separator, spacing)
            ):
                if data[at] == quote and only_spaces:  # it may or may not be meant to open a cell
                    return STRAY, slot, flags
                only_spaces &= data[at] == SPACE
                if data[at] == escape:
                    at, flags = at + 1, flags | ESCAPED | INNER_LINES * (data[at + 1] <= CR)
                at += 1
        if at >= size:
            break
        if spacing == ALIGNED and _line_end_at(data, _after_blanks(data, at), lone_cr):
            at = _after_blanks(data, at)
        ending = _line_end_at(data, at, lone_cr)
        if not (ending or _separates(data, at, separator, spacing)):
            return STRAY, slot, flags
        at, slot = at + (ending or len(separator)), slot + 1
        bounds[slot] = at
        if ending:
            return 0, slot, flags
    return OPEN, slot, flags


@inlined
def after_bom(data: Bytes, at: int) -> int:
    """Return the offset after any BOM at `at`. Files joined by `cat` have BOMs at line starts."""
    return at + 3 * Int(load_up_to(data, at, 3) == U64(BOM_WORD))


@inlined
def _line_end_at(data: Bytes, at: int, lone_cr: int) -> int:
    """Return the length of the line end at `at`, or 0 if there is none."""
    if data[at] == CR:
        return 2 if data[at + 1] == LF else lone_cr
    return Int(data[at] == LF)


@inlined
def _after_blanks(data: Bytes, at: int) -> int:
    while data[at] == SPACE or data[at] == TAB:
        at += 1
    return at


@inlined
def _separates(data: Bytes, at: int, separator: Bytes, spacing: int) -> bool:
    return _matches_at(data, at, separator) or (spacing == ALIGNED and data[at] == TAB)


@inlined
def _matches_at(data: Bytes, at: int, text: Bytes) -> bool:
    same = 0
    while same < len(text) and data[at + same] == text[same]:
        same += 1
    return same == len(text) > 0
