"""Reads the schema types date, datetime and time. A value is an integer, as `values.times` describes."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np

from tallyflow.config.table_schema import SchemaField
from tallyflow.kernels.codes import PADDING, UNUSUAL_TIME, Integers, Mask
from tallyflow.kernels.keys import integers_as_key, integers_of_key
from tallyflow.kernels.text import Text
from tallyflow.values.schema_types.base import Comparison, FieldType, Values, each_once
from tallyflow.values.times import parse_iso_times
from tallyflow.values.zones import EPOCH, micros_of

DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)?"
DEFAULTS = {"date": DATE, "time": CLOCK, "datetime": f"{DATE}[T ]{CLOCK}"}
SOME_DAY = "1970-01-01T00:00:00"  # which a time of day is put on
PLACES = {"%Y": (0, 4), "%m": (5, 2), "%d": (8, 2), "%H": (11, 2), "%M": (14, 2), "%S": (17, 2)}
PARTS = {"date": {"%Y", "%m", "%d"}, "time": {"%H", "%M", "%S"}, "datetime": set(PLACES)}
OUTLINES = {"date": DATE, "time": "[0-9]{2}:.*", "datetime": f"{DATE}[T ].*"}


@dataclass
class TimeValues(Values):
    """Holds the cells of a date, datetime or time field as integers."""

    valid: Mask
    times: Integers

    def keys(self) -> Text:
        return integers_as_key(self.times)

    def compared(self, comparison: Comparison, bound: Values) -> Mask:
        """Compare each time with `bound`. A time without an offset is taken for UTC."""
        assert isinstance(bound, TimeValues)
        holds: Mask = comparison(self.times >> 1, bound.times[0] >> 1)
        return holds


class TimeType(FieldType):
    """Reads dates, datetimes or times in the field's format."""

    def __init__(self, field: SchemaField) -> None:
        super().__init__(field)
        self.format = field.format.removeprefix("fmt:")
        self.parse = lru_cache(maxsize=1 << 17)(lambda cell: self._parse(cell, self.format))
        pattern = "%H:%M:%S" if (field.type, self.format) == ("time", "default") else self.format
        self.pieces = re.findall("(?s)%.|.", pattern)
        directives = [piece for piece in self.pieces if piece.startswith("%")]
        known = set(directives) <= PARTS[field.type] and len(set(directives)) == len(directives)
        whole_date = field.type == "time" or PARTS["date"] <= set(directives)
        self.is_fixed = bool(directives) and known and whole_date and pattern.isascii()
        outline = "".join(map(_outline_of, self.pieces))
        if self.format in ("default", "any"):
            outline = OUTLINES[field.type] if self.format == "default" else ".*"
        self.outline = re.compile(outline, re.IGNORECASE | re.DOTALL)

    def read(self, cells: Text) -> TimeValues:
        times = np.full(len(cells), UNUSUAL_TIME)
        if self.is_fixed or self.format == "default":
            iso, usable = (
                self._rearranged(cells) if self.is_fixed else (cells, self._is_whole(cells))
            )
            times, _ = parse_iso_times(iso)
            times[~usable] = UNUSUAL_TIME
        if len(rows := np.flatnonzero(times == UNUSUAL_TIME)):
            parsed, indexes = each_once(cells[rows], self.parse)
            times[rows] = np.array(parsed)[indexes]
        return TimeValues(times != UNUSUAL_TIME, times)

    def may_read(self, cell: str) -> bool:
        return self.outline.fullmatch(cell) is not None

    def read_stated(self, texts: list[str]) -> Values:
        times = np.array([self.parse(text) for text in texts], np.int64)
        for n in np.flatnonzero(times == UNUSUAL_TIME):
            times[n] = self._parse(texts[n], "default")
        return TimeValues(times != UNUSUAL_TIME, times)

    def shown(self, key: Text) -> list[str]:
        return list(map(self.spelt, integers_of_key(key).tolist()))

    def spelt(self, time: int) -> str:
        """Return a value in ISO 8601, with only the parts that the field's type has."""
        moment = np.datetime64(time >> 1, "us")
        day, _, clock = str(moment).removesuffix(".000000").partition("T")
        clock += "" if time & 1 else "+00:00"
        return {"date": day, "time": clock}.get(self.field.type, f"{day}T{clock}")

    def _is_whole(self, cells: Text) -> Mask:
        """Tell which cells have every part, since the kernel also reads a time without seconds."""
        if self.field.type == "date":
            return np.equal(cells.lengths(), len("2024-01-26"))
        has_seconds: Mask = (cells.lengths() >= len(SOME_DAY)) & (
            cells.data[cells.starts + 16] == ord(":")
        )
        return has_seconds

    def _rearranged(self, cells: Text) -> tuple[Text, Mask]:
        """Put the cells' parts in ISO order, where all have their full width."""
        data = np.empty(len(cells) * len(SOME_DAY) + PADDING, np.uint8)
        iso, at = data[:-PADDING].reshape(-1, len(SOME_DAY)), 0
        iso[:], usable = list(SOME_DAY.encode()), np.ones(len(cells), np.bool_)
        for piece in self.pieces:
            start, width = PLACES.get(piece, (0, 1))
            for place in range(start, start + width):
                written, at = cells.data.take(cells.starts + at, mode="clip"), at + 1
                if piece in PLACES:
                    iso[:, place] = written
                else:
                    usable &= written == ord(piece)
        edges = np.arange(len(cells) + 1, dtype=np.uint32) * len(SOME_DAY)
        return Text(data, edges[:-1], edges[1:]), usable & (cells.lengths() == at)

    def _parse(self, cell: str, pattern: str) -> int:
        kind, some_day = self.field.type, EPOCH.replace(tzinfo=None)
        try:
            if pattern == "default":
                if not re.fullmatch(DEFAULTS[kind], cell):
                    return UNUSUAL_TIME
                moment = datetime.fromisoformat(f"1970-01-01T{cell}" if kind == "time" else cell)
            elif pattern == "any":
                from dateutil.parser import parse

                moment = parse(cell, default=some_day, tzinfos=_stated_offset)
            else:
                moment = datetime.strptime(cell, pattern)
            if kind == "date":
                moment = datetime.combine(moment.date(), some_day.time())
            elif kind == "time":
                moment = datetime.combine(some_day.date(), moment.timetz())
            return 2 * micros_of(moment) + (moment.tzinfo is None)
        except (ValueError, OverflowError, re.error):
            return UNUSUAL_TIME


def _outline_of(piece: str) -> str:
    """Return a regex for at least all that `strptime` takes for a directive or a character."""
    if piece == "%Y":
        return r"\d{4}"
    if piece in PLACES:
        return r" ?\d\d?"
    if piece.startswith("%"):
        return ".*"
    return r"\s*" if piece.isspace() else re.escape(piece)


def _stated_offset(name: str | None, offset: int | None) -> int | None:
    """Return only the offset that a time states, since dateutil would read a zone's name by the local zone."""
    return offset
