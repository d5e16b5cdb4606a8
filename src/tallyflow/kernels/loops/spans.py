"""These loops work on a column of text, which is `data` with its cells' `starts` and `ends`."""

from tallyflow.kernels.codes import INTEGER_BYTES, SPACE, TAB, Bytes, Integers, Offsets
from tallyflow.kernels.loops.machine import (
    LANES,
    U64,
    Int,
    bits_below,
    copy_16,
    copy_over,
    count_bits,
    equal_bits,
    first_bit,
    inlined,
    kernel,
)

PERCENT = 37


@kernel
def lay_out(sizes: Offsets, gap: int, starts: Offsets) -> int:
    """Fill `starts` for cells of these sizes with `gap` bytes after each. Return the total size."""
    size = 0
    for n in range(len(sizes)):
        starts[n] = size
        size += Int(sizes[n]) + gap
    return size


@kernel
def append_cells(
    data: Bytes, starts: Offsets, ends: Offsets, target: Bytes, cursors: Offsets, zero_first: int
) -> int:
    """Copy each cell to its cursor, and advance the cursor. Bytes just past it are overwritten."""
    for n in range(len(starts)):
        to, length = Int(cursors[n]), Int(ends[n]) - Int(starts[n])
        target[U64(to)] = 0
        copy_over(target, to + zero_first, data, Int(starts[n]), length)
        cursors[n] = to + zero_first + length
    return 0


@kernel
def place_cells(
    data: Bytes, starts: Offsets, ends: Offsets, target: Bytes, cursors: Offsets
) -> int:
    """Copy each cell to its cursor as `append_cells` does, but overwrite nothing past it."""
    for n in range(len(starts)):
        at, end, to = Int(starts[n]), Int(ends[n]), Int(cursors[n])
        while at + 16 <= end:
            copy_16(target, to, data, at)
            at, to = at + 16, to + 16
        while at < end:
            target[to] = data[at]
            at, to = at + 1, to + 1
        cursors[n] = to
    return 0


@kernel
def find_byte(data: Bytes, starts: Offsets, ends: Offsets, byte: int, places: Offsets) -> int:
    """Store the offset of `byte` in each cell, or the cell's end. Return how many cells have it."""
    matches = 0
    for n in range(len(starts)):
        at, end = Int(starts[n]), Int(ends[n])
        while at < end and not equal_bits(data, at, byte):
            at += LANES
        at = min(end, at + first_bit(equal_bits(data, min(at, end), byte)))
        places[n] = at
        matches += at < end
    return matches


@kernel
def mark_holders(data: Bytes, starts: Offsets, ends: Offsets, text: Bytes, holds: Bytes) -> int:
    """Set `holds` for each cell that has the text, which must not be empty.

    Comparing three of its bytes at 64 places at once leaves few places to look at.
    """
    reach = len(text) - 1
    for n in range(len(starts)):
        beyond = Int(ends[n]) - reach  # the places at which it may start
        for at in range(Int(starts[n]), beyond, LANES):
            likely = equal_bits(data, at, text[0]) & equal_bits(data, at + reach, text[reach])
            likely &= equal_bits(data, at + reach // 2, text[reach // 2]) & bits_below(beyond - at)
            while likely:
                place, same = at + first_bit(likely), 1
                while same < reach and data[U64(place + same)] == text[U64(same)]:
                    same += 1
                holds[n] |= same >= reach
                likely &= likely - U64(1)
    return 0


@kernel
def count_byte(data: Bytes, starts: Offsets, ends: Offsets, byte: int, counts: Offsets) -> int:
    for n in range(len(starts)):
        count, end = 0, Int(ends[n])
        for at in range(Int(starts[n]), end, LANES):
            count += count_bits(equal_bits(data, at, byte) & bits_below(end - at))
        counts[n] = count
    return 0


@kernel
def take_characters(data: Bytes, starts: Offsets, ends: Offsets, count: int, cuts: Offsets) -> int:
    """Store in `cuts` where the first `count` characters of each cell end."""
    for n in range(len(starts)):
        at, end = U64(starts[n]), U64(ends[n])
        for _ in range(count):
            if at >= end:
                break
            at += U64(1)
            while at < end and data[at] & 0xC0 == 0x80:
                at += U64(1)
        cuts[n] = at
    return 0


@kernel
def trim(data: Bytes, starts: Offsets, ends: Offsets) -> int:
    """Move the spans in past spaces, tabs and the no-break, figure, thin and wide spaces."""
    for n in range(len(starts)):
        start, end = Int(starts[n]), Int(ends[n])
        first, final = data[U64(start)], data[U64(max(end - 1, 0))]
        if (
            (first > SPACE)
            & (first != 0xC2)
            & (first < 0xE2)
            & (SPACE < final < 0x80 or final > 0xAF or 0xA0 < final < 0xAF)
        ):
            continue
        while start < end and _space_length(data, start):
            start += _space_length(data, start)
        while start < end:
            last = end - 1
            while data[U64(last)] & 0xC0 == 0x80 and last > start:
                last -= 1
            if not _space_length(data, last):
                break
            end = last
        starts[n], ends[n] = min(start, end), end
    return 0


@inlined
def _space_length(data: Bytes, at: int) -> int:
    """Return the length in bytes of the space character at `at`, or 0 if there is none."""
    first = data[U64(at)]
    if first < 0xC2:
        return Int(first == SPACE or first == TAB)
    if first == 0xC2:
        return 2 * Int(data[at + 1] == 0xA0)
    code = Int(first) << 16 | Int(data[at + 1]) << 8 | Int(data[at + 2])
    return 3 * Int(code == 0xE28087 or code == 0xE28089 or code == 0xE280AF or code == 0xE38080)


@kernel
def decode_percent(
    data: Bytes, starts: Offsets, ends: Offsets, escapes: Bytes, target: Bytes
) -> int:
    """Copy the cells with each %XX replaced by escapes[XX as two bytes], unless that is 0.

    The spans then point at the copies, which a line end separates.
    """
    size = 0
    for n in range(len(starts)):
        at, end = Int(starts[n]), Int(ends[n])
        starts[n] = size
        while at < end:
            plain = min(first_bit(equal_bits(data, at, PERCENT)), end - at)
            copy_over(target, size, data, at, plain)
            at, size = at + plain, size + plain
            if at < end and data[at] == PERCENT:
                byte = escapes[Int(data[at + 1]) << 8 | data[at + 2]] if at + 2 < end else 0
                target[size] = byte or PERCENT
                at, size = at + (3 if byte else 1), size + 1
        ends[n], target[size] = size, 10
        size += 1
    return size


@kernel
def encode_integers(values: Integers, target: Bytes) -> int:
    """Encode integers at seven bits a byte, with the eighth set.

    The result sorts as the integers do, and contains no byte 0 or 1.
    """
    for n in range(len(values)):
        bits = U64(values[n]) ^ U64(1 << 63)
        for place in range(INTEGER_BYTES):
            shift = U64(7 * (INTEGER_BYTES - 1 - place))
            target[U64(n * INTEGER_BYTES + place)] = (bits >> shift) | U64(0x80)
    return 0


@kernel
def decode_integers(data: Bytes, starts: Offsets, values: Integers) -> int:
    for n in range(len(starts)):
        bits = U64(0)
        for place in range(INTEGER_BYTES):
            bits = (bits << U64(7)) | U64(data[Int(starts[n]) + place] & 0x7F)
        values[n] = bits ^ U64(1 << 63)
    return 0
