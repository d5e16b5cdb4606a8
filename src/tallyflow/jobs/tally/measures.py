"""A tally's numbers in the merge: as columns that pandas folds, and then as the table shows them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.jobs.tally.layout import Layout
from tallyflow.kernels.codes import COUNT, GREATEST, LEAST, PLACES, SUM, Integers, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.values.numbers import DIGITS, too_precise

MEAN_PLACES = 12
CENTS = 2
WORD = 1 << 64
WORDS = {"sum": SUM, "min": LEAST, "max": GREATEST}

Column = np.ndarray[Any, Any]  # of int64, or of Python's integers where those could overflow


class NumericColumn:
    """All its numbers are brought to one scale, and are integers from there on."""

    def __init__(self, name: str, layout: Layout, scale: int, reach: float) -> None:
        self.name, self.scale, self.reach = name, scale, reach
        column = normalize_name(name)
        self.start = layout.starts[column]
        self.held = ["sum"] * (column in layout.summed) + ["min", "max"] * (
            column in layout.extremes
        )
        self.is_narrow = reach * 10**scale < 9e18

    def folded_by(self) -> dict[str, str]:
        ways = {"count": "sum", "places": "max"} | {each: each for each in self.held}
        return {f"{held} {self.start}": way for held, way in ways.items()}

    def columns(self, values: Integers) -> Iterator[Column]:
        """In the order of `folded_by`."""
        counts, places = (values[:, self.start + word].copy() for word in (COUNT, PLACES))
        yield from (counts, places)
        for held in self.held:
            first = self.start + WORDS[held]
            pairs = values[:, first : first + 2].copy()
            if loops.rescale(pairs.ravel(), places, self.scale):
                raise too_precise(f"the {held} of {self.name}")
            column, beyond = pairs[:, 0], 2**63 - 1
            if not self.is_narrow:
                column, beyond = (
                    pairs[:, 1].astype(object) * WORD + column.astype(object) % WORD,
                    WORD**2,
                )
            if held != "sum":  # an entry without a number must lose against any other
                column[counts == 0] = beyond if held == "min" else -beyond
            yield column

    def shown(self, measure: str, folded: dict[str, Column]) -> tuple[pl.Series, pl.Series | None]:
        """The table's column, and its text in CSV if that is not the usual one."""
        counts, scale = folded[f"count {self.start}"], self.scale
        known = np.ones(len(counts), np.bool_) if measure == "sum" else counts > 0
        integers = np.where(
            known, folded[f"{'sum' if measure == 'mean' else measure} {self.start}"], 0
        )
        if measure == "mean":
            scale = max(scale, min(scale + MEAN_PLACES, DIGITS - len(str(int(self.reach)))))
            integers = _quotients(
                integers.astype(object) * 10 ** (scale - self.scale), counts.clip(1)
            )
        if integers.dtype == object and max(map(abs, integers), default=0) >= 10**DIGITS:
            raise too_precise(f"the {measure} of {self.name}")
        if not scale and self.is_narrow:
            return pl.Series(integers.astype(np.int64)).set(pl.Series(~known), None), None
        values = _decimals(integers, known, scale)
        places = pl.Series(folded[f"places {self.start}"])
        return values, _without_idle_zeros(values, places, scale) if scale else None


def _quotients(totals: Column, counts: Column) -> Column:
    """Rounded half to even."""
    counts = counts.astype(object)
    quotients, twice_left = totals // counts, 2 * (totals % counts)
    up = (twice_left > counts) | ((twice_left == counts) & (quotients % 2 == 1))
    rounded: Column = quotients + up.astype(object)
    return rounded


def _decimals(integers: Column, known: Mask, scale: int) -> pl.Series:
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
