"""Which jobs a query reads, by DuckDB's own parser."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import duckdb

from tallyflow.errors import TallyError, nearest


def tables_in(query: str, job: str, jobs: Collection[str]) -> list[str]:
    place = f"jobs.{job}.query"
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as database:
        ((text,),) = database.execute("select json_serialize_sql(?)", [query]).fetchall()
    tree = json.loads(text)
    if tree.get("error_type") == "parser":
        raise TallyError(f"{place}: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise TallyError(f"{place}: write exactly one SELECT statement.")
    by_fold = {name.lower(): name for name in jobs}
    found = []
    for table in _tables(tree, frozenset()):
        if table.lower() not in by_fold:
            others = [name for name in jobs if name != job]
            raise TallyError(f"{place}: unknown job {table!r}. {nearest(table, others)}")
        found.append(by_fold[table.lower()])
    return list(dict.fromkeys(found))


def _tables(node: Any, local: frozenset[str]) -> Iterator[str]:
    """The table names under `node`, other than those that a WITH in scope defines."""
    if isinstance(node, list):
        for child in node:
            yield from _tables(child, local)
    elif isinstance(node, dict):
        for definition in node.get("cte_map", {}).get("map", ()):
            yield from _tables(definition["value"], local)
            local |= {definition["key"].lower()}
        if node.get("type") == "RECURSIVE_CTE_NODE":
            local |= {node["cte_name"].lower()}
        if node.get("type") == "BASE_TABLE" and node["table_name"].lower() not in local:
            yield node["table_name"]
        yield from _tables([child for key, child in node.items() if key != "cte_map"], local)
