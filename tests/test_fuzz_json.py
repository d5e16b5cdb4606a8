"""JSON Lines against Python's `json`, and floats against their `repr`."""

import json
import struct
from decimal import Decimal

import pyarrow as pa
from fuzzing import fuzz, jumble
from test_fuzz_reader import parsed

from tallyflow.errors import TallyError
from tallyflow.formats.parser import Needs
from tallyflow.values.arrow_columns import as_numbers, as_text

KEYS = ["a", "b", "é", 'q"', "a long key, number 1", "a long key, number 2"]
TOKENS = [*'{}[]:,"\\ \t\r-+.eE019', "\\u", "\\ud83d", "\\ude00", "null", "true", "NaN", "Infinity", "é", "\x1f"]  # fmt: skip


class Written(str):
    """A number, as it stands in its line."""


def test_json_and_floats():
    fuzz(one_round, 300)


def one_round(rng):
    check_json(rng)
    check_floats(rng)


def drawn(rng, depth=0):
    if depth == 0 or (depth < 4 and rng.random() < 0.3):
        return {key: drawn(rng, depth + 1) for key in rng.sample(KEYS, rng.randrange(4))}
    if depth < 4 and rng.random() < 0.2:
        return [drawn(rng, depth + 1) for _ in range(rng.randrange(3))]
    text = jumble(rng, [*'n"\\/\n\0é語😀{', "long text " * 7], 4)
    number = rng.randrange(-(10 ** rng.randrange(70)), 10 ** rng.randrange(70))
    return rng.choice(
        [text, text, number, rng.uniform(-1, 1) * 10 ** rng.randint(-9, 30), True, False, None]
    )


def loaded(line):
    """None for a reject, and False where two keys are the same, or would be matched as one."""
    twice = []

    def pairs(items):
        others = (key.strip().lower().split(".") for key, _ in items if key not in KEYS)
        alike = any(set(path) <= set(KEYS) for path in others)
        twice.append(alike or len(dict(items)) < len(items))
        return dict(items)

    try:
        hooks = dict.fromkeys(["parse_int", "parse_float", "parse_constant"], Written)
        value = json.loads(line, object_pairs_hook=pairs, **hooks)
    except ValueError:
        return None
    return (not any(twice) and (value,)) if isinstance(value, dict) else None


def has_an_object(items):
    return any(isinstance(i, dict) or (isinstance(i, list) and has_an_object(i)) for i in items)


def check_json(rng):
    lines = []
    for _ in range(rng.randrange(1, 12)):
        separators = rng.choice([(",", ":"), (" , ", "\t: ")])
        line = json.dumps(drawn(rng), ensure_ascii=rng.random() < 0.5, separators=separators)
        for _ in range(rng.choice([0, 0, 1, 2])):
            at = rng.randrange(len(line) + 1)
            line = line[:at] + jumble(rng, TOKENS, 3) + line[at + rng.randrange(3) :]
        if line.strip(" \t\r") and loaded(line) is not False:
            lines.append(line)
    _, batches = parsed(
        rng, "".join(f"{line}\n" for line in lines).encode(), Needs("x"), b"\n", format="jsonl"
    )
    rejected = [each.line for batch in batches for each in batch.rejections.listed]
    assert rejected == [n for n, line in enumerate(lines, 1) if not loaded(line)], lines
    for path in (rng.choices(KEYS, k=rng.randint(1, 2)) for _ in range(6)):
        records = [record for (record,) in filter(None, map(loaded, lines))]
        holders = [record.get(path[0]) for record in records] if path[1:] else []
        is_behind_a_list = any(isinstance(h, list) and has_an_object(h) for h in holders)
        try:
            texts = [batch.column(".".join(path), None) for batch in batches]
        except TallyError as error:
            assert is_behind_a_list, error
            continue
        assert not is_behind_a_list, lines
        cells = [cell.decode() for text in texts for cell in text.to_list()]
        strings = [is_string for text in texts for is_string in text.strings]
        for cell, is_string, record in zip(cells, strings, records, strict=True):
            value = record
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            assert is_string == (type(value) is str), lines
            if isinstance(value, dict | list):
                assert loaded(f'{{"a":{cell}}}') == ({"a": value},), lines
            else:
                wanted = {None: "", True: "true", False: "false"}.get(value, value)
                whole = wanted.encode(errors="backslashreplace").decode()
                assert cell.lower() == whole.lower() if whole != wanted else cell == wanted, lines


def check_floats(rng):
    def draw():
        short = float(
            f"{rng.randrange(-(10**9), 10**9) // 10 ** rng.randrange(9)}e-{rng.randrange(7)}"
        )
        (any_bits,) = struct.unpack("d", rng.randbytes(8))
        return rng.choice(
            [short] * 20 + [None, short * 3, short * 1e7, any_bits if any_bits == any_bits else 0.0]
        )

    floats = [draw() for _ in range(rng.randrange(8))]
    shortest = [None if each is None else Decimal(repr(each)) for each in floats]
    array = pa.array([0.5, *floats], pa.float64())[1:]
    assert [
        Decimal(cell.decode()) if cell else None for cell in as_text(array).to_list()
    ] == shortest
    if numbers := as_numbers(array):
        assert numbers.decimals() == shortest
        places = [
            -1 if each is None else max(0, -each.normalize().as_tuple().exponent)
            for each in shortest
        ]
        assert numbers.places.tolist() == places
