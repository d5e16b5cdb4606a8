"""Cells as the Arrow array of their column's type. A cell that does not fit is null."""

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import NO_TIME, TOO_LONG, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import Numbers
from tallyflow.values.cells import Cells
from tallyflow.values.numbers import NumberColumn, too_precise
from tallyflow.values.types import DIGITS, NARROW_DIGITS, NUMERIC, TEMPORAL, ColumnType
from tallyflow.values.zones import DAY, instants_of, offsets_at

POWERS_OF_TEN = 10 ** np.arange(NARROW_DIGITS + 1)


def typed_array(cells: Cells, wanted: ColumnType, zone: str) -> pa.Array:
    """Return the array. An integer past 64 bits is a decimal, since Arrow has no wider integer."""
    if wanted.kind in NUMERIC:
        if wanted.doubt:
            raise TallyError(wanted.doubt)
        return _numbers(cells.numbers()[0], wanted, cells.reader.column)
    if wanted.kind in TEMPORAL:
        return _times(cells, wanted, zone)
    if wanted.kind == "boolean":
        true, false, _ = cells.truths()
        return mask_array(true, true | false)
    return cells.text().to_arrow(empty_as_null=True)


def mask_array(mask: Mask, valid: Mask | None = None) -> pa.Array:
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [_validity(valid), bits])


def fixed_array(kind: pa.DataType, values: np.ndarray, valid: Mask | None = None) -> pa.Array:
    """Wrap a NumPy array, without the import of pandas that Arrow's own way costs."""
    content = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind, len(values), [_validity(valid), content])


def _validity(valid: Mask | None) -> pa.Buffer | None:
    if valid is None or valid.all():
        return None
    return pa.py_buffer(np.packbits(valid, bitorder="little"))


def _numbers(column: NumberColumn, wanted: ColumnType, name: str) -> pa.Array:
    numbers = column.numbers
    valid = numbers.places >= 0
    if wanted.kind == "float":
        floats = numbers.floats()
        for row in np.flatnonzero(numbers.places == TOO_LONG).tolist():
            floats[row], valid[row] = float(column.too_long[numbers.lows[row]]), True
        return fixed_array(pa.float64(), floats, valid)
    if wanted.digits + wanted.places <= NARROW_DIGITS:
        scaled = numbers.lows
        if wanted.places:
            scaled = scaled * POWERS_OF_TEN.take(wanted.places - numbers.places, mode="clip")
        kind = (
            pa.int64() if wanted.kind == "integer" else pa.decimal64(NARROW_DIGITS, wanted.places)
        )
        return fixed_array(kind, scaled, valid)
    return decimal_array(numbers, wanted.places, name)


def decimal_array(numbers: Numbers, places: int, name: str) -> pa.Array:
    """Return the numbers of the column `name` as wide decimals with that many places."""
    valid = numbers.places >= 0
    pairs = np.column_stack([numbers.lows, numbers.highs]) * valid[:, None]
    if loops.rescale(pairs.ravel(), numbers.places, places):
        raise too_precise(name)
    return fixed_array(pa.decimal128(DIGITS, places), pairs, valid)


def _times(cells: Cells, wanted: ColumnType, zone: str) -> pa.Array:
    values, unfit, _ = cells.times()
    valid = values != NO_TIME if unfit is None else (values != NO_TIME) & ~unfit
    micros = np.where(valid, values >> 1, 0)
    if (
        zone != "UTC"
        and wanted.kind != "timestamptz"
        and len(instants := np.flatnonzero(~values & valid))
    ):
        micros[instants] += offsets_at(micros[instants], zone)
    if wanted.kind == "date":
        return fixed_array(pa.date32(), (micros // DAY).astype(np.int32), valid)
    if wanted.kind == "timestamp":
        return fixed_array(pa.timestamp("us"), micros, valid)
    if zone != "UTC" and len(clocks := np.flatnonzero(values & valid)):
        micros[clocks] = instants_of(micros[clocks], zone)[0]
    return fixed_array(pa.timestamp("us", "UTC"), micros, valid)
