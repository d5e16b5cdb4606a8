"""Reads from the name of a Wikimedia traffic file which hours it stands for."""

import os
import re
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, datetime

HOUR = 3600
DAY = 24 * HOUR
HOUR_STAMP = r"(?<!\d)(\d{4})(\d\d)(\d\d)[-_T](\d\d)(?:\d\d){0,2}(?!\d)"
DAY_STAMP = r"(?<!\d)(\d{4})(\d\d)(\d\d)(?!\d)"
MONTH_STAMP = r"(?<!\d)(20\d\d)(0[1-9]|1[0-2])(?!\d)"


def hours_in_name(path: str, hours_in_file: int, shift: int) -> tuple[int, int] | None:
    """Return the starts of the file's first and last hour, in Unix seconds."""
    if not hours_in_file:
        return None
    name = os.path.basename(path)
    for parts in re.findall(HOUR_STAMP if hours_in_file == 1 else DAY_STAMP, name):
        with suppress(ValueError):
            first = _seconds(*map(int, parts)) + shift
            return first, first + (hours_in_file - 1) * HOUR
    if hours_in_file > 1 and (stamp := re.search(MONTH_STAMP, name)):
        year, month = map(int, stamp.groups())
        first = _seconds(year, month, 1)
        return first, first + monthrange(year, month)[1] * DAY - HOUR
    return None


def stamp_in_name(path: str, hours_in_file: int) -> str:
    """Return the part of a file's name from its first stamp to its last, as they are written."""
    forms = {0: "(?!)", 1: HOUR_STAMP}.get(hours_in_file, f"{DAY_STAMP}|{MONTH_STAMP}")
    name = os.path.basename(path)
    stamps = list(re.finditer(forms, name))
    return name[stamps[0].start() : stamps[-1].end()] if stamps else ""


def is_month(first: int, last: int) -> bool:
    """Tell whether the hours from a name are those of a monthly file, which counts by UTC day."""
    return last - first >= DAY


def _seconds(year: int, month: int, day: int, hour: int = 0) -> int:
    return int(datetime(year, month, day, hour, tzinfo=UTC).timestamp())
