"""Gives the SQL that finishes a tally's measures, and says how they are typed and spelt."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from tallyflow.kernels.codes import Integers, Mask
from tallyflow.kernels.text import null_mask
from tallyflow.values.arrow_columns import stored_values
from tallyflow.values.buckets import came_twice
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import DIGITS, NARROW_DIGITS, Kind
from tallyflow.values.zones import DAY, instants_of, offsets_at

MEAN_PLACES = 12
CENTS = 2


@dataclass(frozen=True)
class ExactType:
    """Describes numbers with `places` decimals, none of which is larger than `bound`."""

    places: int
    bound: float

    def fits(self, digits: int) -> bool:
        return bool(self.bound * 10**self.places < 0.999 * 10**digits) and self.places < digits

    @property
    def stored(self) -> str:
        """Return the type in which DuckDB is quickest."""
        if not self.fits(NARROW_DIGITS):
            return f"DECIMAL({DIGITS},{self.places})"
        return f"DECIMAL({NARROW_DIGITS},{self.places})" if self.places else "BIGINT"

    @property
    def shown(self) -> str:
        """Return the SQL type that the numbers have in the job's table."""
        is_narrow = not self.places and self.bound < 9e18
        return "BIGINT" if is_narrow else f"DECIMAL({DIGITS},{self.places})"

    def of_mean(self) -> "ExactType":
        room = DIGITS - len(str(int(self.bound)))
        return ExactType(max(self.places, min(self.places + MEAN_PLACES, room)), self.bound)


def mean_sql(total: str, count: str, mean: ExactType) -> str:
    """Return the mean, rounded half to even. DuckDB divides only whole numbers exactly."""
    units = f"replace({total}::DECIMAL({DIGITS},{mean.places})::varchar, '.', '')::hugeint"
    count, size = f"nullif({count}, 0)", f"abs({units})"
    up = f"(2 * ({size} % {count}) + {size} // {count} % 2 > {count})::integer"
    unit = f"'{Decimal(1).scaleb(-mean.places):f}'::DECIMAL({DIGITS},{mean.places})"
    return f"(sign({total}) * ({size} // {count} + {up}))::DECIMAL({DIGITS},0) * {unit}"


def quantile_sql(value: str, percentile: Decimal) -> str:
    """Return the value at the nearest rank, given the count of rows `through` it, and their `total`."""
    part, whole = (percentile / 100).as_integer_ratio()
    return f"min({value}) filter (through * {whole} >= total * {part})"


def csv_text_sql(number: str, places: int, written_places: str) -> str:
    """Return a decimal without trailing zeros, except the cents of a key whose inputs had them."""
    text = f"{number}::varchar"
    if places == DIGITS:  # DuckDB then writes .5
        text = rf"regexp_replace({text}, '^(-?)\.', '\10.')"
    with_cents = f"length({text}) - {places} + least({written_places}, {CENTS})"
    return f"rtrim(left({text}, greatest(length(rtrim({text}, '0')), {with_cents})), '.')"


@dataclass(frozen=True)
class TimeExtreme:
    """Gives a `min` or a `max` in its column's own type. A time without an offset is in `zone`."""

    function: str
    kind: Kind
    zone: str
    repeated_hour: str | None  # None if the config must say which, where that matters

    def of(self, of_instants: pa.Array, of_clocks: pa.Array) -> pa.Array:
        (instants, has_instant), (clocks, has_clock) = _micros(of_instants), _micros(of_clocks)
        known = has_instant | has_clock

        def best(one: Integers, other: Integers) -> Integers:
            of_both = (np.minimum if self.function == "min" else np.maximum)(one, other)
            return np.where(has_instant, np.where(has_clock, of_both, one), other)

        if self.kind == "timestamptz":
            first, second = (best(instants, placed) for placed in instants_of(clocks, self.zone))
            if not self.repeated_hour and (first != second).any():
                raise came_twice(clocks[first != second], self.zone)
            micros = second if self.repeated_hour == "second" else first
            return fixed_array(pa.timestamp("us", self.zone), micros, known)
        micros = best(instants + offsets_at(instants, self.zone), clocks)
        if self.kind == "date":
            return fixed_array(pa.date32(), (micros // DAY).astype(np.int32), known)
        return fixed_array(pa.timestamp("us"), micros, known)


def _micros(array: pa.Array) -> tuple[Integers, Mask]:
    known = ~null_mask(array)
    return np.where(known, stored_values(array, np.int64), 0), known
