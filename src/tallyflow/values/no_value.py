"""Lists the marks, such as NA, that stand for no value among numbers, times or truth values."""

from itertools import product

# As R, pandas, databases and spreadsheets write them, in lower case.
NO_VALUE = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"]


def spellings_in_any_case(mark: str) -> set[str]:
    return set(map("".join, product(*zip(mark.lower(), mark.upper(), strict=True))))


MARKS = sorted({spelt for mark in NO_VALUE for spelt in spellings_in_any_case(mark)})
