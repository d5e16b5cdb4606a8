"""Spells a query in one way where DuckDB's SQL has several, without a change of meaning.

amount.sum()                                      becomes  sum(amount)
percentile_cont(0.5) within group (order by x)    becomes  quantile_cont(x, 0.5 order by x)
select a + 1                                      becomes  select a + 1 as "(a + 1)"
"""

from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.tree import Node

SCHEMAS = ("main", "system", "pg_catalog")
ARGUMENTS_WITHIN_GROUP = {"quantile_cont": 1, "quantile_disc": 1, "mode": 0}


def normal_query(query: Node) -> Node:
    """Return the query with plain calls, and with the names that DuckDB would give its results."""
    return with_plain_calls(tree.transformed(tree.transformed(query, _with_places), _with_names))


def with_plain_calls(node: Node) -> Node:
    """Return the tree with dot calls, `if`, `ifnull` and WITHIN GROUP in their plain spellings."""
    plain: Node = tree.transformed(node, _plain_call)
    return plain


def _plain_call(node: Node) -> Node:
    if not (name := tree.function_name(node)):
        return node
    *path, _ = node["qualified_name"]["path"]
    if path and path[0].lower() not in SCHEMAS:
        first = {"name": "", "expression": tree.column(*path)}
        node = tree.renamed_call(node, name) | {"arguments": [first, *node["arguments"]]}
    arguments, orders = tree.arguments(node), node.get("order_bys", {}).get("orders", ())
    if name == "if" and len(arguments) == 3:
        parts = dict(zip("abc", arguments, strict=True))
        return tree.build("case when a then b else c end", **parts) | {"alias": node["alias"]}
    if name == "ifnull" and len(arguments) == 2:
        return tree.build("coalesce(a, b)") | {"children": arguments, "alias": node["alias"]}
    is_within_group = len(orders) == 1 and ARGUMENTS_WITHIN_GROUP.get(name) == len(arguments)
    if is_within_group and (name == "quantile_cont" or orders[0]["type"] != "DESCENDING"):
        return tree.with_arguments(node, [orders[0]["expression"], *arguments])
    if name == "struct_pack":  # whose fields are named after its columns
        names = (
            argument["name"] or value.get("column_names", [""])[-1]
            for argument, value in zip(node["arguments"], arguments, strict=True)
        )
        pairs = zip(names, arguments, strict=True)
        return node | {"arguments": [{"name": key, "expression": value} for key, value in pairs]}
    return node


def _with_names(node: Node) -> Node:
    if node.get("type") == "PIVOT" and len(node["aggregates"]) > 1:
        return node | {"aggregates": list(map(_named, node["aggregates"]))}
    if node.get("type") != "SELECT_NODE":
        return node
    return node | {"select_list": list(map(_named, node["select_list"]))}


def _named(item: Node) -> Node:
    if item["alias"] or tree.is_column(item) or item["class"] == "POSITIONAL_REFERENCE":
        return item
    if gives_several_columns(item):
        return item
    return item | {"alias": tree.expression_sql(item)}


def gives_several_columns(item: Node) -> bool:
    """Tell whether an item of a select list may give more than one column, as a star does."""
    if any(map(tree.is_star, tree.expressions_in(item))):
        return True
    return tree.function_name(item) in functions.ROW_MULTIPLIERS and not item["alias"]


def _with_places(node: Node) -> Node:
    """Return a set operation whose ORDER BY gives its first branch's items by their positions."""
    if node.get("type") != "SET_OPERATION_NODE" or "BY_NAME" in node["setop_type"]:
        return node
    first = node
    while first["type"] == "SET_OPERATION_NODE":
        first = first["children"][0]
    items = [item | {"alias": ""} for item in first.get("select_list", ())]
    if any(map(gives_several_columns, items)):
        return node

    def placed(key: Node) -> Node:
        is_plain = key["class"] == "CONSTANT" or len(key.get("column_names", ())) == 1
        return key if is_plain or key not in items else tree.build(str(items.index(key) + 1))

    return node | tree.with_children({"modifiers": node["modifiers"]}, placed)
