"""Reads the names of cells, and tells a formula that makes its row a total."""

import re
from functools import cache

REFERENCE = re.compile(r"(?<![\w!.$:])\$?([A-Z]{1,3})\$?\d+(?::\$?([A-Z]{1,3})\$?\d+)?(?![\w(!])")
OWN = "§"  # stands for a reference to the formula's own column
SUM = (
    rf"(?:(?:SUM\(|SUBTOTAL\(\d+,|(?:_XLFN\.)?AGGREGATE\(\d+,\d,){OWN}(?:[,+]{OWN})*\)"
    rf"|SUMIF\([^()]*,{OWN}\)|SUMIFS\({OWN},[^()]*\)"
    r"|SUBTOTAL\(1\d\d,[^\[(),]*\[[^\[\]@#]+\]\))"  # the last row of one of Excel's tables
)
TOTAL = re.compile(
    r"\+?(?:(?:ROUND|IFERROR)?\()*"
    rf"(?:(?:{OWN}[+-])*{SUM}(?:[+-](?:{SUM}|{OWN}))*|{OWN}(?:\+{OWN})+)"
    r"(?:(?:,[^(),]*)?\))*"
)
MAY_BE_A_TOTAL = re.compile(r"(?i)SUM|SUBTOTAL|AGGREGATE|^[ +(]*\$?([A-Z]+)\$?\d+ *\+ *\$?\1\$?\d")


@cache
def column_number(letters: str) -> int:
    """Return the number of a column, which is 0 for A."""
    places = enumerate(reversed(letters))
    return int(sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in places)) - 1


def column_letters(number: int) -> str:
    before, last = divmod(number, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def sums_its_column(formula: str, column: int) -> bool:
    """Tell whether the formula only adds up cells of its own column, as SUM(B2:B9) and B4+B8 do in B."""
    if not MAY_BE_A_TOTAL.search(formula):
        return False

    def marked(reference: re.Match[str]) -> str:
        first, last = reference[1], reference[2] or reference[1]
        return OWN if column_number(first) <= column <= column_number(last) else reference[0]

    return bool(TOTAL.fullmatch(REFERENCE.sub(marked, formula.upper().replace(" ", ""))))
