"""Has each file keep its groups' states, where a SELECT groups one dataset by aggregates that we know.

before   sql: select left(k, 1), avg(x), count(distinct y) from t group by 1
after    sql: select left(k, 1), sum(s2) / sum(s1), count(distinct v0) from t group by 1
           aggregate by left(k, 1): s0 = count(*), s1 = count(x), s2 = sum(x), v0 = each y

A stored group keeps the cells of one of its rows, so the query's keys stay as they are written.
"""

from dataclasses import replace

from tallyflow.plan.aggregates import AGGREGATES, PICKS, SYNONYMS
from tallyflow.plan.nodes import (
    ROW_COUNT,
    Aggregate,
    ColumnRef,
    CountedValue,
    Expression,
    Pick,
    RowValue,
    State,
)
from tallyflow.plan.query_plan import NotSplitError, QueryPlan, Read, name_of, stored_column
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.tree import Node, build

FINISHED_CLAUSES = ("select_list", "having", "qualify", "modifiers")
OF_DISTINCT_VALUES = ("count", "sum", "avg")
QUANTILES = ("median", "quantile", "quantile_disc", "quantile_cont")


def split_aggregates(plan: QueryPlan) -> QueryPlan:
    return plan.with_selects(_split)


def _split(read: Read, select: Node) -> tuple[Read, Node]:
    try:
        _require_one_table(read, select)
        keys = [read.over_one_row(key) for key in _grouped_by(read, select)]
        first = Finisher(read, select, Aggregate((), ()))
        first.finished()
    except NotSplitError as error:
        return replace(read, reason=str(error)), select
    if first.picks and (first.ordered or len(select["group_sets"]) > 1):
        return replace(read, reason="its rows must stay in their order"), select
    stored_keys = {_stored_key(read, key) for key in keys if tree.columns_in(key)}
    output = Aggregate(
        tuple(sorted(stored_keys, key=str)),
        (ROW_COUNT, *sorted(set(first.states) - {ROW_COUNT}, key=str)),
        tuple(
            CountedValue(value, value in first.ordered) for value in sorted(first.values, key=str)
        ),
        picks=tuple(sorted(first.picks, key=str)),
    )
    finisher = Finisher(read, select, output)
    rest = select | finisher.finished()
    rest["from_table"] = _with_ranks(select["from_table"], keys, finisher.ranked)
    repeated = tuple(sorted(finisher.repeated))
    return replace(read, output=output, repeated=repeated, reason="it is grouped"), rest


def _require_one_table(read: Read, select: Node) -> None:
    table = select["from_table"]
    if table.get("table_name") != read.table:
        raise NotSplitError("it is joined")
    if select["sample"] or table["sample"]:
        raise NotSplitError("it is sampled")
    items = (node for item in select["select_list"] for node in tree.expressions_in(item))
    if table["column_name_alias"] or any(
        n["class"] in ("STAR", "POSITIONAL_REFERENCE") for n in items
    ):
        raise NotSplitError("all its columns are used")
    if select["where_clause"]:
        raise NotSplitError("a condition needs more than the row")
    if read.is_correlated:
        raise NotSplitError("a subquery names its columns")


def _grouped_by(read: Read, select: Node) -> list[Node]:
    items: list[Node] = select["select_list"]

    def item_or_itself(key: Node) -> Node:
        place = tree.number_of(key)
        return items[int(place) - 1] if place and place in range(1, len(items) + 1) else key

    if select["aggregate_handling"] != "STANDARD_HANDLING":
        return _grouped_by_all(read, items)
    clauses = [*items, *filter(None, [select["having"]])]
    if select["group_sets"] or any(map(_has_aggregate, clauses)):
        return list(map(item_or_itself, select["group_expressions"]))
    distinct, order = tree.modifier(select, "DISTINCT"), tree.modifier(select, "ORDER")
    if not distinct or distinct["distinct_on_targets"] or select["qualify"]:
        raise NotSplitError("its rows are not grouped")
    aliases = {(item["alias"].lower(),) for item in items}
    keys = [key for key in tree.children(order or {}) if not tree.is_star(key)]
    others = [key for key in keys if not (tree.is_column(key) and name_of(key) in aliases)]
    return [*items, *map(item_or_itself, others)]


def _grouped_by_all(read: Read, items: list[Node]) -> list[Node]:
    keys, measures = list[Node](), set[tuple[str, ...]]()
    for item in items:
        outside = _columns_outside_aggregates(item)
        of_measures = [
            c for c in outside if name_of(c) in measures and name_of(c) not in read.row_names
        ]
        if _has_aggregate(item) or of_measures:
            measures.add((item["alias"].lower(),))
            keys += (column for column in outside if column not in of_measures)
        else:
            keys.append(item)
    return keys


def _has_aggregate(node: Node) -> bool:
    return any(map(functions.is_aggregate, tree.expressions_in(node)))


def _columns_outside_aggregates(node: Node) -> list[Node]:
    def blanked(node: Node) -> Node:
        return build("0") if functions.is_aggregate(node) else tree.with_children(node, blanked)

    return [column for column, _ in tree.column_uses(blanked(node))]


def _stored_key(read: Read, key: Node) -> RowValue:
    is_of_time = read.has_few_times and tree.columns_in(read.scanned(key)) == ["time"]
    return ColumnRef("time") if is_of_time else _row_value(read, key)


def _row_value(read: Read, of_row: Node) -> RowValue:
    node = read.scanned(of_row)
    return (
        ColumnRef(tree.column_name(node))
        if tree.is_column(node)
        else Expression(tree.expression_sql(node))
    )


def _stored(kind: str, number: int) -> Node:
    return tree.column(stored_column(f"{kind}{number}"))


def _with_ranks(table: Node, keys: list[Node], ranked: set[int]) -> Node:
    """Return the table with the running count, and the whole count, of each ranked value in its group."""
    if not ranked:
        return table
    tests = [build("v is null", v=_stored("v", number)) for number in sorted(ranked)]
    unranked = {"from_table": table, "where_clause": tree.conjunction(tests)}
    branches = [tree.select([build("*")]) | unranked]
    # A key that reads text as a value counts as volatile, and PARTITION BY takes no such expression.
    named_keys = [key | {"alias": stored_column(f"group{n}")} for n, key in enumerate(keys)]
    keyed = tree.subquery(tree.select([build("*"), *named_keys]) | {"from_table": table}, "keyed")
    partitions = [_stored("group", number) for number in range(len(keys))]
    for number in sorted(ranked):  # each is sorted apart from all the other rows
        parts, items = {"n": _stored("n", number), "v": _stored("v", number)}, [build("*")]
        for kind, window in (("through", "order by v rows unbounded preceding"), ("total", "")):
            counts = build(f"sum(n) over ({window})", **parts) | {"partitions": partitions}
            items.append(counts | {"alias": stored_column(f"{kind}{number}")})
        with_value = {"from_table": keyed, "where_clause": build("v is not null", **parts)}
        branches.append(tree.select(items) | with_value)
    union = tree.parse_query("select 1 union all by name select 2") | {"children": branches}
    return tree.subquery(union, table["alias"])


class Finisher:
    """Replaces each aggregate of a SELECT by what finishes it, and lists what that needs of the files."""

    def __init__(self, read: Read, select: Node, stored: Aggregate) -> None:
        self.read, self.select = read, select
        self.states, self.values = list(stored.states), [value.operand for value in stored.values]
        self.picks = list(stored.picks)
        self.ordered: set[RowValue] = set()
        self.ranked: set[int] = set()
        self.repeated: set[int] = set()

    def finished(self) -> Node:
        return tree.with_children(
            {key: self.select[key] for key in FINISHED_CLAUSES}, self._finished
        )

    def _finished(self, node: Node) -> Node:
        if not functions.is_aggregate(node):
            return tree.with_children(node, self._finished)
        name, operands = tree.function_name(node), tree.arguments(node)
        name = SYNONYMS.get(name, name)
        unknown = NotSplitError(f"{name} cannot be worked out file by file")
        if node["order_bys"]["orders"] or node["export_state"]:
            raise unknown
        if name in QUANTILES and operands and not (node["distinct"] or node["filter"]):
            finish = self._quantile(node, *operands)
        elif (
            name in PICKS and len(operands) == 1 + name.startswith("arg_") and not node["distinct"]
        ):
            finish = self._picked(name, node)
        elif len(operands) > 1 or name not in AGGREGATES or (not operands and name != "count"):
            raise unknown
        elif node["distinct"] and name in OF_DISTINCT_VALUES and operands:
            finish = self._of_distinct_values(node, operands[0])
        elif node["distinct"] and name not in ("min", "max"):
            raise unknown
        else:
            states = (self._state(function, node) for function in AGGREGATES[name].states)
            finish = build(AGGREGATES[name].finish, **dict(zip("abc", states, strict=False)))
        return finish | {"alias": node["alias"]}

    def _row_value(self, node: Node) -> RowValue:
        return _row_value(self.read, self.read.over_one_row(node))

    def _state(self, function: str, call: Node) -> Node:
        operand, condition = (
            next(map(self._row_value, tree.arguments(call)), None),
            self._condition(call),
        )
        if (state := State(function, operand, condition)) not in self.states:
            self.states.append(state)
        return _stored("s", self.states.index(state))

    def _condition(self, call: Node) -> Expression | None:
        if not call["filter"]:
            return None
        return Expression(
            tree.expression_sql(self.read.scanned(self.read.over_one_row(call["filter"])))
        )

    def _picked(self, function: str, call: Node) -> Node:
        """Return the call with a filter for the rows that the files have kept for this pick."""
        pick = Pick(
            function, tuple(map(self._row_value, tree.arguments(call))), self._condition(call)
        )
        if pick not in self.picks:
            self.picks.append(pick)
        return call | {"filter": _stored("p", self.picks.index(pick))}

    def _number_of_value(self, node: Node) -> int:
        if (value := self._row_value(node)) not in self.values:
            self.values.append(value)
        return self.values.index(value)

    def _of_distinct_values(self, call: Node, value: Node) -> Node:
        if call["filter"]:
            value = build("case when wanted then x end", wanted=call["filter"], x=value)
        return tree.with_arguments(call, [_stored("v", self._number_of_value(value))]) | {
            "filter": None
        }

    def _quantile(self, call: Node, value: Node, *more: Node) -> Node:
        name, number = tree.function_name(call), self._number_of_value(value)
        if any(map(tree.columns_in, more)):
            raise NotSplitError(f"{name} cannot be worked out file by file")
        self.ordered.add(self.values[number])
        share = tree.number_of(more[0]) if more else None
        is_median = name == "median" or (name == "quantile_cont" and share == 0.5)
        is_by_rank = name in ("quantile", "quantile_disc") and share is not None and 0 <= share <= 1
        if len(self.select["group_sets"]) > 1 or not (is_median or is_by_rank):
            self.repeated.add(number)
            return tree.with_arguments(call, [_stored("r", number), *more])
        self.ranked.add(number)
        ranks = {kind: _stored(kind, number) for kind in ("v", "n", "through", "total")}
        if is_by_rank:
            return build(f"min(v) filter (through >= total * {share:f})", **ranks)
        middle = build("through - n <= total // 2 and through > (total - 1) // 2", **ranks)
        return tree.with_arguments(call, [ranks["v"], *more]) | {"filter": middle}
