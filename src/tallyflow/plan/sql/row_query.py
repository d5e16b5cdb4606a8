"""Compiles expressions over one row into a query of one block, for the types that it has."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.coercions import Coercions, wanted
from tallyflow.plan.sql.expressions import ExpressionRewriter
from tallyflow.plan.sql.flows import ColumnSource, Flow
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.plan.sql.operands import Operand, compose, compose_once
from tallyflow.plan.sql.sql_types import BOOLEAN, VARCHAR, SqlType
from tallyflow.plan.sql.text_readers import READ, UNFIT
from tallyflow.plan.sql.tree import Node
from tallyflow.values.cells import Notation
from tallyflow.values.types import DIGITS, NARROW_DIGITS, ColumnType

BLOCK = "block"  # the table that a compiled query reads
ROW_NUMBER = "row_number"  # a column of that table
SHORT_DIGITS = 9  # two such numbers multiply within one word
FEW_DIGITS = 3  # and such a one, as a rate is, leaves room for two more factors

# How the reader hands a column to DuckDB: in its type, as text, as the numbers of its different
# texts, read otherwise, or as the cells that resist that.
InputForm = Literal["value", "text", "code", "number", "clock", "instant", "not number", "not time"]
# Answers a question about a column: `type`, `numbers`, `offsets` or `computed`.
Ask = Callable[[str, str], Any]


class Check(NamedTuple):
    """Holds a condition on rows whose value an expression could not read."""

    column: str
    problem: str  # for which the rows are rejected; nothing if they are only counted
    condition: Node
    text: Node


class BlockColumn(ColumnSource):
    """Stands for a column of a block, and asks the scan for its types."""

    def __init__(self, name: str, rewriter: "RowRewriter") -> None:
        self.name, self.rewriter, self.notation = name, rewriter, rewriter.checks.notation

    def input(self, form: InputForm) -> Node:
        """Return a reference to the block's input that holds this column in `form`."""
        inputs = self.rewriter.inputs
        return tree.column(inputs.setdefault((self.name, form), f"i{len(inputs)}"))

    def type(self) -> ColumnType:
        column_type: ColumnType = self.rewriter.ask("type", self.name)
        return column_type

    def number_type(self) -> ColumnType:
        column_type: ColumnType = self.rewriter.ask("numbers", self.name)
        return column_type

    def has_offsets(self) -> bool:
        return bool(self.rewriter.ask("offsets", self.name))


class RowChecks(Coercions):
    """Reads text in a scan, and lists a check for the cells that do not fit.

    The checks run apart, so that rows are rejected and counted whatever order DuckDB takes.
    """

    def __init__(self, notation: Notation, zone: str) -> None:
        super().__init__(notation, zone)
        self.checks: list[Check] = []

    def read(self, text: Operand, target: SqlType, most_places: int | None = None) -> Operand:
        value, unfit = self._value_and_misfit(text, target, most_places)
        self._note(
            text, unfit, "is not a number" if target.is_number else "is not a date or a time"
        )
        return value.cast(target)

    def try_read(self, text: Operand, target: SqlType) -> Operand:
        value, unfit = self._value_and_misfit(text, target, None)
        result = compose(f"try_cast(x as {target.name})", x=value)
        lost = compose("unfit or (x is not null and y is null)", unfit=unfit, x=value, y=result)
        self._note(text, lost, "")
        return result

    def try_cast(self, operand: Operand, target: SqlType) -> Operand:
        result = compose(f"try_cast(x as {target.name})", x=operand)
        self._note(operand, compose("x is not null and y is null", x=operand, y=result), "")
        return result

    def note_text_join(self, text: Operand, value: Operand) -> None:
        """Reject a row in which the text and the value differ as written, but are the same number."""
        if value.type.is_number and not any(o.type().declared for o in text.flow.origins):
            number, _ = self._value_and_misfit(text, value.type, None)
            template = "a <> b and try_cast(n as double) = v"
            miss = compose(template, a=text, b=self.as_text(value), n=number, v=value)
            self._note(text, miss, f"equals {value.label} only as a number (see `types`)")

    def _value_and_misfit(
        self, text: Operand, target: SqlType, most_places: int | None
    ) -> tuple[Operand, Operand]:
        """Return the values in some text, and which cells hold none."""
        column = next(iter(text.flow.origins), None)
        if text.flow.is_column and isinstance(column, BlockColumn):
            form = wanted(target)
            read_type = column.number_type().sql if target.is_number else target.name
            misfit = column.input("not number" if target.is_number else "not time")
            value = Operand(column.input(form), SqlType(read_type), label=text.label)
            return value, Operand(misfit, BOOLEAN)
        read = compose(f"{READ}(x, y)", x=text, y=self.reading(text, target, most_places))
        value = compose_once(f"case when x <> '{UNFIT}' then x end", x=read)
        return value, compose(f"x is not distinct from '{UNFIT}'", x=read)

    def _note(self, operand: Operand, condition: Operand, problem: str) -> None:
        for guard in reversed(operand.guards):
            condition = compose("case when guard then x end", guard=guard, x=condition)
        text = operand.node if problem else tree.text("")
        self.checks.append(Check(operand.label or "a value", problem, condition.node, text))


@dataclass(frozen=True)
class BlockQuery:
    """Holds SQL over the table `block`, with the forms of columns that it needs there."""

    sql: str
    inputs: dict[str, tuple[str, InputForm]]  # by their names in that table


class RowRewriter(ExpressionRewriter):
    """Rewrites expressions over the one table of a scan, whose reader gives each column in any form."""

    def __init__(
        self,
        ask: Ask,
        typed: Collection[str],
        notation: Notation,
        zone: str,
        composes_accents: bool,
    ) -> None:
        """Take the columns that are `typed`. The others are used as text alone, whatever their types."""
        self.checks = RowChecks(notation, zone)
        super().__init__(self.checks, composes_accents)
        self.ask, self.typed = ask, typed
        self.inputs: dict[tuple[str, InputForm], str] = {}

    def leaf(self, node: Node) -> Operand:
        if node["column_names"][0].lower() in self.parameters:
            return Operand(node, lambda: node)
        column = BlockColumn(tree.column_name(node), self)
        if column.name not in self.typed and not self.ask("computed", column.name):
            return Operand(column.input("text"), VARCHAR, Flow.of(column), column.name)
        column_type, value = column.type(), column.input("value")
        if column_type.is_nested:
            value = tree.build(read_json_sql("x", column_type), x=value)
        elif column_type.cast or column_type.sql == "HUGEINT":  # types that Arrow lacks
            value = tree.cast(value, column_type.sql)
        operand = Operand(value, SqlType(column_type.sql), Flow.of(column), column.name)
        if operand.type.is_text or self.ask("computed", column.name):
            return operand
        return replace(operand, written=column.input("text"))

    def query(self, items: list[Node], keys: list[Node] | None = None) -> BlockQuery:
        """Return the query of rewritten `items` over the block, grouped by `keys` if there are any."""
        query = tree.select(items, f"from {BLOCK}")
        if keys:
            query |= {"group_expressions": keys, "group_sets": [list(range(len(keys)))]}
        used = {tree.column_name(node) for node in tree.all_nodes(query) if tree.is_column(node)}
        inputs = {key: source for source, key in self.inputs.items() if key in used}
        return BlockQuery(tree.query_sql(query), inputs)


def with_usual_digits(column_type: ColumnType) -> ColumnType:
    """Return the type widened to one of a few widths, so that most blocks share a compiled query."""
    if column_type.is_nested:
        return column_type
    if not column_type.is_exact_number:
        return replace(
            column_type, places=0, digits=0, plain=False, string_places=None, is_numeral=False
        )
    digits, places = column_type.digits, column_type.places
    width = next(
        n for n in (FEW_DIGITS, SHORT_DIGITS, NARROW_DIGITS, DIGITS) if digits + places <= n
    )
    return ColumnType(column_type.kind, places, width - places, column_type.doubt)
