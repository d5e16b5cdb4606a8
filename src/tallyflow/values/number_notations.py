"""Respells numbers as people write them: grouped, padded, with a currency sign or an accountant's minus."""

from typing import NamedTuple

import polars as pl

from tallyflow.values.no_value import NO_VALUE

SPACES = " \u00a0\u202f\u2009"
APOSTROPHES = "'\u2019"
CURRENCY = rf"^(?<sign>[(+-]?)(?<before>\p{{Sc}})?[{SPACES}]?(?<rest>[^\p{{Sc}}]*?)[{SPACES}]?(?<after>\p{{Sc}})?(?<end>[)-]?)$"


class Respelt(NamedTuple):
    """Holds numbers in their plain spelling, with examples of the marks and currencies that they had."""

    plain: pl.Series  # with a decimal point and no grouping; null where it is no number
    missing: int
    two_ways: str | None  # the first value that either mark could be the decimal one of
    maybe_thousands: (
        str  # the first value such as 1.199, whose point was taken for the decimal mark
    )
    example_by_mark: dict[str, str]
    example_by_currency: dict[str, str]


def says_no_value(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(NO_VALUE)


def respell(
    written: pl.Series, decimal: str | None, thousands: str | None, commas: bool
) -> Respelt:
    """Spell numbers plainly. `commas` says that the file's separator makes a decimal comma likely."""
    text = written.str.strip_chars().str.replace("\u2212", "-", literal=True)
    missing = says_no_value(text)
    text, currencies = _without_currency(text.set(missing, ""))
    if text.str.contains("[)-]$").any():  # as accountants write a negative amount
        text = text.str.replace(r"^(?:\((.+)\)|(.+)-)$", "-$1$2")
    point, comma = (
        text.str.contains(_pattern(mark, thousands)) & (decimal in (None, mark)) for mark in ".,"
    )
    two_ways, maybe_thousands, by_mark = None, "", {}
    if not decimal:
        has_comma, has_point = (text.str.contains(mark, literal=True) for mark in ",.")
        two_ways = next(iter(text.filter(point & comma & (has_comma | (has_point & commas)))), None)
        maybe_thousands = next(iter(text.filter(point & comma & has_point)), "")
        for mark, shows_it in ((".", point), (",", comma & ~point)):
            if len(examples := text.filter(shows_it & (has_comma | has_point))):
                by_mark[mark] = examples[0]
    grouping = [*SPACES, *APOSTROPHES]
    as_point = text.str.replace_many(dict.fromkeys([*grouping, ","], ""))
    as_comma = text.str.replace_many(dict.fromkeys([*grouping, "."], "") | {",": "."})
    plain = pl.select(pl.when(point).then(as_point).when(comma).then(as_comma)).to_series()
    signed = pl.DataFrame({"sign": currencies, "cell": written}).filter(plain.is_not_null())
    by_currency = dict(signed.drop_nulls().unique("sign", keep="first").iter_rows())
    return Respelt(plain, int(missing.sum()), two_ways, maybe_thousands, by_mark, by_currency)


def _without_currency(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return `text` without a currency sign before or after its digits, and those signs."""
    if not text.str.contains(r"\p{Sc}").any():
        return text, text.clear(len(text))
    parts = text.str.extract_groups(CURRENCY).struct.unnest().with_columns(text=text)
    one = (pl.col("before").is_null() != pl.col("after").is_null()) & (pl.col("rest") != "")
    bare = pl.when(one).then(pl.concat_str("sign", "rest", "end")).otherwise("text")
    split = parts.select(bare=bare, sign=pl.when(one).then(pl.coalesce("before", "after")))
    return split["bare"], split["sign"]


def _pattern(decimal: str, thousands: str | None) -> str:
    other = "," if decimal == "." else "."
    by_setting = {None: [other, SPACES, APOSTROPHES], " ": [SPACES], "'": [APOSTROPHES]}
    groupings = by_setting.get(thousands, [other])
    wholes = ["[0-9]+", *(f"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+" for marks in groupings)]
    if "," in groupings:
        wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
    number = f"(?:{'|'.join(wholes)})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^(?:[+-]?(?:{number})(?:[eE][+-]?[0-9]{{1,4}})?)?$"
