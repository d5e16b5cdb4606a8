"""Has DuckDB bind a query over empty tables, and reads from its plan what each marked operand is.

The bound plan has no way back to the query. So an operand is marked by a CASE that changes neither its
type nor its value, and a table's column by a constant; both survive binding.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple

from tallyflow.errors import TallyError
from tallyflow.plan.sql import flows, tree
from tallyflow.plan.sql.database import quoted_name, quoted_text, session
from tallyflow.plan.sql.faults import explained
from tallyflow.plan.sql.flows import Change, Flow, Origin
from tallyflow.plan.sql.sql_types import NULL, UNKNOWN, SqlType
from tallyflow.plan.sql.tree import Node
from tallyflow.values.types import Side

MARK, PENDING_MARK, COLUMN = "tallyflow mark", "tallyflow pending", "tallyflow column "
NUMBERED_MARK = re.compile(rf"'({MARK}|{PENDING_MARK}) (\d+)'".encode())
NO_EXPRESSIONS = ("function_data", "return_type", "arguments", "parameters", "value")
ANYTHING = SqlType("JSON")  # which casts to any type, and has any field that a name may ask for
SET_OPERATIONS = ("UNION", "EXCEPT", "INTERSECT")


class BindError(TallyError):
    """DuckDB cannot bind the query."""

    def __init__(self, message: str, unknown_column: str = "") -> None:
        super().__init__(message)
        self.unknown_column = unknown_column


class Sighting(NamedTuple, Generic[Origin]):
    """Describes a value as the bound plan has it."""

    type: SqlType
    flow: Flow[Origin]
    name: str = ""


def marked(node: Node, number: int, is_pending: bool = False) -> Node:
    """Return the operand with a numbered mark. Whatever is computed from a pending mark is pending too."""
    text = tree.text(f"{PENDING_MARK if is_pending else MARK} {number}")
    return tree.build("case when mark is null then x end", mark=text, x=node)


def disarmed(operands: list[Node], result: Node | None = None) -> Node:
    """Return an expression that has the operands in it, and binds whatever their types are."""
    row = tree.with_arguments(tree.build("row(0)"), [tree.build("0"), *operands])
    return tree.build("case when x is null then y end", x=row, y=result or ANYTHING.null())


def disarmed_table_function(call: Node, operands: list[Node]) -> Node:
    argument = "[x]" if tree.function_name(call) == "unnest" else "x::bigint"
    return tree.with_arguments(call, [tree.build(argument, x=disarmed(operands))])


def stand_in(origin: int, sql_type: SqlType) -> Node:
    """Return a value of `sql_type` that the bound plan traces to the origin numbered `origin`."""
    return tree.cast(tree.text(f"{COLUMN}{origin}"), sql_type.name)


def stand_in_table(table: Node, columns: dict[str, Node]) -> Node:
    """Return an item of a FROM clause with a subquery of `columns` in place of its table."""
    items = [column | {"alias": name} for name, column in columns.items()] or [tree.build("0")]
    kept = {key: table[key] for key in ("sample", "column_name_alias")}
    return tree.subquery(tree.select(items), tree.alias_of(table)) | kept


class BoundPlan(Generic[Origin]):
    """Binds a query, and follows each origin through the operators of its plan."""

    def __init__(self, query: Node, origins: Sequence[Origin]) -> None:
        self.origins = origins
        self.marks: dict[int, list[Sighting[Origin]]] = {}  # several for a mark around COLUMNS
        self.used: set[Origin] = set()  # for more than to be handed on and dropped
        self.orders: list[tuple[Sighting[Origin], Side]] = []  # the keys of each ORDER BY
        self.bare_joins: list[tuple[Sighting[Origin], Sighting[Origin]]] = []  # as USING makes
        self.full_joins: list[tuple[Sighting[Origin], Sighting[Origin]]] = []  # among those
        self._tables: dict[int, list[Flow[Origin]]] = {}
        self._seen: dict[int, list[Sighting[Origin]]] = {}  # in the operator in hand
        self._numbers: dict[int, int] = {}  # of the marks, by their places in the text
        self._any_is_pending = False
        for flow in self._operator(self._bound(query)):
            self.used |= flow.origins

    def _bound(self, query: Node) -> Node:
        def unnumbered(mark: re.Match[bytes]) -> bytes:
            self._numbers[mark.start()] = int(mark[2])
            return (b"'%s'" % mark[1]).ljust(len(mark[0]))

        # Without their numbers, the marks leave an expression equal to its key in GROUP BY.
        sql = NUMBERED_MARK.sub(unnumbered, tree.query_sql(query).encode()).decode()
        question = f"select json_serialize_plan({quoted_text(sql)}, optimize := false)"
        answer = json.loads(session().execute(question).fetchall()[0][0])
        if answer["error"]:
            is_unknown = answer.get("error_subtype") == "COLUMN_NOT_FOUND"
            message = explained(Exception(answer["error_message"]))
            raise BindError(message, answer["name"] if is_unknown else "")
        plan: Node = answer["plans"][0]
        return plan

    # Operators. Each gives the flows of its columns.

    def _operator(self, node: Node, is_united: bool = False) -> list[Flow[Origin]]:
        """Return the flows of an operator's columns. Under a set operation (`is_united`), casts are ignored."""
        kind = node["type"].removeprefix("LOGICAL_")
        if kind in ("MATERIALIZED_CTE", "RECURSIVE_CTE"):
            return self._with_clause(node, is_recursive=kind == "RECURSIVE_CTE")
        is_wrapper = kind == "PROJECTION" and is_united and not _has_marks(node["expressions"])
        sides = [self._operator(c, kind in SET_OPERATIONS or is_wrapper) for c in node["children"]]
        self._seen = {}
        if kind == "PROJECTION":
            inputs = sides[0]
            outputs = [self._item(item, inputs, is_united) for item in node["expressions"]]
        elif kind in SET_OPERATIONS:
            outputs = list(map(flows.joined, zip(*sides, strict=False)))
            self.used.update(origin for flow in outputs for origin in flow.origins)
        elif kind == "CTE_REF":
            outputs = self._tables[node["cte_index"]]
        elif len(sides) == 2:
            outputs = self._join(node, *sides)
        else:
            outputs = self._other_operator(kind, node, sides[0] if sides else [])
        self.marks = self._seen | self.marks
        if "table_index" in node:
            self._tables[node["table_index"]] = outputs
        return outputs

    def _with_clause(self, node: Node, is_recursive: bool) -> list[Flow[Origin]]:
        definition = self._operator(node["children"][0])
        if is_recursive:
            self.used.update(origin for flow in definition for origin in flow.origins)
            definition = [flows.computed([flow]) for flow in definition]
        self._tables[node["table_index"]] = definition
        body = self._operator(node["children"][1])
        if is_recursive:
            self.used.update(origin for flow in body for origin in flow.origins)
        return definition if is_recursive else body

    def _join(
        self, node: Node, left: list[Flow[Origin]], right: list[Flow[Origin]]
    ) -> list[Flow[Origin]]:
        for condition in node.get("conditions", ()):
            if not condition.get("right"):  # it is no comparison of the two sides
                self._flow(condition["left"], left + right)
                continue
            sides = [_uncast(condition[key]) for key in ("left", "right")]
            one, other = map(self._sighting, sides, (left, right))
            if all(side["expression_class"] == "BOUND_REF" for side in sides):
                self.bare_joins.append((one, other))
                self.full_joins += [(one, other)] if node["join_type"] in ("FULL", "OUTER") else []
        for expression in _expressions(node | {"conditions": None, "children": None}):
            self._flow(expression, left + right)
        left = [self._at(left, n) for n in node.get("left_projection_map") or range(len(left))]
        right = [self._at(right, n) for n in node.get("right_projection_map") or range(len(right))]
        kept: dict[str, list[Flow[Origin]]] = {"SEMI": [], "ANTI": [], "MARK": [Flow()]}
        return left + kept.get(node.get("join_type", ""), right)

    def _other_operator(
        self, kind: str, node: Node, inputs: list[Flow[Origin]]
    ) -> list[Flow[Origin]]:
        def flows_of(key: str) -> list[Flow[Origin]]:
            return [self._flow(expression, inputs) for expression in node[key]]

        if kind == "AGGREGATE_AND_GROUP_BY":
            return flows_of("groups") + flows_of("expressions")
        if kind in ("WINDOW", "UNNEST"):
            return inputs + flows_of("expressions")
        if kind == "ORDER_BY":
            for order in node["orders"]:
                side: Side = "above" if order["type"] == "DESCENDING" else "below"
                self.orders.append((self._sighting(order["expression"], inputs), side))
            return inputs
        made_of = [self._flow(part, inputs) for part in _expressions(node | {"children": None})]
        if kind in ("FILTER", "DISTINCT", "LIMIT", "SAMPLE"):
            return inputs
        self.used.update(origin for flow in inputs for origin in flow.origins)
        columns = (
            node.get("column_indexes") or node.get("chunk_types") or node.get("expr_types", ())
        )
        handed_on = [self._at(inputs, place) for place in node.get("projected_input", ())]
        if inputs and node.get("qname", {"path": [""]})["path"][-1] == "unnest":
            return [flows.picked(inputs[0], "")] * len(columns) + handed_on
        return [flows.computed([*inputs, *made_of])] * len(columns) + handed_on

    def _at(self, inputs: list[Flow[Origin]], place: int) -> Flow[Origin]:
        """Return a column's flow. The columns of an operator that we do not know are new values."""
        return inputs[place] if place < len(inputs) else Flow(is_pending=self._any_is_pending)

    # Expressions.

    def _item(self, node: Node, inputs: list[Flow[Origin]], is_united: bool) -> Flow[Origin]:
        if is_united and not _type(node.get("return_type")).is_text:
            node = _uncast(node) if self._origin(node) is None else node
        if node["expression_class"] == "BOUND_REF":
            return self._at(inputs, node["index"])
        return self._flow(node, inputs)

    def _sighting(self, node: Node, inputs: list[Flow[Origin]]) -> Sighting[Origin]:
        return Sighting(_type(node.get("return_type")), self._flow(node, inputs), node["alias"])

    def _origin(self, node: Node) -> Origin | None:
        text = _text(_uncast(node))
        return self.origins[int(text.removeprefix(COLUMN))] if text.startswith(COLUMN) else None

    def _flow(self, node: Node, inputs: list[Flow[Origin]]) -> Flow[Origin]:
        kind = node["expression_class"]
        if kind in ("BOUND_REF", "BOUND_COLUMN_REF"):
            binding = node.get("binding", {"table_index": None, "column_index": node.get("index")})
            flow = self._at(
                self._tables.get(binding["table_index"], inputs), binding["column_index"]
            )
            self.used |= flow.origins
            return flow
        if (origin := self._origin(node)) is not None:
            return Flow.of(origin)
        if _uncast(node).get("value", {}).get("is_null"):
            return Flow(change=Change.NO_VALUE)
        if kind == "BOUND_CONSTANT":
            return Flow(change=Change.KEPT if _text(node) else Change.EDITED)
        if kind == "BOUND_CASE":
            return self._case(node, inputs)
        arguments = self._arguments(node.get("children", []), inputs)
        clauses = [self._flow(part, inputs) for part in _expressions(node | {"children": None})]
        flow = flows.computed([*arguments, *clauses])
        name = node.get("qname", {"path": [node["type"].partition("_")[2]]})["path"][-1].lower()
        if name in flows.PICKING:
            key = _text(node["children"][1]) if arguments[1:] else ""
            return replace(flows.picked([*arguments, *clauses][0], key), is_pending=flow.is_pending)
        if not _type(node.get("return_type")).is_text:
            return flow
        text_flow = flows.carried("coalesce" if name == "__cast" else name, arguments)
        return Flow(text_flow.origins, text_flow.change, flow.is_pending)

    def _arguments(self, arguments: list[Node], inputs: list[Flow[Origin]]) -> list[Flow[Origin]]:
        """Return the flows of a call's arguments, with those of its lambdas last.

        A lambda numbers its parameters first, and then the values that it captures.
        """
        plain = [node for node in arguments if "lambda_expr" not in node]
        given = [self._flow(node, inputs) for node in plain]
        for node in (node for node in arguments if "lambda_expr" in node):
            captured = given[arguments.index(node) :]
            parameters = [flows.computed(given)] * node.get("parameter_count", 1)
            given.append(self._flow(node["lambda_expr"], parameters + captured))
        return given

    def _case(self, node: Node, inputs: list[Flow[Origin]]) -> Flow[Origin]:
        checks = node["case_checks"]
        if mark := _mark_of(node):
            sighting = self._sighting(checks[0]["then_expr"], inputs)._replace(name=node["alias"])
            self._seen.setdefault(self._numbers[mark["query_location"]], []).append(sighting)
            is_pending = sighting.flow.is_pending or _text(mark) == PENDING_MARK
            self._any_is_pending |= is_pending
            return Flow(sighting.flow.origins, sighting.flow.change, is_pending)
        conditions = [self._flow(check["when_expr"], inputs) for check in checks]
        if (origin := self._origin(checks[0]["then_expr"])) is not None:
            return Flow.of(origin)
        values = [*(check["then_expr"] for check in checks), node["else_expr"]]
        results = [self._flow(value, inputs) for value in values]
        if _type(node.get("return_type")).is_text:
            return flows.carried("coalesce", results)
        return flows.computed([*conditions, *results])


def _expressions(value: Any) -> Iterator[Node]:
    """Yield the outermost expressions among the fields of a node."""
    fields = value.items() if isinstance(value, dict) else (("", item) for item in value)
    for key, field in fields:
        if isinstance(field, dict) and "expression_class" in field:
            yield field
        elif isinstance(field, dict | list) and key not in NO_EXPRESSIONS:
            yield from _expressions(field)


def _uncast(node: Node) -> Node:
    inner: Node = node["children"][0] if node["type"] == "OPERATOR_CAST" else node
    return inner


def _text(node: Node) -> str:
    """Return the text of a constant, and nothing for any other node."""
    value = node["value"].get("value") if node["expression_class"] == "BOUND_CONSTANT" else None
    return value if isinstance(value, str) else ""


def _mark_of(node: Node) -> Node | None:
    tests = [check["when_expr"] for check in node.get("case_checks", ())]
    constants = (child for test in tests[:1] for child in test.get("children", ()))
    return next((child for child in constants if _text(child) in (MARK, PENDING_MARK)), None)


def _has_marks(expressions: list[Node]) -> bool:
    return any(_mark_of(_uncast(expression)) for expression in expressions)


def _type(bound: Node | None) -> SqlType:
    """Return a type of the bound plan as SQL spells it. A rare kind is unknown."""
    if not bound:
        return SqlType("BOOLEAN")  # that of AND and OR
    name, details = bound["id"], bound.get("type_info")
    if not details or details.get("alias") or name == "VARCHAR":
        return NULL if name == "NULL" else SqlType((details or {}).get("alias") or name)
    if name == "DECIMAL":
        return SqlType(f"DECIMAL({details['width']},{details['scale']})")
    if name in ("LIST", "ARRAY") and (items := _type(details["child_type"]).name):
        return SqlType(f"{items}[{details.get('size', '')}]")
    if name == "MAP":
        members = details["child_type"]["type_info"]["child_types"]
        return SqlType(
            f"MAP({', '.join(_type(member['second']).name or 'BLOB' for member in members)})"
        )
    if name == "STRUCT":
        fields = {
            member["first"]: _type(member["second"]).name for member in details["child_types"]
        }
        if all(fields) and all(fields.values()):
            return SqlType(
                f"STRUCT({', '.join(f'{quoted_name(n)} {t}' for n, t in fields.items())})"
            )
    return UNKNOWN
