"""Numbers and sums against `Fraction`, and times against `datetime`."""

import re
import shutil
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction

import numpy as np
from fuzzing import fuzz, jumble

from tallyflow.kernels.codes import EMPTY, NO_TIME, TOO_LONG, UNUSUAL, UNUSUAL_TIME
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.values.numbers import NumberReader
from tallyflow.values.times import parse_iso_times

DIGITS = "0123456789"


def test_numbers(project):
    fuzz(one_round, 6, project)


def one_round(rng, project):
    for _ in range(10):
        check_plain_numbers(rng)
        check_iso_times(rng)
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
