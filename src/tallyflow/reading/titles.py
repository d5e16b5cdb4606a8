"""Matches a Wikipedia title in any of its spellings, raw or percent-encoded."""

import re
from collections.abc import Iterable
from itertools import product
from urllib.parse import unquote

import polars as pl

UNSAFE = r"[^A-Za-z0-9_]"
ESCAPE = r"%[0-9A-Fa-f]{2}"


def _encoded(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def _forms(title: str) -> set[str]:
    """`title` with all that can be encoded encoded. A `%` may be raw, encoded or start an escape."""
    title = title.replace(" ", "_")
    escapes_kept = re.sub(ESCAPE, lambda found: found[0].upper(), title)
    return {
        re.sub(UNSAFE, lambda found: _encoded(found[0]), title),
        re.sub(r"[^A-Za-z0-9_%]", lambda found: _encoded(found[0]), escapes_kept),
    }


class Titles:
    """Wanted titles, and the way to bring a column to the same spelling."""

    def __init__(self, titles: Iterable[str]) -> None:
        titles = list(titles)
        self.wanted = sorted({form for title in titles for form in _forms(title)})
        characters = set(re.findall(UNSAFE, "".join(titles) + unquote("".join(titles)))) - {"%"}
        self.respelling = {character: _encoded(character) for character in characters}
        for escape in set(re.findall(ESCAPE, "".join(self.wanted))):
            for high, low in product(*({digit, digit.lower()} for digit in escape[1:])):
                self.respelling[f"%{high}{low}"] = escape

    def respell(self, column: pl.Series) -> pl.Series:
        return column.str.replace_many(self.respelling) if self.respelling else column


def fixed_part(title: str) -> str:
    """The longest run of `title` that is the same in every spelling."""
    return max(re.split(f"%[0-9A-Fa-f]{{0,2}}|{UNSAFE}", title.replace(" ", "_")), key=len)
