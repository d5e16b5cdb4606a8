"""Asks DuckDB for the columns of a part of a query, with empty stand-ins for all around it."""

from typing import Any

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.scope import Field, Source, describe, null_of, type_of, with_nulls
from tallyflow.plan.sql.tree import Node


def fields_of_query(query: Node, parts: list[Source] | None = None) -> list[Field]:
    """Return the columns of a rewritten SELECT, or of a set operation on `parts`."""
    bare = query | {"cte_map": {"map": []}, "modifiers": []}
    if parts:
        return describe(bare | {"children": [_stub(each.fields) for each in parts]})
    return describe(_standing_alone(bare | {"where_clause": None}))


def fields_of_table(table: Node) -> list[Field]:
    """Return the columns of a table function, a list of values or a pivot."""
    alone = (
        _standing_alone(table)
        if table["type"] == "PIVOT"
        else tree.with_children(table, with_nulls)
    )
    return describe(tree.select([tree.build("*")]) | {"from_table": alone})


def _standing_alone(value: Any) -> Any:
    """Return a tree with stand-ins for its tables, and for the columns that come from outside it."""
    if isinstance(value, list):
        return [_standing_alone(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "_fields" in value:
        stand_in = tree.select([], "from (select 1)")["from_table"]
        stand_in["subquery"]["node"] = _stub(value["_fields"])
        return stand_in | {"alias": value["alias"] or value.get("table_name", "")}
    if "_outer" in value or "_written" in value:
        name = value["alias"] or value.get("column_names", [""])[-1]
        return null_of(type_of(value)) | {"alias": name}
    return {key: _standing_alone(each) for key, each in value.items() if key[0] != "_"}


def _stub(fields: list[Field]) -> Node:
    return tree.select(
        [null_of(each.type) | {"alias": each.name} for each in fields] or [tree.column("unknown")]
    )
