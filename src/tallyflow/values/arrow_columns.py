"""Converts typed Arrow columns to text, to exact numbers and to times."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tallyflow.errors import DamagedError
from tallyflow.kernels.codes import EMPTY, NO_TIME, NOT_UTF8, Floats, Integers, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.numbers import WORD, NarrowNumbers, Numbers, NumberShape
from tallyflow.kernels.text import CodedText, Text, null_mask
from tallyflow.values.types import NARROW_DIGITS, Kind
from tallyflow.values.zones import DAY, FIRST_SECOND, LAST_SECOND, SECOND

NO_NUMBERS = NumberShape(True, 0, EMPTY, 0)
PER_SECOND = {"s": 1, "ms": 1000, "us": SECOND, "ns": 1000 * SECOND}


def is_number(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def is_temporal(kind: pa.DataType) -> bool:
    return bool(types.is_temporal(kind) and not types.is_interval(kind))


def kind_of(kind: pa.DataType) -> Kind | None:
    """Return the kind that a stored column has by itself; None for numbers, whose digits decide."""
    if types.is_dictionary(kind):
        return kind_of(kind.value_type)
    if is_number(kind) or types.is_null(kind):
        return None
    if types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if is_temporal(kind):
        return "date" if types.is_date(kind) else "time" if types.is_time(kind) else "duration"
    return "boolean" if types.is_boolean(kind) else "text"


def as_text(array: pa.Array) -> Text:
    """Spell the values: a float at its shortest, a time in ISO 8601, and a list in JSON."""
    kind = array.type
    if types.is_dictionary(kind):
        is_mostly_unused = len(array.dictionary) > len(array)
        return as_text(array.dictionary_decode()) if is_mostly_unused else _coded(array)
    if types.is_timestamp(kind):
        return _timestamps(array)
    if types.is_duration(kind) or types.is_time(kind):
        return _clocks(array)
    if types.is_nested(kind):
        from tallyflow.values.json_text import as_json  # which loads pyarrow.compute

        return Text.from_arrow(as_json(array, as_text))
    if isinstance(kind, pa.BaseExtensionType):
        return _extension_values(array)
    if types.is_floating(kind):
        array = _floats_as_strings(array)
    elif kind not in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        array = array.cast(pa.large_binary() if "binary" in str(kind) else pa.large_string())
    text = Text.from_arrow(array, tells_strings=True)
    if text.content_flags & NOT_UTF8 or _cuts_a_character(text):
        cells = Text.of(cell.decode(errors="backslashreplace") for cell in text.to_list())
        return replace(cells, strings=text.strings)
    return text


def _coded(array: pa.Array) -> CodedText:
    values = array.dictionary
    indexes = stored_values(array.indices, f"u{array.type.index_type.byte_width}")
    indexes = indexes.astype(np.uint32, copy=bool(array.null_count))
    if array.null_count:
        indexes[null_mask(array.indices)] = len(values)
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    if len(indexes) and indexes.max() >= len(values):  # which Arrow's reader lets pass
        raise DamagedError(
            "corrupt data (an index lies past its dictionary). Fetch the file again."
        )
    cells = as_text(values)
    strings = None if cells.strings is None else cells.strings[indexes]
    return CodedText(Text(*cells.spans, cells.content_flags), indexes, strings)


def as_numbers(array: pa.Array) -> Numbers | None:
    """Return a column as exact numbers; None if it must be read from its text instead."""
    kind, nulls = array.type, null_mask(array) if array.null_count else None
    if kind == pa.float64():
        return _shortest_decimals(stored_values(array, np.float64), nulls)
    if types.is_integer(kind) and kind != pa.uint64():
        return _narrow(
            stored_values(array, f"{'iu'[types.is_unsigned_integer(kind)]}{kind.byte_width}"),
            0,
            nulls,
        )
    if not (types.is_decimal(kind) and kind.bit_width <= 128 and kind.scale >= 0):
        return None
    if kind.bit_width < 128:
        return _narrow(stored_values(array, f"i{kind.byte_width}"), kind.scale, nulls)
    words = stored_values(array, np.int64, 2)
    if kind.precision <= NARROW_DIGITS:
        return _narrow(words, kind.scale, nulls, step=2)
    places = (
        np.full(len(array), kind.scale) if nulls is None else np.where(nulls, EMPTY, kind.scale)
    )
    return Numbers(words[::2].copy(), words[1::2].copy(), places)


def _narrow(
    stored: np.ndarray[Any, Any], places: int, nulls: Mask | None, step: int = 1
) -> NarrowNumbers:
    """Return one of every `step` stored integers as a number with that many places."""
    lows = np.empty(len(stored) // step, np.int64)
    size = loops.copy_words(stored.astype(np.int64, copy=False), step, lows)
    if nulls is not None:
        lows[nulls] = 0
    if not len(lows) or (nulls is not None and nulls.all()):
        return NarrowNumbers(lows, np.full(len(lows), EMPTY), NO_NUMBERS)
    if nulls is not None or len(str(size + 1)) > len(str(size)):
        size = max(-int(lows.min()), int(lows.max()))
    digits = max(0, len(str(size)) - places)
    outline = NumberShape(nulls is not None, places, places, digits)
    return NarrowNumbers(lows, None if nulls is None else np.where(nulls, EMPTY, places), outline)


def _shortest_decimals(stored: Floats, nulls: Mask | None) -> NarrowNumbers | None:
    """Return floats as the decimals that they were typed as; None if one has too many digits."""
    floats = stored.copy() if nulls is None else np.where(nulls, 0, stored)
    lows, places = np.empty(len(floats), np.int64), np.empty(len(floats), np.int64)
    if loops.shorten_floats(floats, lows, places):
        return None
    if nulls is not None:
        places[nulls], floats = EMPTY, floats[~nulls]
    if not len(floats):
        return NarrowNumbers(lows, places, NO_NUMBERS)
    whole = int(max(-floats.min(), floats.max()))
    digits = len(str(whole)) if whole or not floats.all() else 0
    return NarrowNumbers(lows, places, NumberShape(nulls is not None, 0, int(places.max()), digits))


def as_floats(array: pa.Array) -> Floats:
    """Return numbers as floats that are good enough to draw, with NaN for a null."""
    if types.is_decimal(array.type) and (numbers := as_numbers(array)) is not None:
        # Arrow's own cast would make 0.30000000000000004 of 0.3.
        wide = numbers.highs * float(WORD) + numbers.lows.view(np.uint64)
        floats = np.where(numbers.is_narrow(), numbers.lows, wide) / 10.0**array.type.scale
    else:
        floats = stored_values(array.cast(pa.float64(), safe=False), np.float64)
    return np.where(null_mask(array), np.nan, floats)


def as_datetime64(array: pa.Array) -> np.ndarray[Any, Any]:
    """Return dates or timestamps as NumPy's, in UTC if they have a zone, with NaT for a null."""
    ticks = stored_values(array, f"i{array.type.byte_width}")
    times = ticks.astype(f"datetime64[{'D' if types.is_date32(array.type) else array.type.unit}]")
    times[null_mask(array)] = np.datetime64("NaT")
    return times


def as_times(array: pa.Array) -> Integers | None:
    """Return dates or timestamps in the form that `values.times` describes."""
    if array.type == pa.date32():
        times = stored_values(array, np.int32).astype(np.int64) * (2 * DAY) + 1
        seconds = stored_values(array, np.int32).astype(np.int64) * (DAY // SECOND)
    elif types.is_timestamp(array.type):
        seconds, part = np.divmod(
            stored_values(array, np.int64), per_second := PER_SECOND[array.type.unit]
        )
        times = 2 * (seconds * SECOND + part * SECOND // per_second) + (array.type.tz is None)
    else:
        return None
    nulls = null_mask(array)
    if (~nulls & ((seconds < FIRST_SECOND) | (seconds > LAST_SECOND + 2 * 86_400))).any():
        return None  # its text is then a reject
    return np.where(nulls, NO_TIME, times)


def as_clocks(array: pa.Array) -> Integers | None:
    """Return times of day or durations in microseconds, with NO_TIME for a null."""
    if not (types.is_time(array.type) or types.is_duration(array.type)):
        return None
    seconds, part = np.divmod(ticks_of(array), per_second := PER_SECOND[array.type.unit])
    return np.where(null_mask(array), NO_TIME, seconds * SECOND + part * SECOND // per_second)


def nanos_of(array: pa.Array) -> Integers | None:
    """Return the nanoseconds that each time has beyond its microseconds; None if all have none."""
    if getattr(array.type, "unit", "") != "ns":
        return None
    nanos = ticks_of(array) % 1000
    return nanos if nanos.any() else None


def ticks_of(array: pa.Array) -> Integers:
    """Return dates, times or durations as counts of their unit, with 0 for a null."""
    ticks = stored_values(array, f"i{array.type.byte_width}").astype(np.int64, copy=False)
    return np.where(null_mask(array), 0, ticks) if array.null_count else ticks


def _floats_as_strings(array: pa.Array) -> pa.Array:
    """Spell floats without an exponent up to 1e21, so that a whole one reads as its integer does."""
    strings = array.cast(pa.large_string())
    sizes = np.abs(array.to_numpy(zero_copy_only=False), dtype=np.float64)
    large = (sizes >= 1e10) & (sizes < 1e21)  # Arrow gives these an exponent
    if not large.any():
        return strings

    import pyarrow.compute as pc

    # Of a float's 17 digits, at most 6 then follow the point.
    padded = strings.filter(large).cast(pa.decimal128(28, 6)).cast(pa.large_string())
    return pc.replace_with_mask(strings, large, pc.ascii_rtrim(pc.ascii_rtrim(padded, "0"), "."))


def _timestamps(array: pa.Array) -> Text:
    """Spell timestamps with no more decimals than each needs, so that the unit makes no difference."""
    clocks = stored_values(array, np.int64).view(f"datetime64[{array.type.unit}]")
    text = pa.array(np.datetime_as_string(clocks), mask=null_mask(array))

    import pyarrow.compute as pc

    text = pc.replace_substring_regex(text, r"(?:\.0+|(\.\d*[1-9])0*)$", r"\1")
    return as_text(pc.binary_join_element_wise(text, "+00:00", "") if array.type.tz else text)


def _clocks(array: pa.Array) -> Text:
    """Spell times of day, and durations as a clock would that goes past 24: -48:00:00.5."""
    import pyarrow.compute as pc

    ticks, per_second = ticks_of(array), PER_SECOND[array.type.unit]
    hours, rest = np.divmod(np.abs(ticks), 3600 * per_second)
    clocks = pa.array(rest * (10**9 // per_second), pa.time64("ns")).cast(pa.string())
    text = pc.binary_join_element_wise(
        pc.if_else(pa.array(ticks < 0, mask=null_mask(array)), "-", ""),
        pc.ascii_lpad(pa.array(hours).cast(pa.string()), 2, "0"),
        pc.ascii_rtrim(pc.ascii_rtrim(pc.utf8_slice_codeunits(clocks, 2), "0"), "."),
        "",
    )
    return Text.from_arrow(text)


def _extension_values(array: pa.Array) -> Text:
    if array.type == pa.uuid() or array.type == pa.bool8():
        return Text.of("" if value is None else str(value).lower() for value in array.to_pylist())
    return as_text(array.storage)


def _cuts_a_character(text: Text) -> bool:
    """Tell whether a cell starts inside a character, which a check of all cells at once would miss."""
    return bool((text.data[text.starts[text.filled()]] >> 6 == 0b10).any())


def stored_values(array: pa.Array, dtype: Any, words: int = 1) -> np.ndarray[Any, Any]:
    """Return an array's values as they lie in memory. A null's value is arbitrary."""
    stored = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    size = words * np.dtype(dtype).itemsize
    return np.frombuffer(stored[size * array.offset : size * (array.offset + len(array))], dtype)
