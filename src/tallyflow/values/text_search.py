"""Builds the conditions that search within a cell, on Polars."""

from collections.abc import Callable

import polars as pl

from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text
from tallyflow.values.polars_series import to_polars
from tallyflow.values.regexes import has_match, require_valid


def contains(texts: list[str]) -> Callable[[Text], Mask]:
    return lambda cells: to_polars(cells).str.contains_any(texts).to_numpy()


def starts_with(texts: list[str]) -> Callable[[Text], Mask]:
    return matches("", "^(?:" + "|".join(map(pl.escape_regex, texts)) + ")")


def matches(column: str, pattern: str) -> Callable[[Text], Mask]:
    require_valid(pattern, f"where.{column}.regex is not valid")
    return lambda cells: has_match(cells, pattern)
