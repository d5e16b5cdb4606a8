"""Puts stored times into the buckets of a time zone."""

import numpy as np

from tallyflow.errors import TallyError
from tallyflow.values.zones import DAY, SECOND, Micros, instants_of, offsets_at

HOUR = 3600 * SECOND


def bucket_starts(
    times: Micros, period: str, zone: str, are_whole_hours: bool, repeated_hour: str | None
) -> Micros:
    """Return, for each time (see `values.times`), its bucket's start in microseconds, or its hour of day."""
    micros, unzoned = times // 2, times % 2 == 1
    first, second = instants_of(micros, zone)
    if period == "hour" and not repeated_hour and len(twice := micros[unzoned & (first != second)]):
        shown = str(twice.astype("datetime64[us]").astype("datetime64[m]")[0]).replace("T", " ")
        raise TallyError(
            f"the time {shown} has no offset and came twice in {zone}. "
            "Set the dataset's time.repeated_hour to first or second."
        )
    instants = np.where(unzoned, second if repeated_hour == "second" else first, micros)
    clocks = instants + offsets_at(instants, zone)
    if period == "hour_of_day":
        return clocks % DAY // HOUR
    if period == "hour":
        # Subtracting the minutes, unlike flooring, is well defined in the repeated hour.
        return instants if are_whole_hours else instants - clocks % HOUR
    days = clocks // DAY
    if period == "week":
        days -= (days + 3) % 7  # 1970 began on a Thursday
    elif period == "month":
        months = days.astype("datetime64[D]").astype("datetime64[M]")
        days = months.astype("datetime64[D]").astype(np.int64)
    return instants_of(days * DAY, zone)[0]
