"""Spells out the means of a split query, once it is known whether numbers or times were added up."""

from collections.abc import Mapping

from tallyflow.errors import TallyError
from tallyflow.plan.aggregates import MEAN
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.sql_types import DATE, ZONED, SqlType
from tallyflow.plan.sql.tree import Node, build

# The mean of `b` times that add up to `a` microseconds, rounded as DuckDB rounds it.
MEAN_TIME = "sum(a) // sum(b) + (sum(a) % sum(b) > sum(b) // 2)::integer"
MEAN_DATE = MEAN_TIME.replace("sum(a)", "(sum(a) * 1000)")  # in nanoseconds
FROM_EPOCH = {
    "DATE": "make_timestamp_ns(n)",
    "INTERVAL": "make_timestamp(n) - make_timestamp(0)",
    "TIME": "make_timestamp(n)::time",
    **dict.fromkeys(ZONED, "make_timestamptz(n)"),
}


def with_means(select: Node, summed_times: Mapping[str, SqlType]) -> Node:
    """Return the SELECT with its means in SQL. `summed_times` names the states of microseconds."""

    def spelt(node: Node) -> Node:
        name = tree.function_name(node)
        if name not in (MEAN, "sum") or not tree.is_column(total := tree.arguments(node)[0]):
            return tree.with_children(node, spelt)
        times, result = summed_times.get(tree.column_name(total)), node
        if name == MEAN:
            mean = "sum(a) / sum(b)" if not times else MEAN_DATE if times == DATE else MEAN_TIME
            result = build(mean, a=total, b=tree.arguments(node)[1])
        elif times and not times.is_clock:
            raise TallyError(f"query: times cannot be added up, and sum is given {times.name}.")
        if times:
            template = FROM_EPOCH.get(times.name, "make_timestamp(n)")
            template = template if name == MEAN else "to_microseconds(n)"
            result = build(template, n=tree.cast(result, "bigint"))
        return result | {"alias": node["alias"]}

    clauses = {key: select[key] for key in ("select_list", "having", "qualify", "modifiers")}
    return select | tree.with_children(clauses, spelt)
