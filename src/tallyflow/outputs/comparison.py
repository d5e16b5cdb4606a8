"""Compares a table with its control totals, with pandas."""

from collections.abc import Iterable, Mapping
from decimal import Decimal, localcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import Job
from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.jobs.tally.buckets import bucket_starts
from tallyflow.kernels.codes import NO_TIME
from tallyflow.kernels.text import Text
from tallyflow.outputs.expected import Expected, of_file, of_mapping
from tallyflow.outputs.tables import as_text
from tallyflow.values.numbers import NumberReader
from tallyflow.values.times import read_times
from tallyflow.values.zones import instants_of

ROWS = "rows"


def compare(
    job: Job, dataset: Dataset, whole: pl.LazyFrame, root: Path, console: Console
) -> tuple[list[str], list[list[Any]]]:
    """Return the key columns, and a row of check.csv for each key and expected column."""
    keys, values, given = job.key_columns(), job.value_columns(), job.expected()
    has_no_roles = not values  # a query's table, or a rows job's, has no fixed keys and values
    if has_no_roles:
        schema = whole.collect_schema()
        values = list(dict.fromkeys([*schema, ROWS]))
        numeric = [name for name in list(schema)[1:] if schema[name].is_numeric()]
        if isinstance(given, dict) and numeric and not given.keys() & set(values):
            keys, values = values[:1], numeric[-1:]
    if isinstance(given, str):
        expected = of_file(given, keys, values, dataset.encoding, root, console)
    else:
        expected = of_mapping(given or {}, keys, values)
    as_rows = False
    if has_no_roles:
        keys, as_rows = _keys_of(whole, expected)
        if as_rows or ROWS in expected.columns.keys() - set(whole.collect_schema()):
            keys = [name for name in expected.columns if name in whole.collect_schema()]
            name = ROWS if ROWS not in keys else f"{ROWS} like this"
            counted = pl.len().cast(pl.Int64).alias(name)
            whole = (
                whole.group_by(keys, maintain_order=True).agg(counted)
                if keys
                else whole.select(counted)
            )
            as_rows = name not in expected.columns
            height = len(next(iter(expected.columns.values())))
            expected.columns.setdefault(name, pl.Series(["1"] * height, dtype=pl.String))
    table = whole.select(pl.selectors.by_name(*expected.columns)).collect()
    return keys, _comparison_rows(job, dataset, table, expected, keys, as_rows)


def _keys_of(table: pl.LazyFrame, expected: Expected) -> tuple[list[str], bool]:
    """Return the key columns, and whether rows must be counted since the keys may repeat.

    The keys are the columns that hold no numbers, or else the first column.
    """
    schema = table.collect_schema()
    names = [name for name in expected.columns if name in schema]
    rows = table.select(pl.len()).collect().item()
    keys = [name for name in names if not schema[name].is_numeric()]
    if not keys and rows > 1:
        keys = names[:1]
    different = table.select(pl.selectors.by_name(*keys)).unique().select(pl.len()).collect().item()
    return keys, bool(keys) and (keys == names or different < rows)


def _comparison_rows(
    job: Job,
    dataset: Dataset,
    table: pl.DataFrame,
    expected: Expected,
    keys: list[str],
    add_up: bool,
) -> list[list[Any]]:
    texts, commas = expected
    slots = [f"k{n}" for n in range(len(keys))] or ["k0"]
    checked = [name for name in texts if name not in keys]
    for name in checked:
        if table[name].dtype.is_temporal():
            raise TallyError(
                f"expect: {name} holds times, and only numbers are checked. Remove it."
            )
    ours = [_key_text(table[key]) for key in keys] or [[""] * len(table)]
    theirs = [_expected_key(job, dataset, table[key], texts[key], commas) for key in keys]
    found = _frame(slots, ours, {f"found{n}": table[name] for n, name in enumerate(checked)})
    numbers = {
        f"expected{n}": _numbers(c, texts[c], dataset, commas) for n, c in enumerate(checked)
    }
    wanted = _frame(slots, theirs or [[""] * len(texts[checked[0]])], numbers)
    if add_up:
        wanted = wanted.groupby(slots, sort=False, as_index=False).sum().astype(object)
    repeated = wanted[wanted.duplicated(slots)]
    if len(repeated):
        raise TallyError(f"expect lists the key {', '.join(repeated.iloc[0][slots])!r} twice.")
    both = found.reset_index(names="order").merge(wanted, "outer", slots, indicator="side")
    # A sender's mean is always rounded, and so is whatever a query computes in floating point.
    rounded = [name.startswith("mean_") or table[name].dtype.is_float() for name in checked]
    rows = []
    for row in both.sort_values("order", kind="stable").to_dict("records"):
        for n, name in enumerate(checked):
            verdict = _verdict(row[f"expected{n}"], row[f"found{n}"], row["side"], rounded[n])
            rows.append([*(row[slot] for slot in slots[: len(keys)]), name, *verdict])
    return rows


def _frame(
    slots: list[str], keys: Iterable[Iterable[Any]], values: Mapping[str, Iterable[Any]]
) -> pd.DataFrame:
    columns = {**dict(zip(slots, keys, strict=True)), **values}
    return pd.DataFrame(
        {name: pd.Series(list(each), dtype=object) for name, each in columns.items()}
    )


def _verdict(expected: Any, found: Any, side: str, rounded: bool) -> list[str | None]:
    """Return the expected and found values, their difference and the state, as text."""
    wanted, got = (None if pd.isna(value) else Decimal(str(value)) for value in (expected, found))
    with localcontext(prec=100):
        if wanted is not None and got is not None and rounded and got.is_finite():
            got = got.quantize(wanted)
        difference = (got or 0) - (wanted or Decimal(0))
    if side == "left_only":
        state = "unexpected"
    elif side == "right_only":
        state = "missing" if wanted else "ok"
    else:
        state = "differs" if difference else "ok"
    return [
        *(None if value is None else f"{value:f}" for value in (wanted, got, difference)),
        state,
    ]


def _number_text(number: Decimal | None) -> str:
    with localcontext(prec=100):
        return "" if number is None else f"{(number + 0).normalize():f}"


def _key_text(key: pl.Series) -> Iterable[str]:
    if key.dtype.is_numeric():
        return [_number_text(None if each is None else Decimal(str(each))) for each in key]
    return as_text(key)


def _expected_key(
    job: Job, dataset: Dataset, key: pl.Series, text: pl.Series, commas: bool
) -> Iterable[str]:
    """Return the expected keys, written as `_key_text` writes the table's."""
    if key.dtype.is_numeric():
        return map(_number_text, _numbers(key.name, text, dataset, commas))
    if not isinstance(key.dtype, pl.Datetime | pl.Date):
        return text
    full = text.str.replace(r"^(\d{4})$", "$1-01").str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    pattern = (
        dataset.time.format if dataset.time and not full.str.contains(r"^\d{4}-").any() else None
    )
    times, bad, _ = read_times(f"{key.name} of expect", Text.from_polars(full), pattern)
    if bad is not None and bad.any():
        raise TallyError(f"expect: {text.filter(bad)[0]!r} is not a time such as 2024-03-31.")
    known, zone = times != NO_TIME, getattr(key.dtype, "time_zone", None)
    micros = times * known >> 1
    if period := job.period():
        micros = bucket_starts(times * known, period, job.zone(), True, None)
    elif zone:
        micros = np.where(times & 1, instants_of(micros, zone)[0], micros)
    moments = pl.Series(micros).cast(pl.Datetime("us", zone and "UTC"))
    moments = moments.dt.convert_time_zone(zone) if zone else moments.cast(key.dtype)
    return as_text(moments).zip_with(pl.Series(known), text)


def _numbers(name: str, text: pl.Series, dataset: Dataset, commas: bool) -> list[Decimal | None]:
    """Parse numbers in the control file's notation. The dataset's settles any ambiguity."""
    label, cells = f"{name} of expect", Text.from_polars(text)
    try:
        found, bad = NumberReader(label, None, None, commas or dataset.decimal_mark == ",").read(
            cells
        )
    except TallyError:
        found, bad = NumberReader(label, dataset.decimal_mark, dataset.thousands, commas).read(
            cells
        )
    if bad is not None and bad.any():
        raise TallyError(f"expect: {name} {text.filter(bad)[0]!r} is not a number.")
    return found.exact(label).decimals()
