"""Lists the passes that hand parts of a query to its scans. Each is a pure function from plan to plan."""

from functools import reduce

from tallyflow.plan.passes.keep_top_rows import keep_top_rows
from tallyflow.plan.passes.prune_columns import prune_columns
from tallyflow.plan.passes.push_filters import push_filters
from tallyflow.plan.passes.split_aggregates import split_aggregates
from tallyflow.plan.query_plan import QueryPlan

PASSES = (push_filters, split_aggregates, prune_columns, keep_top_rows)
PLAIN_PASSES = (prune_columns,)  # which leave the query as it is written


def optimized(plan: QueryPlan, is_plain: bool = False) -> QueryPlan:
    """Return the plan after all passes, or if `is_plain` after those that leave the SQL as written."""
    return reduce(lambda plan, apply: apply(plan), PLAIN_PASSES if is_plain else PASSES, plan)
