"""Settles the order of rows that DuckDB would leave to chance, so that every run gives one table."""

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.tree import Node

SHUFFLING = ("JOIN", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "DISTINCT_MODIFIER", "PIVOT")


def with_settled_order(query: Node, width: int) -> Node:
    """Return the query with its `width` columns as the last keys of its order, if any are needed."""
    nodes = list(tree.all_nodes(query))
    own = tree.modifier(query, "ORDER")
    if not any(map(_shuffles, nodes)) or (not own and _hands_on_an_order(query, nodes)):
        return query
    places = ", ".join(str(place + 1) for place in range(width))
    by_all = tree.select([], f"order by {places}")["modifiers"][0]
    if own and own["orders"][0]["expression"]["class"] == "STAR":
        return query
    settled = by_all | {"orders": [*(own["orders"] if own else ()), *by_all["orders"]]}
    others = [clause for clause in query["modifiers"] if clause is not own]
    first = [clause for clause in others if clause["type"] == "DISTINCT_MODIFIER"]
    return query | {
        "modifiers": [*first, settled, *(clause for clause in others if clause not in first)]
    }


def _hands_on_an_order(query: Node, nodes: list[Node]) -> bool:
    """Tell whether it only takes the rows of an inner query, which may have ordered them."""
    is_plain = not _shuffles(query) and not _shuffles(query.get("from_table", {}))
    return is_plain and any(tree.modifier(node, "ORDER") for node in nodes)


def _shuffles(node: Node) -> bool:
    is_grouped = node.get("group_sets") or node.get("aggregate_handling") == "FORCE_AGGREGATES"
    is_appended = node.get("setop_all") and "UNION" in node["setop_type"]
    is_in_parts = node.get("class") in ("WINDOW", "SUBQUERY")
    return bool(is_grouped or is_in_parts or (node.get("type") in SHUFFLING and not is_appended))
