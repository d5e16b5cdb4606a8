"""Names the `key=value` folders of an export, so that Spark, DuckDB and Arrow read each value back."""

import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallyflow.errors import TallyError, shorten
from tallyflow.sources.path_columns import NO_PARTITION
from tallyflow.values.typed_arrays import fixed_array

MOST_FOLDERS = 100_000
LONGEST_NAME = 255  # bytes, in Linux's file systems
# Letters beyond ASCII stay as they are, since Spark unescapes each byte as one letter.
UNSAFE = re.compile(r"[^A-Za-z0-9._\-\x80-\U0010ffff]")
# Text that a reader would take for a number, or for no value.
MISREAD = re.compile(rf"(?i)-?[0-9.]+(e-?[0-9]+)?[df]?|-?infinity|nan|null|{NO_PARTITION}")


def folder_of(names: list[str], values: tuple[object, ...]) -> str:
    """Return the path of a partition, with a slash at its end; nothing for a table without any."""
    return "".join(f"{_level(name, value)}/" for name, value in zip(names, values, strict=True))


def _level(name: str, value: object) -> str:
    if value is None or value == "":
        spelt = NO_PARTITION
    elif isinstance(value, str):
        spelt = _escaped(value, also_first=bool(MISREAD.fullmatch(value)))
    else:
        spelt = _escaped(f"{value:f}" if isinstance(value, Decimal) else str(value))
        spelt = spelt.lower() if isinstance(value, bool) else spelt
    level = f"{name}={spelt}"
    if len(level.encode()) > LONGEST_NAME:
        raise TallyError(
            f"partition_by: {name} {shorten(str(value), 40)!r} is too long for a folder's name. "
            "Derive a shorter column, and partition by that."
        )
    return level


def _escaped(text: str, also_first: bool = False) -> str:
    if also_first:
        return f"%{ord(text[0]):02X}{_escaped(text[1:])}"
    return UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", text)


def partitions(table: pa.Table, names: list[str]) -> Iterator[tuple[str, pa.Table]]:
    """Yield each partition's path and rows. They keep their order, and lose the partition's columns."""
    groups: np.ndarray = np.zeros(len(table), np.int64)
    for name in names:
        coded = pc.dictionary_encode(table[name].combine_chunks(), "encode")
        groups = groups * len(coded.dictionary) + np.from_dlpack(coded.indices)
        if name != names[0]:
            groups = np.unique(groups, return_inverse=True)[1]
    counts = np.bincount(groups)
    order = np.argsort(groups.astype(np.min_scalar_type(len(counts))), kind="stable")
    rest, starts = table.drop_columns(names), np.cumsum(counts) - counts
    for start, count in zip(starts.tolist(), counts.tolist(), strict=True):
        rows = order[start : start + count]
        values = tuple(table[name][int(rows[0])].as_py() for name in names)
        is_a_run = rows[-1] - rows[0] + 1 == count
        own = (
            rest.slice(int(rows[0]), count)
            if is_a_run
            else rest.take(fixed_array(pa.int64(), rows))
        )
        yield folder_of(names, values), own
