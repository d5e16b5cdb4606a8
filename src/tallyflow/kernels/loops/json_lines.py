"""Checks lines of JSON, and finds their values.

A member is a key with its value; each line's object is one too. Arrays are skipped, unless their
items are asked for, which are then members with a key of no length. Member m has the
path paths_of[m] and the text data[starts[m]:ends[m]]. A path is its parent's number and a key in
its quotes, and path 0 is the line itself. Its follower is the path that came after it last time, which is tried
first. Every line ends in LF, at which each loop stops.
"""

from tallyflow.kernels.codes import (
    BLANK,
    CR,
    FOLLOWER,
    KEY_LENGTH,
    KEY_START,
    LF,
    PARENT,
    PATH_WORDS,
    SPACE,
    STRAY,
    TAB,
    Bytes,
    Integers,
    Offsets,
)
from tallyflow.kernels.loops.keys import are_equal, fingerprint_of, hash_of
from tallyflow.kernels.loops.machine import (
    LANES,
    ONE,
    U64,
    Int,
    at_least_bits,
    equal_bits,
    first_bit,
    inlined,
    kernel,
    load_up_to,
    load_word,
)
from tallyflow.kernels.loops.split import after_bom

QUOTE, BACKSLASH, COMMA, COLON, BRACE, BRACKET, MINUS, PLUS, POINT, ZERO_DIGIT = b'"\\,:{[-+.0'
SMALL_A, SMALL_E, SMALL_N, SMALL_U = b"aenu"
CLOSING = 2  # a closing brace or bracket is its opening one plus this
# NaN and Infinity are no JSON, but Python writes them.
TRUE, FALSE, NULL, NAN, INFINITY = (
    U64(int.from_bytes(word, "little"))
    for word in (b"true", b"false", b"null", b"NaN", b"Infinity")
)
INVALID = -1
EACH_BYTE = U64(0x0101010101010101)


@kernel
def index_json(
    data: Bytes,
    line_starts: Offsets,
    with_items: int,
    escapes: Bytes,
    slots: Offsets,
    paths: Integers,
    stack: Integers,
    firsts: Offsets,
    paths_of: Offsets,
    starts: Offsets,
    ends: Offsets,
    states: Bytes,
) -> int:
    """Index the members of each line, and return the number of paths.

    Line n gets the members from firsts[n] on, and the state 0, BLANK or STRAY.

    `escapes` has what each byte stands for after a backslash. `slots` is a zeroed hash table of
    paths. `stack` holds each open object and array: its member, or -1, doubled, plus 1 for an array.
    """
    members, path_count, paths[FOLLOWER] = 0, 1, 0
    for line in range(len(line_starts)):
        firsts[line] = member = members
        at, depth = _after_spaces(data, after_bom(data, Int(line_starts[line]))), 0
        if data[at] != BRACE:
            states[line] = BLANK if data[at] == LF else STRAY
            continue
        paths_of[member], members, path = 0, members + 1, 0
        while at != INVALID:  # a value starts here
            byte, is_open = data[U64(at)], False
            if member >= 0:
                starts[U64(member)] = at
            if byte == BRACE or byte == BRACKET:
                if depth == len(stack):
                    break
                stack[depth], depth = 2 * member + (byte == BRACKET), depth + 1
                at = _after_spaces(data, at + 1)
                is_open = data[U64(at)] != byte + CLOSING
            else:
                at = _after_scalar(data, at, escapes)
                if at == INVALID:
                    break
                if member >= 0:
                    ends[U64(member)] = at
                at = _after_spaces(data, at)
            if not is_open:
                at, depth = _after_closings(data, at, stack, depth, ends)
                if not depth or data[U64(at)] != COMMA:
                    break
                at = _after_spaces(data, at + 1)
            container, member = stack[U64(depth - 1)], -1
            if container & 1:
                if with_items:
                    parent = Int(paths_of[U64(container >> 1)])
                    path = _path(data, at, 0, parent, slots, paths, path_count)
                    member, members = members, members + 1
                    paths_of[U64(member)], path_count = path, path_count + (path == path_count)
                continue
            parent = Int(paths_of[U64(container >> 1)]) if container >= 0 else -1
            guess = paths[U64(PATH_WORDS * path + FOLLOWER)]
            length = paths[U64(PATH_WORDS * guess + KEY_LENGTH)]
            if not (guess and _is_path(data, at, length, parent, paths, guess)):
                length = _after_string(data, at, escapes) - at
                if length < 0:
                    break
                if parent >= 0:
                    guess = _path(data, at, length, parent, slots, paths, path_count)
                    path_count += guess == path_count
                    paths[PATH_WORDS * path + FOLLOWER] = guess
            at = _after_colon(data, at + length)
            if parent >= 0:
                member, members, path = members, members + 1, guess
                paths_of[U64(member)] = path
        states[line] = 0
        if depth or data[at] != LF:
            states[line], members = STRAY, Int(firsts[line])
    firsts[len(line_starts)] = members
    return path_count


@inlined
def _after_spaces(data: Bytes, at: int) -> int:
    byte = data[U64(at)]
    while byte <= SPACE and (byte == SPACE or byte == TAB or byte == CR):
        at += 1
        byte = data[U64(at)]
    return at


@inlined
def _after_closings(
    data: Bytes, at: int, stack: Integers, depth: int, ends: Offsets
) -> tuple[int, int]:
    while depth:
        container = stack[U64(depth - 1)]
        if data[U64(at)] != (BRACKET if container & 1 else BRACE) + CLOSING:
            break
        if container >= 0:
            ends[U64(container >> 1)] = at + 1
        at, depth = _after_spaces(data, at + 1), depth - 1
    return at, depth


@inlined
def _after_colon(data: Bytes, at: int) -> int:
    at = _after_spaces(data, at)
    return _after_spaces(data, at + 1) if data[U64(at)] == COLON else INVALID


@inlined
def _after_string(data: Bytes, at: int, escapes: Bytes) -> int:
    if data[U64(at)] != QUOTE:
        return INVALID
    at += 1
    while True:
        stops = equal_bits(data, at, QUOTE) | equal_bits(data, at, BACKSLASH)
        step = first_bit(stops | ~at_least_bits(data, at, SPACE))
        at += step
        if step == LANES:
            continue
        if data[U64(at)] != BACKSLASH:
            return at + 1 if data[U64(at)] == QUOTE else INVALID
        letter = data[at + 1]
        if not escapes[letter] or (letter == SMALL_U and _hex_code(data, at + 2) < 0):
            return INVALID
        at += 2


@inlined
def _after_scalar(data: Bytes, at: int, escapes: Bytes) -> int:
    if data[U64(at)] == QUOTE:
        return _after_string(data, at, escapes)
    first = at + (data[U64(at)] == MINUS)
    end = _after_digits(data, first)
    if end == INVALID:
        word = load_up_to(data, at, 4)
        if word == TRUE or word == NULL or load_up_to(data, at, 5) == FALSE:
            return at + 4 + Int(word != TRUE and word != NULL)
        if load_up_to(data, at, 3) == NAN:
            return at + 3
        return first + 8 if load_up_to(data, first, 8) == INFINITY else INVALID
    if data[U64(first)] == ZERO_DIGIT and end > first + 1:
        return INVALID
    if data[U64(end)] == POINT:
        end = _after_digits(data, end + 1)
    if end != INVALID and data[U64(end)] | 32 == SMALL_E:
        end = _after_digits(data, end + 1 + (data[end + 1] == PLUS or data[end + 1] == MINUS))
    return end


@inlined
def _after_digits(data: Bytes, at: int) -> int:
    """Return the offset after a run of digits, or INVALID if there is no digit."""
    end, step = at, 8
    while step == 8:
        word = load_word(data, end) ^ EACH_BYTE * U64(ZERO_DIGIT)
        step = first_bit(((word + EACH_BYTE * U64(0x76)) | word) & EACH_BYTE * U64(0x80)) >> 3
        end += step
    return end if end > at else INVALID


@inlined
def _hex_code(data: Bytes, at: int) -> int:
    """Return the value of four hexadecimal digits, or a negative number if they are invalid."""
    code = 0
    for n in range(4):
        digit, letter = Int(data[at + n]) - ZERO_DIGIT, Int(data[at + n] | 32) - SMALL_A
        code = code << 4 | (digit if 0 <= digit < 10 else letter + 10 if 0 <= letter < 6 else -1)
    return code


@inlined
def _path(
    data: Bytes, key: int, length: int, parent: int, slots: Offsets, paths: Integers, count: int
) -> int:
    """Return the number of a path, or `count` for a new one. Once the table is full, all are new."""
    last_slot = U64(len(slots) - 1)
    slot = (hash_of(fingerprint_of(data, key, length), length + parent) >> U64(32)) & last_slot
    while slots[slot]:
        known = Int(slots[slot])
        if paths[PATH_WORDS * known + KEY_LENGTH] == length and _is_path(
            data, key, length, parent, paths, known
        ):
            return known
        slot = (slot + ONE) & last_slot
    slots[slot], at = count * (2 * count < len(slots)), PATH_WORDS * count
    paths[at + PARENT], paths[at + FOLLOWER] = parent, 0
    paths[at + KEY_START], paths[at + KEY_LENGTH] = key, length
    return count


@inlined
def _is_path(data: Bytes, key: int, length: int, parent: int, paths: Integers, path: int) -> bool:
    known = paths[U64(PATH_WORDS * path + KEY_START)]
    if paths[U64(PATH_WORDS * path + PARENT)] != parent or key + length > len(data):
        return False
    if length > 8:
        return are_equal(data, key, data, known, length)
    return not load_up_to(data, key, length) ^ load_up_to(data, known, length)


@kernel
def pick_members(
    data: Bytes,
    firsts: Offsets,
    paths_of: Offsets,
    starts: Offsets,
    ends: Offsets,
    lines: Offsets,
    ranks: Bytes,
    cell_starts: Offsets,
    cell_ends: Offsets,
    strings: Bytes,
) -> int:
    """Store the span of each line's value whose path ranks highest, and if it was inside quotes.

    A null is empty. Return the first row in which two values share that rank, or else -1.
    """
    for n in range(len(lines)):
        line, best, start, end, tied = U64(lines[n]), 0, 0, 0, False
        for member in range(U64(firsts[line]), U64(firsts[line + ONE])):
            rank = Int(ranks[paths_of[member]])
            if rank and rank >= best:
                best, start, end, tied = rank, Int(starts[member]), Int(ends[member]), rank == best
        if tied:
            return n
        quoted = Int(end > 0 and data[U64(start)] == QUOTE)
        cell_starts[n], strings[n] = start + quoted, quoted
        cell_ends[n] = start if data[U64(start)] == SMALL_N else end - quoted
    return -1


@kernel
def unescape_json(
    data: Bytes, starts: Offsets, ends: Offsets, escapes: Bytes, target: Bytes
) -> int:
    """Copy the cells, strings without their escapes, and point the spans at the copies.

    Half a surrogate pair has no UTF-8 form, and stays as it is written.
    """
    size = 0
    for n in range(len(starts)):
        at, end = Int(starts[n]), Int(ends[n])
        escape = BACKSLASH if at and data[at - 1] == QUOTE else -1
        starts[n] = size
        while at < end:
            code, taken = Int(data[U64(at)]), 1
            if code == escape:
                code, taken = _escaped(data, at, escapes)
            if taken == 1 or code < 0x80:
                target[U64(size)], size = code, size + 1
            else:
                more = 1 + (code >= 0x800) + (code >= 0x10000)
                target[size] = (0xFF80 >> more | code >> 6 * more) & 0xFF
                for place in range(more):
                    target[size + more - place] = 0x80 | (code >> 6 * place) & 0x3F
                size += more + 1
            at += taken
        ends[n] = size
    return size


@inlined
def _escaped(data: Bytes, at: int, escapes: Bytes) -> tuple[int, int]:
    """Return the code point of the escape at `at`, and the escape's length."""
    if data[at + 1] != SMALL_U:
        return Int(escapes[data[at + 1]]), 2
    code = _hex_code(data, at + 2)
    if not 0xD800 <= code < 0xE000:
        return code, 6
    low = _hex_code(data, at + 8) if data[at + 6] == BACKSLASH and data[at + 7] == SMALL_U else -1
    if code < 0xDC00 and 0xDC00 <= low < 0xE000:
        return 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, 12
    return Int(BACKSLASH), 1
