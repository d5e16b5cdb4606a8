"""Compiles expressions over one row into a query of one block, for the types that it has."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.expressions import ExpressionRewriter
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.plan.sql.readings import Readings, label_of
from tallyflow.plan.sql.scope import Reading, SqlType, TableColumn, column_of, type_of
from tallyflow.plan.sql.tree import Node, build
from tallyflow.values.cells import Notation
from tallyflow.values.types import DIGITS, NARROW_DIGITS, ColumnType, Kind, Side

BLOCK = "block"  # the table that a compiled query reads
SHORT_DIGITS = 9  # two such numbers multiply within one word

# A form in which a column reaches DuckDB: typed, as text, as the numbers of its different texts, read
# otherwise, or which cells resist that.
Form = Literal["value", "text", "code", "number", "time", "not number", "not time"]
# Answers a question about a column: `type`, `numbers`, `notation`, `nested`, `below` or `above`.
Ask = Callable[[str, str], Any]


class Check(NamedTuple):
    """A condition on rows whose value an expression could not read."""

    column: str
    reading: (
        Reading | None
    )  # what the rows are rejected for not holding; None if they are only counted
    condition: Node
    value: Node


class BlockColumn(TableColumn):
    def __init__(self, name: str, ask: Ask) -> None:
        self.name, self.ask = name, ask
        self.notation: Notation = Notation()  # unused, since the reader reads every form

    def node(self, form: Form) -> Node:
        return tree.column(f"{form}:{self.name.lower()}") | {"_input": (self.name, form)}

    def type(self) -> ColumnType:
        found: ColumnType = self.ask("type", self.name)
        return found

    def as_written(self) -> Node | None:
        return None if self.ask("computed", self.name) else self.node("text")

    def number_type(self) -> ColumnType:
        found: ColumnType = self.ask("numbers", self.name)
        return found

    def read_as(self, reading: Reading) -> tuple[Node, Node]:
        if reading == "number":
            self.number_type()  # the form's type is part of what was asked
            return self.node("number"), self.node("not number")
        value = self.node("time")
        return value, self.node("not time")

    def misleading_order(self, side: Side) -> ColumnType | None:
        found: ColumnType | None = self.ask(side, self.name)
        return found

    def most_digits(self) -> int | None:
        found = self.type()
        return found.digits + found.places if found.is_exact_number else None

    def is_nested(self) -> bool:
        return bool(self.ask("nested", self.name))


class RowChecks(Readings):
    """Keeps each condition apart, so that rows are rejected and counted whatever order DuckDB takes."""

    def __init__(self, notation: Notation) -> None:
        super().__init__(notation)
        self.checks: list[Check] = []

    def refuse(self, value: Node, operand: Node, unfit: Node, reading: Reading) -> Node:
        self._note(operand, unfit, reading)
        return value

    def count(self, value: Node, operand: Node, emptied: Node) -> Node:
        self._note(operand, emptied, None)
        return value

    def _note(self, operand: Node, condition: Node, reading: Reading | None) -> None:
        for guard in reversed(operand.get("_guards", ())):
            condition = build("case when guard then x end", guard=guard, x=condition)
        text = self.as_text(operand) if reading else operand
        self.checks.append(Check(label_of(operand), reading, condition, text))


class RowRewriter(ExpressionRewriter):
    def __init__(self, ask: Ask, notation: Notation, composes_accents: bool) -> None:
        self.checks = RowChecks(notation)
        super().__init__(self.checks)
        self.ask, self.composes_accents = ask, composes_accents

    def column(self, node: Node) -> Node:
        origin = BlockColumn(tree.column_name(node), self.ask)
        return origin.node("value") | {"_column": origin}

    def subquery(self, node: Node) -> Node:
        raise AssertionError("planning refuses a subquery here")

    def rewrite(self, node: Node) -> Node:
        if self.composes_accents and (literal := tree.string_of(node)):
            node = tree.text(unicodedata.normalize("NFC", literal))
        return super().rewrite(node)


@dataclass(frozen=True)
class BlockQuery:
    """SQL over the table `block`, with the forms of columns that it needs there."""

    sql: str
    inputs: dict[str, tuple[str, Form]]  # by their names in that table

    @classmethod
    def of(cls, query: Node) -> "BlockQuery":
        uses = (node for node in tree.all_nodes(query) if "_input" in node)
        inputs = {tree.column_name(node): node["_input"] for node in uses}
        return cls(tree.query_sql(tree.with_children(query, _in_its_own_type)), inputs)


def _in_its_own_type(node: Node) -> Node:
    """Cast the columns whose types Arrow lacks."""
    if (origin := column_of(node)) and "_input" in node:
        wanted = origin.type()
        if wanted.is_nested:
            return build(read_json_sql("x", wanted), x=node) | {"alias": node["alias"]}
        needs_cast = wanted.cast or wanted.sql == "HUGEINT"
        return tree.cast(node, wanted.sql) | {"alias": node["alias"]} if needs_cast else node
    return tree.with_children(node, _in_its_own_type)


def column_type_of(node: Node) -> ColumnType:
    """Return the type of a column that holds an expression's values."""
    return column_type_for(type_of(node))


def column_type_for(found: SqlType) -> ColumnType:
    if found.is_whole:
        digits = (
            NARROW_DIGITS
            if found.width <= SqlType("BIGINT").width and found.name != "UBIGINT"
            else DIGITS
        )
        return ColumnType("integer", digits=digits, plain=True)
    if found.is_decimal:
        return ColumnType("number", found.places, found.width - found.places, plain=True)
    kinds: dict[str, Kind] = {
        "DOUBLE": "float",
        "FLOAT": "float",
        "BOOLEAN": "boolean",
        "DATE": "date",
        "TIMESTAMP": "timestamp",
        "TIMESTAMP WITH TIME ZONE": "timestamptz",
        "TIMESTAMPTZ": "timestamptz",
    }
    if found.name in kinds:
        return ColumnType(kinds[found.name], plain=True)
    return ColumnType("text", cast="" if found.name in ("VARCHAR", '"NULL"') else found.name)


def with_usual_digits(found: ColumnType) -> ColumnType:
    """Return a type of one of few widths, so that most blocks share a compiled query."""
    if found.is_nested:
        return ColumnType("text", items=found.items, members=found.members)
    if not found.is_exact_number:
        return ColumnType(found.kind, doubt=found.doubt, cast=found.cast)
    width = next(
        n for n in (SHORT_DIGITS, NARROW_DIGITS, DIGITS) if found.digits + found.places <= n
    )
    return ColumnType(found.kind, found.places, width - found.places, found.doubt)
