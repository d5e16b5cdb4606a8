"""Runs regular expressions over cells, on Polars, whose time is linear in a cell's length."""

import polars as pl

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text
from tallyflow.values.polars_series import from_polars, to_polars


def require_valid(pattern: str, complaint: str) -> None:
    """Raise an error that starts with `complaint` if the pattern does not compile."""
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        problem = str(error).partition("\n\n")[0]
        raise TallyError(f"{complaint}: {problem}") from None


def has_match(cells: Text, pattern: str) -> Mask:
    """Return which cells hold a match of the pattern."""
    return to_polars(cells).str.contains(pattern).to_numpy()


def group_names(pattern: str) -> list[str]:
    """Return the names of the pattern's groups. An unnamed group has its number."""
    return pl.Series([""]).str.extract_groups(pattern).struct.fields


class Captures:
    """Holds what each group of a pattern has captured in each cell."""

    def __init__(self, cells: Text, pattern: str) -> None:
        self._groups = to_polars(cells).str.extract_groups(pattern).struct.unnest()
        self.names = self._groups.columns

    def text(self, name: str) -> Text:
        return from_polars(self._groups[name])

    def nothing_captured(self) -> Mask:
        """Return the cells in which no group took part in a match."""
        return self._groups.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
