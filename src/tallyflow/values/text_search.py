"""The conditions that search within a cell, on Polars."""

from collections.abc import Callable

import polars as pl

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text


def contains(texts: list[str]) -> Callable[[Text], Mask]:
    if len(texts) == 1:
        return lambda cells: cells.to_polars().str.contains(texts[0], literal=True).to_numpy()
    return lambda cells: cells.to_polars().str.contains_any(texts).to_numpy()


def starts_with(texts: list[str]) -> Callable[[Text], Mask]:
    return matches("", "^(?:" + "|".join(map(pl.escape_regex, texts)) + ")")


def matches(column: str, pattern: str) -> Callable[[Text], Mask]:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        problem = str(error).partition("\n\n")[0]
        raise TallyError(f"where.{column}.regex is not valid: {problem}") from None
    return lambda cells: cells.to_polars().str.contains(pattern).to_numpy()
