"""Rewrites a whole query over typed tables, finding in each of its clauses what a name stands for."""

from dataclasses import dataclass, field
from itertools import count

from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.database import quoted_name, quoted_text
from tallyflow.plan.sql.expressions import ExpressionRewriter
from tallyflow.plan.sql.readings import Readings, label_of
from tallyflow.plan.sql.scope import (
    Field,
    Reading,
    Source,
    SqlType,
    TableColumn,
    column_of,
    noted,
    null_of,
    type_of,
)
from tallyflow.plan.sql.stubs import fields_of_query, fields_of_table
from tallyflow.plan.sql.tables import Handed, Table, written_name
from tallyflow.plan.sql.text_readers import COUNT_EMPTIED
from tallyflow.plan.sql.tree import Node, build
from tallyflow.plan.sql.united_types import cast_set_operands, common_type
from tallyflow.values.cells import Notation

PROBLEMS = {
    "number": "is not a number. List it in the dataset's missing, or use try_cast.",
    "time": "is not a date or a time. Give its pattern in the dataset's types, or use try_cast.",
}


@dataclass
class Scope:
    """What one SELECT can name."""

    outer: "Scope | None"
    tables: dict[str, Source]  # those of WITH clauses, by name in lower case
    sources: list[Source] = field(default_factory=list)
    aliases: dict[str, Node] = field(default_factory=dict)
    prefers_aliases: bool = False  # as ORDER BY does
    group_keys: list[object] = field(default_factory=list)  # the columns among them
    after_grouping: bool = False  # the expression in hand sees groups, and not rows

    def inner(self) -> "Scope":
        return Scope(self, dict(self.tables))


class QueryChecks(Readings):
    """A value that does not fit stops the query, since a table's rows cannot be rejected."""

    def __init__(self, rewriter: "QueryRewriter", counter: str) -> None:
        super().__init__(Notation())
        self.rewriter, self.counter = rewriter, counter

    def refuse(self, value: Node, operand: Node, unfit: Node, reading: Reading) -> Node:
        lead, problem = quoted_text(f"{label_of(operand)} '"), quoted_text(f"' {PROBLEMS[reading]}")
        failure = f"error({lead} || left(cell, 40) || {problem})"
        return build(
            f"case when unfit then {failure} else x end", unfit=unfit, cell=operand, x=value
        )

    def count(self, value: Node, operand: Node, emptied: Node) -> Node:
        note = f"{COUNT_EMPTIED}({quoted_text(self.counter)}, {quoted_text(label_of(operand))}, emptied)"
        return build(f"case when {note} then null else x end", emptied=emptied, x=value)

    def written(self, node: Node) -> Node | None:
        written, scope = super().written(node), self.rewriter.scope
        if written and scope.after_grouping and column_of(node) in scope.group_keys:
            return build("min(x)", x=written)
        return written


class QueryRewriter(ExpressionRewriter):
    def __init__(self, tables: dict[str, Table], counter: str = "") -> None:
        """Take the tables, by name in lower case. Under `counter`, try_cast counts what it empties."""
        super().__init__(QueryChecks(self, counter))
        self.tables, self.scope = tables, Scope(None, {})
        self._stars: list[tuple[Node, list[Source]]] = []
        self._numbers = count(1)

    def rewritten(self, query: Node) -> Node:
        """Return a typed and exact copy of the query."""
        query = dict(tree.without_notes(query))
        self._query(query, self.scope)
        for star, sources in self._stars:
            hidden = (name for source in sources for name in source.hidden)
            star["exclude_list"] = list(dict.fromkeys([*star["exclude_list"], *hidden]))
        return query

    # Queries. Each is changed in place, so that an outer one can still ask it for a further column.

    def _query(self, node: Node, outer: Scope) -> Source:
        """Rewrite a query, and return it as a table."""
        before, self.scope = self.scope, outer.inner()
        scope, guards, self.guards = self.scope, self.guards, ()
        for definition in node["cte_map"]["map"]:
            self._with_clause(definition["key"], definition["value"])
        table = self._select(node) if node["type"] == "SELECT_NODE" else self._set_operation(node)
        scope.prefers_aliases = True
        for number, modifier in enumerate(node["modifiers"]):
            node["modifiers"][number] = modifier = tree.with_children(modifier, self.rewrite)
            for order in modifier.get("orders", ()):
                self._require_true_order_of_result(order, table)
        self.scope, self.guards = before, guards
        return table

    def _with_clause(self, name: str, definition: Node) -> None:
        table = self._query(definition["query_node"], self.scope)
        self.scope.tables[name.lower()] = _renamed(table, name, definition["aliases"])

    def _set_operation(self, node: Node) -> Source:
        first, *others = node.get("children") or [node["left"], node["right"]]
        parts = [self._query(first, self.scope)]
        if node["type"] == "RECURSIVE_CTE_NODE":
            own = [Field(each.name, each.type) for each in parts[0].fields]
            name = node["cte_name"]
            self.scope.tables[name.lower()] = _renamed(Source("", own), name, node["aliases"])
            self._query(others[0], self.scope)
            return Source("", own)
        parts += [self._query(each, self.scope) for each in others]
        cast_set_operands(node, parts)
        table = Source("", fields_of_query(node, parts))
        for each in table.fields:
            if (first_field := parts[0].find(each.name)) and first_field.origin:
                each.origin = Handed(first_field.origin, each.type, lambda: None)
        self.scope.sources = [table]
        return table

    def _select(self, node: Node) -> Source:
        scope = self.scope
        self._table(node["from_table"])
        items, keyed = node["select_list"], _items_that_are_keys(node)
        keys = [*node["group_expressions"], *(items[place] for place in keyed)]
        scope.group_keys = [column_of(self.column(key)) for key in keys if tree.is_column(key)]
        for place, item in enumerate(items):
            scope.after_grouping = place not in keyed
            as_given = tree.without_notes(item)
            items[place] = _with_its_name(self.rewrite(item), as_given)
            if item["alias"]:
                scope.aliases.setdefault(item["alias"].lower(), items[place])
            stars = (each for each in tree.expressions_in(items[place]) if each["class"] == "STAR")
            for star in stars:
                self._note_star(star)
        scope.after_grouping = False
        node["where_clause"] = node["where_clause"] and self.rewrite(node["where_clause"])
        node["group_expressions"] = list(map(self.rewrite, node["group_expressions"]))
        scope.after_grouping = True
        for clause in ("having", "qualify"):
            node[clause] = node[clause] and self.rewrite(node[clause])
        return self._as_table(node, scope)

    def _note_star(self, star: Node) -> None:
        wanted = star["relation_name"].lower()
        sources = [s for s in self.scope.sources if s.in_star and wanted in ("", s.alias.lower())]
        self._stars.append((star, sources))
        unlisted = [f"{quoted_name(s.alias)}.{quoted_name(n)}" for s in sources for n in s.unlisted]
        if unlisted:
            excluded = build(f"* exclude ({', '.join(unlisted)})")["qualified_exclude_list"]
            star["qualified_exclude_list"] = [*star["qualified_exclude_list"], *excluded]

    def _as_table(self, node: Node, scope: Scope) -> Source:
        table = Source("", fields_of_query(node))
        origins: dict[str, TableColumn | None] = {}
        for item in node["select_list"]:
            if item["class"] == "STAR":
                replaced = {each["key"].lower() for each in item["replace_list"]}
                offered = (each for source in scope.sources for each in source.fields)
                origins = {
                    f.name.lower(): f.origin for f in offered if f.name.lower() not in replaced
                } | origins
            else:
                origins[(item["alias"] or item.get("column_names", [""])[-1]).lower()] = column_of(
                    item
                )
        is_distinct = any(each["type"] == "DISTINCT_MODIFIER" for each in node["modifiers"])
        is_grouped = node["group_expressions"] or node["aggregate_handling"] != "STANDARD_HANDLING"

        def hand_on(origin: Handed) -> str | None:
            if is_distinct or is_grouped or not (written := origin.as_written()):
                return None
            name = f"{written_name(origin.name)} {next(self._numbers)}"
            node["select_list"].append(written | {"alias": name})
            table.hidden.append(name)
            return name

        for each in table.fields:
            if isinstance(origin := origins.get(each.name.lower()), Handed):
                each.origin = Handed(origin, each.type, lambda origin=origin: hand_on(origin))  # type: ignore[misc]
        return table

    def _require_true_order_of_result(self, order: Node, table: Source) -> None:
        key = order["expression"]
        place = tree.number_of(key)
        fields = (
            table.fields
            if key["class"] == "STAR"
            else table.fields[int(place) - 1 :][:1]
            if place
            else []
        )
        for each in [key, *(noted(null_of(f.type), f.type, f.origin) for f in fields)]:
            self.require_true_order(order | {"expression": each})

    # FROM clauses.

    def _table(self, node: Node) -> None:
        """Rewrite an item of a FROM clause, and add what it offers to the scope."""
        if node["type"] == "JOIN":
            self._join(node)
        elif node["type"] != "EMPTY":
            as_given = tree.without_notes(node)
            source = self._source(node)
            source.node, source.as_given = node, as_given
            node["_fields"] = source.fields
            self.scope.sources.append(source)

    def _source(self, node: Node) -> Source:
        alias, names = node["alias"], node.get("column_name_alias", [])
        if node["type"] == "BASE_TABLE":
            name = node["table_name"]
            table = self.scope.tables.get(name.lower()) or self.tables[name.lower()].source(node)
            return _renamed(table, alias or name, names)
        if node["type"] == "SUBQUERY":
            return _renamed(self._query(node["subquery"]["node"], self.scope), alias, names)
        before, self.scope = self.scope, self.scope.inner()
        if node["type"] == "PIVOT":
            self._table(node["source"])
        elif node.get("query"):  # DESCRIBE and SUMMARIZE
            self._query(node["query"], self.scope)
        elif node["type"] == "TABLE_FUNCTION":
            node["function"] = tree.with_children(node["function"], self.rewrite)
        else:
            node.update(tree.with_children(node, self.rewrite))
        self.scope = before
        return Source(alias, fields_of_table(node))

    def _join(self, node: Node) -> None:
        sources, first = self.scope.sources, len(self.scope.sources)
        self._table(node["left"])
        middle = len(sources)
        self._table(node["right"])
        right = sources[middle:]
        shared = [
            each.name for source in right for each in source.fields if node["ref_type"] == "NATURAL"
        ]
        for name in node["using_columns"] or shared:
            self._unite_shared_column(name, sources[first:middle], sources[middle:])
        node["condition"] = node["condition"] and self.rewrite(node["condition"])
        for source in sources[middle:] if node["join_type"] in ("SEMI", "ANTI") else ():
            source.in_star = False

    def _unite_shared_column(self, name: str, *sides: list[Source]) -> None:
        """Have USING compare numbers with all their places, and with text as they are written."""
        holders = [next((s for s in side if s.find(name)), None) for side in sides]
        types = [found.type for each in holders if each and (found := each.find(name))]
        united = "varchar" if any(each.is_text for each in types) else common_type(types)
        if len(types) < 2 or not united:
            return
        for source, kind in zip(holders, types, strict=True):
            if source and kind.is_number:
                self._cast_column(source, name, united)

    def _cast_column(self, source: Source, name: str, target: str) -> None:
        """Put a subquery that casts one column in the place of a FROM item."""
        column = quoted_name(name)
        alias = quoted_name(source.alias or f"joined {next(self._numbers)}")
        inner = f"from (select * replace ({column}::{target} as {column}) from t) {alias}"
        wrapped = tree.select([], inner)["from_table"]
        wrapped["subquery"]["node"]["from_table"] = source.as_given
        source.node.clear()
        source.node.update(wrapped)
        place = self.scope.sources.index(source)
        self._table(source.node)
        self.scope.sources[place] = self.scope.sources.pop()

    # Expressions.

    def column(self, node: Node) -> Node:
        *qualifiers, name = node["column_names"]
        scope: Scope | None = self.scope
        while scope:
            if found := _find(scope, node, qualifiers, name):
                return found | ({} if scope is self.scope else {"_outer": True})
            if any(not source.fields for source in scope.sources):
                break  # it may be a column of a table whose columns are not known
            scope = scope.outer
        return node

    def function(self, node: Node) -> Node:
        after_grouping = self.scope.after_grouping
        self.scope.after_grouping &= not functions.is_aggregate(node)
        rewritten = super().function(node)
        self.scope.after_grouping = after_grouping
        return rewritten

    def subquery(self, node: Node) -> Node:
        inner = node["subquery"]["node"]
        as_given = tree.without_notes(inner)
        fields = self._query(inner, self.scope).fields
        found = fields[0].type if fields else SqlType()
        if node["subquery_type"] == "SCALAR":
            return noted(node, found) | {"_outer": True}
        if node["child"] and node["comparison_type"] == "COMPARE_EQUAL" and len(fields) == 1:
            if found.is_text and type_of(node["child"]).is_number:
                node = node | {"child": self.readings.as_text(node["child"])}
            elif (
                found.is_number
                and type_of(node["child"]).is_text
                and tree.string_of(node["child"]) is None
            ):
                as_text = tree.select([build("x::varchar")], "from (select 1) numbers(x)")
                as_text["from_table"]["subquery"]["node"] = as_given
                self._query(as_text, self.scope)
                node = node | {"subquery": node["subquery"] | {"node": as_text}}
        return noted(node, SqlType("BOOLEAN")) | {"_outer": True}


def _find(scope: Scope, node: Node, qualifiers: list[str], name: str) -> Node | None:
    """Return the column reference with notes of what it stands for in this scope."""
    aliased = None if qualifiers else scope.aliases.get(name.lower())
    if not (aliased and scope.prefers_aliases):
        for source in scope.sources:
            is_its_own = not qualifiers or qualifiers[-1].lower() == source.alias.lower()
            if is_its_own and (found := source.find(name)):
                return noted(node, found.type, found.origin)
            # A key of JSON, or a field of a struct, has dots in its name.
            own = (
                qualifiers[1:]
                if qualifiers and qualifiers[0].lower() == source.alias.lower()
                else qualifiers
            )
            if own and (found := source.find(".".join([*own, name]))):
                renamed = node | {
                    "column_names": [*qualifiers[: len(qualifiers) - len(own)], found.name]
                }
                return noted(renamed, found.type, found.origin)
            if own and (found := source.find(own[0])):
                member = null_of(found.type)
                for part in [*own[1:], name]:
                    member = build(f"struct_extract(x, {quoted_text(part)})", x=member)
                return noted(node, type_of(member))
    return aliased and noted(node, type_of(aliased), column_of(aliased))


def _renamed(table: Source, alias: str, names: list[str]) -> Source:
    """Return a use of a table under an alias, and with its first columns under `names`."""
    renamed = Source(alias, [], table.hidden, table.unlisted)
    for place, each in enumerate(table.fields):
        origin = each.origin.seen_from(alias) if isinstance(each.origin, Handed) else None
        renamed.fields.append(
            Field(names[place] if place < len(names) else each.name, each.type, origin)
        )
    return renamed


def _items_that_are_keys(select: Node) -> list[int]:
    """Return the places in the select list that GROUP BY names by number or by alias."""
    keys = select["group_expressions"]
    numbers = {tree.number_of(key) for key in keys}
    names = {tree.column_name(key).lower() for key in keys if tree.is_column(key)}
    items = enumerate(select["select_list"])
    return [
        place for place, item in items if place + 1 in numbers or item["alias"].lower() in names
    ]


def _with_its_name(rewritten: Node, item: Node) -> Node:
    """Return an item of a select list under the name that it had as the user wrote it."""
    has_a_star = any(each["class"] == "STAR" for each in tree.expressions_in(item))
    if (
        item["alias"]
        or has_a_star
        or tree.is_column(item)
        or tree.function_name(item) in functions.ROW_MULTIPLIERS
    ):
        return rewritten
    is_unchanged = tree.without_notes(rewritten) == item
    return rewritten if is_unchanged else rewritten | {"alias": tree.expression_sql(item)}
