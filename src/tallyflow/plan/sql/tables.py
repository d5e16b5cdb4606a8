"""The tables that a query reads: which it names, and how their columns are handed on within it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.scope import Field, Source, SqlType, TableColumn
from tallyflow.plan.sql.tree import Node
from tallyflow.values.types import ColumnType, Side


def tables_named(node: Any, local: frozenset[str] = frozenset()) -> Iterator[Node]:
    """Yield each use of a table under `node`, other than of those that a WITH in scope defines."""
    if isinstance(node, list):
        for child in node:
            yield from tables_named(child, local)
    elif isinstance(node, dict):
        for definition in node.get("cte_map", {}).get("map", ()):
            yield from tables_named(definition["value"], local)
            local |= {definition["key"].lower()}
        if node.get("type") == "RECURSIVE_CTE_NODE":
            local |= {node["cte_name"].lower()}
        if node.get("type") == "BASE_TABLE" and node["table_name"].lower() not in local:
            yield node
        below = [child for key, child in node.items() if key != "cte_map" and key[0] != "_"]
        yield from tables_named(below, local)


def written_name(name: str) -> str:
    """Return the name of what holds a column's text, or of the view that has such columns."""
    return f"{name} (as written)"


class Handed(TableColumn):
    """A table's column as one part of a query sees it."""

    def __init__(
        self, origin: TableColumn, seen: SqlType, expose: Callable[[], str | None], alias: str = ""
    ) -> None:
        """Take a column. `expose` makes its text available where it is seen, and returns its name."""
        self.origin, self.seen, self.alias = origin, seen, alias
        self.name, self.notation = origin.name, origin.notation
        self.expose = expose if hasattr(expose, "cache_clear") else cache(expose)

    def seen_from(self, alias: str) -> "Handed":
        return Handed(self.origin, self.seen, self.expose, alias)

    def type(self) -> ColumnType:
        return self.origin.type()

    def sql_type(self) -> SqlType:
        return self.seen

    def as_written(self) -> Node | None:
        name = None if self.seen.is_text else self.expose()
        return tree.column(*filter(None, [self.alias, name])) if name else None

    def number_type(self) -> ColumnType:
        return self.origin.number_type()

    def misleading_order(self, side: Side) -> ColumnType | None:
        return self.origin.misleading_order(side)

    def most_digits(self) -> int | None:
        return self.origin.most_digits() if self.seen == self.origin.sql_type() else None


@dataclass
class Table:
    """A view of typed columns. Its twin, under `written_name`, also has the text of the `respelt`."""

    name: str
    columns: list[TableColumn]
    respelt: list[str]
    unlisted: list[str] = field(default_factory=list)  # can be named, but `*` leaves them out

    def source(self, use: Node) -> Source:
        """Return one use of it in a FROM clause."""
        source = Source("", [], unlisted=self.unlisted)

        def expose(column: str) -> str | None:
            if column not in self.respelt:
                return None
            twin = written_name(self.name)
            use["alias"] = use["alias"] or use["table_name"]
            use.update(tree.table_named(twin))
            source.hidden[:] = map(written_name, self.respelt)
            return written_name(column)

        for each in self.columns:
            handed = Handed(each, each.sql_type(), lambda name=each.name: expose(name))  # type: ignore[misc]
            source.fields.append(Field(each.name, each.sql_type(), handed))
        return source
