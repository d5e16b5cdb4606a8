"""Takes out of a query the expressions that need only one row of one dataset."""

from tallyflow.plan.split.uses import Use
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.row_expression import other_rows_in
from tallyflow.plan.sql.tree import Node


class NotOfOneRowError(Exception):
    """An expression needs more than a row. The message says what."""


class RowParts:
    """Spells expressions alike whatever their layout, aliases and qualifiers, so that scans are shared."""

    def __init__(self, use: Use, keeps_letter_case: bool) -> None:
        self.use, self.keeps_letter_case = use, keeps_letter_case

    def spelling(self, name: str) -> str:
        return self.use.spellings[name] if self.keeps_letter_case else name

    def of(self, node: Node) -> Node:
        """Return the expression as the scan has it."""
        if tree.is_column(node) and "_is_parameter" not in node:
            if node.get("_uses") == [self.use]:
                return tree.column(self.spelling(node["_name"]))
            if "_uses" not in node and any(
                node.get("_alias") is item for item in self.use.select["select_list"]
            ):
                return self.of(node["_alias"])
            raise NotOfOneRowError(f"{tree.column_name(node)} of another table")
        if needs := other_rows_in(node) or functions.changes_between_runs(node):
            raise NotOfOneRowError(needs)
        if node["type"] == "GROUPING_FUNCTION":
            raise NotOfOneRowError("grouping")
        return tree.with_children(node, self.of) | {"alias": ""}

    def sql(self, node: Node) -> str | None:
        """Return its SQL; None if it needs more than a row."""
        try:
            return tree.expression_sql(self.of(node))
        except NotOfOneRowError:
            return None

    def take_conditions(self) -> Node | None:
        """Remove from the WHERE clause what can go first, and return that."""
        select = self.use.select
        if not (self.use.may_be_filtered and select["where_clause"]):
            return None
        taken, left = dict[str, Node](), []
        for condition in tree.conjuncts(select["where_clause"]):
            if (sql := self.sql(condition)) and tree.columns_in(self.of(condition)):
                taken[sql] = self.of(condition)
            else:
                left.append(condition)
        select["where_clause"] = tree.conjunction(left) if left else None
        return tree.conjunction(list(taken.values())) if taken else None
