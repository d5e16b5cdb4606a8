"""Brings a column of both sides into one form, in which equal values are equal however they are spelt."""

import json
from dataclasses import replace
from typing import NamedTuple

from tallyflow.finish.placed_rows import PlacedColumn
from tallyflow.plan.sql.database import quoted_text
from tallyflow.plan.sql.text_readers import READ, TextCoercion
from tallyflow.values.cells import Notation
from tallyflow.values.types import CLOCKS, DIGITS, NARROW_DIGITS, NUMERIC, ColumnType

MOST_SUMMED_DIGITS = 28  # longer numbers are codes, and their sum might overflow
AMONG_TEXT = f"DECIMAL({DIGITS},{NARROW_DIGITS})"  # the type of a number in a column of text
A_CODE = r"^(0\d|\+)"


class SideSql(NamedTuple):
    """Holds the SQL of one side's column."""

    value: str  # what is compared
    text: str  # as it is written
    number: str = ""  # what is added up, in a column of numbers


class SharedColumn(NamedTuple):
    """Describes a column that both sides have."""

    name: str
    sql_type: str  # of the values
    forms: tuple[SideSql, SideSql]  # old and new
    places: int = 0  # of its sums


def shared_column(
    columns: tuple[PlacedColumn, PlacedColumn], notations: tuple[Notation, Notation], is_key: bool
) -> SharedColumn:
    old, new = columns
    joined = replace(old.type, date_patterns=()).join(replace(new.type, date_patterns=()))
    is_summed = not is_key and joined.digits + joined.places <= MOST_SUMMED_DIGITS
    filled = {column.sql_type for column in columns if not _is_blank(column)}
    has_one_type = len(filled) == 1 or not (joined.is_text or joined.kind in CLOCKS)
    if has_one_type:
        sql_type = filled.pop() if len(filled) == 1 else joined.sql
        is_summed = is_summed or (joined.kind == "float" and not is_key)
        forms = [_typed(own, sql_type, is_summed and joined.kind in NUMERIC) for own in columns]
        return SharedColumn(new.name, sql_type, (forms[0], forms[1]), joined.places)
    numeric = [column.type for column in columns if column.type.is_exact_number]
    if numeric and not is_key and _fits_among_text(numeric[0]):
        forms = list(map(_number_or_text, columns, notations))
        return SharedColumn(new.name, "VARCHAR", (forms[0], forms[1]), numeric[0].places)
    forms = [SideSql(column.text_sql, column.text_sql) for column in columns]
    return SharedColumn(new.name, "VARCHAR", (forms[0], forms[1]))


def _is_blank(column: PlacedColumn) -> bool:
    """Tell whether a column has no cell but marks such as NA."""
    return column.type.kind in ("empty", "marks")


def _typed(column: PlacedColumn, sql_type: str, is_summed: bool) -> SideSql:
    is_null = _is_blank(column) and sql_type != "VARCHAR"
    value = f"({'null' if is_null else column.value_sql})::{sql_type}"
    return SideSql(value, column.text_sql, value if is_summed else "")


def _fits_among_text(numbers: ColumnType) -> bool:
    return max(numbers.digits, numbers.places) < NARROW_DIGITS


def _number_or_text(column: PlacedColumn, notation: Notation) -> SideSql:
    """Return the form for a column of numbers that a stray cell has made text on one side."""
    text = column.text_sql
    if column.type.is_exact_number:
        number = f"({column.value_sql})::{AMONG_TEXT}"
        return SideSql(f"{number}::varchar", text, number)
    reading = quoted_text(json.dumps(TextCoercion(column.name, notation, "number", "UTC", None)))
    spelt = f"{READ}(if(regexp_matches({text}, '{A_CODE}'), '?', {text}), {reading})"
    number = f"try_cast({spelt} as {AMONG_TEXT})"
    return SideSql(f"if({spelt} is null, null, coalesce({number}::varchar, {text}))", text, number)
