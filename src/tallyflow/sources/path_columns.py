"""Derives columns from a file's path: `file`, `key=value` folders and the groups of `from_path`."""

import re
from urllib.parse import unquote

from tallyflow.config.base import normalize_name
from tallyflow.wording import printable

LINE_NUMBER = "line_number"  # listed here with no value, since each row has its own
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def path_columns(path: str, from_path: str | None) -> dict[str, str | None]:
    """Return the columns by normalised name. The groups are None if `from_path` does not match."""
    path = printable(path)
    columns: dict[str, str | None] = {"file": path, LINE_NUMBER: ""}
    for key, value in re.findall(r"([^/=]+)=([^/]*)/", path) if "=" in path else ():
        plain = unquote(value, errors="backslashreplace")
        columns[normalize_name(unquote(key))] = "" if value == NO_PARTITION else plain
    if from_path:
        match = re.search(from_path, path)
        groups = match.groupdict("") if match else dict.fromkeys(re.compile(from_path).groupindex)
        columns |= {normalize_name(name): value for name, value in groups.items()}
    return columns


def partition_of(path: str, from_path: str | None) -> tuple[tuple[str, str | None], ...]:
    """Return the values that a file's folders and `from_path` give to all its rows."""
    if not from_path and "=" not in path:
        return ()
    columns = path_columns(path, from_path)
    is_the_path = columns["file"] == printable(path)
    del columns[LINE_NUMBER]
    return tuple(sorted(item for item in columns.items() if item[0] != "file" or not is_the_path))
