"""Reads a column of a lookup table by the lookup's own `decimal` and `types`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallyflow.config.column_types import TypeName
from tallyflow.errors import TallyError, shorten
from tallyflow.kernels.codes import NO_TIME, Mask
from tallyflow.kernels.text import Text
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.resemblance import resemblance_of
from tallyflow.values.types import CLOCKS, DECLARED_TEXT, NUMERIC, TEMPORAL, ColumnType


class TypedCells(NamedTuple):
    """Holds a lookup's column as text, with its type."""

    text: Text
    type: ColumnType


def typed_cells(
    name: str, text: Text, kind: TypeName | None, notation: Notation, has_own_mark: bool
) -> TypedCells:
    """Return the column, normalized wherever the dataset's notation would misread it."""
    if kind == "text":
        return TypedCells(text, DECLARED_TEXT)
    cells = Cells.of(text, name, notation)
    column_type = _declared_type(cells, kind) if kind else inference.type_of(cells)
    if column_type.kind in TEMPORAL and notation.patterns:
        return TypedCells(_in_iso(cells, column_type), column_type)
    if has_own_mark and (
        column_type.kind in NUMERIC or resemblance_of(text.to_arrow()).resembles == "numbers"
    ):
        normalized = _with_decimal_point(cells) if notation.decimal == "," else text
        return TypedCells(normalized, replace(column_type, plain=True))
    return TypedCells(text, column_type)


def _declared_type(cells: Cells, kind: TypeName) -> ColumnType:
    if kind == "boolean":
        _refuse(cells, cells.truths()[2], "is neither true nor false")
    elif kind in CLOCKS:
        _refuse(cells, cells.clock_misfits(kind), f"is not a {kind}")
    elif kind in TEMPORAL:
        _refuse(cells, cells.times().bad, f"is not {' or '.join(cells.patterns) or 'an ISO date'}")
    else:
        column, unfit = cells.numbers()
        _refuse(cells, unfit, "is not a number")
        if kind == "integer":
            has_fraction = column.numbers.without_trailing_zeros().places > 0
            _refuse(cells, has_fraction, "is not a whole number")
    return inference.declared_type(cells, kind)


def _refuse(cells: Cells, unfit: Mask | None, problem: str) -> None:
    if unfit is not None and unfit.any():
        value = shorten(cells.text().shown(int(unfit.argmax())), 40)
        raise TallyError(
            f"{cells.reader.column} {value!r} {problem}. Mend the file, or the lookup's types."
        )


def _with_decimal_point(cells: Cells) -> Text:
    """Return the cells with a point for the decimal comma of each number, and no points besides."""
    import pyarrow.compute as pc

    text, unfit = cells.text(), cells.numbers()[1]
    rows = np.arange(len(text)) if unfit is None else np.flatnonzero(~unfit)
    numbers = pc.replace_substring(pc.replace_substring(text[rows].to_arrow(), ".", ""), ",", ".")
    return text.replaced(rows, Text.from_arrow(numbers))


def _in_iso(cells: Cells, column_type: ColumnType) -> Text:
    def spelt(time: int) -> str:
        if time == NO_TIME:
            return ""
        day, clock = str(np.datetime64(time >> 1, "us")).removesuffix(".000000").split("T")
        if column_type.kind == "date":
            return day
        return f"{day}T{clock}" if time & 1 else f"{day}T{clock}Z"

    times, places = np.unique(cells.times().values, return_inverse=True)
    return Text.of(map(spelt, times.tolist()))[places]
