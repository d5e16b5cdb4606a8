"""Defines operands, and builds larger ones from smaller ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice

from tallyflow.plan.sql import flows, tree
from tallyflow.plan.sql.flows import Change, ColumnSource, Flow
from tallyflow.plan.sql.sql_types import NULL, VARCHAR, SqlType, type_of
from tallyflow.plan.sql.tree import Node

MOST_REPEATED = 25  # the nodes of an expression that a template may spell out several times


@dataclass(frozen=True, eq=False)
class Operand:
    """Holds a rewritten expression, with its type and the columns that it comes from."""

    node: Node
    # Its type, or what makes an expression of that type in which no table is named.
    typing: SqlType | Callable[[], Node]
    flow: Flow[ColumnSource] = Flow()  # noqa: RUF009  # it is frozen
    label: str = ""  # how a message names it: by its first column
    is_constant: bool = False
    may_fail: bool = False  # it stops the query on a cell that it cannot read
    written: Node | None = None  # the cells' text, if it is a column that was read from that
    quotient: "tuple[Operand, Operand] | None" = None  # exact numbers that it is the DOUBLE of
    digits: int = 0  # the most that it can have, if that is known and fewer than its type's
    guards: "tuple[Operand, ...]" = ()  # what must hold of a row for it to be evaluated

    @cached_property
    def type(self) -> SqlType:
        if isinstance(self.typing, SqlType):
            return self.typing
        return SqlType() if self.flow.is_pending else type_of(self.typing())

    @cached_property
    def stand_in(self) -> Node:
        """Return a short expression that binds as this one does."""
        if self.is_constant:
            return self.node
        if isinstance(self.typing, SqlType) or self.type.name:
            return self.type.stand_in()
        return self.typing()  # such as a lambda, which binds only within its function

    @property
    def string(self) -> str | None:
        return tree.string_of(self.node)

    @property
    def number(self) -> Decimal | None:
        return tree.number_of(self.node)

    @property
    def is_text(self) -> bool:
        """Tell whether it is text, and no literal."""
        return self.string is None and self.type.is_text

    def cast(self, target: SqlType) -> "Operand":
        return compose(f"cast(x as {target.name})", x=self)


def constant(node: Node) -> Operand:
    """Return a literal as an operand."""
    if tree.string_of(node) is not None:
        return Operand(node, VARCHAR, Flow(change=Change.KEPT), is_constant=True)
    if node == NULL.null():
        return Operand(node, NULL, Flow(change=Change.NO_VALUE), is_constant=True)
    return Operand(node, lambda: node, is_constant=True)


def assembled(parts: Sequence[Operand], make: Callable[[list[Node]], Node]) -> Operand:
    """Return the operand that `make` builds from the expressions of `parts`."""
    return Operand(
        make([part.node for part in parts]),
        lambda: make([part.stand_in for part in parts]),
        flows.computed(part.flow for part in parts),
        next((part.label for part in parts if part.label), ""),
        all(part.is_constant for part in parts),
        any(part.may_fail for part in parts),
    )


def compose(template: str, **parts: Operand) -> Operand:
    """Return the expression `template`, with each of `parts` in place of the column of its name."""
    return assembled(
        list(parts.values()),
        lambda nodes: tree.build(template, **dict(zip(parts, nodes, strict=True))),
    )


def compose_once(template: str, **parts: Operand) -> Operand:
    """Compose a template that repeats its parts. Large parts are spelt once, so nesting stays small."""
    nodes = (
        node for part in parts.values() for node in tree.all_nodes(part.node) if "class" in node
    )
    if next(islice(nodes, MOST_REPEATED, None), None) is None:
        return compose(template, **parts)
    # With a dot, DuckDB would take a member for a column in HAVING.
    members_by_name = {name: tree.build(f"\"tallyflow parts\"['{name}']") for name in parts}
    body = tree.build(template, **members_by_name)
    members = ", ".join(f"{name} := {name}" for name in parts)
    lone_call = f'list_transform([struct_pack({members})], lambda "tallyflow parts": body)[1]'
    return compose(lone_call, body=constant(body), **parts)


def with_operands(node: Node, operands: Mapping[int, Operand]) -> Operand:
    """Return a node with operands in place of its children, which are given by their `id`."""

    def make(nodes: list[Node]) -> Node:
        new = dict(zip(operands, nodes, strict=True))
        return tree.with_children(
            node, lambda child: new.get(id(child), child) | {"alias": child["alias"]}
        )

    return assembled(list(operands.values()), make)


@dataclass(frozen=True)
class Call:
    """Holds a call of a function, with its rewritten arguments and its other rewritten clauses."""

    node: Node
    arguments: list[Operand]
    clauses: Mapping[int, Operand]  # of its filter, order and window, by the `id` of each child

    @property
    def name(self) -> str:
        return tree.function_name(self.node)

    def of(self, *arguments: Operand, name: str = "") -> Operand:
        """Return the call with other `arguments`, and of the function `name` if that is given."""
        call = tree.renamed_call(self.node, name) if name else self.node

        def make(nodes: list[Node]) -> Node:
            new = dict(zip(self.clauses, nodes[len(arguments) :], strict=True))
            with_clauses = tree.with_children(call, lambda child: new.get(id(child), child))
            return tree.with_arguments(with_clauses, nodes[: len(arguments)])

        return assembled([*arguments, *self.clauses.values()], make)

    def unchanged(self) -> Operand:
        return self.of(*self.arguments)


def carrying(operand: Operand, flow: Flow[ColumnSource]) -> Operand:
    """Return the operand with `flow` if it is text, and otherwise as it is."""
    if not flow.origins or not operand.type.is_text:
        return operand
    return replace(operand, flow=flow)
