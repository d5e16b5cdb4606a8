"""What a cell looks like. This is evidence about rows, and never a value in a result."""

import re
from collections.abc import Iterable

Cells = list[str]

FIGURE = re.compile(r"[(+\u2212-]?[$£€¥]? ?-?[.,]?[0-9][0-9\s.,'\u2019]*(?:e[+-]?\d+)?[%$£€)-]?")
MOMENT = re.compile(r"\d{1,4}[-/.](?:\d\d?|[a-z]{3})[-/.]\d{1,4}(?:[ t]\d.*)?|\d\d?:\d\d.*", re.I)
MISSING = frozenset(("", "-", "na", "n/a", "nan", "null", "none", "\\n"))
DECIMAL_COMMA = re.compile(r",(?:\d\d?|\d{4,})\D?$|\.\d{3},")


def is_figure(cell: str) -> bool:
    return bool(FIGURE.fullmatch(cell.strip()))


def is_numeric(cell: str) -> bool:
    """A number, a date or a time."""
    cell = cell.strip()
    return bool(FIGURE.fullmatch(cell) or MOMENT.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def all_numeric(cells: Iterable[str]) -> bool:
    """Whether there are values, and all are numeric."""
    found = False
    for cell in cells:
        if is_numeric(cell):
            found = True
        elif not is_missing(cell):
            return False
    return found


def likely_mark(cells: Iterable[str]) -> str:
    return "," if any("," in cell and DECIMAL_COMMA.search(cell) for cell in cells) else "."


def amount(cell: str, mark: str) -> float:
    """A figure's rough value, and 0 for any other cell."""
    if not is_figure(cell):
        return 0
    try:
        size = float(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return 0
    return -size if re.search("[(\u2212-]", cell) else size
