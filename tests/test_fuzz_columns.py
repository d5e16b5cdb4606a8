"""A cached column against the cells that it was made of, and its shortcuts against the general kernels."""

import numpy as np
from fuzzing import fuzz

from tallyflow.kernels.keys import Groups
from tallyflow.kernels.numbers import parse_numbers
from tallyflow.kernels.text import Text
from tallyflow.scan.cached.encoding import decoded, encoded
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.inference import type_of
from tallyflow.values.times import parse_iso_times

ODD = [
    "",
    "",
    "NA",
    "-0",
    "007",
    "1e3",
    " 4",
    "+5",
    "1.",
    ".5",
    "0",
    "0.00",
    "é",
    "9" * 25,
    "1.250",
    "2024-02-30",
]


def test_cached_columns():
    fuzz(one_round, 400)


def drawn_cells(rng, mark):
    def number():
        whole = str(rng.randrange(-(10**digits), 10**digits))
        own = rng.choice(places)
        return whole + (mark + "".join(rng.choices("0123456789", k=own)) if own else "")

    def day():
        return f"{rng.choice([1500, 2024, 2024])}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"

    digits, places = rng.choice([1, 4, 12]), rng.choice([[0], [2], [3], [0, 1, 2], [6]])
    usual = rng.choice(
        [number, number, day, lambda: f"{day()} 09:30:00", lambda: rng.choice("ab ")]
    )
    odd, share = rng.sample(ODD, 2), rng.choice([0, 0, 0.02, 0.5])
    return [
        rng.choice(odd) if rng.random() < share else usual()
        for _ in range(rng.choice([1, 40, 700]))
    ]


def facts_of(text, mark):
    numbers, unusual = parse_numbers(text, mark)
    cells = Cells.of(text, "x", Notation(commas_likely=mark == ","))
    return (
        (type_of(cells), cells.reader.to_json()),
        (numbers.decimals(), unusual, numbers.most_places() if len(text) else 0),
        (parse_iso_times(text)[0].tolist(), Groups().number(text).tolist()),
        (text.filled().tolist(), text.holds_any([b"1"]).tolist()),
        (text.trimmed().to_list(), text.left(2).to_list(), text.to_list()),
        None if text.strings is None else text.strings.tolist(),
    )


def one_round(rng):
    mark = rng.choice(".,")
    text = Text.of(drawn_cells(rng, mark))
    if rng.random() < 0.2:
        text.strings = np.array([rng.random() < 0.5 for _ in range(len(text))]) & text.filled()
    arrays, column, _ = encoded(text, rng.choice(["numbers", "dictionary", "text"]), mark)
    rows = np.array(sorted(rng.sample(range(len(text)), rng.randint(1, len(text)))), np.uint32)
    read_with = rng.choice([mark, mark, "."])
    for chosen in (None, rows):
        again = decoded(column, arrays.__getitem__)
        wanted, given = (own if chosen is None else own[chosen] for own in (text, again))
        assert facts_of(given, read_with) == facts_of(wanted, read_with)
