"""Tells when text resembles numbers or times, and would sort in another order than they do."""

import re
from dataclasses import dataclass, replace
from typing import Any

from tallyflow.errors import shorten
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.types import Side
from tallyflow.wording import setting

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
NUMBER_LIKE = r"^[(+\-]?\p{Sc}?\s?[.,]?[0-9][0-9.,'\s]*(?:[eE][+\-]?[0-9]+)?\s?\p{Sc}?[)\-]?$"
OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
CODE = rf"^[+-]?0[0-9]|^(?:{OCTET}\.){{3}}{OCTET}$"
PHONE_NUMBER = r"^\+(?:[0-9] ?){7,}$"
BARE_EXPONENT = "^[0-9]+[eE][0-9]+$"  # no number's type takes it, but someone may mean it as one
QUANTITY = r"^[+\-]?[0-9][0-9.,]*\s?(%|[\p{L}°]{1,4})$"
DATE_LIKE = (
    rf"(?i)^(?:[0-9]{{1,4}}[-/. ](?:[0-9]{{1,2}}|(?:{MONTHS})[a-z]*)[-/. ][0-9]{{1,4}}"
    rf"|(?:{MONTHS})[a-z]* [0-9]{{1,2}}, [0-9]{{4}})(?:[ T,:].*)?$"
)
CLOCK_LIKE = r"(?i)^-?[0-9]{1,9}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[ap]m)?$"
SORTING_AS_TEXT = r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:.]+Z?)?|[0-9]{2}:[0-9:.]+)$"
HANDFUL = 3
SHARE_OF_CODES = 0.1  # where as many numbers have a leading zero, all are codes


@dataclass(frozen=True)
class Resemblance:
    """Counts the cells of some text by what they look like."""

    cells: int = 0
    numbers: int = 0
    codes: int = 0  # those of the numbers that are like 01234
    quantities: int = 0  # numbers with a unit
    times: int = 0  # dates, ambiguous ones too, and clock times
    # Each of these has the first few, which is enough to tell that there are too many.
    units: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()  # the different cells that are none of those
    shapes: tuple[str, ...] = ()  # one that all values share makes them sort as text
    stray: str = ""  # a cell that keeps the text from being numbers or times
    dates: tuple[str, ...] = ()  # one of each shape, from which their patterns are found

    def join(self, other: "Resemblance") -> "Resemblance":
        def joined(one: Any, another: Any) -> Any:
            if isinstance(one, tuple):
                return _first_few([*one, *another])
            return max(one, another) if isinstance(one, str) else one + another

        return Resemblance(*map(joined, vars(self).values(), vars(other).values()))

    def beside(self, literals: tuple[str, ...]) -> "Resemblance":
        """Return the resemblance with the shapes of the `literals` that its numbers are compared with."""
        numbers = filter(None, (re.fullmatch(r"([+-]?)(\d*)(?:\.\d*)?", text) for text in literals))
        shapes = ["mixed" if number[1] else f"{len(number[2])} digits" for number in numbers]
        is_of_numbers = self.numbers > self.times
        return replace(self, shapes=_first_few([*self.shapes, *shapes])) if is_of_numbers else self

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Resemblance":
        fields: list[Any] = [tuple(field) if isinstance(field, list) else field for field in stored]
        return cls(*fields)

    @property
    def resembles(self) -> str:
        """Return `numbers` or `times` if most cells look so, or all but a handful of marks do."""
        if self.codes and self.codes >= SHARE_OF_CODES * self.numbers:
            return ""
        numbers = self.numbers + (self.quantities if len(self.units) == 1 else 0)
        count, kind = max((numbers, "numbers"), (self.times, "times"))
        has_few_others = len(self.marks) <= HANDFUL and len(self.units) <= 1
        return kind if 2 * count > self.cells or (count and has_few_others) else ""

    def why_misleading(self, name: str, side: Side, other_stray: str = "") -> str:
        """Return a refusal if the order as text differs, at the end `side`, from the order of the values.

        `other_stray` is a cell outside these that makes their column text.
        """
        stray = self.stray or other_stray
        is_mixed = len(self.shapes) > 1 or "mixed" in self.shapes
        if not (self.resembles and (is_mixed or (self.marks and side == "above"))):
            return ""
        cure = f"{_as_missing(stray)}, or set {setting('types', {name: 'number'})}"
        if self.resembles == "times":
            cure = self._cure_for_times(name, stray)
        elif self.quantities > self.numbers:
            cure = f"derive the bare number, as in replace({name}, {self.units[0]!r}, '')::double"
        reason = f"is text because of {stray!r}" if stray else "is text in this query"
        if not stray:
            cure = f"cast it, as in cast({name} as {'timestamp' if self.times else 'double'})"
        return (
            f"{name} looks like {'dates' if self.resembles == 'times' else 'numbers'}, but {reason}, "
            f"and text has another order. To order by value, {cure}. To order it as text, set "
            f"{setting('types', {name: 'text'})}, or write cast({name} as varchar)."
        )

    def _cure_for_times(self, name: str, stray: str) -> str:
        from tallyflow.values.time_suggestions import as_types, pattern_choices

        choices = pattern_choices(self.dates)
        cures = [] if re.match(DATE_LIKE, stray) else [_as_missing(stray)]
        if choices and choices != [["iso"]]:
            cures.append(f"set {as_types(name, choices)}")
        return ", and ".join(cures) or "give its pattern in the dataset's `time.format` or `types`"


def _as_missing(stray: str) -> str:
    return f"set the dataset's {setting('missing', [stray])}"


def resemblance_of(cells: Any, counts: Any = None) -> Resemblance:
    """Return what an Arrow array of text resembles. `counts` says how often each cell occurs."""
    import polars as pl

    from tallyflow.values.time_suggestions import telling_dates

    table = pl.DataFrame({"cell": pl.Series(cells).str.strip_chars()})
    table = table.with_columns(count=1 if counts is None else pl.Series(counts))
    table = table.filter(pl.col("cell") != "").group_by("cell").sum()
    text, count = table["cell"], table["count"]
    is_time = text.str.contains(DATE_LIKE) | text.str.contains(CLOCK_LIKE)
    is_number = text.str.contains(NUMBER_LIKE) & ~is_time
    is_code = is_number & text.str.contains(CODE)
    if not text.filter(is_number).str.starts_with("-").any():  # or they are signed amounts
        is_code |= is_number & text.str.contains(PHONE_NUMBER)
    is_quantity = text.str.contains(QUANTITY)
    times, quantities = text.filter(is_time), text.filter(is_quantity)
    others = text.filter(~(is_time | is_number | is_quantity))

    widths = text.filter(is_number).str.extract(r"^([0-9]+)(?:\.[0-9]*)?$").str.len_bytes()
    widths.append(quantities.str.extract(r"^([0-9]+)(?:\.[0-9]*)?\s?[^0-9.,]+$").str.len_bytes())
    shapes = ["mixed" if width is None else f"{width} digits" for width in widths.unique()]
    gaps = times.filter(times.str.contains(DATE_LIKE)).str.slice(10, 1).unique()
    shapes += (f"time after {gap!r}" for gap in gaps if gap)
    # Marks such as "-" sort among the digits, or before them.
    if not times.str.contains(SORTING_AS_TEXT).all() or (others < pl.Series([":"])).any():
        shapes.append("mixed")
    words = others.filter(~others.str.to_lowercase().is_in(NO_VALUE))
    odd_times = times.filter(~times.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"))
    unlike_numbers = text.filter(is_code | text.str.contains(f"{PHONE_NUMBER}|{BARE_EXPONENT}"))
    strays = (words, unlike_numbers, quantities, odd_times)
    numbers, codes, with_units, moments = (
        int(count.filter(mask).sum()) for mask in (is_number, is_code, is_quantity, is_time)
    )
    return Resemblance(
        int(count.sum()),
        numbers,
        codes,
        with_units,
        moments,
        _first_few(quantities.str.extract(QUANTITY).unique().sort().head(HANDFUL + 1)),
        _first_few(shorten(mark, 40) for mark in others.bottom_k(HANDFUL + 1)),
        _first_few(shapes),
        next((shorten(str(cells.max()), 40) for cells in strays if len(cells)), ""),
        _first_few(telling_dates(times.filter(times.str.contains(DATE_LIKE)))),
    )


def _first_few(texts: Any) -> tuple[str, ...]:
    return tuple(sorted(set(texts))[: HANDFUL + 1])
