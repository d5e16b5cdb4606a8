"""Exact numbers from text as people write it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tallyflow.errors import TallyError, shorten

DIGITS = 38
PLAIN = r"^(?:-?[0-9]+(?:\.[0-9]+)?)?$"
SPACES = " \u00a0\u202f\u2009"
APOSTROPHES = "'\u2019"


class Numbers(NamedTuple):
    values: pl.Series  # Decimal; null where the cell is empty or bad
    places: pl.Series  # the decimals that each value was written with
    bad: pl.Series | None = None


def too_precise(column: str, detail: str = "") -> TallyError:
    return TallyError(
        f"{column}{detail} needs more than {DIGITS} digits, before and after the decimal mark "
        "together, which is the limit of exact arithmetic. Round the column with derive."
    )


def scale_of(values: pl.Series) -> int:
    assert isinstance(values.dtype, pl.Decimal)
    return values.dtype.scale


class NumberReader:
    """Reads one column of one file, and refuses to guess which mark is the decimal one."""

    def __init__(
        self, column: str, decimal: str | None, thousands: str | None, commas_likely: bool
    ) -> None:
        self.column, self.decimal, self.thousands = column, decimal, thousands
        self.commas_likely = commas_likely and not decimal
        self.example_by_mark: dict[str, str] = {}

    def read(self, text: pl.Series) -> Numbers:
        if len(text) and text[0].isdecimal():
            whole = text.cast(pl.Int64, strict=False)
            if not whole.has_nulls():
                no_places = pl.Series(np.zeros(len(text), np.int32))
                return Numbers(whole.cast(pl.Decimal(DIGITS, 0)), no_places)
        if self.decimal != "," and not self.commas_likely and text.str.contains(PLAIN).all():
            places = _decimals(text)
            if len(text) and places.max():
                self._note(".", text[places.arg_max() or 0])
            return Numbers(self._cast(text, places), places)
        text = text.str.strip_chars().str.replace("\u2212", "-", literal=True)
        if text.str.contains("[)-]$").any():  # as accountants write a negative amount
            text = text.str.replace(r"^(?:\((.+)\)|(.+)-)$", "-$1$2")
        plain = self._normalised(text)
        parts = plain.str.splitn("e", 2).struct.unnest()
        exponent = parts.to_series(1).cast(pl.Int32).fill_null(0)
        places = (_decimals(parts.to_series(0)) - exponent).clip(0)
        return Numbers(self._cast(plain.fill_null(""), places), places, plain.is_null())

    def _normalised(self, text: pl.Series) -> pl.Series:
        """Each value with a decimal point and no grouping; null where it is no number."""
        never = pl.repeat(False, len(text), eager=True)
        point = text.str.contains(self._pattern(".")) if self.decimal != "," else never
        comma = text.str.contains(self._pattern(",")) if self.decimal != "." else never
        if not self.decimal:
            has_comma, has_point = (text.str.contains(mark, literal=True) for mark in ",.")
            two_ways = point & comma & (has_comma | (has_point & self.commas_likely))
            if two_ways.any():
                raise self._ambiguous(f"{text.filter(two_ways)[0]!r} can be read two ways")
            for mark, shows_it in ((".", point), (",", comma & ~point)):
                examples = text.filter(shows_it & (has_comma | has_point))
                if len(examples):
                    self._note(mark, examples[0])
        grouping = [*SPACES, *APOSTROPHES]
        as_point = text.str.replace_many(dict.fromkeys([*grouping, ","], "") | {"E": "e"})
        as_comma = text.str.replace_many(dict.fromkeys([*grouping, "."], "") | {"E": "e", ",": "."})
        return pl.select(pl.when(point).then(as_point).when(comma).then(as_comma)).to_series()

    def _pattern(self, decimal: str) -> str:
        other = "," if decimal == "." else "."
        by_setting = {None: [other, SPACES, APOSTROPHES], " ": [SPACES], "'": [APOSTROPHES]}
        groupings = by_setting.get(self.thousands, [other])
        wholes = ["[0-9]+", *(f"[1-9][0-9]{{0,2}}(?:[{each}][0-9]{{3}})+" for each in groupings)]
        if "," in groupings:
            wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
        number = f"(?:{'|'.join(wholes)})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
        return f"^(?:[+-]?(?:{number})(?:[eE][+-]?[0-9]{{1,4}})?)?$"

    def _note(self, mark: str, example: str) -> None:
        self.example_by_mark.setdefault(mark, example)
        if len(self.example_by_mark) > 1:
            both = " and ".join(repr(self.example_by_mark[each]) for each in ".,")
            raise self._ambiguous(f"{both} use different decimal marks")

    def _ambiguous(self, problem: str) -> TallyError:
        return TallyError(
            f'in column {self.column}, {problem}. Set the dataset\'s decimal: "." or "," '
            "(or thousands)."
        )

    def _cast(self, plain: pl.Series, places: pl.Series) -> pl.Series:
        scale = int(places.max() or 0)  # type: ignore[arg-type]
        if scale > DIGITS:
            raise too_precise(self.column, f" ({shorten(plain[places.arg_max() or 0])})")
        values = plain.cast(pl.Decimal(DIGITS, scale), strict=False)
        if values.has_nulls() and (lost := values.is_null() & (plain != "")).any():
            raise too_precise(self.column, f" ({shorten(plain.filter(lost)[0])})")
        return values


def _decimals(plain: pl.Series) -> pl.Series:
    after_point = plain.str.len_bytes() - plain.str.find(".", literal=True) - 1
    return after_point.fill_null(0).cast(pl.Int32)
