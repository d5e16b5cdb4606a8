"""Turns each aggregate into states that files can give one by one, and the call that finishes them.

sum(x), avg(x)       the states sum(x) and count(x)
count(distinct x)    each value of x, with the count of its rows
median(x)            the same; the running counts tell which values lie in the middle
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from tallyflow.plan.split.row_parts import NotOfOneRowError, RowParts
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.tree import Node, build

ROWS = "count_star()"
# These combine their own results.
SELF_COMBINING = ("min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor")
OF_DISTINCT_VALUES = ("count", "sum", "avg", "mean")
QUANTILES = ("median", "quantile", "quantile_disc", "quantile_cont")

# How the Finish lays out stored values: once each, with their running counts, or as often as they occur.
Layout = Literal["distinct", "ranked", "repeated"]


class Laid(NamedTuple):
    """The stored values of one expression, as the Finish sees them."""

    value: str
    layout: Layout

    def column(self, part: str = "") -> str:
        return f"{self.value} ({part or self.layout})"


def combining_function(state: Node) -> str:
    name = tree.function_name(state)
    return name if name in SELF_COMBINING else "sum"


class StateFinder:
    def __init__(self, parts: RowParts, column: Callable[[str], Node], has_one_set: bool) -> None:
        """`column` names a stored column. `has_one_set` is false under grouping sets."""
        self.parts, self.column, self.has_one_set = parts, column, has_one_set
        self.states, self.laid = {ROWS}, set[Laid]()

    def finishing(self, call: Node) -> Node:
        """Note what the aggregate needs of each file, and return what finishes it."""
        name, operands = tree.function_name(call), tree.arguments(call)
        if call["order_bys"]["orders"] or call["export_state"]:
            raise NotOfOneRowError(f"{name} with an order")
        if name in QUANTILES and not (call["distinct"] or call["filter"]):
            return self._quantile(call, name, operands)
        if len(operands) > 1:
            raise NotOfOneRowError(name)
        if call["distinct"] and name in OF_DISTINCT_VALUES:
            return self._of_distinct_values(call, operands[0])
        if call["distinct"] and name not in ("min", "max"):
            raise NotOfOneRowError(f"{name}(distinct)")
        if name in ("count", "count_star"):
            counts = self._state(call, "count" if operands else "count_star")
            return build("coalesce(sum(x), 0)::bigint", x=counts)
        if name in ("sum", "avg", "mean"):
            total, count = self._state(call, "sum"), self._state(call, "count")
            finished = build("sum(x)" if name == "sum" else "sum(x) / sum(n)", x=total, n=count)
            return finished | {"_total": total["column_names"][-1]}
        if name in ("count_if", "countif"):
            return build("sum(x)", x=self._state(call, "count_if"))
        if name in SELF_COMBINING:
            return build(f"{name}(x)", x=self._state(call, name))
        raise NotOfOneRowError(name)

    def _state(self, call: Node, function: str) -> Node:
        operands = list(map(self.parts.of, tree.arguments(call)))
        state = build(f"{function}(x)", x=operands[0]) if operands else build(ROWS)
        sql = tree.expression_sql(
            state | {"filter": call["filter"] and self.parts.of(call["filter"])}
        )
        self.states.add(sql)
        return self.column(sql)

    def _values(self, value: Node, layout: Layout) -> Laid:
        self.laid.add(laid := Laid(tree.expression_sql(self.parts.of(value)), layout))
        return laid

    def _of_distinct_values(self, call: Node, value: Node) -> Node:
        if call["filter"]:
            value = build("case when wanted then x end", wanted=call["filter"], x=value)
        values = self.column(self._values(value, "distinct").column())
        return tree.with_arguments(call, [values]) | {"filter": None}

    def _quantile(self, call: Node, name: str, operands: list[Node]) -> Node:
        value, *more = operands
        if any(tree.columns_in(each) for each in more):
            raise NotOfOneRowError(name)
        share = tree.number_of(more[0]) if more else None
        is_median = name == "median" or (name == "quantile_cont" and share == 0.5)
        is_by_rank = name in ("quantile", "quantile_disc") and share is not None and 0 <= share <= 1
        if not (self.has_one_set and (is_median or is_by_rank)):
            values = self.column(self._values(value, "repeated").column())
            return tree.with_arguments(call, [values, *more])
        laid = self._values(value, "ranked")
        ranks = {part: self.column(laid.column(part)) for part in ("before", "through", "total")}
        values = self.column(laid.column())
        if is_median:
            middle = build("before <= total // 2 and through > (total - 1) // 2", **ranks)
            return tree.with_arguments(call, [values, *more]) | {"filter": middle}
        reached = build(f"through >= total * {share:f}", **ranks)
        return build("min(x)", x=values) | {"filter": reached}
