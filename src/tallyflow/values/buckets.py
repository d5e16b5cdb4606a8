"""Puts stored times into the buckets of a time zone."""

import numpy as np

from tallyflow.errors import TallyError
from tallyflow.values.zones import DAY, SECOND, Micros, instants_of, offsets_at

MINUTE, HOUR = 60 * SECOND, 3600 * SECOND
WITHIN_A_DAY = {"minute": MINUTE, "hour": HOUR}
CALENDAR_UNITS = {"month": "datetime64[M]", "year": "datetime64[Y]"}


def came_twice(clocks: Micros, zone: str) -> TallyError:
    """Return the error for clock readings that lie in a repeated hour."""
    shown = str(clocks.astype("datetime64[us]").astype("datetime64[m]")[0]).replace("T", " ")
    return TallyError(
        f"the time {shown} has no offset and came twice in {zone}. "
        "Set the dataset's `time.repeated_hour: first` or `time.repeated_hour: second`."
    )


def bucket_starts(
    times: Micros, period: str, zone: str, are_whole_hours: bool, repeated_hour: str | None
) -> Micros:
    """Return, for each time (see `values.times`), its bucket's start in microseconds, its hour of day or its weekday."""
    micros, unzoned = times // 2, times % 2 == 1
    first, second = instants_of(micros, zone)
    twice = micros[unzoned & (first != second)]
    if period in WITHIN_A_DAY and not repeated_hour and len(twice):
        raise came_twice(twice, zone)
    instants = np.where(unzoned, second if repeated_hour == "second" else first, micros)
    clocks = instants + offsets_at(instants, zone)
    if period == "hour_of_day":
        return clocks % DAY // HOUR
    if period in WITHIN_A_DAY:
        # Subtracting the rest, unlike flooring, is well defined in the repeated hour.
        return instants if are_whole_hours else instants - clocks % WITHIN_A_DAY[period]
    days = clocks // DAY
    since_monday = (days + 3) % 7  # 1970 began on a Thursday
    if period == "weekday":
        return since_monday + 1
    if period == "week":
        days -= since_monday
    elif period in CALENDAR_UNITS:
        starts = days.astype("datetime64[D]").astype(CALENDAR_UNITS[period])
        days = starts.astype("datetime64[D]").astype(np.int64)
    return instants_of(days * DAY, zone)[0]
