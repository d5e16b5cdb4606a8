"""Packs and unpacks keyed entries, each stored as a length, the key's bytes and `width` values.

Each number takes seven bits to a byte, the lowest first; a byte's top bit says that more follow.
A value's sign is its lowest bit.
"""

from tallyflow.kernels.codes import LF, SLACK, TAB, Bytes, Integers, Offsets
from tallyflow.kernels.loops.machine import (
    LANES,
    ONE,
    U64,
    Int,
    Word,
    at_least_bits,
    copy_over,
    first_bit,
    inlined,
    kernel,
)

MULTIPLIER = U64(0x9E3779B97F4A7C15)


@kernel
def pack_entries(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    values: Integers,
    width: int,
    buckets: Offsets,
    target: Bytes,
    firsts: Offsets,
    cursors: Offsets,
) -> int:
    """Write the entries bucket by bucket. Bucket b then lies from firsts[b] to cursors[b]."""
    for n in range(len(starts)):
        length = Int(ends[n]) - Int(starts[n])
        size = length + _varint_size(U64(length))
        for column in range(width):
            size += _varint_size(_zigzag(values[U64(n * width + column)]))
        cursors[buckets[n]] += size
    size = 0
    for bucket in range(len(cursors)):
        firsts[bucket] = size
        size += cursors[bucket] + SLACK
        cursors[bucket] = firsts[bucket]
    for n in range(len(starts)):
        to, length = Int(cursors[buckets[n]]), Int(ends[n]) - Int(starts[n])
        to = _write_varint(target, to, U64(length))
        copy_over(target, to, data, Int(starts[n]), length)
        to += length
        for column in range(width):
            to = _write_varint(target, to, _zigzag(values[U64(n * width + column)]))
        cursors[buckets[n]] = to
    return size


@kernel
def unpack_entries(
    data: Bytes, size: int, width: int, starts: Offsets, ends: Offsets, values: Integers
) -> int:
    """Read the key spans and values of the entries in data[:size], and return their count."""
    at = count = 0
    while at < size:
        length, start = _read_varint(data, at)
        at = start + Int(length)
        starts[U64(count)], ends[U64(count)] = start, at
        for column in range(width):
            value, at = _read_varint(data, at)
            values[U64(count * width + column)] = Int(value >> ONE) ^ -Int(value & ONE)
        count += 1
    return count


@inlined
def _zigzag(value: int) -> Word:
    return U64(value << 1) ^ U64(value >> 63)


@inlined
def _varint_size(number: Word) -> int:
    size = 1
    while number > U64(127):
        number, size = number >> U64(7), size + 1
    return size


@inlined
def _write_varint(target: Bytes, to: int, number: Word) -> int:
    while number > U64(127):
        target[U64(to)] = number | U64(128)
        number, to = number >> U64(7), to + 1
    target[U64(to)] = number
    return to + 1


@inlined
def _read_varint(data: Bytes, at: int) -> tuple[Word, int]:
    number, shift = U64(data[U64(at)] & 127), U64(0)
    while data[U64(at)] > 127:
        at, shift = at + 1, shift + U64(7)
        number |= U64(data[U64(at)] & 127) << shift
    return number, at + 1


@kernel
def to_shuffle_keys(
    data: Bytes, starts: Offsets, ends: Offsets, partitions: int, target: Bytes, places: Offsets
) -> int:
    """Write each line at its place so that its bytes sort by partition, by key, then by the rest.

    Two bytes of partition come first. The tab that ends the key becomes 0, and the key's lower
    bytes move up by one. The hash must never change: users' keys would change partitions.
    """
    for n in range(len(starts)):
        start, length, to = Int(starts[n]), Int(ends[n]) - Int(starts[n]), Int(places[n]) + 2
        copy_over(target, to, data, start, length)
        total, power, at = U64(0), MULTIPLIER, 0
        if partitions == 1:  # which needs no hash
            at = _first_low_byte(data, start, length)
        while at < length and data[U64(start + at)] != TAB:
            byte = data[U64(start + at)]
            total, power = total + power * U64(byte), power * MULTIPLIER
            if byte < TAB:
                target[to + at] = byte + 1
            at += 1
        if at < length:
            target[to + at] = 0
        total += U64(at)
        partition = Int(((total ^ (total >> U64(32))) * MULTIPLIER) >> U64(32)) % partitions
        target[to - 2], target[to - 1] = partition >> 8, partition & 0xFF
    return 0


@kernel
def write_lines(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    counts: Integers,
    first: int,
    target: Bytes,
    room: int,
    written: Integers,
) -> int:
    """Turn shuffle keys back into lines, each as often as its count, which is used up.

    Start with line `first`, and return the line at which `room` ran out.
    """
    size = 0
    for n in range(first, len(starts)):
        start, length = Int(starts[n]) + 2, Int(ends[n]) - Int(starts[n]) - 2
        original = size
        while counts[n] and size < room:
            if size == original:
                _restore(target, size, data, start, length)
            else:
                copy_over(target, size, target, original, length)
            target[U64(size + length)] = LF
            size += length + 1
            counts[n] -= 1
        if counts[n]:
            written[0] = size
            return n
    written[0] = size
    return len(starts)


@inlined
def _first_low_byte(data: Bytes, start: int, length: int) -> int:
    """Return the position of the first byte that is a tab or lower, or else `length`."""
    for at in range(0, length, LANES):
        low = ~at_least_bits(data, start + at, TAB + 1)
        if low:
            return min(at + first_bit(low), length)
    return length


@inlined
def _restore(target: Bytes, to: int, data: Bytes, start: int, length: int) -> None:
    """Copy a shuffle key, undoing the changes that `to_shuffle_keys` made to its bytes."""
    copy_over(target, to, data, start, length)
    for at in range(U64(to + _first_low_byte(data, start, length)), U64(to + length)):
        if target[at] <= TAB:
            if not target[at]:
                target[at] = TAB
                return
            target[at] -= 1
