"""SQL as the tree that DuckDB's parser gives: parsing, walking, building and printing it.

A node is a dict. Keys that start with `_` are notes of our own, which are never printed.
"""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.plan.sql.database import quoted_text, session
from tallyflow.plan.sql.memo import remembered
from tallyflow.plan.sql.pivots import with_marked_pivots

Node = dict[str, Any]
# The parser takes these for columns.
CLOCK_KEYWORDS = frozenset(
    ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
)
_NO_EXPRESSIONS = ("type_expr", "subquery")


# Parsing and printing.


@lru_cache(maxsize=1024)
def _serialised(sql: str) -> str:
    question = f"select json_serialize_sql({quoted_text(sql)})"
    text: str = session().execute(question).fetchall()[0][0]
    return text


@lru_cache(maxsize=256)
def _serialised_once(sql: str) -> str:
    text: str = remembered(sql, lambda: _serialised(sql))
    return text


def parse_query(sql: str) -> Node:
    """Return the tree of one SELECT statement."""
    if "\0" in sql:
        raise TallyError("it holds a NUL character.")
    parsed = json.loads(_serialised_once(sql))
    if parsed.get("error_type") == "not implemented":  # as a PIVOT without IN is
        parsed = json.loads(_serialised_once(with_marked_pivots(sql)))
    if parsed.get("error_type") == "parser":
        raise TallyError(parsed["error_message"])
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise TallyError("write exactly one SELECT statement.")
    query: Node = parsed["statements"][0]["node"]
    return query


def parse_expression(sql: str) -> Node:
    """Return the tree of one expression."""
    query = parse_query(f"select {sql}")
    clauses = ("modifiers", "where_clause", "group_expressions", "having", "qualify")
    is_bare = query["type"] == "SELECT_NODE" and query["from_table"]["type"] == "EMPTY"
    if not is_bare or any(query[key] for key in clauses) or len(query["select_list"]) != 1:
        raise TallyError(f"write one SQL expression; {sql!r} is more.")
    expression: Node = query["select_list"][0]
    return expression | {"alias": ""}


def query_sql(query: Node) -> str:
    statement = {
        "error": False,
        "statements": [{"node": without_notes(query), "named_param_map": []}],
    }
    return _printed(json.dumps(statement))


@lru_cache(maxsize=1024)
def _printed(statement: str) -> str:
    question = f"select json_deserialize_sql({quoted_text(statement)})"
    text: str = session().execute(question).fetchall()[0][0]
    return text


def expression_sql(expression: Node) -> str:
    return query_sql(select([expression | {"alias": ""}])).removeprefix("SELECT ")


def without_notes(value: Any) -> Any:
    """Return a copy of a tree without our notes."""
    if isinstance(value, list):
        return [without_notes(each) for each in value]
    if isinstance(value, dict):
        return {key: without_notes(each) for key, each in value.items() if key[0] != "_"}
    return value


# Building.


def build(template: str, **parts: Node) -> Node:
    """Return the expression `template`, with each of `parts` in place of the column of its name."""

    def filled(node: Node) -> Node:
        name = node["column_names"][0] if node["class"] == "COLUMN_REF" else None
        return parts[name] | {"alias": ""} if name in parts else with_children(node, filled)

    return filled(_template(f"select {template}")["select_list"][0])


def select(expressions: list[Node], rest: str = "") -> Node:
    """Return a query of the expressions; `rest` is the text of its other clauses."""
    return _template(f"select 1 {rest}") | {"select_list": expressions}


def _template(sql: str) -> Node:
    query: Node = json.loads(_serialised(sql))["statements"][0]["node"]
    return query


def column(*names: str) -> Node:
    return build("x") | {"column_names": list(names)}


def table_named(name: str) -> Node:
    """Return the fields by which a FROM clause names that table."""
    return {
        "table_name": name,
        "schema_name": "",
        "catalog_name": "",
        "qualified_name": {"path": [name]},
    }


def text(value: str) -> Node:
    return build("''") | {"literal": {"kind": "STRING", "text": value}}


def cast(node: Node, sql_type: str) -> Node:
    return build(f"cast(x as {sql_type})", x=node)


def conjunction(nodes: list[Node], operator: str = "and") -> Node:
    """Return the nodes joined by `and` or `or`."""
    if len(nodes) < 2:
        return nodes[0] if nodes else build("true" if operator == "and" else "false")
    return build(f"a {operator} b") | {"children": nodes}


# Walking.


def with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return a copy of a node, with `change` applied to each expression right below it."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return [changed(each) for each in value]
        if not isinstance(value, dict):
            return value
        return change(value) if "class" in value else with_children(value, change)

    return {
        key: value if key[0] == "_" or key in _NO_EXPRESSIONS else changed(value)
        for key, value in node.items()
    }


def children(node: Node) -> list[Node]:
    """Return the expressions right below a node. A subquery's are not among them."""
    found: list[Node] = []

    def note(child: Node) -> Node:
        found.append(child)
        return child

    with_children(node, note)
    return found


def expressions_in(node: Node) -> Iterator[Node]:
    """Yield an expression and all below it, but not those of a subquery."""
    yield node
    for child in children(node):
        yield from expressions_in(child)


def all_nodes(value: Any) -> Iterator[Node]:
    """Yield every node of a tree, those of subqueries and tables too."""
    if isinstance(value, dict):
        yield value
        value = [each for key, each in value.items() if key[0] != "_" and key != "type_expr"]
    if isinstance(value, list):
        for each in value:
            yield from all_nodes(each)


def conjuncts(condition: Node) -> list[Node]:
    """Return the conditions that `and` joins at the top."""
    if condition["type"] != "CONJUNCTION_AND":
        return [condition]
    return [each for child in condition["children"] for each in conjuncts(child)]


# Asking.


def function_name(node: Node) -> str:
    """Return the name of a function or an operator such as `+`; nothing for any other node."""
    return str(node["function_name"]).lower() if node.get("class") in ("FUNCTION", "WINDOW") else ""


def arguments(node: Node) -> list[Node]:
    return [each["expression"] for each in node["arguments"]]


def with_arguments(node: Node, values: list[Node]) -> Node:
    pairs = zip(node["arguments"], values, strict=True)
    return node | {"arguments": [each | {"expression": value} for each, value in pairs]}


def is_column(node: Node) -> bool:
    return node["class"] == "COLUMN_REF" and column_name(node).lower() not in CLOCK_KEYWORDS


def column_name(node: Node) -> str:
    """Return the name with its dots, as a key of JSON has them."""
    return ".".join(node["column_names"])


def string_of(node: Node) -> str | None:
    """Return the text of a string literal; None for any other node."""
    literal = node.get("literal", {})
    return str(literal.get("text", "")) if literal.get("kind") == "STRING" else None


def number_of(node: Node) -> Decimal | None:
    """Return the value of a numeric literal; None for any other node."""
    literal = node.get("literal", {})
    if literal.get("kind") not in ("INTEGER", "NUMERIC"):
        return None
    try:
        return Decimal(literal["text"])
    except ArithmeticError:  # such as 0x10
        return None


def lambda_parameters(node: Node) -> set[str]:
    """Return the names that a lambda binds. With `->` and a literal, it is a path into JSON instead."""
    if node["class"] != "LAMBDA" or "literal" in node["expr"]:
        return set()
    return {column_name(each).lower() for each in expressions_in(node["lhs"]) if is_column(each)}


def column_uses(node: Node, parent: Node | None = None) -> Iterator[tuple[Node, Node | None]]:
    """Yield each column that an expression names, with the node above it."""
    if is_column(node):
        yield node, parent
    bound = lambda_parameters(node)
    for child in children(node):
        uses = column_uses(child, node)
        yield from (use for use in uses if use[0]["column_names"][0].lower() not in bound)


def columns_in(node: Node) -> list[str]:
    return list(dict.fromkeys(column_name(each) for each, _ in column_uses(node)))
