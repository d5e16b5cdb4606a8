"""Brings the spellings of a Wikipedia title, raw or percent-encoded, to one."""

import re
from collections.abc import Iterable
from itertools import product
from string import hexdigits

import numpy as np
import polars as pl

UNSAFE = r"[^A-Za-z0-9_]"
# No title holds a control character or a space. Letters, digits and _ are what the literal
# shortcut searches the undecoded line for, so no escape may give one.
STAYS_ENCODED = rb"[\x00- \x7f\w]"
BYTE_OF_DIGITS = np.zeros((256, 256), np.uint8)  # 0 where they are not to be decoded
for _high, _low in product(hexdigits, repeat=2):
    if not re.match(STAYS_ENCODED, _byte := bytes.fromhex(_high + _low)):
        BYTE_OF_DIGITS[ord(_high), ord(_low)] = _byte[0]


def decoded(titles: pl.Series) -> pl.Series:
    """`titles` with their escapes decoded once. A byte that is not UTF-8 is spelt \\xNN."""
    encoded = titles.str.contains("%", literal=True).arg_true()
    if not len(encoded):
        return titles
    lines = _unescaped(titles.gather(encoded).str.join("\n").item().encode())
    text = pl.Series([lines.decode(errors="backslashreplace")])
    return titles.clone().scatter(encoded, text.str.split("\n").explode())


def _unescaped(lines: bytes) -> bytes:
    data = np.frombuffer(lines + b"\n\n", np.uint8).copy()  # so that two bytes follow every %
    marks = np.flatnonzero(data == ord("%"))
    values = BYTE_OF_DIGITS[data[marks + 1], data[marks + 2]]
    marks, values = marks[values > 0], values[values > 0]
    data[marks] = values
    wanted = np.ones(len(data), bool)
    wanted[marks + 1] = wanted[marks + 2] = False
    return data[wanted][:-2].tobytes()


class Titles:
    """Wanted titles, spelt as the `title` column spells them."""

    def __init__(self, titles: Iterable[str]) -> None:
        given = pl.Series([title.replace(" ", "_") for title in titles], dtype=pl.String)
        given = given.filter(~given.str.contains("\n", literal=True))
        # A % may start an escape, or be the title's own.
        self.wanted: list[str] = sorted({*given, *decoded(given)})


def fixed_part(title: str) -> str:
    """The longest run of `title` that is the same in every spelling."""
    return max(re.split(f"%[0-9A-Fa-f]{{0,2}}|{UNSAFE}", title.replace(" ", "_")), key=len)
