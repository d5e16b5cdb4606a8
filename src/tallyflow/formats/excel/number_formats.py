"""Reads a number format, such as `"$"#,##0.00` or `00000`, for what it adds to a cell's value."""

import math
import re
import unicodedata
from enum import Enum
from typing import NamedTuple

TOKEN = re.compile(r'(?is)"[^"]*"|\[[^\]]*\]|[\\_*].|General|.')
UPPER_BOUND = re.compile(r"\[<(=?)(\d+)\]")
PLACEHOLDERS = ("0", "#")
SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}
CURRENCY_WORD = re.compile(
    r"(?i)aed|aud|brl|cad|chf|cny|czk|dkk|hkd|huf|idr|ils|mxn|nok|nzd|pln|rmb|ron|rub|sek|sgd|thb"
    r"|try|zar|s?fr\.?|kr\.?|zł|kč|(?-i:Ft)|lei|rp|rs\.?|rm|руб\.?|元|円"
)


class Clock(Enum):
    """Says whether a number format shows a date or only a time of day."""

    DATE = "with or without a time of day"
    TIME = "a time of day alone"


class Currency(NamedTuple):
    """Names the currency that a number format shows."""

    name: str  # a sign such as €, or letters such as CHF

    @classmethod
    def named(cls, name: str) -> "Currency":
        return cls(SIGNS.get(name, name))

    @property
    def is_sign(self) -> bool:
        return len(self.name) == 1 and _has_sign(self.name)


class Padding(NamedTuple):
    """Describes a format that pads a whole number with zeros, and so makes it a code."""

    width: int
    literals: tuple[str, ...]  # before each digit, and after the last
    largest: float = math.inf
    otherwise: "Padding | None" = None  # for larger numbers, as in Excel's format for ZIP+4

    def spell(self, number: int) -> str:
        if number > self.largest:
            return self.otherwise.spell(number) if self.otherwise else str(number)
        digits, slots = str(number).zfill(self.width), len(self.literals) - 1
        first = max(len(digits) - slots, 0) + 1  # the first slot takes the digits that have none
        filled = [""] * (slots - len(digits)) + [digits[:first], *digits[first:], ""]
        return "".join(map(str.__add__, self.literals, filled)).strip()


NumberFormat = Currency | Padding | Clock | None


def read_format(code: str) -> NumberFormat:
    """Return what the format makes of a number; None if it only changes its look."""
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    tokens = sections[0]
    if any(re.fullmatch(r"(?i)\[(h+|m+|s+)\]", token) for token in tokens):
        return None  # a duration, which calamine reads
    letters = {token.lower() for token in tokens}
    if letters & set("dmyhs"):
        return Clock.DATE if letters & set("dy") or not letters & set("hs") else Clock.TIME
    if currency := _currency(tokens):
        return currency
    padding, bound = _padding(tokens), UPPER_BOUND.match(code)
    if padding and bound and len(sections) > 1:
        largest = int(bound[2]) - (not bound[1])
        return padding._replace(largest=largest, otherwise=_padding(sections[1]))
    return padding


def _literal(token: str) -> str:
    """Return the text that a token shows as it stands."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    return "" if len(token) > 1 or token in "0#?.,@" else token


def _has_sign(text: str) -> bool:
    return "Sc" in map(unicodedata.category, text)


def _currency(tokens: list[str]) -> Currency | None:
    shown = unicodedata.normalize("NFKC", "".join(map(_literal, tokens))).strip(" ()+-")
    is_declared = any(token.startswith("[$") and _literal(token) for token in tokens)
    if is_declared or shown in SIGNS or _has_sign(shown) or CURRENCY_WORD.fullmatch(shown):
        return Currency.named(shown)
    return None


def _padding(tokens: list[str]) -> Padding | None:
    slots = [token for token in tokens if token in PLACEHOLDERS]
    width = len("".join(slots).lstrip("#"))
    if width < 2 or set(tokens) & set(".,%?Ee"):
        return None
    literals = [""]
    for token in tokens:
        if token in PLACEHOLDERS:
            literals.append("")
        else:
            literals[-1] += _literal(token)
    has_unit = literals[-1].endswith(tuple("%°")) or re.match(r"\s+\w", literals[-1])
    return None if has_unit else Padding(width, tuple(literals))
