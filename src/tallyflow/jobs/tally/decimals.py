"""A finished measure as a column of the table."""

import numpy as np
import polars as pl
import pyarrow as pa

from tallyflow.jobs.tally.measures import NO_INPUT, Finished
from tallyflow.values.numbers import too_precise
from tallyflow.values.types import DIGITS

CENTS = 2


def as_column(
    name: str, finished: Finished, is_narrow: bool, least_places: int
) -> tuple[pl.Series, pl.Series | None]:
    """Return the column, and its text in CSV if that is not the usual one.

    Every input counts as written with `least_places`.
    """
    integers, known, scale, written_places = finished
    if integers.dtype == object and max(map(abs, integers), default=0) >= 10**DIGITS:
        raise too_precise(name)
    if not scale and is_narrow:
        return pl.Series(integers.astype(np.int64)).set(pl.Series(~known), None), None
    values = _decimals(finished)
    if not scale or written_places is None:
        return values, None
    places = np.where(written_places == NO_INPUT, 0, written_places.clip(least_places))
    return values, _without_idle_zeros(values, pl.Series(places), scale)


def _decimals(finished: Finished) -> pl.Series:
    integers, known, scale, _ = finished
    if integers.dtype == object:
        words = pa.py_buffer(
            b"".join(each.to_bytes(16, "little", signed=True) for each in integers)
        )
    else:
        words = pa.py_buffer(np.stack([integers, integers >> 63], 1))
    valid = pa.py_buffer(np.packbits(known, bitorder="little"))
    return pl.Series(
        pa.Array.from_buffers(pa.decimal128(DIGITS, scale), len(known), [valid, words])
    )


def _without_idle_zeros(values: pl.Series, places: pl.Series, scale: int) -> pl.Series:
    """Drop trailing zeros, except the cents of a key whose inputs were written with them."""
    text = values.cast(pl.String)
    least = text.str.len_bytes().cast(pl.Int64) - scale + places.clip(0, CENTS)
    length = pl.max_horizontal(least, text.str.strip_chars_end("0").str.len_bytes())
    return pl.select(pl.lit(text).str.head(length).str.strip_suffix(".")).to_series()
