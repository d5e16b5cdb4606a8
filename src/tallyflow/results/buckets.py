"""Puts stored times into the buckets of a time zone, with pandas."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tallyflow.errors import TallyError


def bucket_starts(
    times: NDArray[np.int64], period: str, zone: str, hourly: bool, repeated_hour: str | None
) -> NDArray[np.int64]:
    """For each time (see reading.times), its bucket's start in microseconds, or its hour of day."""
    micros, unzoned = pd.to_datetime(times // 2, unit="us"), times % 2 == 1
    first = np.full(len(times), repeated_hour != "second")
    placed = micros.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    if period == "hour" and not repeated_hour:
        other = micros.tz_localize(zone, ambiguous=~first, nonexistent="shift_forward")
        if len(twice := micros[unzoned & (placed != other)]):
            raise TallyError(
                f"the time {twice[0]:%Y-%m-%d %H:%M} has no offset and came twice in {zone}. "
                "Set the dataset's time.repeated_hour to first or second."
            )
    instants = placed.tz_convert("UTC").where(unzoned, micros.tz_localize("UTC"))
    clock = instants.tz_convert(zone).tz_localize(None)
    if period == "hour_of_day":
        return np.asarray(clock.hour, np.int64)
    if period == "hour":
        # Subtracting the minutes, unlike flooring, is well defined in the repeated hour.
        return _micros(instants if hourly else instants - (clock - clock.floor("h")))
    days_back = {"day": 0 * clock.day, "week": clock.day_of_week, "month": clock.day - 1}[period]
    midnight = clock.normalize() - pd.to_timedelta(days_back, unit="D")
    earliest = np.ones(len(times), bool)
    return _micros(midnight.tz_localize(zone, ambiguous=earliest, nonexistent="shift_forward"))


def _micros(moments: pd.DatetimeIndex) -> NDArray[np.int64]:
    return moments.tz_convert(None).as_unit("us").to_numpy().view(np.int64)
