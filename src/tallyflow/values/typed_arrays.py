"""Converts cells to the Arrow array of their column's type. The caller rejects cells that do not fit."""

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import NO_TIME, TOO_LONG, UNUSUAL_TIME, Integers, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import Numbers, spelt_numbers
from tallyflow.kernels.text import null_mask
from tallyflow.values import arrow_columns
from tallyflow.values.cells import Cells
from tallyflow.values.numbers import infinities, too_precise
from tallyflow.values.times import Times
from tallyflow.values.types import CLOCKS, DIGITS, NARROW_DIGITS, NUMERIC, TEMPORAL, ColumnType
from tallyflow.values.zones import DAY, instants_of, offsets_at
from tallyflow.wording import setting

CLOCK_TYPES = {"time": pa.time64("us"), "duration": pa.duration("us")}


def typed_array(cells: Cells, wanted: ColumnType, zone: str) -> pa.Array:
    """Return the cells in the `wanted` type. An integer past 64 bits is a decimal, since Arrow has no wider one."""
    if wanted.kind in NUMERIC:
        if wanted.doubt:
            raise TallyError(wanted.doubt)
        if wanted.kind == "float":
            return _floats(cells)
        return _numbers(cells.numbers()[0].numbers, wanted, cells.reader.column)
    if wanted.kind in TEMPORAL:
        return _times(cells, wanted, zone)
    if wanted.kind in CLOCKS:
        micros = cells.clocks().values
        return fixed_array(CLOCK_TYPES[wanted.kind], micros, micros > UNUSUAL_TIME)
    if wanted.kind == "boolean":
        true, false, _ = cells.truths()
        return mask_array(true, true | false)
    return cells.text().to_arrow(empty_as_null=True)


def mask_array(mask: Mask, valid: Mask | None = None) -> pa.Array:
    """Return a mask as an Arrow array of booleans, with nulls where it is not `valid`."""
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [_validity(valid), bits])


def truths(array: pa.Array) -> Mask:
    """Return Arrow booleans that have no nulls as a mask. Arrow's own conversion would import pandas."""
    bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].astype(np.bool_)


def fixed_array(kind: pa.DataType, values: np.ndarray, valid: Mask | None = None) -> pa.Array:
    """Wrap a NumPy array, without the import of pandas that Arrow's own way costs."""
    content = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind, len(values), [_validity(valid), content])


def _validity(valid: Mask | None) -> pa.Buffer | None:
    if valid is None or valid.all():
        return None
    return pa.py_buffer(np.packbits(valid, bitorder="little"))


def _floats(cells: Cells) -> pa.Array:
    array = cells.source.array()
    if array is not None and array.type == pa.float64():  # a float32 is its shortest spelling
        floats = arrow_columns.as_floats(array)
        return fixed_array(pa.float64(), floats, ~np.isnan(floats))
    column, unfit = cells.numbers()
    numbers = column.numbers
    floats, valid = np.zeros(len(numbers)), numbers.places >= 0
    floats[valid] = np.from_dlpack(spelt_numbers(numbers[valid]).to_arrow().cast(pa.float64()))
    for row in np.flatnonzero(numbers.places == TOO_LONG).tolist():
        floats[row], valid[row] = float(column.too_long[numbers.lows[row]]), True
    if unfit is not None:
        floats[unfit] = infinities(cells.text()[unfit])
        valid[unfit] = floats[unfit] != 0
    return fixed_array(pa.float64(), floats, valid)


def _numbers(numbers: Numbers, wanted: ColumnType, name: str) -> pa.Array:
    if wanted.digits + wanted.places <= NARROW_DIGITS:
        kind = (
            pa.int64() if wanted.kind == "integer" else pa.decimal64(NARROW_DIGITS, wanted.places)
        )
        return fixed_array(kind, numbers.scaled(wanted.places), numbers.valid())
    return decimal_array(numbers, wanted.places, name)


def decimal_array(numbers: Numbers, places: int, name: str) -> pa.Array:
    """Return the numbers of the column `name` as wide decimals with that many places."""
    valid = numbers.places >= 0
    pairs = np.column_stack([numbers.lows, numbers.highs]) * valid[:, None]
    if loops.rescale(pairs.ravel(), numbers.places, places):
        raise too_precise(name)
    return fixed_array(pa.decimal128(DIGITS, places), pairs, valid)


def _times(cells: Cells, wanted: ColumnType, zone: str) -> pa.Array:
    kind = _time_type(wanted)
    array = cells.source.array()
    if array is not None and arrow_columns.kind_of(array.type) == wanted.kind:
        return _cast_times(array, kind, cells.reader.column)
    times = cells.times()
    if array is not None and arrow_columns.kind_of(array.type) in TEMPORAL:
        times = Times(_of_any_year(array, cells.reader.column))
    values, valid = times.values, times.valid()
    if wanted.kind == "date" and times.are_dates:
        days = np.empty(len(values), np.int32)
        loops.days_of_dates(values, days)
        return fixed_array(kind, days, valid)
    micros = values >> 1 if valid is None else np.where(valid, values >> 1, 0)
    if (
        zone != "UTC"
        and wanted.kind != "timestamptz"
        and len(instants := np.flatnonzero(~values & (1 if valid is None else valid)))
    ):
        micros[instants] += offsets_at(micros[instants], zone)
    if wanted.kind == "date":
        return fixed_array(kind, (micros // DAY).astype(np.int32), valid)
    is_zoned = wanted.kind == "timestamptz"
    if (
        is_zoned
        and zone != "UTC"
        and len(clocks := np.flatnonzero(values & (1 if valid is None else valid)))
    ):
        micros[clocks] = instants_of(micros[clocks], zone)[0]
    if not wanted.in_nanos:
        return fixed_array(kind, micros, valid)
    nanos = cells.nanos()
    return fixed_array(kind, micros * 1000 + (0 if nanos is None else nanos), valid)


def _time_type(wanted: ColumnType) -> pa.DataType:
    if wanted.kind == "date":
        return pa.date32()
    zone = "UTC" if wanted.kind == "timestamptz" else None
    return pa.timestamp("ns" if wanted.in_nanos else "us", zone)


def _cast_times(array: pa.Array, kind: pa.DataType, column: str) -> pa.Array:
    if array.type == kind:
        return array
    if getattr(array.type, "unit", "") == getattr(kind, "unit", None):
        return array.view(kind)
    import pyarrow.compute as pc

    try:
        return pc.cast(array, options=pc.CastOptions(kind, allow_time_truncate=True))
    except pa.ArrowInvalid:
        raise _too_far(column) from None


def _of_any_year(array: pa.Array, column: str) -> Integers:
    """Return stored dates or timestamps in the form of `values.times`, also of the year 1."""
    zone = getattr(array.type, "tz", None)
    micros = arrow_columns.ticks_of(_cast_times(array, pa.timestamp("us", zone), column))
    if np.abs(micros).max(initial=0) >= 2**62:
        raise _too_far(column)
    return np.where(null_mask(array), NO_TIME, 2 * micros + (zone is None))


def _too_far(column: str) -> TallyError:
    return TallyError(
        f"{column} has a time that is over 100,000 years away. Check its unit in the file, or "
        f"read it as text, with {setting('types', {column: 'text'})}."
    )
