"""Compares a table with its control totals, with pandas."""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal, localcontext
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import Job
from tallyflow.console import Console
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.numbers import NumberReader
from tallyflow.formats.parser import Needs
from tallyflow.formats.text_file import TextFile
from tallyflow.formats.times import read_times
from tallyflow.kernels.codes import NO_TIME
from tallyflow.kernels.text import Text
from tallyflow.kinds.ledger import describe_reject
from tallyflow.kinds.tally.buckets import bucket_starts
from tallyflow.outputs.tables import iso_times, write_listing
from tallyflow.sources.input_file import fingerprint
from tallyflow.sources.source import Source

CHECK_COLUMNS = ["column", "expected", "found", "difference", "state"]
SHOWN_DIFFERENCES = 20


def write_check(
    job: Job, dataset: Dataset, summary: dict[str, Any], folder: Path, root: Path, console: Console
) -> dict[str, Any]:
    """Write check.csv, and give the outcome."""
    keys, rows, differences = job.key_columns(), [], []
    if job.expected() is not None:
        rows = compare(job, dataset, folder / "table.parquet", root, console)
    for *key, column, expected, found, difference, verdict in rows:
        if verdict != "ok":
            place = ", ".join(f"{name} {cell!r}" for name, cell in zip(keys, key, strict=True))
            differences.append(
                f"{place or 'total'}: {column} expected {expected or 'none'}, "
                f"found {found or 'none'} ({verdict}, difference {difference})"
            )
    for verdict in ("missing", "extra", "altered"):
        for name in summary.get("manifest", {}).get(verdict, ()):
            differences.append(f"manifest: {name} is {verdict}")
    titles = [f"key_{key}" if key in CHECK_COLUMNS else key for key in keys]
    write_listing(folder / "check.csv", [*titles, *CHECK_COLUMNS], rows)
    outcome = {"passed": not differences, "compared": len(rows), "differences": len(differences)}
    return outcome | {"first": differences[:SHOWN_DIFFERENCES]}


def compare(
    job: Job, dataset: Dataset, table_path: Path, root: Path, console: Console
) -> list[list[Any]]:
    """For each key and expected column: the key's cells, then CHECK_COLUMNS."""
    keys, table = job.key_columns(), pl.read_parquet(table_path)
    texts, commas = _expected_text(job, dataset, root, console)
    slots = [f"k{n}" for n in range(len(keys))] or ["k0"]
    ours = [_as_text(table[key]) for key in keys] or [pl.Series([""] * len(table), dtype=pl.String)]
    height = len(next(iter(texts.values())))
    theirs = [_key_text(job, dataset, key, texts[key]) for key in keys] or [
        pl.Series([""] * height)
    ]
    checked = [name for name in job.value_columns() if name in texts]
    found = _frame(slots, ours, {f"found{n}": table[name] for n, name in enumerate(checked)})
    numbers = {
        f"expected{n}": _numbers(name, texts[name], dataset, commas)
        for n, name in enumerate(checked)
    }
    expected = _frame(slots, theirs, numbers)
    if len(twice := expected[expected.duplicated(slots)]):
        raise TallyError(f"expect lists the key {', '.join(twice.iloc[0][slots])!r} twice.")
    both = found.reset_index(names="order").merge(expected, "outer", slots, indicator="side")
    rows = []
    for row in both.sort_values("order", kind="stable").to_dict("records"):
        for n, name in enumerate(checked):
            verdict = _verdict(name, row[f"expected{n}"], row[f"found{n}"], row["side"])
            rows.append([*(row[slot] for slot in slots[: len(keys)]), name, *verdict])
    return rows


def _frame(
    slots: list[str], keys: list[pl.Series], values: Mapping[str, Iterable[Any]]
) -> pd.DataFrame:
    columns = {**dict(zip(slots, keys, strict=True)), **values}
    return pd.DataFrame(
        {name: pd.Series(list(each), dtype=object) for name, each in columns.items()}
    )


def _verdict(column: str, expected: Any, found: Any, side: str) -> list[str | None]:
    wanted, got = (None if pd.isna(value) else Decimal(value) for value in (expected, found))
    with localcontext(prec=100):
        if wanted is not None and got is not None and column.startswith("mean_"):
            got = got.quantize(wanted)  # a sender's mean is always rounded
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


def _as_text(key: pl.Series) -> pl.Series:
    if isinstance(key.dtype, pl.Datetime):
        key = iso_times(key)
    return key.cast(pl.String).fill_null("")


def _key_text(job: Job, dataset: Dataset, key: str, text: pl.Series) -> pl.Series:
    period = job.period()
    if key == "hour_of_day" and period == key:
        return text.str.strip_chars().str.replace(r"^0(\d)$", "$1")
    if key != "time" or not period:
        return text
    full = text.str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    pattern = (
        dataset.time.format if dataset.time and not full.str.contains(r"^\d{4}-").any() else None
    )
    times, bad, _ = read_times("time of expect", Text.from_polars(full), pattern)
    if bad is not None and bad.any():
        raise TallyError(f"expect: {text.filter(bad)[0]!r} is not a time such as 2024-03-31.")
    known = times != NO_TIME
    starts = bucket_starts(times * known, period, job.zone(), True, None)
    moments = pl.Series(starts).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(job.zone())
    return _as_text(moments).zip_with(pl.Series(known), text)


def _numbers(name: str, text: pl.Series, dataset: Dataset, commas: bool) -> list[Decimal | None]:
    """Read in the control file's own notation; the dataset's settles what that leaves open."""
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


def _expected_text(
    job: Job, dataset: Dataset, root: Path, console: Console
) -> tuple[dict[str, pl.Series], bool]:
    """The expected columns under the table's names, and whether they come from a semicolon file."""
    expected, keys, values = job.expected(), job.key_columns(), job.value_columns()
    if isinstance(expected, str):
        try:
            return _read_control_file(expected, keys, values, dataset.encoding, root, console)
        except TallyError as error:
            raise TallyError(f"expect: {expected}: {error}") from None
    assert expected is not None
    if keys:
        columns = {keys[0]: list(expected), values[0]: list(expected.values())}
    else:
        for name in expected:
            if name not in values:
                raise TallyError(f"expect: unknown column {name!r}. {nearest(name, values)}")
        columns = {name: [value] for name, value in expected.items()} or {values[0]: []}
    return {name: pl.Series(cells, dtype=pl.String) for name, cells in columns.items()}, False


def _read_control_file(
    path: str, keys: list[str], values: list[str], encoding: str, root: Path, console: Console
) -> tuple[dict[str, pl.Series], bool]:
    with Source(fingerprint(path, os.stat(root / path)), root / path, encoding) as source:
        file = TextFile(source, Dataset(files=[path]))
        parser = file.header(Needs(path, tuple(keys), all_columns=True))
        blocks = [parse() for _, parse in file.blocks(parser, [()])]
    present = set(map(fold, parser.columns))
    names = keys + [name for name in values if fold(name) in present]
    for other in (name for name in parser.columns if fold(name) not in map(fold, names)):
        hint = nearest(other, [name for name in values if name not in names])
        if names == keys or hint.startswith("Did you"):
            raise TallyError(f"the table has no column {other!r}. {hint}")
        console.say(f"{path}: the table has no column {other!r}, so it is not checked.")
    if names == keys:
        raise TallyError(f"has no value to check. {nearest('', values)}")
    for reject in (each for block in blocks for each in block.rejections.listed):
        raise TallyError(describe_reject("", reject).removeprefix(", "))
    empty = pl.Series(dtype=pl.String)
    columns = {
        n: pl.concat([empty, *(b.column(fold(n), None).to_polars() for b in blocks)]) for n in names
    }
    return columns, parser.commas_may_be_decimal
