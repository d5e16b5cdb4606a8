"""Finds the `time.format` that some values need, and the `from_path` of a date in some paths."""

import re
from collections import defaultdict
from typing import NamedTuple

from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.time_patterns import fitting_patterns, reads_all

ONE_MEANING = ("iso", "%d/%b/%Y:%H:%M:%S %z", "%d-%b-%y", "%a, %d %b %Y %H:%M:%S %z")
NAMES_A_TIME = r"(?i)time|date|day|(^|[\W_])(ts|at)$"
# Plain digits are a time only under such a name.
BY_DIGITS = {8: "%Y%m%d", 10: "unix", 13: "unix_ms", 16: "unix_us"}
DATES_IN_PATHS = {
    r"\d{4}-\d\d-\d\d": ["iso"],
    r"\d{8}": ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    r"\d\d-\d\d-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d\.\d\d\.\d{4}": ["%d.%m.%Y", "%m.%d.%Y"],
    r"\d\d_\d\d_\d{4}": ["%d_%m_%Y", "%m_%d_%Y"],
    r"\d{4}_\d\d_\d\d": ["%Y_%m_%d"],
    r"\d{4}/\d\d/\d\d": ["iso"],
}

Choices = list[list[str]]  # each is a list of patterns that reads all the values


class Dated(NamedTuple):
    regex: str
    values: set[str]
    choices: Choices


def patterns_of(column: str, values: set[str]) -> Choices:
    """Return the ways to read the values as times: none, one, or two if day and month may swap."""
    by_shape = defaultdict[str, list[str]](list)
    for value in sorted(each for each in values if each.lower() not in NO_VALUE):
        if not re.search(r"\d", value):
            return []
        by_shape[re.sub(r"[A-Za-z]+", "a", re.sub(r"\d\d?", "0", value))].append(value)
    by_order: dict[str, list[str]] = {"%d": [], "%m": []}
    for alike in by_shape.values():
        digits = BY_DIGITS.get(len(alike[0]) * alike[0].isdecimal())
        plain = [digits] * bool(re.search(NAMES_A_TIME, column)) if digits else ONE_MEANING
        sure = next((each for each in plain if reads_all(alike, each)), None)
        fitting = {each[:2]: each for each in fitting_patterns(alike)}
        by_order = {
            first: [*patterns, found]
            for first, patterns in by_order.items()
            if (found := sure or fitting.get(first))
        }
        if not by_order:
            return []
    choices = {tuple(dict.fromkeys(each)): None for each in by_order.values() if each}
    return list(map(list, choices))


def date_in_paths(paths: list[str], name: str) -> Dated | None:
    """Find a date that differs among the paths, in their file names or else in their folders."""
    for ending in ("[^/]*$", ""):
        for shape, patterns in DATES_IN_PATHS.items():
            regex = f"(?P<{name}>{shape}){ending}"
            values = {found[1] if (found := re.search(regex, path)) else "none" for path in paths}
            fitting = [[each] for each in patterns if reads_all(list(values), each)]
            if fitting and len(values) > 1:
                return Dated(regex, values, fitting)
    return None
