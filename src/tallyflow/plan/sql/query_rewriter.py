"""Rewrites every expression of a query, given what DuckDB's binder has said of its names."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from tallyflow.plan.sql import flows, functions, tree
from tallyflow.plan.sql.bound_plan import Sighting, disarmed, disarmed_table_function, marked
from tallyflow.plan.sql.coercions import with_all_places
from tallyflow.plan.sql.comparisons import compared
from tallyflow.plan.sql.expressions import ExpressionRewriter
from tallyflow.plan.sql.flows import Change, ColumnSource, Flow
from tallyflow.plan.sql.operands import Operand, assembled, compose
from tallyflow.plan.sql.query_coercions import QueryCoercions
from tallyflow.plan.sql.sql_types import BIGINT, BOOLEAN, UNKNOWN, SqlType
from tallyflow.plan.sql.tree import Node

Sightings = list[Sighting[ColumnSource]]
PENDING: Sightings = [Sighting(UNKNOWN, Flow(is_pending=True))]
EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL")
BARE_KEYS = ("COLUMN_REF", "CONSTANT", "POSITIONAL_REFERENCE")


class Marked(NamedTuple):
    """Holds a node that the binder is asked about, and the query in which it stands."""

    node: Node
    query: Node


class QueryRewriter(ExpressionRewriter):
    """Rewrites a whole query, and can leave marks in it for DuckDB's binder.

    Marks are numbered by the `id` of their nodes, so each pass must be given the same tree.
    """

    coercions: QueryCoercions

    def __init__(
        self,
        coercions: QueryCoercions,
        composes_accents: bool,
        sightings: Mapping[int, Sightings],
        as_text: Collection[ColumnSource],
        widened: Mapping[tuple[str, SqlType], SqlType],
    ) -> None:
        """Take what is known of each mark, and the typed columns that their tables offer `as_text`.

        `widened` gives more places to the items of those names and types.
        """
        super().__init__(coercions, composes_accents)
        self.sightings, self.as_text, self.widened = sightings, as_text, widened
        self.leaves_marks = False
        self.disarms = False  # each expression of a pending operand, so that the query binds
        self._parts: list[Operand] = []  # of the expression in hand
        self.marked: dict[int, Marked] = {}
        self._query: Node = {}
        self._filtering: set[int] = (
            set()
        )  # the conditions, by `id`, of which NULL is as good as false

    # Queries and tables.

    def query(self, node: Node) -> Node:
        """Return the query with all its expressions and inner queries rewritten."""
        outer, self._query, self.guards = (self._query, self.guards), node, ()
        if node["type"] == "SELECT_NODE":
            parts = self._select(node)
        elif node["type"] == "SET_OPERATION_NODE":
            parts = {"children": self._branches(node)}
        else:
            parts = {key: self.query(node[key]) for key in ("left", "right")}
        self._query, self.guards = outer
        return tree.with_definitions(node, self.query) | parts

    def _select(self, node: Node) -> Node:
        keys = {key: node[key] for key in ("select_list", "group_expressions", "modifiers")}
        self._note_filter(node["where_clause"])
        conditions = {key: node[key] for key in ("where_clause", "having", "qualify")}
        parts = tree.with_children(keys, self._key) | tree.with_children(conditions, self._value)
        if self.as_text:
            parts["modifiers"] = [self._by_values(node, clause) for clause in parts["modifiers"]]
        return parts | {"from_table": self._table(node["from_table"])}

    def _table(self, node: Node) -> Node:
        if node["type"] == "JOIN":
            sides = {key: self._table(node[key]) for key in ("left", "right")}
            self._note_filter(node["condition"])
            condition = node["condition"] and self._value(node["condition"])
            return node | sides | {"condition": condition}
        if node["type"] == "SUBQUERY":
            return tree.with_subquery(node, self.query)
        if node["type"] == "TABLE_FUNCTION":
            self._parts, call = [], node["function"]
            rewritten = tree.with_children(call, self._value)
            if self.disarms and any(part.flow.is_pending for part in self._parts):
                rewritten = disarmed_table_function(call, tree.arguments(rewritten))
            return node | {"function": rewritten}
        if node["type"] == "PIVOT":
            source, self.in_pivot = self._table(node["source"]), True
            aggregates, self.in_pivot = list(map(self._value, node["aggregates"])), False
            pivots = tree.with_children({"pivots": node["pivots"]}, self._key) if aggregates else {}
            return node | pivots | {"source": source, "aggregates": aggregates}
        if node.get("query"):  # DESCRIBE and SUMMARIZE
            return node | {"query": self.query(node["query"])}
        return tree.with_children(node, self._value)

    def _note_filter(self, condition: Node | None) -> None:
        self._filtering.update(map(id, tree.conjuncts(condition) if condition else ()))

    def _value(self, node: Node) -> Node:
        operand = self.rewrite(node)
        if self.widened and (wider := self.widened.get((node["alias"].lower(), operand.type))):
            operand = operand.cast(wider)
        return operand.node | {"alias": node["alias"]}

    def _key(self, node: Node) -> Node:
        """Rewrite an item or a key. A bare name stays as it is, since its place decides what it means."""
        if tree.is_star(node):
            return node | tree.with_children({"replace_list": node["replace_list"]}, self._value)
        return node if node["class"] in BARE_KEYS else self._value(node)

    def _by_values(self, select: Node, clause: Node) -> Node:
        """Return an ORDER BY that sorts typed columns by their values, though they are offered as text."""
        if clause["type"] != "ORDER_MODIFIER" or any(map(tree.is_star, select["select_list"][:-1])):
            return clause
        orders = []
        for order in clause["orders"]:
            column = _ordered_item(select["select_list"], order["expression"])
            value = self.leaf(column) if tree.is_column(column) else None
            if value and (value.written or self.leaves_marks):
                orders.append(order | {"expression": value.node})
            if not (value and value.written):
                orders.append(order)
        return clause | {"orders": orders}

    def _branches(self, node: Node) -> list[Node]:
        """Return the branches of a set operation, with the columns that it unites brought to one type."""
        branches = [self._columns_of(child) for child in node["children"]]
        united: dict[object, list[tuple[dict[str, Operand], str]]] = {}
        for _, columns in branches:
            for place, name in enumerate(columns):
                key = name.lower() if "BY_NAME" in node["setop_type"] else place
                united.setdefault(key, []).append((columns, name))
        if not any(o.flow.is_pending for _, columns in branches for o in columns.values()):
            for places in united.values():
                operands = self._united([columns[name] for columns, name in places])
                for (columns, name), operand in zip(places, operands, strict=True):
                    columns[name] = operand
        return [_projected(query, columns) for query, columns in branches]

    def _united(self, operands: list[Operand]) -> list[Operand]:
        flow = flows.joined(operand.flow for operand in operands)
        has_text = any(operand.type.is_text for operand in operands)
        if not has_text and flow.is_column and any(operand.written for operand in operands):
            self.coercions.united_as_text |= flow.origins
            has_text = True
        return (
            list(map(self.coercions.as_text, operands)) if has_text else with_all_places(operands)
        )

    def _columns_of(self, query: Node) -> tuple[Node, dict[str, Operand]]:
        """Return a rewritten query, and its columns as operands of a query around it."""
        rewritten = self.query(query)
        if self.leaves_marks:
            rewritten = tree.select_from([self._mark(query, tree.build("columns(*)"))], rewritten)
        sightings = enumerate(self.sightings.get(id(query), PENDING), 1)
        columns = {seen.name: self._operand(tree.build(f"#{n}"), seen) for n, seen in sightings}
        return rewritten, columns

    # Expressions.

    def rewrite(self, node: Node) -> Operand:
        siblings, self._parts = self._parts, []
        operand = super().rewrite(node)
        parts = [part for part in self._parts if not tree.lambda_parameters(part.node)]
        is_kept = node["class"] in ("SUBQUERY", "CONJUNCTION") or tree.lambda_parameters(node)
        if self.disarms and not is_kept and any(part.flow.is_pending for part in parts):
            operand = assembled(parts, lambda nodes: _disarmed(node, nodes))
        self._parts = [*siblings, operand]
        return operand

    def leaf(self, node: Node) -> Operand:
        if node["class"] == "OPERATOR" and node["type"] == "GROUPING_FUNCTION":
            return Operand(tree.with_children(node, self._key), BIGINT)
        if node["class"] == "SUBQUERY" and node["subquery_type"] != "SCALAR":
            return self._test_of_subquery(node)
        if not (node["class"] in (*BARE_KEYS, "SUBQUERY") or node.get("columns")):
            return Operand(node, UNKNOWN)
        rewritten = node | {"alias": ""}
        if node["class"] == "SUBQUERY":
            rewritten = tree.with_subquery(rewritten, self.query)
        sightings = self.sightings.get(id(node), PENDING)
        types = {seen.type for seen in sightings}
        flow = flows.joined(seen.flow for seen in sightings) if sightings else Flow[ColumnSource]()
        seen = Sighting(types.pop() if len(types) == 1 else UNKNOWN, flow)
        return self._operand(self._mark(node, rewritten) if self.leaves_marks else rewritten, seen)

    def _mark(self, node: Node, rewritten: Node) -> Node:
        self.marked[id(node)] = Marked(node, self._query)
        return marked(rewritten, id(node), is_pending=id(node) not in self.sightings)

    def _operand(self, node: Node, seen: Sighting[ColumnSource]) -> Operand:
        origins = seen.flow.origins
        operand = Operand(node, seen.type, seen.flow, min((o.name for o in origins), default=""))
        is_offered_as_text = seen.flow.change == Change.SAME and origins.issubset(self.as_text)
        return self.coercions.restored(operand) if is_offered_as_text else operand

    def comparison(self, node: Node, *sides: Operand) -> Operand:
        names = (node["right"], node["left"]) if node["type"] in EQUALITIES else ()
        for name, (text, number) in zip(names, (sides, sides[::-1]), strict=False):
            if tree.is_column(name) and self.coercions.needs_check_by_row(text, number):
                as_written = compose("a = b", a=text, b=self.coercions.as_text(number))
                as_number = compose("a = b", a=self.coercions.number_in(text), b=number)
                equal = self.coercions.unless_near_miss(text, as_written, as_number)
                if node["type"] != "COMPARE_EQUAL":
                    return compose("not x", x=equal)
                # The first is what a join can hash.
                return (
                    compose("a and b", a=as_number, b=equal)
                    if id(node) in self._filtering
                    else equal
                )
        return super().comparison(node, *sides)

    def _test_of_subquery(self, node: Node) -> Operand:
        if not node["child"]:  # it is EXISTS
            return Operand(tree.with_subquery(node, self.query), BOOLEAN)
        value = self.rewrite(node["child"])
        query, columns = self._columns_of(node["subquery"]["node"])
        if self.disarms and any(part.flow.is_pending for part in (value, *columns.values())):
            return Operand(
                tree.build("x is null", x=disarmed([value.node, tree.exists(query)])), BOOLEAN
            )

        def test(value: Operand, *operands: Operand) -> Operand:
            inner = _projected(query, dict(zip(columns, operands, strict=True)))
            tested = tree.with_subquery(node, lambda _: inner) | {"child": value.node, "alias": ""}
            return Operand(tested, BOOLEAN, label=value.label)

        if len(columns) != 1:
            return test(value, *columns.values())
        (column,), coercions = columns.values(), self.coercions
        if node["comparison_type"] == "COMPARE_EQUAL" and coercions.needs_check_by_row(
            value, column
        ):
            as_written = test(value, coercions.as_text(column))
            return coercions.unless_near_miss(
                value, as_written, test(coercions.number_in(value), column)
            )
        return test(*compared(coercions, value, column, node["comparison_type"]))

    def behind(self, guards: list[Operand], operand: Operand) -> Operand:
        if not (guards and operand.may_fail):
            return operand

        def make(nodes: list[Node]) -> Node:
            cases = (tree.build("case when x is not true then null end", x=x) for x in nodes[:-1])
            checks = [case["case_checks"][0] for case in cases]
            return tree.build("case when a then b else c end", c=nodes[-1]) | {
                "case_checks": checks
            }

        return assembled([*guards, operand], make)


def _disarmed(node: Node, operands: list[Node]) -> Node:
    """Return an expression that binds whatever its operands are, and that groups as the node does."""
    if node["class"] == "COMPARISON":  # as which an ASOF join needs it
        return node | {"left": disarmed(operands[:1]), "right": disarmed(operands[1:])}
    template = "first(x)" if functions.is_aggregate(node) else "x"
    if node["class"] == "WINDOW":
        template = "first(x) over ()"
    elif tree.function_name(node) in functions.ROW_MULTIPLIERS:
        template = "unnest([x])"
    return tree.build(template, x=disarmed(operands))


def _projected(query: Node, columns: dict[str, Operand]) -> Node:
    """Return a query that selects `columns` from `query`, or `query` itself if they are unchanged."""
    if all(column.node["class"] == "POSITIONAL_REFERENCE" for column in columns.values()):
        return query
    return tree.select_from([c.node | {"alias": name} for name, c in columns.items()], query)


def _ordered_item(items: list[Node], key: Node) -> Node:
    """Return the item that a key of ORDER BY gives by its place or its name, or else the key."""
    if (place := tree.number_of(key)) is not None:
        return items[int(place) - 1] if place in range(1, len(items) + 1) else key
    name = tree.column_name(key).lower() if tree.is_column(key) else None
    names = ((item["alias"] or item.get("column_names", [""])[-1]).lower() for item in items)
    return next((item for item, own in zip(items, names, strict=True) if own == name), key)
