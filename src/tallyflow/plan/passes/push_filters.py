"""Moves the conditions on one dataset's row into its scan.

before   sql: select * from t join u using (id) where t.x > 5 and t.x > u.y
after    sql: select * from t join u using (id) where t.x > u.y
           filter: x > 5
             read: t
"""

from dataclasses import replace

from tallyflow.plan.query_plan import NotSplitError, QueryPlan, Read
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.tree import Node

ORDINARY_JOINS = ("REGULAR", "CROSS", "NATURAL")


def push_filters(plan: QueryPlan) -> QueryPlan:
    return plan.with_selects(_pushed)


def _pushed(read: Read, select: Node) -> tuple[Read, Node]:
    if select["sample"] or not (
        select["where_clause"] and _may_go_first(read, select["from_table"])
    ):
        return read, select
    taken, left = list[Node](), list[Node]()
    for condition in tree.conjuncts(select["where_clause"]):
        try:
            of_row = read.scanned(read.over_one_row(condition))
        except NotSplitError:
            left.append(condition)
            continue
        if not tree.columns_in(of_row):
            left.append(condition)
        elif of_row not in taken:
            taken.append(of_row)
    rest = select | {"where_clause": tree.conjunction(left) if left else None}
    return replace(read, condition=tree.conjunction(taken) if taken else None), rest


def _may_go_first(read: Read, table: Node) -> bool:
    """Tell whether WHERE gives the same if it is applied to the read before the joins."""
    if table["type"] != "JOIN":
        is_as_it_is = not (table["sample"] or table.get("column_name_alias"))
        return is_as_it_is and table.get("table_name") == read.table
    side, way = table["join_type"], table["ref_type"]
    keeps_left = side in ("INNER", "LEFT", "SEMI", "ANTI") and way in (*ORDINARY_JOINS, "ASOF")
    keeps_right = side in ("INNER", "RIGHT") and way in ORDINARY_JOINS
    return (keeps_left and _may_go_first(read, table["left"])) or (
        keeps_right and _may_go_first(read, table["right"])
    )
