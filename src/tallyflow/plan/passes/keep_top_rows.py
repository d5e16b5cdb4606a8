"""Has a scan store only the rows that may be among the first few of an order.

before   sql: select a, b from t order by b desc limit 5
           project: a, b
after      project: a, b, of the 5 largest by b

The query must do nothing else with its columns, whose form would otherwise hang on the rows left out.
"""

from dataclasses import replace

from tallyflow.plan.nodes import Project, Top
from tallyflow.plan.passes.prune_columns import STAR_CLAUSES
from tallyflow.plan.query_plan import NotSplitError, QueryPlan, Read, name_of
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.tree import Node

MOST_ROWS = 10_000  # a block has too few to leave out any beside more
OTHER_CLAUSES = ("where_clause", "group_expressions", "group_sets", "having", "qualify", "sample")


def keep_top_rows(plan: QueryPlan) -> QueryPlan:
    select = plan.rest
    if len(plan.reads) != 1 or not isinstance((read := plan.reads[0]).output, Project):
        return plan
    if not _only_orders_columns(read, select) or not (top := _top(read, select)):
        return plan
    return replace(plan, reads=(replace(read, output=replace(read.output, top=top)),))


def _only_orders_columns(read: Read, select: Node) -> bool:
    table = select.get("from_table", {})
    if table.get("table_name") != read.table or table["sample"] or table["column_name_alias"]:
        return False
    if (
        any(select[key] for key in OTHER_CLAUSES)
        or select["aggregate_handling"] != "STANDARD_HANDLING"
    ):
        return False
    order, limit = tree.modifier(select, "ORDER"), tree.modifier(select, "LIMIT")
    if not order or select["modifiers"] != [order, limit]:
        return False
    keys = [key["expression"] for key in order["orders"]]
    return all(tree.is_column(key) or tree.number_of(key) for key in keys) and all(
        tree.is_column(item) or (tree.is_star(item) and not any(item[key] for key in STAR_CLAUSES))
        for item in select["select_list"]
    )


def _top(read: Read, select: Node) -> Top | None:
    order, limit = select["modifiers"]
    first, count = order["orders"][0], rows_needed(limit)
    try:
        key = _item_or_itself(first["expression"], select["select_list"])
        column = read.scanned(key if _is_bare_column(read, key) else read.over_one_row(key))
    except NotSplitError:
        return None
    if not tree.is_column(column) or not 0 < count <= MOST_ROWS:
        return None
    is_descending, has_nulls_first = first["type"] == "DESCENDING", "FIRST" in first["null_order"]
    return Top(tree.column_name(column), count, is_descending, has_nulls_first)


def _is_bare_column(read: Read, key: Node) -> bool:
    """Tell whether a key names a column that `row_names` lacks, because only ORDER BY uses it."""
    columns = {(name.lower(),) for name in (*read.listed, *read.unlisted)}
    return name_of(key) in columns and name_of(key) not in read.row_names


def rows_needed(limit: Node) -> int:
    """Return the limit plus the offset, or 0 unless they are plain counts."""
    counts = [limit["limit"] and tree.number_of(limit["limit"])]
    counts += [tree.number_of(limit["offset"])] if limit["offset"] else []
    is_count = limit.get("limit_type", "ROW_COUNT") == "ROW_COUNT"
    whole = [int(count) for count in counts if count is not None and count == abs(int(count))]
    return sum(whole) if is_count and len(whole) == len(counts) else 0


def _item_or_itself(key: Node, items: list[Node]) -> Node:
    """Return what a key of ORDER BY stands for. An item's name goes before a column's."""
    if place := tree.number_of(key):
        if any(map(tree.is_star, items)) or place not in range(1, len(items) + 1):
            raise NotSplitError("its place is not known")
        return items[int(place) - 1]
    named = [item for item in items if (item["alias"].lower(),) == name_of(key)]
    if named and len(items) > 1 and (len(named) > 1 or any(map(tree.is_star, items))):
        raise NotSplitError("several items may have its name")
    return named[0] if named else key
