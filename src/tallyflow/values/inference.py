"""Finds the type that some cells fit. These are the only rules by which a column gets a type."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError, shorten
from tallyflow.kernels.codes import (
    ADDRESS,
    CLOCK,
    DATE,
    EMPTY,
    LONG_CODE,
    NO_FORM,
    NO_TIME,
    TOO_LONG,
    ZONED,
    Bytes,
    Mask,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import NarrowNumbers, Numbers, spelt_numbers
from tallyflow.kernels.text import Text
from tallyflow.values import arrow_columns
from tallyflow.values.cells import Cells, CellSource
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.numbers import NumberColumn
from tallyflow.values.resemblance import MONTHS
from tallyflow.values.types import BLANK, CLOCKS, DIGITS, NUMERIC, TEMPORAL, TEXT, ColumnType, Kind
from tallyflow.values.zones import DAY, SECOND

PROBED = 12  # cells that are looked at one by one, before all are read
MAY_BE_A_NUMBER = re.compile(r"(?!\d{4}-\d\d-\d)\W*\d[\W\d]*(?:[eE][+-]?\d+\W*)?|-?Infinity")
MAY_BE_A_TIME = re.compile(rf"(?i)\d.{{5}}|{MONTHS}")
MAY_BE_A_CLOCK = re.compile(r"-?\d+:\d\d[\d:. ]*(?:[AaPp][Mm])?")
PLUS, MINUS, ZERO, NINE, COLON = b"+-09:"
FLOAT_DIGITS = 15  # any decimal with no more is the shortest spelling of a float
KINDS_BY_FORM: dict[int, Kind] = {DATE: "date", CLOCK: "timestamp", ZONED: "timestamptz"}
NUMERALS = ColumnType("text", is_numeral=True)
NEAR_MICROS = 2**63 // 1000 - DAY  # from 1970, which a count of nanoseconds reaches in any zone


def type_of(cells: Cells, so_far: ColumnType = BLANK, tries_times: bool = True) -> ColumnType:
    """Return the type of the cells. Kinds that cannot join `so_far` are not tried."""
    if so_far.kind == "text":
        return TEXT
    if own := stored_type(cells, so_far):
        return own
    text, is_open = cells.text(), so_far.kind in ("empty", "marks")
    if not len(filled := _first_filled(text, PROBED if is_open else 1)):
        return BLANK
    shown = (text.shown(row).strip() for row in filled if is_open)  # or only one kind can join
    probed = [cell for cell in shown if cell and cell.lower() not in NO_VALUE]
    may_be_clocks = bool(probed) and all(map(MAY_BE_A_CLOCK.fullmatch, probed))
    if so_far.kind in CLOCKS or (is_open and may_be_clocks and not cells.patterns):
        return _written_clock_type(cells) if tries_times else TEXT
    may_be_numbers = (is_open or so_far.kind in NUMERIC) and all(
        map(MAY_BE_A_NUMBER.fullmatch, probed)
    )
    if may_be_numbers and (numbers := _written_number_type(cells)):
        return numbers
    may_be_times = tries_times and (bool(cells.patterns) or all(map(MAY_BE_A_TIME.match, probed)))
    if is_open and may_be_times:  # addresses and codes look like times too, and are slow to try
        may_be_times = _are_times(
            Cells(CellSource(lambda: Text.of(probed)), cells.reader, cells.patterns)
        )
    if (is_open or so_far.kind in TEMPORAL) and may_be_times and _are_times(cells):
        return time_type(cells).join(BLANK)
    may_be_truths = all(cell.lower() in ("true", "false") for cell in probed)
    if (is_open or so_far.kind == "boolean") and may_be_truths and not cells.truths()[2].any():
        return ColumnType("boolean")
    return TEXT


def _first_filled(text: Text, count: int) -> list[int]:
    """Return the first rows whose cells are not empty."""
    rows = np.flatnonzero(text[: 10 * count].filled())
    first: list[int] = (rows if len(rows) >= count else np.flatnonzero(text.filled()))[
        :count
    ].tolist()
    return first


def stored_type(cells: Cells, so_far: ColumnType = BLANK) -> ColumnType | None:
    """Return the type of cells that their file stores in a type other than text."""
    if (array := cells.source.array()) is None:
        return None
    kind = arrow_columns.kind_of(array.type)
    if pa.types.is_null(array.type):
        return BLANK
    if kind is None:
        return _stored_number_type(cells, array, so_far).join(ColumnType("integer", plain=True))
    if kind in CLOCKS and cells.nanos() is not None:
        return TEXT  # since DuckDB's intervals end at microseconds
    if kind in TEMPORAL:
        ticks = arrow_columns.ticks_of(array)
        unit = DAY if kind == "date" else SECOND / arrow_columns.PER_SECOND[array.type.unit]
        furthest = max(-int(ticks.min(initial=0)), int(ticks.max(initial=0))) * unit
        return ColumnType(kind, has_nanos=cells.nanos() is not None, is_far=furthest > NEAR_MICROS)
    return None if kind == "text" else ColumnType(kind)


def _stored_number_type(cells: Cells, array: pa.Array, so_far: ColumnType) -> ColumnType:
    """Return an exact type, but for floats that no one can have typed as decimals."""
    if not pa.types.is_floating(array.type):
        column_type = number_type(cells.numbers()[0])
        return TEXT if column_type.kind == "float" else column_type
    as_floats = ColumnType("float")
    if so_far.kind == "float":
        return as_floats
    if array.type == pa.float64():  # which spares spelling most of those that are no decimals
        probed = array[:PROBED].drop_null().to_pylist()
        if any(repr(float(f"{value:.{FLOAT_DIGITS}g}")) != repr(value) for value in probed):
            return as_floats
    column, unfit = cells.numbers()
    if column.too_long or (unfit is not None and unfit.any()):
        return as_floats
    column_type, numbers = number_type(column), column.numbers
    if column_type.digits + column_type.places <= FLOAT_DIGITS:
        return column_type
    is_short = numbers.is_narrow() & (np.abs(numbers.lows) < 10**FLOAT_DIGITS)
    return column_type if is_short[numbers.places >= 0].all() else as_floats


def _written_number_type(cells: Cells) -> ColumnType | None:
    """Return the type of cells that are all numbers; None if reading them so would lose something."""
    text, (column, unfit) = cells.text(), cells.numbers()
    infinite = cells.infinities()
    if unfit is not None and (unfit if infinite is None else unfit & (infinite == 0)).any():
        return None
    has_notation = bool(cells.reader.decimal or cells.reader.thousands)
    if not isinstance(column.numbers, NarrowNumbers) and _has_codes(
        text, may_be_addresses=not has_notation
    ):
        return None
    column_type = replace(number_type(column), doubt=cells.reader.doubt)
    has_strings = text.strings is not None and text.strings.any()
    if has_strings and not has_notation and cells.source.array() is None:
        rows = np.flatnonzero(text.strings & (column.numbers.places != EMPTY))
        if len(rows):
            if not _is_spelt_again(column.numbers[rows], text[rows].trimmed()):
                return NUMERALS
            column_type = replace(column_type, string_places=int(column.numbers.places[rows[0]]))
    return column_type if infinite is None else column_type.join(ColumnType("float", plain=True))


def _is_spelt_again(numbers: Numbers, text: Text) -> bool:
    """Tell whether the numbers, with one count of places, give that very text."""
    places = numbers.places
    return bool(places[0] >= 0 and (places == places[0]).all()) and (
        spelt_numbers(numbers).equals(text)
    )


def _has_codes(text: Text, may_be_addresses: bool) -> bool:
    kinds, count = _kinds_of_code(text)
    if count and not may_be_addresses:
        kinds[kinds == ADDRESS] = 0
    if count and text.strings is not None:  # a stored number is a code only if it is too long
        kinds[~text.strings & (kinds != LONG_CODE)] = 0
    return bool(count and kinds.any())


def are_codes(text: Text) -> Mask:
    """Tell which cells are codes such as 01234, which is never a number."""
    return _kinds_of_code(text)[0].astype(np.bool_)


def _kinds_of_code(text: Text) -> tuple[Bytes, int]:
    kinds = np.empty(len(text), np.uint8)
    return kinds, loops.mark_codes(*text.spans, kinds)


def _written_clock_type(cells: Cells) -> ColumnType:
    """Return `time` or `duration`. A duration needs its seconds, since 45:10 may be minutes."""
    micros, unfit, *_ = cells.clocks()
    if unfit is not None and unfit.any():
        return TEXT
    if not (known := micros != NO_TIME).any():
        return ColumnType("marks")
    if not (is_duration := known & ((micros < 0) | (micros >= DAY))).any():
        return ColumnType("time")
    return ColumnType("duration") if (cells.text()[is_duration].count(COLON) == 2).all() else TEXT


def stray_among(cells: Cells) -> str:
    """Return a cell that has kept `type_of` from finding numbers or times, or else an empty string."""
    text = cells.text()
    rows = _first_filled(text, PROBED)
    rows += (int(unfit.argmax()) for unfit in cells.misfits() if unfit.any())
    shown = (text.shown(row).strip() for row in rows)
    words = (
        cell for cell in shown if not re.match(r"\W?\d", cell) and cell.lower() not in NO_VALUE
    )
    return shorten(next(words, ""), 40)


def may_hold_numbers(text: Text) -> bool:
    """Tell whether some cell starts as a number does."""
    first = text.data[text.starts[text.filled()]]
    return bool(((first - ZERO <= NINE - ZERO) | (first == MINUS) | (first == PLUS)).any())


def number_type(column: NumberColumn) -> ColumnType:
    """Return the narrowest type that holds the numbers. Cells that hold none do not count."""
    numbers = column.numbers
    most = numbers.most_places()
    if column.too_long and (numbers.places == TOO_LONG).any():
        return ColumnType("float", max(most, 0), DIGITS + 1)
    if most < 0:
        return ColumnType("marks" if len(numbers) else "empty")
    digits = numbers.whole_digits()
    kind: Kind = "float" if most + digits > DIGITS else "number" if most else "integer"
    return ColumnType(kind, most, digits)


def time_type(cells: Cells) -> ColumnType:
    """Return the narrowest type that holds the times. Cells that hold none do not count."""
    values, unfit, _, forms = cells.times()
    if (kind := KINDS_BY_FORM.get(forms & ~NO_FORM)) and _first_filled(cells.text(), 1):
        return ColumnType(kind, has_nanos=cells.nanos() is not None)
    known = values != NO_TIME if unfit is None else (values != NO_TIME) & ~unfit
    if not known.any():
        return ColumnType("marks" if len(values) else "empty")
    times = values if known.all() else values[known]
    is_far = max(-int(times.min()), int(times.max())) // 2 > NEAR_MICROS
    has_nanos = cells.nanos() is not None
    kind = "timestamp"
    if not (times & 1).all():
        kind = "timestamptz"
    elif not has_nanos and (times // (2 * DAY) * (2 * DAY) + 1 == times).all():
        text = cells.text() if len(times) == len(values) else cells.text()[known]
        has_clocks = text.lengths().max() > len("2024-01-31") and text.find(COLON)[1]
        kind = "timestamp" if has_clocks else "date"
    return ColumnType(kind, has_nanos=has_nanos, is_far=is_far)


def declared_type(cells: Cells, kind: Kind | None) -> ColumnType:
    """Return the type of the cells that fit a declared `kind`. Without a kind, they are read as times."""
    if kind in NUMERIC:
        column_type = replace(number_type(cells.numbers()[0]), doubt=cells.reader.doubt)
        if kind == "integer":
            column_type = replace(column_type.as_kind("integer"), places=0)
        return column_type.join(ColumnType(kind))
    if kind in (None, "timestamp"):
        return ColumnType(kind or "date", may_round=True).join(time_type(cells))
    return ColumnType(kind)


def _are_times(cells: Cells) -> bool:
    try:
        unfit = cells.times().bad
    except TallyError:  # such as 03/04/2024, which is text until a pattern is given
        return False
    return unfit is None or not unfit.any()
