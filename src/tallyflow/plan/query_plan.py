"""Defines the plan of a query: a read for each dataset that it names, and the SQL that is left."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from tallyflow.config.base import normalize_name
from tallyflow.plan.nodes import Aggregate, Project, tree_of
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.row_expression import other_rows_in
from tallyflow.plan.sql.tree import Node

# The kinds of expression that a scan is known to work out as the Finish does.
OF_ONE_ROW = frozenset(
    "CONSTANT COLUMN_REF FUNCTION CASE CAST COMPARISON CONJUNCTION BETWEEN OPERATOR LAMBDA".split()
)
NamePath = tuple[str, ...]  # a column reference in lower case, with its qualifiers


class NotSplitError(Exception):
    """Part of a query cannot be worked out file by file. The message says why."""


def name_of(column: Node) -> NamePath:
    return tuple(part.lower() for part in column["column_names"])


def stored_column(stored_name: str) -> str:
    """Return the name by which the rest of a query knows a stored state or value."""
    return f"tallyflow {stored_name}"


@dataclass(frozen=True)
class Read:
    """Describes one place at which a query names a dataset, and what the scan for it stores."""

    table: str  # its name in the SQL that is left
    dataset: str
    listed: tuple[str, ...]  # the columns of its first file
    unlisted: tuple[str, ...]  # further ones that the query names, and that a star leaves out
    keeps_letter_case: bool = False
    is_open: bool = False  # any row may bring another column
    has_few_times: bool = False  # in a file, so that any bucket of time can be made from them
    # What the binder has said of its SELECT: the names that stand for expressions over its row.
    row_names: Mapping[NamePath, Node] = field(default_factory=dict)
    is_correlated: bool = False  # a subquery names its columns
    required: tuple[str, ...] = ()  # the columns that the query names, which every file must have
    condition: Node | None = None
    output: Project | Aggregate = Project((), takes_all=True)  # noqa: RUF009  # it is frozen
    repeated: tuple[int, ...] = ()  # the values that the Finish needs as often as they occur
    reason: str = "the query runs as it is written"

    def spelling(self, name: str) -> str:
        """Return a column's name as the query's table has it."""
        names = (*self.listed, *self.unlisted)
        return next((own for own in names if normalize_name(own) == normalize_name(name)), name)

    def scanned_name(self, name: str) -> str:
        return name if self.keeps_letter_case else normalize_name(name)

    def over_one_row(self, node: Node, bound: frozenset[str] = frozenset()) -> Node:
        """Return an expression without aliases and qualifiers. Raise NotSplitError if no scan can run it."""
        needs = other_rows_in(node) or functions.changes_between_runs(node)
        if node["class"] not in OF_ONE_ROW or node["type"] in (
            "GROUPING_FUNCTION",
            "OPERATOR_UNPACK",
        ):
            needs = needs or node["type"].lower()
        if tree.function_name(node) == "union_value":  # whose type no stored text would give back
            needs = "a union"
        if needs:
            raise NotSplitError(f"{needs} cannot be worked out file by file")
        if tree.is_column(node) and name_of(node)[0] not in bound:
            meaning = self.row_names.get(name_of(node))
            if meaning is None or not bound.isdisjoint(map(str.lower, tree.columns_in(meaning))):
                raise NotSplitError(f"{tree.column_name(node)} is no column of its rows")
            return meaning
        bound |= tree.lambda_parameters(node)
        return tree.with_children(node, lambda child: self.over_one_row(child, bound)) | {
            "alias": ""
        }

    def scanned(self, expression: Node) -> Node:
        """Return an expression with the scan's spelling of each name, so that equal ones share a scan."""

        def normalized(node: Node) -> Node:
            if not tree.is_column(node):
                return node
            return tree.column(*map(self.scanned_name, node["column_names"]))

        result: Node = tree.transformed(expression, normalized)
        return result

    def text_columns(self) -> list[str]:
        """Return the columns that its scan uses as text."""
        values = (
            [*self.output.keys, *self.output.measured()]
            if isinstance(self.output, Aggregate)
            else []
        )
        parts = [*map(tree_of, values), *filter(None, [self.condition])]
        uses = (use for part in parts for use in tree.column_uses(part))
        return [
            tree.column_name(use) for use, parent in uses if functions.takes_as_text(parent, use)
        ]

    def lines(self) -> Iterator[str]:
        """Yield the lines by which `explain` shows the read."""
        yield self.output.describe()
        if self.condition:
            yield f"filter: {tree.expression_sql(self.condition)}"
        yield f"read: {self.dataset}, as {self.table}"


@dataclass(frozen=True)
class QueryPlan:
    """Holds a query as it is written, its reads, and the SQL that is left for the Finish."""

    written: Node  # the whole query
    rest: Node  # what the Finish runs
    reads: tuple[Read, ...]
    jobs: Mapping[str, list[str]] = field(default_factory=dict)  # their columns, where known

    def with_selects(self, change: Callable[[Read, Node], tuple[Read, Node]]) -> "QueryPlan":
        """Return the plan with `change` applied to each read, and to the SELECT that names it."""
        reads = {read.table: read for read in self.reads}

        def changed(node: Node) -> Node:
            for table in joined_tables(node["from_table"]) if "from_table" in node else ():
                if read := reads.get(table.get("table_name", "")):
                    reads[read.table], node = change(read, node)
            return node

        rest = tree.transformed(self.rest, changed)
        return replace(self, rest=rest, reads=tuple(reads.values()))

    def __str__(self) -> str:
        lines = [f"sql: {tree.query_sql(self.rest)}"]
        for read in self.reads:
            lines += ("  " * depth + line for depth, line in enumerate(read.lines(), 1))
        return "\n".join(lines)


def joined_tables(item: Node) -> list[Node]:
    """Return the items of a FROM clause."""
    if item["type"] != "JOIN":
        return [item]
    return [*joined_tables(item["left"]), *joined_tables(item["right"])]


def without_unlisted(query: Node, unlisted: Mapping[str, list[str]]) -> Node:
    """Return the query with stars that leave out the `unlisted` columns of each table."""

    def starred(table: Node) -> list[Node]:
        if table["type"] != "JOIN":
            return [table]
        is_test = table["join_type"] in ("SEMI", "ANTI")
        return starred(table["left"]) + ([] if is_test else starred(table["right"]))

    def changed(select: Node) -> Node:
        def narrowed(node: Node) -> Node:
            if not tree.is_star(node) or node["expr"]:
                return tree.with_children(node, narrowed)
            named = {name.lower() for name in node["exclude_list"]}
            named.update(column["column"].lower() for column in node["qualified_exclude_list"])
            left_out = [
                tree.build("* exclude (t.c)")["qualified_exclude_list"][0]
                | {"table": table["alias"], "column": name}
                for table in starred(select["from_table"])
                if node["relation_name"].lower() in ("", table.get("alias", "").lower())
                for name in unlisted.get(table.get("table_name", ""), ())
                if name.lower() not in named
            ]
            return node | {"qualified_exclude_list": node["qualified_exclude_list"] + left_out}

        if "select_list" not in select:
            return select
        return select | {"select_list": list(map(narrowed, select["select_list"]))}

    narrower: Node = tree.transformed(query, changed) if any(unlisted.values()) else query
    return narrower
