"""Spells a table's typed columns as its readers see them, in table.csv and elsewhere."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
from pyarrow import types

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import Integers
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import Numbers, spelt_numbers
from tallyflow.kernels.text import Text, null_mask
from tallyflow.values import arrow_columns
from tallyflow.values.zones import SECOND, offsets_at

FURTHEST_DAY = 90_000_000  # from 1970; DuckDB's infinities lie beyond
SECONDS_IN_A_DAY = 86_400
LONGEST_TIME = len("+246000-01-01T00:00:00.000000000+00:00:00")
# The powers of ten that a label spells without an exponent, by the float's width in bits.
PLAIN_POWERS = {32: range(-6, 13), 64: range(-5, 16)}


def spelt(name: str, column: pa.Array | pa.ChunkedArray) -> Text:
    """Return the cells: numbers without an exponent, times in ISO 8601, and a null as empty."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if types.is_floating(array.type):
        return _floats(array)
    if types.is_timestamp(array.type) or types.is_date32(array.type):
        return _times(name, array)
    if (numbers := arrow_columns.as_numbers(array)) is not None:
        return spelt_numbers(numbers).emptied(null_mask(array))
    return arrow_columns.as_text(array)


def label_cells(name: str, column: pa.Array | pa.ChunkedArray) -> Text:
    """Return the cells for a message or a page. Floats differ from `spelt`: 1.0 and 1e+22."""
    if not types.is_floating(column.type):
        return spelt(name, column)
    plain_powers = PLAIN_POWERS[column.type.bit_width]
    return Text.of(
        _float_label(text, plain_powers) for text in column.cast(pa.string()).to_pylist()
    )


def labels(name: str, column: pa.Array | pa.ChunkedArray) -> list[str]:
    """Return `label_cells` as strings."""
    return label_cells(name, column).to_strings()


def with_places(numbers: Text, places: int) -> Text:
    """Pad plain numbers with zeros to this many decimal places. An empty cell stays empty."""
    if not places:
        return numbers
    wholes, fractions = numbers.partition(ord("."))
    zeros = Text.repeated("0" * places, len(numbers))
    zeros.starts = np.minimum(fractions.lengths(), zeros.ends)
    padded = Text.side_by_side([wholes, Text.repeated(".", len(numbers)), fractions, zeros])
    return padded.emptied(~numbers.filled())


def _float_label(shortest: str | None, plain_powers: range) -> str:
    if shortest is None:
        return ""
    number = Decimal(shortest)
    if not number.is_finite():
        return shortest.replace("nan", "NaN")
    if number.adjusted() not in plain_powers:
        return f"{number:e}"
    return f"{number:f}" if number.as_tuple().exponent < 0 else f"{number:f}.0"  # type: ignore[operator]


def _floats(array: pa.Array) -> Text:
    """Spell floats with the fewest digits that give the same double again."""
    text = Text.from_arrow(array.cast(pa.float64()).cast(pa.string()))
    mantissas, exponents = text.partition(ord("e"))
    rows = np.flatnonzero(exponents.filled())
    numbers, _ = Numbers.parse(mantissas[rows], ".")
    numbers.places[:] -= Numbers.parse(exponents[rows], ".")[0].lows
    nans = np.flatnonzero(text.count(ord("a")))
    return text.replaced(rows, spelt_numbers(numbers)).replaced(
        nans, Text.repeated("NaN", len(nans))
    )


def _times(name: str, array: pa.Array) -> Text:
    """Spell dates or timestamps, with the offset that the tzdata package gives if there is a zone."""
    nulls, text = null_mask(array), Text.slots(len(array), LONGEST_TIME)
    stored = arrow_columns.stored_values(array, f"i{array.type.byte_width}")
    ticks = np.where(nulls, 0, stored).astype(np.int64)
    if types.is_date32(array.type):
        days = _finite(name, ticks)
    else:
        per_second = arrow_columns.PER_SECOND[array.type.unit]
        seconds, fractions = np.divmod(ticks, per_second)
        _finite(name, seconds // SECONDS_IN_A_DAY)
        if array.type.tz:
            offsets = offsets_at(seconds * SECOND, array.type.tz) // SECOND
            loops.spell_offsets(offsets, text.data, text.starts)
            seconds += offsets
        days, seconds = np.divmod(seconds, SECONDS_IN_A_DAY)
        loops.spell_clocks(seconds, fractions * (10**9 // per_second), text.data, text.starts)
    loops.spell_dates(days, text.data, text.starts)
    return text.emptied(nulls)


def _finite(name: str, days: Integers) -> Integers:
    if (np.abs(days) > FURTHEST_DAY).any():
        raise TallyError(f"column {name} holds an infinite time. Filter it with isfinite().")
    return days
