"""Tells which of two files is the later one, where their paths leave no doubt about it."""

import re

from tallyflow.sources.lookalike_names import COMPRESSED_ENDING

YEAR, MONTH = "(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])"
GAP = "(?:[-_/.T :]|/[a-z]+=)"
# As in 2024, 2024-03-31T10, 20240331 and year=2024/month=3.
DATE_FROM_YEAR = re.compile(
    rf"(?<![0-9]){YEAR}"
    rf"(?:(?:{GAP}?{MONTH}|{GAP}[1-9])(?:{GAP}?[0-3][0-9](?:{GAP}?[0-9]{{2}})*|{GAP}[1-9])?)?"
    r"(?![0-9])"
)
DATE_TO_YEAR = re.compile(rf"(?:[0-3][0-9]){{1,2}}{YEAR}")  # as in 31032024 and 032024

Pieces = list[str | int]  # text and numbers, in turn


def path_order(path: str) -> tuple[Pieces, str]:
    """Return a key that sorts paths by their numbers, so that part9 comes before part10."""
    pieces = _pieces(path)
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], path


def have_plain_order(one: str, other: str) -> bool:
    """Tell whether two paths differ first in a date that starts with its year, or else in one number."""
    values, others = path_order(one)[0], path_order(other)[0]
    pairs = enumerate(zip(values, others, strict=False))
    first = next((n for n, (own, theirs) in pairs if own != theirs), 0)
    if first % 2 == 0:
        return False
    if _is_in_a_date(one, first) and _is_in_a_date(other, first):
        return True
    if values[first + 1 :] != others[first + 1 :]:
        return False
    is_rotated = values[first + 1 :] == [""] and str(values[first - 1]).endswith(".")  # x.log.2
    return not (is_rotated or any(DATE_TO_YEAR.fullmatch(_pieces(p)[first]) for p in (one, other)))


def _pieces(path: str) -> list[str]:
    return re.split("([0-9]+)", COMPRESSED_ENDING.sub("", path))


def _is_in_a_date(path: str, piece: int) -> bool:
    position = len("".join(_pieces(path)[:piece]))
    return any(date.start() <= position < date.end() for date in DATE_FROM_YEAR.finditer(path))
