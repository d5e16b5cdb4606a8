"""Codes, clocks and nanoseconds against regexes, and the types of nested JSON against its values."""

import ipaddress
import json
import re
from contextlib import suppress
from decimal import Decimal

import duckdb
from fuzzing import fuzz, jumble

from tallyflow.kernels.codes import NO_TIME, UNUSUAL_TIME
from tallyflow.kernels.text import Text
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.inference import are_codes
from tallyflow.values.nested import nested_type
from tallyflow.values.times import read_clocks, read_nanos
from tallyflow.values.types import BLANK

CLOCK = re.compile(
    r"(-?)(\d{1,9}):([0-5]\d)(?::([0-5]\d)(?:\.(?=.)(\d{0,6})0*)?)?(?: ?([ap])m)?", re.I
)


def test_types():
    fuzz(one_round, 60)


def one_round(rng):
    check_codes(rng)
    check_clocks(rng)
    check_nanos(rng)
    check_nested(rng)


def is_code(cell):
    cell = cell.strip()
    with suppress(ValueError):
        return bool(ipaddress.IPv4Address(cell).version)
    digits = len(re.findall(r"\d", cell))
    if re.match(r"[+-]?0\d", cell) or re.fullmatch(r"(?=.*\d)\d*[eE]\d*", cell):
        return True
    is_phone = cell.startswith("+") and digits >= 7 and not re.search("[.,]", cell)
    return (digits > 38 or is_phone) and "e" not in cell.lower()


def check_codes(rng):
    cells = [jumble(rng, [*"0123456789+-.,eE \u00a0", "9" * 19], 9) for _ in range(30)]
    parts = ["0", "1", "10", "010", "199", "255", "256", "1000", ""]
    cells += (".".join(rng.choices(parts, k=rng.choice([3, 4, 4, 5]))) for _ in range(30))
    cells = [cell for cell in cells if len(cell) > 8 or cell.count(".") < 3]  # those are no numbers
    assert are_codes(Text.of(cells)).tolist() == list(map(is_code, cells)), cells


def micros_of(cell):
    if not (parts := CLOCK.fullmatch(cell)):
        return UNUSUAL_TIME if cell else NO_TIME
    sign, hours, minutes, seconds, fraction, half = parts.groups()
    if half and not 1 <= int(hours) <= 12:
        return UNUSUAL_TIME
    hours = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    seconds = 3600 * hours + 60 * int(minutes) + int(seconds or 0)
    return (-1 if sign else 1) * (10**6 * seconds + int((fraction or "").ljust(6, "0")))


def check_clocks(rng):
    cells = []
    for _ in range(40):
        cell = f"{rng.choice(['', '-'])}{rng.randrange(10 ** rng.randint(1, 3))}:{rng.randrange(62):02}"
        cell += rng.choice(["", ":07", ":59.5", ":00.123456", ":00.1234560", ":00.1234561"])
        cell += rng.choice(["", "", " PM", "am"])
        at = rng.randrange(len(cell) + 1)
        changed = cell[:at] + jumble(rng, [*"0:.- apm", "999999"], 2) + cell[at + 1 :]
        cells.append(rng.choice([cell, changed]).strip())
    assert read_clocks(Text.of(cells)).values.tolist() == list(map(micros_of, cells)), cells


def check_nanos(rng):
    fractions = ["".join(rng.choices("0019", k=rng.randrange(12))) for _ in range(9)]
    starts = ["2024-03-01T10:00:00.", "2024-03-01 10:00:00,", "21.03.2024 10:00:00."]
    cells = [rng.choice(starts) + digits + rng.choice(["", "Z", "+01:00"]) for digits in fractions]
    wanted = [int(digits.ljust(9, "0")[6:9]) for digits in fractions]
    nanos = read_nanos(Text.of(cells))
    assert (nanos.tolist() if any(wanted) else nanos) == (wanted if any(wanted) else None), cells


def drawn_shape(rng, depth=0):
    """Gives a function that draws values of one shape, any of which may be null."""
    if depth == 0 or (depth < 4 and rng.random() < 0.5):
        fields = {key: drawn_shape(rng, depth + 1) for key in ("a", 'é"')}
        item = fields["a"]
        draw = rng.choice(
            [
                lambda: [item() for _ in range(rng.randrange(3))],
                lambda: {key: fields[key]() for key in rng.sample(sorted(fields), 2)},
            ]
        )
    else:
        draw = rng.choice(
            [
                lambda: rng.randrange(-(10**20), 10**20) // 10 ** rng.randrange(20),
                lambda: rng.randrange(-9999, 9999) / 10 ** rng.randrange(4),
                lambda: "x" + jumble(rng, [*'1"\\{[é\n'], 3),
                lambda: rng.random() < 0.5,
            ]
        )
    return lambda: None if depth and rng.random() < 0.2 else draw()


def check_nested(rng):
    """The type does not depend on where the blocks end, and holds every value."""
    draw = drawn_shape(rng)
    cells = [json.dumps(draw(), ensure_ascii=rng.random() < 0.5) for _ in range(8)]
    cut = rng.randrange(len(cells))
    whole, *parts = (
        nested_type(Cells.of(Text.of(some), "x", Notation()))
        for some in (cells, cells[:cut], cells[cut:])
    )
    assert BLANK.join(parts[1]).join(parts[0]).sql == whole.sql, cells
    query = f"select {read_json_sql('x', whole)} from unnest($cells) t(x)"
    values = [value for (value,) in duckdb.execute(query, {"cells": cells}).fetchall()]
    assert values == [json.loads(cell, parse_float=Decimal) for cell in cells]
