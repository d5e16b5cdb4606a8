"""Gives an operand as text, as a number or as a time, as the reader would read its cells."""

import json
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import reduce
from typing import Literal, NamedTuple

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.flows import Change, ColumnSource, NestedPart, require_no_hidden_numbers
from tallyflow.plan.sql.operands import Operand, constant
from tallyflow.plan.sql.sql_types import TIMESTAMP, VARCHAR, SqlType, lossless_type, wide_decimal
from tallyflow.plan.sql.text_readers import TextCoercion
from tallyflow.values.cells import Notation
from tallyflow.values.types import ColumnType, Side

Wanted = Literal["number", "clock", "instant"]
COMPARED_PLACES = 12  # of computed text, whose places no one has counted


class TextOrder(NamedTuple):
    """Says that the text of some columns, and some literals, are put in one order."""

    columns: frozenset[ColumnSource]
    literals: tuple[str, ...]
    side: Side


class Coercions(ABC):
    """Converts operands between text and values.

    A subclass says how text is read, and what becomes of a cell that does not fit.
    """

    def __init__(self, notation: Notation, zone: str) -> None:
        self.notation, self.zone = notation, zone  # the notation is that of computed text
        self.places_matter = False  # the result depends on how many places a column's type has
        self.orders: set[TextOrder] = set()  # to be judged by those who see all the cells
        self.text_uses: set[frozenset[ColumnSource]] = set()  # of typed columns, cast to text

    @abstractmethod
    def read(self, text: Operand, target: SqlType, most_places: int | None = None) -> Operand:
        """Return text as the type `target`, and see to it that a row which does not fit gives no result."""

    @abstractmethod
    def try_read(self, text: Operand, target: SqlType) -> Operand:
        """Return text as the type `target`, or NULL where it does not fit, and count the misfits."""

    @abstractmethod
    def try_cast(self, operand: Operand, target: SqlType) -> Operand:
        """Return DuckDB's own try_cast, and count the cells that it empties."""

    @abstractmethod
    def note_text_join(self, text: Operand, value: Operand) -> None:
        """Note that text is compared with the written cells of a typed column."""

    def reading(self, text: Operand, target: SqlType, most_places: int | None = None) -> Operand:
        """Return the argument that tells a text reader how to read the operand."""
        notations = {origin.notation for origin in text.flow.origins}
        notation = notations.pop() if len(notations) == 1 else self.notation
        writes_its_point = any(tree.string_of(node) == "." for node in tree.all_nodes(text.node))
        if text.flow.change == Change.EDITED and writes_its_point:
            notation = Notation(".")
        label, form = text.label or "a value", "duration" if target.is_clock else wanted(target)
        reading = TextCoercion(label, notation, form, self.zone, most_places, target.in_nanos)
        return constant(tree.text(json.dumps(reading)))

    def as_text(self, operand: Operand) -> Operand:
        """Return a column as it is written, and any other number or time as its text."""
        if operand.written:
            return replace(operand, node=operand.written, typing=VARCHAR, written=None)
        if operand.flow.is_column and not operand.type.is_text:
            self.text_uses.add(operand.flow.origins)
        if not operand.type.is_scalar:
            return operand
        self.note_use_of_places(operand)
        flow = operand.flow.changed(Change.KEPT)
        return replace(operand.cast(VARCHAR), typing=VARCHAR, flow=flow, guards=operand.guards)

    def as_number(self, operand: Operand, is_compared: bool = False) -> Operand:
        """Return the numbers in a column of text. Computed text is read only if it `is_compared`."""
        if not operand.is_text:
            return operand
        origins = operand.flow.origins
        has_one_notation = len({origin.notation for origin in origins}) == 1
        if has_one_notation and operand.flow.change < Change.EDITED:
            numbers = reduce(ColumnType.join, (origin.number_type() for origin in origins))
            most_places = numbers.places if numbers.is_exact_number else None
            return self.read(operand, SqlType(numbers.sql), most_places)
        return self.read(operand, wide_decimal(COMPARED_PLACES)) if is_compared else operand

    def as_time(self, operand: Operand, like: SqlType = TIMESTAMP) -> Operand:
        if not operand.is_text:
            return operand
        is_zoned = like.is_zoned or any(origin.has_offsets() for origin in operand.flow.origins)
        return self.read(operand, SqlType("TIMESTAMPTZ") if is_zoned else TIMESTAMP)

    def note_use_of_places(self, operand: Operand) -> None:
        """Note that the result depends on the operand's decimal places, if it is an exact number."""
        if not operand.is_constant and operand.type.is_exact:
            self.places_matter = True

    def require_true_order(self, side: Side, *operands: Operand) -> None:
        """Note that the operands are sorted as text, to be refused if they resemble numbers or times."""
        columns = set[ColumnSource]()
        for operand in operands:
            is_of_several = not operand.type.name  # as COLUMNS(*) is
            require_no_hidden_numbers(operand.flow)
            for origin in operand.flow.origins:
                if isinstance(origin, NestedPart):
                    continue
                if operand.type.is_text or (is_of_several and origin.type().is_text):
                    self.orders.add(TextOrder(frozenset([origin]), (), side))
                    columns.update([origin] if operand.type.is_text else ())
        if columns:
            literals = tuple(operand.string for operand in operands if operand.string)
            self.orders.add(TextOrder(frozenset(columns), literals, side))


def wanted(target: SqlType) -> Wanted:
    """Return the form in which text must be read to give the type `target`."""
    return "number" if target.is_number else "instant" if target.is_zoned else "clock"


def with_all_places(operands: list[Operand]) -> list[Operand]:
    """Return values that must share a type, cast to it where they would lose places."""
    common = lossless_type([operand.type for operand in operands])
    if not common or len({operand.type for operand in operands}) == 1:
        return operands
    return [operand.cast(common) for operand in operands]
