"""Reads a job's `expect` as columns of text, under the names of the job's table."""

from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.console import Console
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.small_table import SmallTable, read_small_table
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.plan.row_scans import named
from tallyflow.values.spelling import labels
from tallyflow.wording import listed

# A number in any notation, perhaps with a sign, brackets or a currency.
FIGURE = r"^\W*([A-Z]{3})?\W*\d[\d\s.,'’]*([eE][+-]?\d+)?\W*([A-Z]{3})?\s*$"
MOST_CONTROL_ROWS = 2_000_000


class Expected(NamedTuple):
    """Holds the expected keys and values, as columns of text."""

    columns: dict[str, Text]
    commas_may_be_decimal: bool = False


class ControlTable(NamedTuple):
    """Names the files of the job's table that an `expect` stands for."""

    name: str
    values: Path
    written: Path | None  # the same rows, as the files have them
    optional: list[str]  # columns from the paths, which the checked table need not have


def are_figures(cells: Text) -> Mask:
    """Return which cells hold a number, in any notation."""
    from tallyflow.values.regexes import has_match

    return has_match(cells, FIGURE)


def of_mapping(mapping: dict[str, str], keys: list[str], values: list[str]) -> Expected:
    """Read expected values that are written in the config."""
    if keys:
        columns = {keys[0]: list(mapping), values[0]: list(mapping.values())}
    else:
        for name in mapping:
            if name not in values:
                raise TallyError(f"expect: unknown column {name!r}. {nearest(name, values)}")
        columns = {name: [value] for name, value in mapping.items()} or {values[0]: []}
    return Expected({name: Text.of(cells) for name, cells in columns.items()})


def of_file(
    path: str, keys: list[str], values: list[str], encoding: str, root: Path, console: Console
) -> Expected:
    """Read expected values from a control file."""
    with named(f"expect: {path}"):
        table = read_small_table(Dataset(files=[path], encoding=encoding), root, keys)
        return _checked_columns(table, path, keys, values, console)


def of_table(
    control: ControlTable, ours: StoredTable, keys: list[str], values: list[str], console: Console
) -> Expected:
    """Read expected values from another job's table. What our table has as text is taken as written."""
    theirs, types = (
        StoredTable(control.values),
        {normalize_name(n): t for n, t in ours.types.items()},
    )
    with named(f"expect: {control.name}"):
        if theirs.rows > MOST_CONTROL_ROWS:
            raise TallyError(f"has over {MOST_CONTROL_ROWS:,} rows, the limit. Use kind: diff.")
        for key in keys:
            if normalize_name(key) not in map(normalize_name, theirs.types):
                raise TallyError(f"has no column {key!r}. {nearest(key, theirs.types)}")
        columns = {}
        for name in theirs.types:
            own_type = types.get(normalize_name(name))
            if own_type or name not in control.optional:
                written = control.written if own_type == pa.large_string() else None
                cells = (StoredTable(written) if written else theirs).read([name])[name]
                columns[name] = Text.of(map(str.strip, labels(name, cells)))
        return _checked_columns(SmallTable(columns, False), control.name, keys, values, console)


def _checked_columns(
    table: SmallTable, source: str, keys: list[str], values: list[str], console: Console
) -> Expected:
    """Return the keys and the values that the table has. Raise if it has figures that cannot be checked."""
    present = set(map(normalize_name, table.columns))
    names = keys + [name for name in values if normalize_name(name) in present]
    for other in (n for n in table.columns if normalize_name(n) not in map(normalize_name, names)):
        hint = nearest(other, [name for name in values if name not in names])
        if names == keys or hint.startswith("Did you"):
            raise TallyError(f"the table has no column {other!r}. {hint}")
        if are_figures(table[other]).any():
            raise TallyError(
                f"the table has no column {other!r}, so its figures cannot be checked. Give "
                f"it the name of one ({listed(values, 30)}), add it to the job, or remove it."
            )
        console.say(f"{source}: the table has no column {other!r}, so it is not checked.")
    if names == keys:
        raise TallyError(f"has no value to check. {nearest('', values)}")
    return Expected({name: table[name] for name in names}, table.commas_may_be_decimal)
