"""Hands text to Polars and takes it back. Importing Polars is slow, so import this where it is used."""

import polars as pl

from tallyflow.kernels.text import Text
from tallyflow.system import machine

machine.stay_interruptible()


def to_polars(cells: Text, empty_as_null: bool = False) -> pl.Series:
    return pl.Series(cells.to_arrow(empty_as_null))


def from_polars(values: pl.Series) -> Text:
    """Convert a series of strings. A null becomes an empty cell."""
    return Text.from_arrow(values.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()))
