"""Reads a job's `expect` as columns of text, under the names of the job's table."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.console import Console
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.small_table import read_small_table
from tallyflow.values.polars_series import to_polars
from tallyflow.wording import listed

# A number in any notation, perhaps with a sign, brackets or a currency.
FIGURE = r"^\W*([A-Z]{3})?\W*\d[\d\s.,'’]*([eE][+-]?\d+)?\W*([A-Z]{3})?\s*$"


class Expected(NamedTuple):
    """Holds the expected keys and values, as columns of text."""

    columns: dict[str, pl.Series]
    commas_may_be_decimal: bool = False


def of_mapping(mapping: dict[str, str], keys: list[str], values: list[str]) -> Expected:
    """Read expected values that are written in the config."""
    if keys:
        columns = {keys[0]: list(mapping), values[0]: list(mapping.values())}
    else:
        for name in mapping:
            if name not in values:
                raise TallyError(f"expect: unknown column {name!r}. {nearest(name, values)}")
        columns = {name: [value] for name, value in mapping.items()} or {values[0]: []}
    return Expected({name: pl.Series(cells, dtype=pl.String) for name, cells in columns.items()})


def of_file(
    path: str, keys: list[str], values: list[str], encoding: str, root: Path, console: Console
) -> Expected:
    """Read expected values from a control file. Raise if it has figures that cannot be checked."""
    try:
        table = read_small_table(Dataset(files=[path], encoding=encoding), root, keys)
        present = set(map(normalize_name, table.columns))
        names = keys + [name for name in values if normalize_name(name) in present]
        for other in (
            name for name in table.columns if normalize_name(name) not in map(normalize_name, names)
        ):
            hint = nearest(other, [name for name in values if name not in names])
            if names == keys or hint.startswith("Did you"):
                raise TallyError(f"the table has no column {other!r}. {hint}")
            if to_polars(table[other]).str.contains(FIGURE).any():
                raise TallyError(
                    f"the table has no column {other!r}, so its figures cannot be checked. Give "
                    f"it the name of one ({listed(values, 30)}), add it to the job, or remove it."
                )
            console.say(f"{path}: the table has no column {other!r}, so it is not checked.")
        if names == keys:
            raise TallyError(f"has no value to check. {nearest('', values)}")
    except TallyError as error:
        raise TallyError(f"expect: {path}: {error}") from None
    return Expected({name: to_polars(table[name]) for name in names}, table.commas_may_be_decimal)
