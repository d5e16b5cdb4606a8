"""Turns a config of Python values into what `read_config` gives for its YAML form.

Snakemake's own config does not come this way. Its loader has already turned `no` into false and
`0123` into 83, so `validate` refuses such values instead of spelling them.
"""

import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, tzinfo
from decimal import Decimal
from enum import Enum
from typing import Any

from tallyflow.errors import TallyError, shorten

KeyPath = tuple[str, ...]
MISSING = ("None", "nan", "NaN", "NaT", "<NA>")  # as Python, NumPy and pandas print them
MIDNIGHT = " 00:00:00"


def as_written(config: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the config as dicts, lists and text. `None` stays, as a setting without a value."""
    return _mapping(config, ())


def _mapping(given: Mapping[Any, Any], place: KeyPath) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for key, value in zip(_texts(list(given), place), given.values(), strict=True):
        if key in written:
            raise _mistake(place, f"the key {key!r} is given twice.")
        written[key] = None if value is None else _value(value, (*place, key))
    return written


def _value(given: Any, place: KeyPath) -> Any:
    if isinstance(given, Mapping):
        return _mapping(given, place)
    if not _is_collection(given):
        return _texts([given], place)[0]
    items = _items(given)
    if any(map(_is_collection, items)):
        return [_value(item, place) for item in items]
    return _texts(items, place)


def _is_collection(given: Any) -> bool:
    is_flat = getattr(given, "ndim", 1) == 1
    return isinstance(given, Iterable) and is_flat and not isinstance(given, str | bytes)


def _items(collection: Any) -> list[Any]:
    if isinstance(collection, set | frozenset):  # whose order differs between processes
        try:
            return sorted(collection)
        except TypeError:
            return sorted(collection, key=str)
    if getattr(collection, "dtype", None) == "float32":  # a Series would widen 0.1 to 0.10000000149
        return list(collection.__array__())
    return list(collection)


def _texts(values: list[Any], place: KeyPath) -> list[str]:
    """Spell the values of one list, or the keys of one mapping."""
    texts = [_text(item, place) for item in values]
    # pandas has no dates, only times at midnight, and these would equal no cell of a column of dates.
    are_days = all(map(_is_pandas_time, values)) and all(item.endswith(MIDNIGHT) for item in texts)
    if are_days and _is_compared_with_cells(place):
        return [item.removesuffix(MIDNIGHT) for item in texts]
    return texts


def _is_pandas_time(value: Any) -> bool:
    return type(value).__name__ in ("Timestamp", "datetime64")


def _is_compared_with_cells(place: KeyPath) -> bool:
    return place[2:3] in (("where",), ("expect",)) and place[-1] not in ("min", "max")


def _text(value: Any, place: KeyPath) -> str:
    if isinstance(value, Enum):
        return _text(value.value, place)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if str(value) in MISSING:
        raise _mistake(place, f'{value} is no value. Leave it out, or write "" for an empty cell.')
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, int | float | date | time | tzinfo):
        return str(value)
    return _numpy_text(value, place)


def _numpy_text(value: Any, place: KeyPath) -> str:
    import numpy as np

    if isinstance(value, np.bool_):
        return str(value).lower()
    if isinstance(value, np.datetime64):
        is_date = np.datetime_data(value.dtype)[0] in ("Y", "M", "W", "D")
        return str(value if is_date else value.astype("datetime64[us]").astype(datetime))
    if isinstance(value, np.integer | np.floating) and not isinstance(value, np.timedelta64):
        return str(value)
    shown = shorten(" ".join(repr(value).split()), 40)
    raise _mistake(
        place,
        f"{shown} is of type {type(value).__name__}. Give text, a number, a date, a path, or a "
        "list or dict of those.",
    )


def _mistake(place: KeyPath, problem: str) -> TallyError:
    return TallyError(f"config: {'.'.join(place) or 'top level'}: {problem}")
