"""Parses, walks, builds and prints SQL as the tree that DuckDB's parser gives.

A node is a dict, which is never changed once it is made: each function here returns a new tree.
"""

import json
import re
import sys
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.plan.sql.database import quoted_text, session
from tallyflow.plan.sql.memo import remembered
from tallyflow.plan.sql.pivots import with_marked_pivots

Node = dict[str, Any]
_NO_EXPRESSIONS = ("type_expr", "subquery")
PRINTED_DEPTH, PART = 150, "tallyflow part "
# DuckDB takes expressions that are 1,000 deep, and a walk needs a few frames for each level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 15_000))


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


def _loaded(text: str) -> Node:
    """Return the tree without its places in the text, so that equal SQL has equal trees."""

    def placeless(node: Node) -> Node:
        node.pop("query_location", None)
        node.pop("query_location_length", None)
        return node

    tree: Node = json.loads(text, object_hook=placeless)
    return tree


def parse_query(sql: str) -> Node:
    """Return the tree of one SELECT statement."""
    if "\0" in sql:
        raise TallyError("it holds a NUL character.")
    parsed = _loaded(_serialised_once(sql))
    if parsed.get("error_type") == "not implemented":  # as a PIVOT without IN is
        parsed = _loaded(_serialised_once(with_marked_pivots(sql)))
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
    """Return a query's SQL. DuckDB prints only so deep a tree, so deeper parts are printed apart."""
    parts: list[str] = []

    def cut(value: Any, depth: int) -> Any:
        if isinstance(value, list):
            return [cut(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        if depth < PRINTED_DEPTH or value.get("class") not in (
            "FUNCTION",
            "CASE",
            "CAST",
            "SUBQUERY",
        ):
            return {key: cut(item, depth + 1) for key, item in value.items()}
        parts.append(expression_sql(value))
        return column(f"{PART}{len(parts) - 1}") | {"alias": value["alias"]}

    statement = {"error": False, "statements": [{"node": cut(query, 0), "named_param_map": []}]}
    sql = _printed(json.dumps(statement))
    return re.sub(rf'"{PART}(\d+)"', lambda part: parts[int(part[1])], sql) if parts else sql


@lru_cache(maxsize=1024)
def _printed(statement: str) -> str:
    question = f"select json_deserialize_sql({quoted_text(statement)})"
    text: str = session().execute(question).fetchall()[0][0]
    return text


def expression_sql(expression: Node) -> str:
    return query_sql(select([expression | {"alias": ""}])).removeprefix("SELECT ")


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


def subquery(query: Node, alias: str = "") -> Node:
    """Return the query as an item of a FROM clause."""
    item = select([], "from (select 1)")["from_table"]
    return with_subquery(item, lambda _: query) | {"alias": alias}


def exists(query: Node) -> Node:
    return with_subquery(build("exists(select 1)"), lambda _: query)


def with_subquery(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return a subquery, of a FROM clause or of an expression, with `change` applied to its query."""
    return node | {"subquery": node["subquery"] | {"node": change(node["subquery"]["node"])}}


def with_definitions(query: Node, change: Callable[[Node], Node]) -> Node:
    """Return the query with `change` applied to the query of each of its WITH clauses."""
    definitions = [
        named | {"value": named["value"] | {"query_node": change(named["value"]["query_node"])}}
        for named in query["cte_map"]["map"]
    ]
    return query | {"cte_map": {"map": definitions}}


def select_from(expressions: list[Node], query: Node) -> Node:
    return select(expressions) | {"from_table": subquery(query)}


@lru_cache(maxsize=1024)
def _template(sql: str) -> Node:
    query: Node = _loaded(_serialised(sql))["statements"][0]["node"]
    return query


def column(*names: str) -> Node:
    return build("x") | {"column_names": list(names)}


def table_named(name: str) -> Node:
    """Return the fields by which a FROM clause names the table `name`."""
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
            return [changed(item) for item in value]
        if not isinstance(value, dict):
            return value
        return change(value) if "class" in value else with_children(value, change)

    return {key: value if key in _NO_EXPRESSIONS else changed(value) for key, value in node.items()}


def transformed(value: Any, change: Callable[[Node], Node]) -> Any:
    """Return a copy of a tree, with `change` applied to every node from the leaves up."""
    if isinstance(value, list):
        return [transformed(item, change) for item in value]
    if not isinstance(value, dict) or value.get("class") == "TYPE":
        return value
    return change({key: transformed(item, change) for key, item in value.items()})


def children(node: Node) -> list[Node]:
    """Return the expressions right below a node. A subquery's are not among them."""
    below: list[Node] = []

    def note(child: Node) -> Node:
        below.append(child)
        return child

    with_children(node, note)
    return below


def expressions_in(node: Node) -> Iterator[Node]:
    """Yield an expression and all below it, but not those of a subquery."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(children(node))


def all_nodes(tree: Any) -> Iterator[Node]:
    """Yield every node of a tree, those of subqueries and tables too."""
    pending = [tree]
    while pending:
        if isinstance(value := pending.pop(), list):
            pending += reversed(value)
        elif isinstance(value, dict) and value.get("class") != "TYPE":
            yield value
            pending += reversed(value.values())


def with_tables(value: Any, change: Callable[[Node], Node], local: Collection[str] = ()) -> Any:
    """Return a tree with `change` applied to each table that it names, but those of its WITH clauses."""
    if isinstance(value, list):
        return [with_tables(item, change, local) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "BASE_TABLE":
        return value if value["table_name"].lower() in local else change(value)
    definitions = []
    for definition in value.get("cte_map", {}).get("map", ()):
        definitions.append(with_tables(definition, change, local))
        local = {*local, definition["key"].lower()}
    if value.get("type") == "RECURSIVE_CTE_NODE":
        local = {*local, value["cte_name"].lower()}
    return {
        key: {"map": definitions} if key == "cte_map" else with_tables(item, change, local)
        for key, item in value.items()
    }


def tables_named(query: Node) -> list[Node]:
    tables: list[Node] = []

    def note(table: Node) -> Node:
        tables.append(table)
        return table

    with_tables(query, note)
    return tables


def conjuncts(condition: Node) -> list[Node]:
    """Return the conditions that `and` joins at the top."""
    if condition["type"] != "CONJUNCTION_AND":
        return [condition]
    return [part for child in condition["children"] for part in conjuncts(child)]


# Asking.


def function_name(node: Node) -> str:
    """Return the name of a function or an operator such as `+`; nothing for any other node."""
    return str(node["function_name"]).lower() if node.get("class") in ("FUNCTION", "WINDOW") else ""


def arguments(node: Node) -> list[Node]:
    return [argument["expression"] for argument in node["arguments"]]


def with_arguments(node: Node, values: list[Node]) -> Node:
    """Return a call with `values` as its arguments. Named arguments keep their names."""
    names = [argument["name"] for argument in node["arguments"]] + [""] * len(values)
    pairs = zip(names, values, strict=False)
    return node | {"arguments": [{"name": name, "expression": value} for name, value in pairs]}


def renamed_call(node: Node, name: str) -> Node:
    path = {"qualified_name": {"path": [name]}, "schema": "", "catalog": ""}
    return node | {"function_name": name} | path


def is_column(node: Node) -> bool:
    return node.get("class") == "COLUMN_REF"


def is_star(node: Node) -> bool:
    return node.get("class") == "STAR"


def alias_of(table: Node) -> str:
    """Return the name by which a query knows an item of its FROM clause."""
    return str(table["alias"] or table.get("table_name", ""))


def modifier(query: Node, kind: str) -> Node | None:
    """Return a query's ORDER, DISTINCT or LIMIT clause."""
    modifiers = query.get("modifiers", ())
    return next((clause for clause in modifiers if clause["type"] == f"{kind}_MODIFIER"), None)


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
    if node.get("class") != "LAMBDA":
        return set()
    if node["syntax_type"] != "LAMBDA_KEYWORD" and "literal" in node["expr"]:
        return set()
    return {column_name(name).lower() for name in filter(is_column, expressions_in(node["lhs"]))}


def column_uses(expression: Node) -> Iterator[tuple[Node, Node | None]]:
    """Yield each column that an expression names, with the node above it."""
    pending: list[tuple[Node, Node | None, set[str]]] = [(expression, None, set())]
    while pending:
        node, parent, bound = pending.pop()
        if is_column(node) and node["column_names"][0].lower() not in bound:
            yield node, parent
        bound = bound | lambda_parameters(node)
        pending += ((child, node, bound) for child in reversed(children(node)))


def columns_in(node: Node) -> list[str]:
    return list(dict.fromkeys(column_name(column) for column, _ in column_uses(node)))
