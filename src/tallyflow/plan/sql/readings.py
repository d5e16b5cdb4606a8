"""Gives an operand as text, as a number or as a time, as the reader would read its cells."""

import json
from abc import ABC, abstractmethod

from tallyflow.errors import TallyError
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.scope import Reading, SqlType, column_of, noted, type_of
from tallyflow.plan.sql.text_readers import READ_NUMBER, READ_TIME, UNFIT
from tallyflow.plan.sql.tree import Node, build
from tallyflow.values.cells import Notation
from tallyflow.values.types import Side

VARCHAR = SqlType("VARCHAR")
COMPARED_AS = "DECIMAL(38,12)"  # computed text, whose places no one has counted


class Readings(ABC):
    """A subclass says what becomes of a cell that does not fit."""

    def __init__(self, notation: Notation) -> None:
        self.notation = notation  # of computed text
        self.places_matter = False  # the result depends on how many places a column's type has

    @abstractmethod
    def refuse(self, value: Node, operand: Node, unfit: Node, reading: Reading) -> Node:
        """Return `value`, and see to it that rows of which `unfit` holds give no result."""

    @abstractmethod
    def count(self, value: Node, operand: Node, emptied: Node) -> Node:
        """Return `value`, and see to it that the rows of which `emptied` holds are counted."""

    def as_text(self, node: Node) -> Node:
        """Return a column as it is written, and any other number or time as its text."""
        origin = column_of(node)
        if origin and origin.is_nested():
            return node
        if origin and (written := self.written(node)):
            return noted(written, VARCHAR) | {
                "_guards": node.get("_guards", ()),
                "_written": origin,
            }
        if not type_of(node).is_scalar:
            return node
        self.note_use_of_places(node)
        return noted(tree.cast(node, "varchar"), VARCHAR)

    def written(self, node: Node) -> Node | None:
        origin = column_of(node)
        return origin.as_written() if origin else None

    def note_use_of_places(self, node: Node) -> None:
        if tree.number_of(node) is None and type_of(node).is_exact:
            self.places_matter = True

    def as_number(self, node: Node, compared: bool = False) -> Node:
        """Return the numbers in a column of text. Computed text is read only to be `compared`."""
        if not is_text(node):
            return node
        if origin := column_of(node):
            return self.cast(node, SqlType(origin.number_type().sql), "number")
        return self.cast(node, SqlType(COMPARED_AS), "number") if compared else node

    def as_time(self, node: Node, like: SqlType = SqlType("TIMESTAMP")) -> Node:  # noqa: B008
        if not is_text(node):
            return node
        is_zoned = like.name in ("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE")
        return self.cast(node, like if is_zoned else SqlType("TIMESTAMP"), "time")

    def cast(self, node: Node, target: SqlType, reading: Reading, lenient: bool = False) -> Node:
        """Return text as the type `target`. If `lenient`, what does not fit is NULL."""
        origin = column_of(node)
        value, unfit = (origin and origin.read_as(reading)) or self._read_in_sql(node, reading)
        converted = build(f"{'try_cast' if lenient else 'cast'}(x as {target.name})", x=value)
        if lenient:
            lost = build(
                "unfit or (x is not null and y is null)", unfit=unfit, x=value, y=converted
            )
            return noted(self.count(converted, node, lost), target)
        return noted(self.refuse(converted, node, unfit, reading), target)

    def _read_in_sql(self, node: Node, reading: Reading) -> tuple[Node, Node]:
        origin = column_of(node)
        notation = origin.notation if origin else self.notation
        if not origin and any(tree.string_of(each) == "." for each in tree.expressions_in(node)):
            notation = Notation(".")  # the expression writes the decimal point itself
        about = tree.text(json.dumps([label_of(node), notation]))
        read = build(f"{READ_NUMBER if reading == 'number' else READ_TIME}(x, y)", x=node, y=about)
        value = build(f"nullif(x, '{UNFIT}')", x=read)
        return value, build(f"x is not distinct from '{UNFIT}'", x=read)

    def require_true_order(self, node: Node, side: Side) -> None:
        """Refuse to order a column as text if its values are mostly numbers or dates in another order."""
        origin = column_of(node)
        if not origin or not is_text(node) or not (found := origin.misleading_order(side)):
            return
        name, order = origin.name, found.order
        cure = f"list it in the dataset's missing, or set types: {{{name}: number}}"
        if order.resembles == "dates":
            cure = (
                f"list it in the dataset's missing, or give its pattern in time.format or as "
                f'types: {{{name}: {{date: "%d/%m/%Y"}}}}'
            )
        raise TallyError(
            f"{name} looks like {order.resembles}, but is text because of {order.stray!r}, and "
            f"text has another order. To order by value, {cure}. To order it as text, set "
            f"types: {{{name}: text}}, or write cast({name} as varchar)."
        )


def is_text(node: Node) -> bool:
    """Tell whether the node is a column of text or computed text, and no literal."""
    return tree.string_of(node) is None and type_of(node).is_text


def label_of(node: Node) -> str:
    """Return how a message names an operand: by the first column in it."""
    origins = (column_of(each) or each.get("_written") for each in tree.expressions_in(node))
    return next((origin.name for origin in origins if origin), "a value")
