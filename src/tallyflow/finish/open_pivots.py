"""Gives each PIVOT without IN the values that its column has."""

from collections.abc import Callable, Sequence
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.pivots import MARK
from tallyflow.plan.sql.tree import Node, build

MOST_COLUMNS = 100_000  # DuckDB's own limit


def with_filled_pivots(
    node: Any, values_of: Callable[[Node], list[str]], tables: Sequence[Node] = ()
) -> Any:
    """Return a tree with the values of each open PIVOT listed, inner ones first.

    `tables` has the WITH clauses in scope.
    """
    if isinstance(node, list):
        return [with_filled_pivots(item, values_of, tables) for item in node]
    if not isinstance(node, dict):
        return node
    own = []
    for definition in node.get("cte_map", {}).get("map", ()):
        own.append(with_filled_pivots(definition, values_of, tables))
        tables = [*(table for table in tables if table["key"] != definition["key"]), own[-1]]
    node = {
        key: {"map": own} if key == "cte_map" else with_filled_pivots(value, values_of, tables)
        for key, value in node.items()
    }

    def filled(column: Node) -> Node:
        first: Node = next(iter(column["entries"]), {})
        if tree.string_of(first.get("star_expr") or {}) != MARK:
            return column
        keys = tree.select([column["pivot_expressions"][0] | {"alias": "x"}], "from t group by 1")
        keys |= {"from_table": node["source"]}
        # As a list's item, a value is cast as it is, and no column becomes text for it.
        text = build("([x]::varchar[])[1]")
        query = tree.select([text], f"from t order by 1 limit {MOST_COLUMNS + 2}")
        if not (
            values := values_of(
                query | {"from_table": tree.subquery(keys), "cte_map": {"map": list(tables)}}
            )
        ):
            raise TallyError("query: a PIVOT has no value to make a column of. List them with IN.")
        return column | {"entries": [first | {"star_expr": tree.text(value)} for value in values]}

    return (
        node | {"pivots": list(map(filled, node["pivots"]))}
        if node.get("type") == "PIVOT"
        else node
    )
