"""Numbers and sums against `Fraction`, and times against `datetime`."""

import re
import shutil
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
from fuzzing import fuzz, jumble

from tallyflow.kernels.codes import EMPTY, NO_TIME, TILE, TOO_LONG, UNUSUAL, UNUSUAL_TIME
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import NarrowNumbers, Numbers, parse_numbers
from tallyflow.kernels.text import Text
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.inference import number_type, type_of
from tallyflow.values.numbers import NumberColumn, NumberReader
from tallyflow.values.times import parse_iso_times
from tallyflow.values.typed_arrays import typed_array

DIGITS = "0123456789"


def test_numbers(project):
    fuzz(one_round, 6, project)


def test_columns_of_one_shape():
    fuzz(
        lambda rng: (check_shaped_numbers(rng), check_shaped_dates(rng), check_shaped_times(rng)),
        200,
    )


def one_round(rng, project):
    for _ in range(10):
        check_plain_numbers(rng)
        check_iso_times(rng)
    check_shaped_numbers(rng)
    check_shaped_dates(rng)
    check_notations(rng)
    check_odd_numbers(rng)
    check_measures(rng, project)


def digits(rng, most):
    return "".join(rng.choices(rng.choice([DIGITS, DIGITS, "9", "09"]), k=rng.randint(1, most)))


def plain_number(rng, whole, places):
    fraction = rng.choice(["", "." + digits(rng, places)])
    return rng.choice(["", "", "-", "+"]) + digits(rng, whole) + fraction


def check_plain_numbers(rng):
    mark = rng.choice([".", ",", None])
    texts = [jumble(rng, [*"0123456789.,-+eE /:é"], 10) for _ in range(40)]
    texts += [
        plain_number(rng, most, most).replace(".", mark or ".") for most in (4, 9, 22, 41) * 5
    ]
    texts += [str(rng.choice([1, -1]) * 2**bits + rng.randint(-2, 2)) for bits in (63, 64, 127)]
    numbers, unusual = Numbers.parse(Text.of(texts), mark)
    pattern = rf"[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE]([+-]?\d+))?" if mark else r"\+?(\d+)()"
    bound = Fraction(plain_number(rng, 3, 3))
    above, below = numbers.within(bound, True), numbers.within(bound, False)
    for n, (text, value) in enumerate(zip(texts, numbers.decimals(), strict=True)):
        places, parts = numbers.places[n], re.fullmatch(pattern, text)
        if not parts:
            assert places == (UNUSUAL if text else EMPTY), text
        elif value is not None:
            wanted = Fraction(text.replace(",", "."))
            assert (Fraction(value), above[n], below[n]) == (
                wanted,
                wanted >= bound,
                wanted <= bound,
            ), text
        elif places == TOO_LONG:
            assert len(parts[1].lstrip("0")) + max(0, int(parts[2] or 0)) > 38, text
        else:
            assert abs(int(parts[2])) >= 1000, text
    assert unusual == np.count_nonzero(numbers.places == UNUSUAL)


def column_of(rng, draw):
    """Cells of one shape over several tiles, with a few that are empty or spoilt, or none."""
    texts = [draw() for _ in range(rng.choice([1, 7, TILE, 2 * TILE + 3]))]
    for row in rng.choices(range(len(texts)), k=rng.choice([0, 0, 3])):
        texts[row] = ""
    for row in rng.choices(range(len(texts)), k=rng.choice([0, 0, 1, 4])):
        at = rng.randint(0, len(texts[row]))
        piece = rng.choice(["", "0", "9", *".,-+ e/:é"])
        texts[row] = texts[row][:at] + piece + texts[row][at + rng.randrange(2) :]
    return texts


def check_shaped_numbers(rng):
    """The kernel for a column's shape against the general one, and what it proves against the text."""
    mark, whole = rng.choice([".", ".", ",", None]), rng.choice([1, 3, 6, 9, 15, 19])
    all_places = rng.choice([[0], [2], [rng.randrange(12)], range(4), range(18)]) if mark else [0]
    signs = rng.choice([[""], ["", "-"]])

    def draw():
        places = rng.choice(all_places)
        fraction = f"{mark}{rng.randrange(10**places):0{places}}" if places else ""
        return rng.choice(signs) + str(rng.randrange(10 ** rng.randint(0, whole))) + fraction

    text = Text.of(texts := column_of(rng, draw))
    numbers, unusual = parse_numbers(text, mark)
    general = Numbers(*np.empty((3, len(text)), np.int64))
    assert unusual == loops.parse_numbers(*text.spans, ord(mark) if mark else -1, *general.words)
    assert (numbers.decimals(), list(numbers.places)) == (general.decimals(), list(general.places))
    pattern = rf"(?!-[0.,]*$)-?(0|[1-9]\d*)(?:[{mark}](\d+))?" if mark else r"(0|[1-9]\d*)()"
    parts = [re.fullmatch(pattern, cell) for cell in texts if cell]
    are_plain = all(part and len(part[1] + (part[2] or "")) <= 18 for part in parts)
    assert isinstance(numbers, NarrowNumbers) == are_plain, texts
    rows, bound = np.flatnonzero(np.arange(len(texts)) % 3 == 1), Fraction(plain_number(rng, 3, 3))
    for fast, slow in ((numbers, general), (numbers[rows], general[rows])):
        assert number_type(NumberColumn(fast, {})) == number_type(NumberColumn(slow, {})), texts
        for lower in (True, False):
            assert list(fast.within(bound, lower)) == list(slow.within(bound, lower))
    cells = Cells.of(text, "c", Notation(mark))
    if (column_type := type_of(cells)).family == "number":
        values = typed_array(cells, column_type, "UTC")
        assert values.to_pylist() == cells.numbers()[0].numbers.decimals()
        if cells.are_spelt_plainly(column_type):
            assert [f"{Decimal(value):f}" for value in values.drop_null().to_pylist()] == list(
                filter(None, texts)
            )


def check_shaped_times(rng):
    zone, gap = rng.choice(["", "Z"]), rng.choice("T ")
    start = datetime(rng.choice([1690, 2024]), 1, 1)
    texts = column_of(
        rng, lambda: (start + timedelta(seconds=rng.randrange(10**9))).isoformat(gap) + zone
    )
    texts[0] = rng.choice(
        [
            texts[0],
            f"2024-01-01{gap}{rng.randrange(26):02}:{rng.randint(55, 61)}:{rng.randint(55, 61)}{zone}",
        ]
    )
    for cell, time in zip(texts, parse_iso_times(Text.of(texts))[0].tolist(), strict=True):
        wanted = UNUSUAL_TIME if cell else NO_TIME
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            since = moment - datetime(1970, 1, 1, tzinfo=moment.tzinfo and UTC)
            wanted = 2 * (since // timedelta(microseconds=1)) + (not moment.tzinfo)
        is_usual = re.fullmatch(r"[1-9]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\dZ?", cell)
        assert time == wanted or (time == UNUSUAL_TIME and not is_usual), cell


def check_shaped_dates(rng):
    first, last = rng.choice([(date(1990, 1, 1), date(2030, 1, 1)), (date(1000, 1, 1), date.max)])
    texts = column_of(rng, lambda: str(first + timedelta(rng.randint(0, (last - first).days))))
    texts[0] = rng.choice(
        [texts[0], f"{rng.randint(1000, 9999)}-{rng.randrange(14):02}-{rng.randrange(28, 33)}"]
    )
    wanted = []
    for cell in texts:
        wanted.append(UNUSUAL_TIME if cell else NO_TIME)
        with suppress(ValueError):
            if re.fullmatch(r"[1-9]\d{3}-\d\d-\d\d", cell):
                wanted[-1] = (
                    2 * (date.fromisoformat(cell) - date(1970, 1, 1)).days * 86_400 * 10**6 + 1
                )
    times, forms = parse_iso_times(Text.of(texts))
    assert times.tolist() == wanted, texts
    if forms and any(texts):
        cells = Cells.of(Text.of(texts), "c", Notation())
        column_type = type_of(cells)
        assert column_type.kind == "date" and cells.are_spelt_plainly(column_type)
        assert [
            str(day or "") for day in typed_array(cells, column_type, "UTC").to_pylist()
        ] == texts


def read(texts, mark):
    return NumberReader("c", mark, None, False).read(Text.of(texts))[0].numbers


def check_notations(rng):
    mark = rng.choice(".,")
    group, texts, wanted = rng.choice(["", " ", "'", "," if mark == "." else "."]), [], []
    for _ in range(40):
        whole, places = rng.randrange(10 ** rng.randint(1, 15)), rng.randrange(6)
        part, sign = rng.randrange(10**places), rng.choice([1, -1])
        text = f"{whole:,}".replace(",", group) + (f"{mark}{part:0{places}}" if places else "")
        texts.append(text if sign > 0 else rng.choice(["-{}", "({})", "{}-"]).format(text))
        wanted.append(sign * (whole + Fraction(part, 10**places)))
    assert list(map(Fraction, read(texts, mark).decimals())) == wanted, texts


def check_odd_numbers(rng):
    """Each is read exactly or not at all."""
    texts, mark = [jumble(rng, [*DIGITS, *".,-+ '"], 9) for _ in range(40)], rng.choice(".,")
    numbers = read(texts, mark)
    for text, places, value in zip(texts, numbers.places, numbers.decimals(), strict=True):
        if value is None:
            assert places == UNUSUAL or not text.strip(" -"), text
        else:
            bare = re.sub(rf"[^-+\d{mark}]", "", text).replace(",", ".")
            assert Fraction(value) == Fraction(re.sub("(.+)-$", r"-\1", bare)), text


def check_measures(rng, project):
    shutil.rmtree(project.path / ".tallyflow", ignore_errors=True)
    groups, sizes = defaultdict(list), rng.choice([(3, 2), (17, 1), (20, 14)])
    for name in "abc":
        rows = [
            (f"k{rng.randrange(9)}", plain_number(rng, *sizes)) for _ in range(rng.randint(1, 80))
        ]
        rows = [(key, text if rng.random() < 0.9 else "") for key, text in rows]
        project.write(f"data/{name}.csv", "".join(f"{key},{text}\n" for key, text in rows))
        for key, text in rows:
            groups[key] += [Fraction(text)] if text else []
    dataset = {"columns": ["k", "v"], "count_total_row": True, "decimal": "."}
    project.run(dataset, {"by": ["k"], "sum": ["v"], "min": ["v"], "max": ["v"]})
    found = {key: [Fraction(c) if c else None for c in cells] for key, _, *cells in project.rows()}
    assert found == {
        key: [sum(values), min(values, default=None), max(values, default=None)]
        for key, values in groups.items()
    }


def iso_time(rng):
    time = datetime(1000, 1, 2) + timedelta(microseconds=rng.randrange(8998 * 365 * 86400 * 10**6))
    if rng.random() < 0.3:
        time = time.replace(year=rng.randrange(10, 99) * 100, month=2, day=28) + timedelta(1)
    offset = timezone(timedelta(minutes=rng.randint(-1439, 1439)))
    time = time.replace(tzinfo=rng.choice([None, UTC, offset]))
    unit = rng.choice(["minutes", "seconds", "milliseconds", "microseconds"])
    text = time.isoformat(rng.choice("T "), unit)
    return rng.choice([text, text.replace("+00:00", "Z"), text[:10]])


def check_iso_times(rng):
    good, spoilt = [iso_time(rng) for _ in range(20)], [""]
    for text in good * 3:
        at = rng.randrange(len(text))
        spoilt.append(text[:at] + rng.choice(["", *DIGITS, *"-:.TZ+ /"]) + text[at + 1 :])
        spoilt.append(text[:at])
    times, forms = parse_iso_times(Text.of(good + spoilt))
    assert bool(forms) != (UNUSUAL_TIME in times)
    for text, found in zip(good + spoilt, times.tolist(), strict=True):
        wanted = UNUSUAL_TIME if text else NO_TIME
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            since = time - datetime(1970, 1, 1, tzinfo=time.tzinfo and UTC)
            wanted = 2 * (since // timedelta(microseconds=1)) + (not time.tzinfo)
        assert found == wanted or (found == UNUSUAL_TIME and text not in good), text
