"""Reads a job's `expect` as columns of text, under the names of the job's table."""

from pathlib import Path
from typing import NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.console import Console
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.small_table import read_small_table
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text
from tallyflow.wording import listed

# A number in any notation, perhaps with a sign, brackets or a currency.
FIGURE = r"^\W*([A-Z]{3})?\W*\d[\d\s.,'’]*([eE][+-]?\d+)?\W*([A-Z]{3})?\s*$"


class Expected(NamedTuple):
    """Holds the expected keys and values, as columns of text."""

    columns: dict[str, Text]
    commas_may_be_decimal: bool = False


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
            if are_figures(table[other]).any():
                raise TallyError(
                    f"the table has no column {other!r}, so its figures cannot be checked. Give "
                    f"it the name of one ({listed(values, 30)}), add it to the job, or remove it."
                )
            console.say(f"{path}: the table has no column {other!r}, so it is not checked.")
        if names == keys:
            raise TallyError(f"has no value to check. {nearest('', values)}")
    except TallyError as error:
        raise TallyError(f"expect: {path}: {error}") from None
    return Expected({name: table[name] for name in names}, table.commas_may_be_decimal)
