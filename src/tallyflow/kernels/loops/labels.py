"""Finds the few rows that may be totals, so that Python need judge no others.

`table` is a set of 16-bit hashes with the flags of `codes`. A hash may match by chance, but a
label never fails to match.
"""

from tallyflow.kernels.codes import (
    AT_THE_EDGE,
    FIRST_THREE,
    LABEL_END,
    LABEL_START,
    LAST_THREE,
    NO_NAME,
    SPACE,
    Bytes,
    Offsets,
    Words,
)
from tallyflow.kernels.loops.cells import DIGIT_0, field_span
from tallyflow.kernels.loops.machine import ONE, U64, ZERO, Int, Word, inlined, kernel, load_word
from tallyflow.kernels.loops.split import after_bom

LONGEST_WORD = 24  # bytes
LONGEST_GAP = 3  # of a cell that stands for an empty one, such as a space in quotes
LETTER_A, LETTER_Z = 97, 122


@inlined
def _hash_of_three(word: Word) -> Word:
    """Hash a word's three lowest bytes to 13 bits, whatever the case of their ASCII letters."""
    return ((word | U64(0x202020)) * U64(0x9E3779 << 40)) >> U64(51)


@inlined
def _extended(signature: int, byte: int) -> int:
    return (signature * 109 + (byte | 32)) & 0xFFFF


@inlined
def _is_letter(byte: int) -> bool:
    return LETTER_A <= (byte | 32) <= LETTER_Z


@inlined
def _is_digit(byte: int) -> bool:
    return DIGIT_0 <= byte <= DIGIT_0 + 9


@inlined
def _word_continues(byte: int, beside: int) -> bool:
    """Tell whether a word in Latin letters goes on past `byte`."""
    return byte < 128 and _is_letter(beside)


@inlined
def _is_padding(byte: int) -> bool:
    return byte < 128 and not (_is_letter(byte) or _is_digit(byte))


@inlined
def _may_be_label(data: Bytes, start: int, end: int, table: Bytes) -> bool:
    """Tell whether the cell starts or ends with a word of the table, punctuation aside."""
    while start < end and _is_padding(data[start]):
        start += 1
    while start < end and _is_padding(data[end - 1]):
        end -= 1
    forwards = backwards = 0
    for n in range(min(end - start, LONGEST_WORD)):
        first, last, whole = start + n, end - 1 - n, n + 1 == end - start
        forwards, backwards = _extended(forwards, data[first]), _extended(backwards, data[last])
        if table[forwards] & LABEL_START and (
            whole or not _word_continues(data[first], data[first + 1])
        ):
            return True
        if table[backwards] & LABEL_END and (
            whole or not _word_continues(data[last], data[last - 1])
        ):
            return True
    return False


@inlined
def _signature(data: Bytes, start: int, end: int) -> int:
    """Hash a cell's letters and digits."""
    signature = 0
    for at in range(start, end):
        if not _is_padding(data[at]):
            signature = _extended(signature, data[at])
    return signature


@inlined
def _is_empty(data: Bytes, start: int, end: int, quote: int) -> bool:
    while start < end and (data[start] == SPACE or data[start] == quote):
        start += 1
    return start == end


@kernel
def mark_words(data: Bytes, starts: Offsets, ends: Offsets, flag: int, table: Bytes) -> int:
    """Enter each word into the table, hashed as `flag` calls for."""
    for n in range(len(starts)):
        start, end = Int(starts[n]), Int(ends[n])
        signature = 0
        for at in range(end - start):
            signature = _extended(
                signature, data[end - 1 - at if flag == LABEL_END else start + at]
            )
        if flag == FIRST_THREE or flag == LAST_THREE:
            signature = Int(_hash_of_three(load_word(data, start)))
        elif flag == NO_NAME:
            signature = _signature(data, start, end)
        table[signature] |= flag
    return 0


@kernel
def screen_labels(
    data: Bytes,
    bounds: Offsets,
    firsts: Offsets,
    gap: int,
    quote: int,
    position: int,
    may_end_the_record: int,
    has_ids: int,
    required: Offsets,
    table: Bytes,
    candidates: Offsets,
) -> int:
    """List the records that `find_labels` must look at, and count them.

    Such a record's cell at `position` starts or ends as a label may, or its id is no number, or a
    `required` cell may be empty. Every row passes through here, so branches are few.
    """
    count = ZERO
    if not (has_ids or len(required) or may_end_the_record):  # as in most files
        for record in range(len(firsts) - 1):
            slot = U64(min(Int(firsts[record]) + position, Int(firsts[record + 1]) - 1))
            start, end = Int(bounds[slot]), Int(bounds[slot + ONE]) - gap
            candidates[count] = record
            count += U64(_has_label_edges(data, start, end, quote, table) != 0)
        return Int(count)
    for record in range(len(firsts) - 1):
        first, beyond = Int(firsts[record]), Int(firsts[record + 1])
        start, end = field_span(data, bounds, min(first + position, beyond - 1), beyond, gap)
        likely = _has_label_edges(data, start, end, quote, table)
        if has_ids:
            likely |= not _is_digit(_first_byte(data, Int(bounds[U64(first)]), quote))
        for place in range(len(required)):
            slot = U64(min(first + Int(required[place]), beyond - 1))
            length = Int(bounds[slot + ONE]) - Int(bounds[slot]) - gap
            if length <= LONGEST_GAP:
                byte = _first_byte(data, Int(bounds[slot]), quote)
                likely |= (byte <= SPACE) | (byte == quote) | (length <= 0)
        candidates[count] = record
        count += U64(likely != 0)
    return Int(count)


@inlined
def _has_label_edges(data: Bytes, start: int, end: int, quote: int, table: Bytes) -> int:
    """Return nonzero if a field starts or ends as a label may."""
    quoted = Int(data[U64(start)] == quote) if quote >= 0 else 0
    opening = load_word(data, start + quoted)
    closing = load_word(data, max(end - quoted - 3, 0))
    edges = table[opening & U64(0xFF)] | table[(closing >> U64(16)) & U64(0xFF)]
    likely = table[_hash_of_three(opening)] & FIRST_THREE
    return Int(likely | table[_hash_of_three(closing)] & LAST_THREE | edges & AT_THE_EDGE)


@inlined
def _first_byte(data: Bytes, start: int, quote: int) -> int:
    """Return a field's first byte, after any quote."""
    return Int(data[U64(start + (data[U64(start)] == quote))])


@kernel
def screen_ids(
    data: Bytes, bounds: Offsets, firsts: Offsets, quote: int, candidates: Offsets
) -> int:
    """List the records that do not start with a digit, and count them."""
    count = ZERO
    for record in range(len(firsts) - 1):
        if not _is_digit(_first_byte(data, Int(bounds[U64(firsts[record])]), quote)):
            candidates[count] = record
            count += ONE
    return Int(count)


@kernel
def find_labels(
    data: Bytes,
    bounds: Offsets,
    firsts: Offsets,
    gap: int,
    quote: int,
    records: Offsets,
    position: int,
    has_ids: int,
    required: Offsets,
    table: Bytes,
    candidates: Offsets,
    patterns: Words,
) -> int:
    """List those of the records that may be totals, and return their count.

    Such a record has a label at `position` or in place of its id, or lacks a cell at one of the `required` positions and
    has a label anywhere or nothing at `position`. Records with equal `patterns` are alike in their
    labels and in which cells hold a name, a number or nothing.
    """
    count = 0
    for n in range(len(records)):
        record = U64(records[n])
        first, beyond = Int(firsts[record]), Int(firsts[record + ONE])
        start, end = field_span(data, bounds, min(first + position, beyond - 1), beyond, gap)
        suspect = _may_be_label(data, after_bom(data, start), end, table)
        if has_ids:
            id_start, id_end = field_span(data, bounds, first, beyond, gap)
            suspect |= _may_be_label(data, after_bom(data, id_start), id_end, table)
        for place in range(len(required)):
            slot = first + Int(required[place])
            if slot < beyond:
                other_start, other_end = field_span(data, bounds, slot, beyond, gap)
                suspect |= _is_empty(data, other_start, other_end, quote)
        if suspect:
            pattern, any_label = _pattern(data, bounds, first, beyond, gap, table)
            if any_label or _is_empty(data, start, end, quote):
                candidates[count], patterns[count] = record, pattern
                count += 1
    return count


@inlined
def _pattern(
    data: Bytes, bounds: Offsets, first: int, beyond: int, gap: int, table: Bytes
) -> tuple[Word, bool]:
    """Return a hash of the kinds of a record's cells, and whether one may be a label."""
    pattern, any_label = ZERO, False
    for slot in range(first, beyond):
        start, end = field_span(data, bounds, slot, beyond, gap)
        start = min(after_bom(data, start), end)
        if _may_be_label(data, start, end, table):
            any_label = True
            for at in range(start, end):
                pattern = pattern * U64(0x100000001B3) + U64(data[at])
        while start < end and _is_padding(data[start]):
            start += 1
        kind = 0
        if start < end and _is_digit(data[start]):
            kind = 1
        elif start < end:
            kind = 2 if table[_signature(data, start, end)] & NO_NAME else 3
        pattern = pattern * U64(0x100000001B3) + U64(kind + 1)
    return pattern, any_label
