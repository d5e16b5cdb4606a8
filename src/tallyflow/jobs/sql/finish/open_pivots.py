"""Gives each PIVOT without IN the values that its column has."""

from collections.abc import Callable
from typing import Any

from tallyflow.errors import TallyError
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.pivots import MARK
from tallyflow.plan.sql.tree import Node, build

MOST_COLUMNS = 100_000  # DuckDB's own limit


def fill_pivots(node: Any, values_of: Callable[[Node], list[str]], tables: list[Node]) -> None:
    """Fill them in place, inner ones first. `tables` has the WITH clauses in scope."""
    if isinstance(node, list):
        for each in node:
            fill_pivots(each, values_of, tables)
    if not isinstance(node, dict):
        return
    for definition in node.get("cte_map", {}).get("map", ()):
        fill_pivots(definition["value"], values_of, tables)
        tables = [*(each for each in tables if each["key"] != definition["key"]), definition]
    below = [each for key, each in node.items() if key != "cte_map" and key[0] != "_"]
    fill_pivots(below, values_of, tables)
    for column in node["pivots"] if node.get("type") == "PIVOT" else ():
        first: Node = next(iter(column["entries"]), {})
        if tree.string_of(first.get("star_expr") or {}) == MARK:
            text = build("coalesce(x)::varchar", x=column["pivot_expressions"][0])
            query = tree.select([text], f"from t group by 1 order by 1 limit {MOST_COLUMNS + 2}")
            values = values_of(query | {"from_table": node["source"], "cte_map": {"map": tables}})
            if not values:
                raise TallyError(
                    "query: a PIVOT has no value to make a column of. List them with IN."
                )
            column["entries"] = [first | {"star_expr": tree.text(each)} for each in values]
