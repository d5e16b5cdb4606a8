"""Spells the values of a sheet's cells as text."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import python_calamine as calamine

from tallyflow.formats.excel.markup import CellMeaning
from tallyflow.formats.excel.number_formats import Currency, Padding

INNER_LINE_END = "\v"  # stands for a line end within a cell, so that a line is a row
NO_STORED_VALUE = "#N/A"  # as a missing value, it changes no column's type
LARGEST_EXACT = 2**53


class Amount(NamedTuple):
    """Holds a number that its cell's format shows with a currency."""

    number: float
    currency: Currency


class Valueless:
    """Stands for a formula that has no stored value."""


class Covered:
    """Stands for a cell that is merged with the label to its left."""


def spellers(decimal_mark: str) -> dict[type, Callable[[Any], str]]:
    """Return the function that spells each type of cell."""
    return {
        str: _text,
        int: str,
        float: _number if decimal_mark == "." else lambda n: _number(n).replace(".", decimal_mark),
        Amount: lambda amount: _amount(amount, decimal_mark),
        bool: lambda truth: "TRUE" if truth else "FALSE",
        date: date.isoformat,
        datetime: lambda moment: moment.isoformat(" "),
        time: time.isoformat,
        timedelta: _duration,
        calamine.CellError: lambda error: error.value,
        Valueless: lambda _: NO_STORED_VALUE,
        Covered: lambda _: "",
    }


def formatted(value: Any, meaning: CellMeaning) -> Any:
    """Return a cell's value with the meaning that its number format gives it."""
    if isinstance(meaning, Currency | Padding) and type(value) not in (int, float):
        return value
    if isinstance(meaning, Currency):
        return Amount(value, meaning)
    if isinstance(meaning, Padding):
        digits = _number(value)
        return meaning.spell(int(digits)) if digits.isdecimal() else value
    if isinstance(meaning, datetime) and meaning.time() == time():
        return meaning.date()
    return meaning


def _text(cell: str) -> str:
    if "\n" in cell or "\r" in cell:
        return cell.replace("\r\n", "\n").replace("\r", "\n").replace("\n", INNER_LINE_END)
    return cell


def _number(number: float) -> str:
    """Return the 15 digits that Excel means, with an exponent only for extremes."""
    if number % 1 == 0 and abs(number) <= LARGEST_EXACT:
        return str(int(number))  # other programs write ids of 16 digits, which must stay apart
    spelt = f"{number:.15g}"
    return f"{Decimal(spelt):f}" if "e" in spelt and 1e-21 < abs(number) < 1e21 else spelt


def _amount(amount: Amount, decimal_mark: str) -> str:
    """Spell an amount as in $-5, since a table would guard -$5 as it does a formula."""
    digits, name = _number(amount.number).replace(".", decimal_mark), amount.currency.name
    return f"{name}{digits}" if amount.currency.is_sign else f"{digits} {name}"


def _duration(duration: timedelta) -> str:
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    minutes = (datetime.min + rest).time().isoformat().removeprefix("00")
    return f"{'-' if duration.days < 0 else ''}{hours:02}{minutes}"
