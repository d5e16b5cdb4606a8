"""Asks DuckDB's binder what each name in a query stands for, before any type is known.

Each expression becomes a bare list of its names, which binds whatever their types will be:

select left(k, 1) as a, sum(x) from t group by a    binds as
select <k> as a, <x> from <the columns of t> where <k, x, a>
"""

from dataclasses import dataclass
from typing import NamedTuple

from tallyflow.plan.query_plan import NamePath, QueryPlan, joined_tables, name_of, without_unlisted
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.bound_plan import (
    ANYTHING,
    BoundPlan,
    disarmed,
    disarmed_table_function,
    marked,
    stand_in,
    stand_in_table,
)
from tallyflow.plan.sql.tree import Node

OTHER_COLUMNS = "tallyflow others"  # stands for those that only later files have


@dataclass(frozen=True)
class TableColumnRef:
    """Names a column of one of the query's tables."""

    table: str
    name: str


@dataclass(frozen=True, eq=False)
class ItemRef:
    """Holds an item of a select list that is more than a name."""

    item: Node
    select: Node


class NameUse(NamedTuple):
    """Holds one use of a name, and the SELECTs in which it stands."""

    name: NamePath
    selects: tuple[Node, ...]  # the one in which it stands, last, and those around it


class NameProbe:
    """Binds a query without types, and tells which column or item each of its names stands for."""

    def __init__(self, plan: QueryPlan) -> None:
        """Bind the rest of a plan, or raise a BindError."""
        self.origins: list[TableColumnRef | ItemRef] = []
        self.uses: list[NameUse] = []
        self._columns = {
            read.table: [*read.listed, *read.unlisted, OTHER_COLUMNS] for read in plan.reads
        }
        self._columns |= plan.jobs
        self._selects: tuple[Node, ...] = ()
        unlisted = {read.table: list(read.unlisted) for read in plan.reads}
        query = self._query(without_unlisted(plan.rest, unlisted))
        self.plan = BoundPlan(tree.with_tables(query, self._stand_in), self.origins)

    def used(self, table: str) -> set[str]:
        """Return the columns of a table that the query needs."""
        columns = (origin for origin in self.plan.used if isinstance(origin, TableColumnRef))
        return {column.name for column in columns if column.table == table}

    def named(self, table: str) -> set[str]:
        """Return the columns of a table that the query names."""
        columns = (origin for _, origin in self._resolved() if isinstance(origin, TableColumnRef))
        return {column.name for column in columns if column.table == table}

    def meanings(self, table: str) -> dict[NamePath, str | Node]:
        """Return the column of the table, or the item, that each name in the table's SELECT stands for."""
        meanings: dict[NamePath, str | Node] = {}
        for use, origin in self._resolved():
            if (own := _item_named(use.selects[-1], table)) is None:
                continue
            if isinstance(origin, ItemRef) and origin.select is use.selects[-1]:
                meanings[use.name] = origin.item
            elif isinstance(origin, TableColumnRef) and origin.table == table:
                # A lateral subquery may hand the column on for some rows only.
                is_alone = use.selects[-1]["from_table"] is own
                is_its_own = use.name[:-1] in ((), (own["alias"].lower(),))
                if is_its_own and (is_alone or use.name[-1] == origin.name.lower()):
                    meanings[use.name] = origin.name
        return meanings

    def is_correlated(self, table: str) -> bool:
        """Tell whether a subquery within the table's SELECT names one of its columns."""
        return any(
            isinstance(origin, ItemRef) or origin.table == table
            for use, origin in self._resolved()
            if any(_item_named(select, table) for select in use.selects[:-1])
            if not isinstance(origin, ItemRef) or _item_named(origin.select, table)
        )

    def _resolved(self) -> list[tuple[NameUse, TableColumnRef | ItemRef]]:
        flows = ((self.uses[number], seen[0].flow) for number, seen in self.plan.marks.items())
        alone = ((use, flow) for use, flow in flows if flow.is_column and len(flow.origins) == 1)
        return [(use, origin) for use, flow in alone for origin in flow.origins]

    def _origin(self, origin: TableColumnRef | ItemRef) -> Node:
        self.origins.append(origin)
        return stand_in(len(self.origins) - 1, ANYTHING)

    def _stand_in(self, table: Node) -> Node:
        name = table["table_name"]
        columns = self._columns.get(name, self._columns.get(name.lower(), []))
        return stand_in_table(table, {c: self._origin(TableColumnRef(name, c)) for c in columns})

    def _query(self, node: Node) -> Node:
        definitions = {"cte_map": tree.with_definitions(node, self._query)["cte_map"]}
        if node["type"] == "SELECT_NODE":
            parts = self._select(node)
        elif node["type"] == "SET_OPERATION_NODE":
            parts = {"children": list(map(self._query, node["children"]))}
        else:
            parts = {key: self._query(node[key]) for key in ("left", "right")}
        return node | parts | definitions

    def _select(self, node: Node) -> Node:
        outer, self._selects = self._selects, (*self._selects, node)
        order, distinct = tree.modifier(node, "ORDER"), tree.modifier(node, "DISTINCT")
        keys = [key for clause in (order, distinct) if clause for key in tree.children(clause)]
        clauses = [node[key] for key in ("where_clause", "having", "qualify") if node[key]]
        # All but a bare key of ORDER BY prefer a column to an alias, as WHERE does.
        named = [*clauses, *node["group_expressions"], *(k for k in keys if not tree.is_column(k))]
        named += (item for item in node["select_list"] if tree.is_column(item))
        orders = [key for key in keys if tree.is_column(key) or tree.is_star(key)]
        is_grouped = node["group_expressions"] or node["aggregate_handling"] != "STANDARD_HANDLING"
        # Like grouping, DISTINCT uses all the columns of a star.
        shape = tree.parse_query("select distinct 1 order by 1")
        once, by = shape["modifiers"]
        modifiers = [once] if distinct or is_grouped else []
        if orders:
            modifiers.append(by | {"orders": [by["orders"][0] | {"expression": k} for k in orders]})
        parts = tree.select([self._item(item) for item in node["select_list"]]) | {
            "from_table": self._table(node["from_table"]),
            "where_clause": self._test(named),
            "modifiers": modifiers,
        }
        self._selects = outer
        return parts

    def _item(self, item: Node) -> Node:
        if tree.is_star(item):
            return item | tree.with_children({"replace_list": item["replace_list"]}, self._item)
        if tree.is_column(item) or item["class"] == "POSITIONAL_REFERENCE":
            return item
        origin = self._origin(ItemRef(item, self._selects[-1]))
        value = disarmed([self._test([item])], origin)
        return value | {"alias": item["alias"]}

    def _table(self, node: Node) -> Node:
        if node["type"] == "JOIN":
            sides = {key: self._table(node[key]) for key in ("left", "right")}
            condition = node["condition"] and self._test([node["condition"]])
            way = "REGULAR" if node["ref_type"] == "ASOF" else node["ref_type"]
            return node | sides | {"condition": condition, "ref_type": way}
        if node["type"] == "SUBQUERY":
            return tree.with_subquery(node, self._query)
        if node["type"] != "TABLE_FUNCTION" or not any(map(tree.is_column, tree.all_nodes(node))):
            return node
        test = self._test([node["function"]])
        return node | {"function": disarmed_table_function(node["function"], [test])}

    def _test(self, expressions: list[Node]) -> Node:
        """Return a condition that has the names and subqueries of the expressions, and nothing else."""
        whole = tree.conjunction(expressions)
        columns = {name_of(column): column for column, _ in tree.column_uses(whole)}.values()
        operands = list(map(self._mark, columns))
        for node in tree.expressions_in(whole):
            if node["class"] == "SUBQUERY":
                query = self._query(node["subquery"]["node"])
                if node["subquery_type"] != "EXISTS":  # which alone has no use for its columns
                    query = tree.select_from([tree.build("columns(*) is null")], query)
                operands.append(tree.exists(query))
        return tree.build("x is null", x=disarmed(operands))

    def _mark(self, column: Node) -> Node:
        self.uses.append(NameUse(name_of(column), self._selects))
        return marked(column, len(self.uses) - 1)


def _item_named(select: Node, table: str) -> Node | None:
    items = joined_tables(select["from_table"])
    return next((item for item in items if item.get("table_name") == table), None)
