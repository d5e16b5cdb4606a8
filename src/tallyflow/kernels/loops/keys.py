"""Hashes, numbers and sorts keys. A key is always compared in full."""

from tallyflow.kernels.codes import ABSENT, PADDING, TILE, Bytes, Integers, Offsets, Words
from tallyflow.kernels.loops.machine import (
    ONE,
    U64,
    ZERO,
    Int,
    Word,
    copy_over,
    inlined,
    kernel,
    load_up_to,
    load_word,
    prefetch,
    reversed_bytes,
)

MULTIPLIER = U64(0x9E3779B97F4A7C15)


@inlined
def _mixed(word: Word) -> Word:
    word = (word ^ (word >> U64(32))) * MULTIPLIER
    return word ^ (word >> U64(29))


@inlined
def fingerprint_of(data: Bytes, start: int, length: int) -> Word:
    """Return the key itself if it has up to 8 bytes, or else a hash of it."""
    if length <= 8:
        return load_up_to(data, start, length)
    word, at = _mixed(load_word(data, start)), 8
    while at < length - 8:
        word, at = _mixed(word + load_word(data, start + at)), at + 8
    return _mixed(word + load_word(data, start + length - 8))


@inlined
def hash_of(fingerprint: Word, length: int) -> Word:
    return _mixed(fingerprint + U64(length)) * MULTIPLIER


@kernel
def hash_keys(data: Bytes, starts: Offsets, ends: Offsets, hashes: Offsets) -> int:
    """Hash each key, independently of `number_keys`, so that one bucket's keys still spread."""
    for n in range(len(starts)):
        length = Int(ends[n]) - Int(starts[n])
        hashes[n] = _mixed(hash_of(fingerprint_of(data, Int(starts[n]), length), length)) >> U64(32)
    return 0


@kernel
def number_keys(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    slots: Words,
    shift: int,
    known: Bytes,
    edges: Offsets,
    adding: int,
    first: int,
    counted: Integers,
    fingerprints: Words,
    groups: Offsets,
) -> int:
    """Give each key from `first` on its group's number, or ABSENT unless `adding`.

    Return the key before which it has run out of room, or their count. `counted` has the count of
    groups. Group g's key is known[edges[g]:edges[g + 1]]. A slot of the open-addressing table is two
    words: the fingerprint, then the length above the group's number plus one.
    """
    last_slot, count = U64(len(slots) - 2), counted[0]
    while first < len(starts):
        tile = slice(first, first + TILE)
        own_starts, own_ends, own_groups = starts[tile], ends[tile], groups[tile]
        for n in range(len(own_starts)):  # `groups` first holds each key's slot
            length = Int(own_ends[n]) - Int(own_starts[n])
            fingerprints[n] = fingerprint_of(data, Int(own_starts[n]), length)
            own_groups[n] = hash_of(fingerprints[n], length) >> U64(shift)
            prefetch(slots, U64(own_groups[n]) << ONE)
        for n in range(len(own_starts)):
            start, length = Int(own_starts[n]), Int(own_ends[n]) - Int(own_starts[n])
            fingerprint, slot = fingerprints[n], U64(own_groups[n]) << ONE
            entry, group = slots[slot + ONE], ZERO
            while entry:
                group = (entry & U64(ABSENT)) - ONE
                alike = (slots[slot] == fingerprint) & (entry >> U64(32) == U64(length))
                if alike and (
                    length <= 8 or are_equal(data, start, known, Int(edges[group]), length)
                ):
                    break
                slot = (slot + U64(2)) & last_slot
                entry = slots[slot + ONE]
            if not entry:
                group = U64(count if adding else ABSENT)
                if adding:
                    if count + 1 >= len(edges) or edges[group] + length + PADDING > len(known):
                        counted[0] = count
                        return first + n
                    count += 1
                    slots[slot], slots[slot + ONE] = fingerprint, U64(length << 32 | count)
                    copy_over(known, Int(edges[group]), data, start, length)
                    edges[count] = edges[group] + length
            own_groups[n] = group
        first += TILE
    counted[0] = count
    return len(starts)


@kernel
def find_first_rows(groups: Offsets, known: int, rows: Integers) -> int:
    """Store in `rows`, which holds -1, the first row of each group from the number `known` on."""
    lacking = len(rows)
    for n in range(len(groups)):
        if groups[n] >= known and rows[groups[n] - known] < 0:
            rows[groups[n] - known] = n
            lacking -= 1
            if not lacking:
                break
    return lacking


@kernel
def list_first_uses(indexes: Offsets, seen: Bytes, order: Offsets) -> int:
    """List the different indexes as they first appear, and return their count. `seen` holds zeros."""
    count = 0
    for n in range(len(indexes)):
        if not seen[indexes[n]]:
            seen[indexes[n]], order[count] = 1, indexes[n]
            count += 1
            if count == len(seen):
                break
    return count


@kernel
def look_up(indexes: Offsets, table: Offsets, entries: Offsets) -> int:
    """Store the table's entry at each index. NumPy would first widen the indexes."""
    for n in range(len(indexes)):
        entries[n] = table[indexes[n]]
    return 0


@inlined
def are_equal(data: Bytes, start: int, other: Bytes, other_start: int, length: int) -> bool:
    """Return whether two spans are equal. They must be longer than 8 bytes."""
    differs = load_word(data, start + length - 8) ^ load_word(other, other_start + length - 8)
    at = 0
    while at < length - 8:
        differs |= load_word(data, start + at) ^ load_word(other, other_start + at)
        at += 8
    return not differs


@kernel
def move_slots(slots: Words, larger: Words, shift: int) -> int:
    """Rehash the entries of `slots` into the `larger` table."""
    for old in range(0, len(slots), 2):
        entry = slots[old + 1]
        if entry:
            slot = (hash_of(slots[old], Int(entry >> U64(32))) >> U64(shift)) << ONE
            while larger[slot + ONE]:
                slot = (slot + U64(2)) & U64(len(larger) - 2)
            larger[slot], larger[slot + ONE] = slots[old], entry
    return 0


@inlined
def _sort_word(data: Bytes, at: int, end: int) -> Word:
    """Return a sortable word: seven bytes of a key, then how many were left, or 8 if more follow."""
    return reversed_bytes(load_up_to(data, at, min(end - at, 7))) | U64(min(end - at, 8))


@kernel
def sort_keys(
    data: Bytes, starts: Offsets, ends: Offsets, order: Offsets, words: Words, stack: Integers
) -> int:
    """Sort `order` by the keys' bytes: a three-way quicksort, seven bytes of depth at a time."""
    stack[0], stack[1], stack[2], stack[3] = 0, len(order), 0, 1
    top, random_state = 4, MULTIPLIER
    while top:
        top -= 4
        first, beyond, depth, fresh = stack[top], stack[top + 1], stack[top + 2], stack[top + 3]
        for n in range(first, beyond if fresh else first):
            key = order[U64(n)]
            words[U64(n)] = _sort_word(data, Int(starts[key]) + depth, Int(ends[key]))
        random_state = random_state * MULTIPLIER + ONE
        pivot = words[first + Int(((random_state >> U64(32)) * U64(beyond - first)) >> U64(32))]
        less = _partition(order, words, first, beyond, pivot)
        equal = _partition(order, words, less, beyond, pivot + ONE)
        top = _push(stack, top, first, less, depth, 0)
        top = _push(stack, top, equal, beyond, depth, 0)
        if pivot & U64(0xFF) == U64(8):
            top = _push(stack, top, less, equal, depth + 7, 1)
    return 0


@inlined
def _push(stack: Integers, top: int, start: int, stop: int, depth: int, fresh: int) -> int:
    if stop - start < 2:
        return top
    stack[top], stack[top + 1], stack[top + 2], stack[top + 3] = start, stop, depth, fresh
    return top + 4


@inlined
def _partition(order: Offsets, words: Words, first: int, beyond: int, pivot: Word) -> int:
    """Move what is below `pivot` to the front. Swapping always is cheaper than a branch."""
    front = U64(first)
    for n in range(U64(first), U64(beyond)):
        word, key = words[n], order[n]
        words[n], order[n] = words[front], order[front]
        words[front], order[front] = word, key
        front += U64(word < pivot)
    return Int(front)


@kernel
def rank_keys(
    data: Bytes, starts: Offsets, ends: Offsets, limits: Bytes, edges: Offsets, ranks: Offsets
) -> int:
    """Store for each key how many of the sorted `limits` are not above it."""
    for n in range(len(starts)):
        start, end = Int(starts[n]), Int(ends[n])
        first, left = 0, len(edges) - 1
        while left:
            middle = U64(first + left // 2)
            at, limit, limit_end = start, Int(edges[middle]), Int(edges[middle + ONE])
            while True:
                word, other = _sort_word(data, at, end), _sort_word(limits, limit, limit_end)
                if word != other or word & U64(0xFF) != U64(8):
                    break
                at, limit = at + 7, limit + 7
            reached = Int(word >= other)
            first, left = first + reached * (left // 2 + 1), (left - reached) // 2
        ranks[n] = first
    return 0
