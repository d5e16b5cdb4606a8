"""Tells what an SQL expression of `derive` or `where` names, and what it may do."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from tallyflow.errors import TallyError, nearest
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.normal_form import with_plain_calls
from tallyflow.plan.sql.tree import Node

FINER_THAN_A_DAY = frozenset(("hour", "hours", "minute", "minutes", "second", "seconds"))
HOUR_DIRECTIVES = ("%H", "%I", "%-H", "%-I", "%k", "%l", "%R", "%T", "%X", "%c", "%p")


@dataclass(frozen=True)
class RowExpression:
    """Holds an expression's SQL, and reads each fact about it from the parsed tree."""

    sql: str

    @cached_property
    def tree(self) -> Node:
        return with_plain_calls(tree.parse_expression(self.sql))

    @cached_property
    def columns(self) -> list[str]:
        return tree.columns_in(self.tree)

    @cached_property
    def typed_columns(self) -> list[str]:
        """Return the columns that it uses other than as text."""
        return typed_columns_in(self.tree)

    @cached_property
    def renamed(self) -> str | None:
        """Return the column's name, if the expression is nothing more."""
        return tree.column_name(self.tree) if tree.is_column(self.tree) else None

    @cached_property
    def prefix(self) -> tuple[str, int] | None:
        """Return the column and the length of `left(column, n)`, which needs no copy of the text."""
        if tree.function_name(self.tree) != "left" or len(self.tree["arguments"]) != 2:
            return None
        column, length = tree.arguments(self.tree)
        count = tree.number_of(length)
        if not tree.is_column(column) or count is None or count not in range(1, 1_000_000):
            return None
        return tree.column_name(column), int(count)

    def may_depend_on_types(self) -> bool:
        """Tell whether its value may depend on a column's type, or on the job's time zone."""
        if self.prefix:
            return False
        makes_times = any(map(functions.may_make_an_instant, tree.expressions_in(self.tree)))
        return bool(self.typed_columns) or makes_times

    def uses_the_hour(self) -> bool:
        return "time" in map(str.lower, self.columns) and names_the_hour(self.tree)

    def require_one_value_a_row(self) -> None:
        """Refuse an expression that gives no value or several for a row, or changes between runs."""
        if self.prefix or (self.renamed and self.renamed.lower() not in functions.CLOCK_KEYWORDS):
            return
        for node in tree.expressions_in(self.tree):
            if changing := functions.changes_between_runs(node):
                raise TallyError(
                    f"{changing} changes from run to run, so no result could be kept. Write the "
                    "value out, or use it in an sql job."
                )
            if needs := other_rows_in(node):
                raise TallyError(
                    f"it must give one value from one row, and {needs} does not. Use an sql job."
                )
            require_known_function(node)


@lru_cache(maxsize=1024)
def row_expression(sql: str) -> RowExpression:
    return RowExpression(sql)


def typed_columns_in(expression: Node) -> list[str]:
    uses = tree.column_uses(expression)
    typed = (column for column, parent in uses if not functions.takes_as_text(parent, column))
    return list(dict.fromkeys(map(tree.column_name, typed)))


def names_the_hour(node: Node) -> bool:
    """Tell whether a tree has a function, a unit or a pattern for a part of the day."""
    for inner in tree.all_nodes(node):
        literal = tree.string_of(inner) or ""
        if not FINER_THAN_A_DAY.isdisjoint((tree.function_name(inner), literal.lower())):
            return True
        if any(directive in literal for directive in HOUR_DIRECTIVES):
            return True
    return False


def require_known_function(node: Node) -> None:
    name = tree.function_name(node) if node.get("class") == "FUNCTION" else ""
    if name and not functions.exists(name) and not node["is_operator"]:
        raise TallyError(f"DuckDB's SQL has no function {name}. {_suggestion(name)}".strip())


def other_rows_in(node: Node) -> str:
    """Return how a message names a node that needs other rows, or makes more; else nothing."""
    name = tree.function_name(node)
    if (
        node["class"] == "WINDOW"
        or name in functions.ROW_MULTIPLIERS
        or functions.is_aggregate(node)
    ):
        return name
    others = {"SUBQUERY": "a subquery", "STAR": "*", "PARAMETER": "a parameter"}
    return (others | {"POSITIONAL_REFERENCE": "#n"}).get(node["class"], "")


def _suggestion(name: str) -> str:
    hint = nearest(name, functions.names())
    return hint if hint.startswith("Did you") else ""
