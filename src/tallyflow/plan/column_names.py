"""Spells a query's names as its files do, where DuckDB's binder would not take them for the same.

user.name   becomes  "user.name", if that is a key of JSON
CAFÉ        becomes  café, since DuckDB ignores the letter case of ASCII alone
"""

from collections.abc import Collection

from tallyflow.config.base import normalize_name
from tallyflow.plan.heads import DatasetHead
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.tree import Node


def with_names_as_in_heads(query: Node, heads: Collection[DatasetHead]) -> Node:
    """Return the query with each column's name spelt as its dataset's files spell it."""
    names = (name for head in heads for name in (*head.columns, *head.unlisted))
    known = {normalize_name(name): name.strip() for name in names}
    is_open = any(head.is_open for head in heads)
    nodes = list(tree.all_nodes(query))
    aliases = {node["alias"].lower() for node in nodes if "class" in node}
    tables = {_table_name(node) for node in nodes if "sample" in node and "alias" in node}
    structs = {name.lower() for node in nodes for name in _names_given_by(node, node is query)}

    def normalized(node: Node) -> Node:
        if not tree.is_column(node):
            return node
        parts = node["column_names"]
        qualifier = parts[:1] if len(parts) > 1 and parts[0].lower() in tables else []
        first, *fields = parts[len(qualifier) :]
        name = ".".join([first, *fields])
        may_be_a_key = normalize_name(name) in known or (is_open and first.lower() not in aliases)
        if fields and (first.lower() in structs or not may_be_a_key):
            return node
        own = known.get(normalize_name(name), name)
        is_the_same_to_duckdb = own.encode().lower() == name.encode().lower()
        is_kept = is_the_same_to_duckdb or name.lower() in aliases
        return node | {"column_names": [*qualifier, name if is_kept else own]}

    result: Node = tree.transformed(query, normalized)
    return result


def _table_name(item: Node) -> str:
    return tree.alias_of(item).lower() or tree.function_name(item.get("function", {}))


def _names_given_by(node: Node, is_outermost: bool) -> list[str]:
    """Return the names that a node gives to values, any of which may be a struct."""
    items = () if is_outermost else node.get("select_list", ())
    names = [item["alias"] or item.get("column_names", [""])[-1] for item in items]
    renamed = [*node.get("column_name_alias", ()), *node.get("aliases", ())]
    return [*names, *renamed, *tree.lambda_parameters(node)]
