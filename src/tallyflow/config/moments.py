"""Dates and times as a config writes them."""

import re
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from tallyflow.config.base import mistake
from tallyflow.errors import nearest

DATE = r"\d{4}-\d\d-\d\d"


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text().split())


@cache
def zone_rules(name: str) -> ZoneInfo:
    """Load a zone from the tzdata package. `ZoneInfo(name)` would prefer the machine's rules."""
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def is_moment(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return bool(re.match(DATE, text))


def nanos_of(moment: str) -> int:
    """Return the nanoseconds that it has beyond its microseconds, which `datetime` drops."""
    digits = re.search(r"[.,]\d{6}(\d{1,3})", moment)
    return int(digits[1].ljust(3, "0")) if digits else 0


def first_moment(text: str, zone: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return (
        moment.astimezone(zone_rules(zone))
        if moment.tzinfo
        else moment.replace(tzinfo=zone_rules(zone))
    )


def last_moment(text: str, zone: str) -> datetime:
    """Return the moment that the text names, or the end of the day for a bare date."""
    day = timedelta(days=1, microseconds=-1) if re.fullmatch(DATE, text) else timedelta()
    return first_moment(text, zone) + day


def _moment(text: str) -> str:
    if not is_moment(text):
        raise mistake(f"{text!r} is not a time. Write it as 2008-11-04 or 2008-11-04 23:00.")
    return text


def _zone(name: str) -> str:
    if name not in zone_names() or name == "Factory":  # tzdata's name for "not set"
        zones = sorted(zone_names() - {"Factory"})
        in_city = [
            zone for zone in zones if zone.lower().endswith("/" + name.lower().replace(" ", "_"))
        ]
        hint = f"Did you mean {in_city[0]!r}?" if in_city else nearest(name, zones)
        raise mistake(f"unknown time zone {name!r}. {hint}")
    return name


Moment = Annotated[str, AfterValidator(_moment)]
Zone = Annotated[str, AfterValidator(_zone)]
