"""Brings the spellings of a Wikipedia title, raw or percent-encoded, to one."""

import re
from collections.abc import Iterable
from itertools import product
from string import hexdigits

import numpy as np

from tallyflow.kernels.codes import NOT_UTF8
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Dialect
from tallyflow.kernels.text import Text, buffer

UNSAFE = r"[^A-Za-z0-9_]"
# No title holds a control character or a space. Letters, digits and _ are what the literal
# shortcut searches the undecoded line for, so no escape may give one.
STAYS_ENCODED = rb"[\x00- \x7f\w]"
BYTE_OF_DIGITS = np.zeros((256, 256), np.uint8)  # 0 where they are not to be decoded
for _high, _low in product(hexdigits, repeat=2):
    if not re.match(STAYS_ENCODED, _byte := bytes.fromhex(_high + _low)):
        BYTE_OF_DIGITS[ord(_high), ord(_low)] = _byte[0]


def decoded(titles: Text) -> Text:
    """Decode the titles' escapes once. A byte that is not UTF-8 is spelt \\xNN."""
    starts, ends = titles.starts.copy(), titles.ends.copy()
    data = buffer(int(titles.lengths().sum()) + len(titles))
    size = loops.decode_percent(titles.data, starts, ends, BYTE_OF_DIGITS.ravel(), data)
    if not (holds := loops.inspect_text(data, size)) & NOT_UTF8:
        return Text(data, starts, ends, holds)
    spelt = data[:size].tobytes().decode(errors="backslashreplace").encode()
    return Dialect().split_bytes(spelt).whole(slice(None))


def spellings(titles: Iterable[str]) -> list[str]:
    """Return wanted titles as the `title` column may spell them. A % may start an escape, or be literal."""
    given = [title.replace(" ", "_") for title in titles if "\n" not in title]
    return sorted({*given, *(title.decode() for title in decoded(Text.of(given)).to_list())})


def fixed_part(title: str) -> str:
    """Return the longest run of `title` that is the same in every spelling."""
    return max(re.split(f"%[0-9A-Fa-f]{{0,2}}|{UNSAFE}", title.replace(" ", "_")), key=len)
