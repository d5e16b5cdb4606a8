"""Tells what a cell looks like. That is evidence about rows, and never a value in a result."""

import re
from functools import lru_cache
from typing import Literal

RowCells = list[str]
CellKind = Literal["missing", "number", "date", "text"]

FIGURE = re.compile(
    r"[(+\u2212-]?[$£€¥]? ?-?[.,]?[0-9][0-9\s.,'\u2019]*(?:[eE][+-]?\d+)?[%$£€)-]?"
    r"|\d+:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[aApP][mM])?"  # a duration has totals, as a number does
)
DATE = re.compile(
    r"(?:\d{1,4}[-/.](?:\d\d?|[a-z]{3})[-/.]\d{1,4}|\d\d? [a-z]{3,9} \d{4}|[a-z]{3,9} \d\d?, \d{4})"
    r"(?:[ t:]\d.*)?|\d{4}-\d\d",
    re.I,
)
MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"))
DECIMAL_COMMA = re.compile(r",(?:\d\d?|\d{4,})\D?$|\.\d{3},")
EXPONENT = re.compile(r"[eE][+-]?\d+")
SHORT_CELL = 40
NEARLY_A_VALUE = re.compile(r"[<>~≤≥]? ?[$£€¥-]?\d.*|[A-Z]+-?\d\w*", re.S)


def kind_of(cell: str) -> CellKind:
    """Return whether the cell looks like a number, a date, text or a missing value."""
    return _known_kind(cell) if len(cell) < SHORT_CELL else _kind(cell)


def _kind(cell: str) -> CellKind:
    cell = cell.strip()
    if cell.isdecimal():
        return "number"
    if DATE.fullmatch(cell):
        return "date"
    if FIGURE.fullmatch(cell):
        return "number"
    return "missing" if cell.lower() in MISSING else "text"


_known_kind = lru_cache(1 << 12)(_kind)  # a cell is asked about often, and recurs in other files


def is_value(cell: str) -> bool:
    """Tell whether the cell is a number, a date or a time."""
    return kind_of(cell) in ("number", "date")


def is_word(cell: str) -> bool:
    """Tell whether the cell is text that does not resemble a value. `<0.5` and `A12` are no words."""
    return kind_of(cell) == "text" and not NEARLY_A_VALUE.fullmatch(cell.strip())


def shape_of(cell: str) -> str:
    """Return the cell with each run of letters as `a`, and each run of digits as `0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell.strip()))


def likely_mark(cells: RowCells) -> str:
    """Return the decimal mark that the cells seem to use."""
    return "," if any("," in cell and DECIMAL_COMMA.search(cell) for cell in cells) else "."


def amount(cell: str, mark: str) -> float:
    """Return the cell as an approximate number, for telling totals from rows; 0 if it is none."""
    if kind_of(cell) != "number" or ":" in cell:
        return 0
    digits, exponent = EXPONENT.sub("", cell), "".join(EXPONENT.findall(cell))
    try:
        size = float(re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".") + exponent)
    except ValueError:
        return 0
    return -size if re.search("[(\u2212-]", digits) else size
