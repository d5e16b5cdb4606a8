"""Compares a table with its control totals, with pandas."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal, localcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import Job
from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.formats.csv.labels import is_placeholder
from tallyflow.kernels.codes import NO_TIME
from tallyflow.kernels.text import Text
from tallyflow.outputs.expected import ControlTable, Expected, of_file, of_mapping, of_table
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.outputs.total_rows import adds_up, find_total_rows, naming_columns, without_labels
from tallyflow.outputs.warnings import NOT_CHECKED
from tallyflow.values.arrow_columns import is_number
from tallyflow.values.buckets import bucket_starts
from tallyflow.values.numbers import NumberReader
from tallyflow.values.spelling import labels
from tallyflow.values.times import read_times
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.zones import instants_of

ROWS = "rows"
YEAR_OR_MONTH, YEAR_FIRST = re.compile(r"\d{4}(-\d\d)?"), re.compile(r"\d{4}-")


def compare(
    job: Job,
    dataset: Dataset,
    whole: StoredTable,
    control: ControlTable | None,
    root: Path,
    console: Console,
) -> tuple[list[str], list[list[Any]]]:
    """Return the key columns, and a row of check.csv for each key and expected column."""
    keys, values, given = job.key_columns(), job.value_columns(), job.expected()
    has_no_roles = not values  # a query's table, or a rows job's, has no fixed keys and values
    if has_no_roles:
        values = list(dict.fromkeys([*whole.types, ROWS]))
        numeric = [name for name in list(whole.types)[1:] if is_number(whole.types[name])]
        if isinstance(given, dict) and numeric and not given.keys() & set(values):
            keys, values = values[:1], numeric[-1:]
    if control:
        expected = of_table(control, whole, keys, values, console)
        dataset = dataset.model_copy(update={"decimal": None, "thousands": None})
    elif isinstance(given, str):
        expected = of_file(given, keys, values, dataset.encoding, root, console)
    else:
        expected = of_mapping(given or {}, keys, values)
    as_rows = False
    if has_no_roles:
        keys, as_rows = _keys_of(whole, expected)
    naming = naming_columns(expected, keys) if as_rows else keys
    totals = find_total_rows(expected, naming, whole, as_rows)
    expected = without_labels(expected, list(totals))
    of_totals = _total_comparisons(job, dataset, whole, expected, naming, totals)
    counts_rows = ROWS in expected.columns and ROWS not in whole.types
    if has_no_roles and (as_rows or counts_rows):
        keys = [name for name in expected.columns if name in whole.types]
        name = ROWS if ROWS not in keys else f"{ROWS} like this"
        table = whole.count_by(keys, name)
        as_rows = name not in expected.columns
        height = len(next(iter(expected.columns.values())))
        expected.columns.setdefault(name, Text.repeated("1", height))
    else:
        table = whole.read(expected.columns)
    rows = _comparison_rows(job, dataset, table, expected, keys, as_rows, list(totals))
    for label, *comparison in of_totals:
        rows.append([*(label if key == keys[0] else "" for key in keys), *comparison])
    return keys, rows


def _total_comparisons(
    job: Job,
    dataset: Dataset,
    whole: StoredTable,
    expected: Expected,
    keys: list[str],
    totals: dict[int, str],
) -> list[list[Any]]:
    """Hold each figure of the `Total` rows against its column's sum. Each row starts with the label."""
    texts, commas = expected
    rows = []
    for row, label in totals.items():
        for name in (name for name in texts if name not in keys and texts[name].shown(row).strip()):
            # The whole column is read, since its other numbers may settle the notation.
            wanted = _numbers(name, texts[name], dataset, commas)[row]
            column = (whole.read([name]) if name in whole.types else whole.count_by([], name))[name]
            if adds_up(job, name):
                rounded, tolerance = types.is_floating(column.type), job.allowed_difference()
                verdict = _verdict(wanted, _sum(name, column, dataset), "both", rounded, tolerance)
            else:
                verdict = [_number_text(wanted), None, None, NOT_CHECKED]
            rows.append([label, name, *verdict])
    return rows


def _sum(name: str, column: pa.ChunkedArray, dataset: Dataset) -> Decimal:
    """Add up a column of the table exactly. A rows job's holds its numbers as they were written."""
    numbers: Iterable[Decimal | None]
    if is_number(column.type):
        numbers = (
            Decimal(str(value))
            for chunk in column.drop_null().chunks
            for value in chunk.to_pylist()
        )
    else:
        cells = Text.of(cell for cell in labels(name, column) if not is_placeholder(cell))
        numbers = _numbers(name, cells, dataset, False)
    with localcontext(prec=100) as context:
        context.clear_traps()  # infinities of both signs add up to no number
        return sum(filter(None, numbers), Decimal(0))


def _keys_of(table: StoredTable, expected: Expected) -> tuple[list[str], bool]:
    """Return the key columns, and whether rows must be counted since the keys may repeat.

    The keys are the columns that hold no numbers, or else the first column.
    """
    names = [name for name in expected.columns if name in table.types]
    keys = [name for name in names if not is_number(table.types[name])]
    if not keys and table.rows > 1:
        keys = names[:1]
    return keys, bool(keys) and (keys == names or len(table.count_by(keys, "")) < table.rows)


def _comparison_rows(
    job: Job,
    dataset: Dataset,
    table: pa.Table,
    expected: Expected,
    keys: list[str],
    add_up: bool,
    total_rows: list[int],
) -> list[list[Any]]:
    texts, commas = expected
    slots = [f"k{n}" for n in range(len(keys))] or ["k0"]
    checked = [name for name in texts if name not in keys]
    for name in checked:
        if types.is_temporal(table[name].type):
            raise TallyError(
                f"expect: {name} holds times, and only numbers are checked. Remove it."
            )
    ours = [key_text(key, table[key]) for key in keys] or [[""] * len(table)]
    theirs = [_expected_key(job, dataset, key, table[key].type, texts[key], commas) for key in keys]
    actual = _frame(
        slots, ours, {f"found{n}": table[name].to_pylist() for n, name in enumerate(checked)}
    )
    numbers = {
        f"expected{n}": _numbers(c, texts[c], dataset, commas) for n, c in enumerate(checked)
    }
    wanted = _frame(slots, theirs or [[""] * len(texts[checked[0]])], numbers)
    wanted = wanted.drop(index=total_rows)
    if add_up:
        wanted = wanted.groupby(slots, sort=False, as_index=False).sum().astype(object)
    repeated = wanted[wanted.duplicated(slots)]
    if len(repeated):
        raise TallyError(f"expect lists the key {', '.join(repeated.iloc[0][slots])!r} twice.")
    both = actual.reset_index(names="order").merge(wanted, "outer", slots, indicator="side")
    # A sender's mean is always rounded, and so is whatever a query computes in floating point.
    rounded = [name.startswith("mean_") or types.is_floating(table[name].type) for name in checked]
    # Where whole rows are matched, their counts are no figures of the sender's.
    tolerance = Decimal(0) if add_up else job.allowed_difference()
    rows = []
    for row in both.sort_values("order", kind="stable").to_dict("records"):
        for n, name in enumerate(checked):
            verdict = _verdict(
                row[f"expected{n}"], row[f"found{n}"], row["side"], rounded[n], tolerance
            )
            rows.append([*(row[slot] for slot in slots[: len(keys)]), name, *verdict])
    return rows


def _frame(
    slots: list[str], keys: Iterable[Iterable[Any]], values: Mapping[str, Iterable[Any]]
) -> pd.DataFrame:
    columns = {**dict(zip(slots, keys, strict=True)), **values}
    return pd.DataFrame(
        {name: pd.Series(list(cells), dtype=object) for name, cells in columns.items()}
    )


def _verdict(
    expected: Any, actual: Any, side: str, rounded: bool, tolerance: Decimal
) -> list[str | None]:
    """Return the expected and found values, their difference and the state, as text."""
    wanted, got = (None if pd.isna(value) else Decimal(str(value)) for value in (expected, actual))
    with localcontext(prec=100):
        if wanted is not None and got is not None and rounded and got.is_finite():
            alike = got.quantize(wanted)
            got = alike if alike == wanted or not tolerance else got  # a tolerance is exact
        difference = (got or 0) - (wanted or Decimal(0))
    if side == "left_only":
        state = "unexpected"
    elif side == "right_only":
        state = "missing" if wanted else "ok"
    else:
        state = "differs" if difference.copy_abs() > tolerance else "ok"
    return [
        *(None if value is None else f"{value:f}" for value in (wanted, got, difference)),
        state,
    ]


def _number_text(number: Decimal | None) -> str:
    with localcontext(prec=100):
        return "" if number is None else f"{(number + 0).normalize():f}"


def key_text(name: str, key: pa.ChunkedArray) -> Iterable[str]:
    """Return a key column as check.csv spells it."""
    if is_number(key.type):
        return [
            _number_text(None if value is None else Decimal(str(value)))
            for value in key.to_pylist()
        ]
    return labels(name, key)


def _expected_key(
    job: Job, dataset: Dataset, name: str, key_type: pa.DataType, text: Text, commas: bool
) -> Iterable[str]:
    """Return the expected keys, written as `key_text` writes the table's."""
    if is_number(key_type):
        return map(_number_text, _numbers(name, text, dataset, commas))
    cells = text.to_strings()
    if not (types.is_timestamp(key_type) or types.is_date(key_type)):
        return cells
    full = [(cell + "-01-01")[:10] if YEAR_OR_MONTH.fullmatch(cell) else cell for cell in cells]
    pattern = dataset.time.format if dataset.time and not any(map(YEAR_FIRST.match, full)) else None
    times, bad, *_ = read_times(f"{name} of expect", Text.of(full), pattern)
    if bad is not None and bad.any():
        raise TallyError(f"expect: {text[bad].shown(0)!r} is not a time such as 2024-03-31.")
    known, zone = times != NO_TIME, getattr(key_type, "tz", None)
    micros = times * known >> 1
    if period := job.period():
        micros = bucket_starts(times * known, period, job.zone(), True, None)
    elif zone:
        micros = np.where(times & 1, instants_of(micros, zone)[0], micros)
    moments = fixed_array(pa.timestamp("us", zone), micros, known)
    spelt = labels(name, moments.cast(key_type) if types.is_date(key_type) else moments)
    return [moment or cell for moment, cell in zip(spelt, cells, strict=True)]


def _numbers(name: str, cells: Text, dataset: Dataset, commas: bool) -> list[Decimal | None]:
    """Parse numbers in the control file's notation. The dataset's settles any ambiguity."""
    label = f"{name} of expect"
    try:
        numbers, bad = NumberReader(label, None, None, commas or dataset.decimal_mark == ",").read(
            cells
        )
    except TallyError:
        numbers, bad = NumberReader(label, dataset.decimal_mark, dataset.thousands, commas).read(
            cells
        )
    if bad is not None and bad.any():
        raise TallyError(f"expect: {name} {cells[bad].shown(0)!r} is not a number.")
    return numbers.exact(label).decimals()
