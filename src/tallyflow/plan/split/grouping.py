"""Splits a SELECT that groups one dataset into keys and states, and the SELECT that finishes them."""

from typing import NamedTuple

from tallyflow.plan.split.row_parts import NotOfOneRowError, RowParts
from tallyflow.plan.split.states import Laid, StateFinder
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.tree import Node

FINISHED_CLAUSES = ("select_list", "group_expressions", "having", "qualify", "modifiers")


class NotGroupedError(Exception):
    """The SELECT cannot be worked out from each file's groups. The message says why."""


class Grouping(NamedTuple):
    """Each part is SQL over one row of the dataset."""

    keys: tuple[str, ...]
    states: tuple[str, ...]
    laid: tuple[Laid, ...]


def key_name(sql: str) -> str:
    """Return the name of a key's stored column: a bare column keeps its own."""
    key = tree.parse_expression(sql)
    return tree.column_name(key) if tree.is_column(key) else sql


def split_grouping(parts: RowParts, has_few_times: bool) -> Grouping:
    """Change the use's SELECT so that it reads stored groups, and return what those are.

    If a file `has_few_times`, each is kept as a key, so that any bucket of time can be made from them.
    """
    use, select = parts.use, parts.use.select
    if select.get("from_table") is not use.table:
        raise NotGroupedError("it is joined or pivoted")
    if use.takes_all or not use.may_be_filtered:
        raise NotGroupedError("all its columns are used" if use.takes_all else "it is sampled")
    if select["where_clause"]:
        raise NotGroupedError("a condition needs more than the row")
    try:
        splitter = _Splitter(parts, has_few_times)
        select.update(splitter.finished_clauses())
    except NotOfOneRowError as error:
        raise NotGroupedError(f"{error} cannot be worked out file by file") from None
    finder = splitter.finder
    return Grouping(*(tuple(sorted(each)) for each in (splitter.keys, finder.states, finder.laid)))  # type: ignore[arg-type]


class _Splitter:
    def __init__(self, parts: RowParts, has_few_times: bool) -> None:
        self.parts, self.use, self.select = parts, parts.use, parts.use.select
        self.finder = StateFinder(parts, self._stored, len(self.select["group_sets"]) <= 1)
        self.keys = set[str]()
        for key in map(parts.of, self._grouped_by()):
            columns = tree.columns_in(key)
            if has_few_times and columns == ["time"]:
                key = tree.column("time")
            if columns:
                self.keys.add(tree.expression_sql(key))

    def _stored(self, name: str) -> Node:
        return tree.column(self.use.alias, name)

    def _grouped_by(self) -> list[Node]:
        select, items = self.select, self.select["select_list"]
        if select["aggregate_handling"] != "STANDARD_HANDLING":  # GROUP BY ALL
            return [item for item in items if not _aggregates(item)]
        if select["group_expressions"]:
            return list(map(self._item_or_itself, select["group_expressions"]))
        clauses = [*items, *filter(None, [select["having"]])]
        if select["group_sets"] or any(map(_aggregates, clauses)):
            return []
        is_distinct = any(
            each["type"] == "DISTINCT_MODIFIER" and not each["distinct_on_targets"]
            for each in select["modifiers"]
        )
        if not is_distinct or select["qualify"]:
            raise NotGroupedError("its rows are not grouped")
        return list(items)

    def _item_or_itself(self, key: Node) -> Node:
        items: list[Node] = self.select["select_list"]
        place = tree.number_of(key)
        return items[int(place) - 1] if place and place in range(1, len(items) + 1) else key

    def finished_clauses(self) -> Node:
        clauses = {key: self.select[key] for key in FINISHED_CLAUSES}
        finished = tree.with_children(clauses, self._finished)
        for before, after in zip(clauses["select_list"], finished["select_list"], strict=True):
            after["alias"] = before["alias"] or _name_of_item(before)
        return finished

    def _finished(self, node: Node) -> Node:
        if "_alias" in node and "_uses" not in node:
            return node
        if (sql := self.parts.sql(node)) in self.keys:
            return self._stored(key_name(str(sql)))
        if functions.is_aggregate(node):
            return self.finder.finishing(node)
        if node["class"] == "SUBQUERY":
            inner = tree.all_nodes(node["subquery"])
            if any(self.use in each.get("_uses", ()) for each in inner):
                raise NotOfOneRowError("a subquery on its rows")
        if self.use in node.get("_uses", ()):
            if "_alias" not in node or node["_alias"] is node:
                raise NotOfOneRowError(f"the ungrouped column {tree.column_name(node)}")
            return tree.column(tree.column_name(node))  # HAVING takes it for the alias
        return tree.with_children(node, self._finished)


def _aggregates(node: Node) -> bool:
    """Tell whether an expression has an aggregate, itself or by an alias."""
    return any(
        functions.is_aggregate(each)
        or ("_alias" in each and "_uses" not in each and _aggregates(each["_alias"]))
        for each in tree.expressions_in(node)
    )


def _name_of_item(item: Node) -> str:
    if tree.function_name(item) in functions.ROW_MULTIPLIERS:
        return ""
    return item["column_names"][-1] if tree.is_column(item) else tree.expression_sql(item)
