"""Tells whether a query only asks for some first rows: a `limit` with no order, grouping, join or window."""

from tallyflow.plan.nodes import Project
from tallyflow.plan.passes.keep_top_rows import OTHER_CLAUSES, rows_needed
from tallyflow.plan.query_plan import QueryPlan
from tallyflow.plan.sql import functions, tree

MOST_ROWS = 100_000
OVER_MANY_ROWS = ("SUBQUERY", "WINDOW")


def rows_to_peek_at(plan: QueryPlan) -> int | None:
    """Return how many rows must pass the scan's filter; None if the query needs them all."""
    select = plan.rest
    if len(plan.reads) != 1 or plan.jobs or not isinstance(plan.reads[0].output, Project):
        return None
    table, limit = select.get("from_table", {}), tree.modifier(select, "LIMIT")
    if table.get("table_name") != plan.reads[0].table or table["sample"]:
        return None
    if any(select[key] for key in OTHER_CLAUSES) or not limit or select["modifiers"] != [limit]:
        return None
    nodes = [node for item in select["select_list"] for node in tree.all_nodes(item)]
    if select["aggregate_handling"] != "STANDARD_HANDLING" or any(
        node.get("class") in OVER_MANY_ROWS
        or functions.is_aggregate(node)
        or tree.function_name(node) in ("unnest", "unlist")  # a row may give none
        for node in nodes
        if "class" in node
    ):
        return None
    return count if 0 < (count := rows_needed(limit)) <= MOST_ROWS else None
