"""Finds each use of a dataset in a query, and notes on each column name which use it may belong to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError, nearest
from tallyflow.plan.heads import Head
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.tree import Node

Names = list[str] | None  # the normalized names of a table's columns, if they are known
ORDINARY_JOINS = ("REGULAR", "CROSS", "NATURAL")
NO_COLUMNS = ("current_catalog", "current_role", "current_schema", "current_user", "session_user")


class UnknownColumnError(TallyError):
    """No table in scope has a column that the query names."""


@dataclass(eq=False)
class Use:
    """One place at which a FROM clause names a dataset."""

    dataset: str
    table: Node
    select: Node
    may_be_filtered: bool  # its SELECT's WHERE gives the same if it is applied before the joins
    takes_all: bool = False
    spellings: dict[str, str] = field(default_factory=dict)  # by normalized name
    joined_on: list[str] = field(default_factory=list)  # by USING

    @property
    def alias(self) -> str:
        return str(self.table["alias"] or self.table["table_name"])


@dataclass
class Offer:
    """An item of a FROM clause."""

    alias: str
    names: Names = None
    use: Use | None = None


@dataclass
class Level:
    """What one SELECT can name."""

    outer: "Level | None"
    tables: dict[str, Names]  # those of WITH clauses
    offers: list[Offer] = field(default_factory=list)
    aliases: dict[str, Node] = field(default_factory=dict)

    def outwards(self) -> Iterator["Level"]:
        yield self
        if self.outer:
            yield from self.outer.outwards()

    def uses(self) -> list[Use]:
        return [each.use for each in self.offers if each.use]


class UseFinder:
    """Leaves two notes on a column's node: `_uses` with `_name`, and `_alias`, the item so named."""

    def __init__(
        self, datasets: dict[str, str], jobs: dict[str, Names], head_of: Callable[[str], Head]
    ) -> None:
        """Take the datasets' names and the jobs' columns, each by its name in lower case."""
        self.datasets, self.jobs, self.head_of = datasets, jobs, head_of
        self.found: list[Use] = []

    def uses_in(self, query: Node) -> list[Use]:
        self._query(query, Level(None, {}))
        return self.found

    # Queries and tables.

    def _query(self, node: Node, outer: Level) -> Names:
        level = Level(outer, dict(outer.tables))
        for definition in node["cte_map"]["map"]:
            body = definition["value"]
            names = self._query(body["query_node"], level)
            level.tables[definition["key"].lower()] = _renamed(names, body["aliases"])
        if node["type"] == "SELECT_NODE":
            names = self._select(node, level)
        else:
            if node["type"] == "RECURSIVE_CTE_NODE":
                level.tables[node["cte_name"].lower()] = None
            parts = node.get("children") or [node["left"], node["right"]]
            names, *_ = (self._query(each, level) for each in parts)
            names = None if "BY_NAME" in node.get("setop_type", "") else names
            level.offers.append(Offer(""))
        for modifier in node["modifiers"]:
            for key in tree.children(modifier):
                is_alias = tree.is_column(key) and tree.column_name(key).lower() in level.aliases
                if is_alias:  # ORDER BY prefers an alias to a column
                    key["_alias"] = level.aliases[tree.column_name(key).lower()]
                elif key["class"] != "STAR":  # which is ORDER BY ALL
                    self._expression(key, level)
        return names

    def _select(self, node: Node, level: Level) -> Names:
        conditions = list(self._table(node["from_table"], node, level, not node["sample"]))
        for condition in conditions:
            self._expression(condition, level)
        for item in node["select_list"]:
            self._expression(item, level)
            if item["alias"]:
                level.aliases.setdefault(item["alias"].lower(), item)
        clauses = [node[key] for key in ("where_clause", "having", "qualify")]
        for expression in (*filter(None, clauses), *node["group_expressions"]):
            self._expression(expression, level)
        return self._names_of_items(node["select_list"], level)

    def _table(self, node: Node, select: Node, level: Level, may_filter: bool) -> Iterator[Node]:
        """Add what an item of a FROM clause offers to the level, and yield its join conditions."""
        kind, names = node["type"], None
        if kind == "JOIN":
            yield from self._join(node, select, level, may_filter)
            return
        if kind == "EMPTY":
            return
        alias, renames = node["alias"] or node.get("table_name", ""), node.get("column_name_alias")
        if kind == "BASE_TABLE":
            name = node["table_name"].lower()
            if name in self.datasets and name not in level.tables:
                use = Use(self.datasets[name], node, select, may_filter and not node["sample"])
                self.found.append(use)
                use.takes_all = bool(renames)
                level.offers.append(Offer(alias, None, None if renames else use))
                return
            names = (self.jobs | level.tables).get(name)
        elif kind == "SUBQUERY":
            names = self._query(node["subquery"]["node"], level)
        elif kind == "PIVOT":
            inner = Level(level, dict(level.tables))
            for condition in list(self._table(node["source"], node, inner, may_filter=False)):
                self._expression(condition, inner)
            for use in inner.uses():
                use.takes_all = True
        elif node.get("query"):  # DESCRIBE and SUMMARIZE
            self._query(node["query"], level)
        else:
            for argument in tree.children(node):
                self._expression(argument, level)
        level.offers.append(Offer(alias, _renamed(names, renames or [])))

    def _join(self, node: Node, select: Node, level: Level, may_filter: bool) -> Iterator[Node]:
        first, side, way = len(level.offers), node["join_type"], node["ref_type"]
        keeps_left = side in ("INNER", "LEFT", "SEMI", "ANTI") and way in (*ORDINARY_JOINS, "ASOF")
        keeps_right = side in ("INNER", "RIGHT") and way in ORDINARY_JOINS
        yield from self._table(node["left"], select, level, may_filter and keeps_left)
        middle = len(level.offers)
        yield from self._table(node["right"], select, level, may_filter and keeps_right)
        for offers in (level.offers[first:middle], level.offers[middle:]):
            for use in (each.use for each in offers if each.use):
                use.takes_all |= way == "NATURAL"
                for name in node["using_columns"]:
                    if len(offers) == 1 or self._has(use, name):
                        use.spellings.setdefault(normalize_name(name), name)
                        use.joined_on.append(normalize_name(name))
        if node["condition"]:
            yield node["condition"]

    def _names_of_items(self, items: list[Node], level: Level) -> Names:
        if not level.outer or not level.outer.outer:  # the whole query's are never asked for
            return None
        names = []
        for item in items:
            if item["class"] == "STAR" and not (item["columns"] or item["rename_list"]):
                for offer in _offers_of_star(item, level):
                    if (offered := self._names_of(offer)) is None:
                        return None
                    names += offered
            elif any(map(_gives_several_columns, tree.expressions_in(item))):
                return None
            elif item["alias"] or tree.is_column(item):
                names.append(normalize_name(item["alias"] or item["column_names"][-1]))
                names.append(item.get("_name", names[-1]))
            else:
                return None
        return names

    def _names_of(self, offer: Offer) -> Names:
        if not offer.use:
            return offer.names
        head = self.head_of(offer.use.dataset)
        return None if head.is_open else head.columns

    # Expressions.

    def _expression(self, node: Node, level: Level, bound: frozenset[str] = frozenset()) -> None:
        if tree.is_column(node):
            if node["column_names"][0].lower() in bound:
                node["_is_parameter"] = True
            else:
                self._column(node, level)
        elif node["class"] in ("STAR", "POSITIONAL_REFERENCE"):
            for use in (each.use for each in _offers_of_star(node, level) if each.use):
                use.takes_all = True
        elif node["class"] == "SUBQUERY":
            self._query(node["subquery"]["node"], level)
        for child in tree.children(node):
            self._expression(child, level, bound | tree.lambda_parameters(node))

    def _column(self, node: Node, level: Level) -> None:
        first, *rest = node["column_names"]
        offers = [offer for each in level.outwards() for offer in each.offers]
        named = next((each for each in offers if each.alias.lower() == first.lower()), None)
        if named and rest:
            if named.use:
                _attribute(node, ".".join(rest), [named.use])
            return
        name = tree.column_name(node)
        for each in level.outwards():
            if alias := each.aliases.get(name.lower()):
                node["_alias"] = alias
            is_only_choice = len(offers) == 1 and not (alias or named)
            if holders := [use for use in each.uses() if is_only_choice or self._has(use, name)]:
                _attribute(node, name, holders)
                return
            known = (offered for offer in each.offers for offered in offer.names or ())
            if alias or not {normalize_name(name), normalize_name(first)}.isdisjoint(known):
                return
        if named and named.use:  # the whole row
            named.use.takes_all = True
        elif not named and all(each.use or each.names is not None for each in offers):
            self._unknown_column(node, offers, level)

    def _has(self, use: Use, name: str) -> bool:
        if normalize_name(name) in use.spellings:
            return True
        head = self.head_of(use.dataset)
        return normalize_name(name) in (*head.columns, *head.unlisted)

    def _unknown_column(self, node: Node, offers: list[Offer], level: Level) -> None:
        name = tree.column_name(node)
        if name.lower() in NO_COLUMNS:
            return
        if is_open := [o.use for o in offers if o.use and self.head_of(o.use.dataset).is_open]:
            _attribute(node, name, is_open[:1])
            return
        names = [offered for each in offers for offered in self._names_of(each) or ()]
        hint = nearest(name, list(dict.fromkeys([*names, *level.aliases])))
        raise UnknownColumnError(f"unknown column {name!r}. {hint}")


def _attribute(node: Node, name: str, uses: list[Use]) -> None:
    node["_uses"], node["_name"] = uses, normalize_name(name)
    for use in uses:
        use.spellings.setdefault(normalize_name(name), name)


def _offers_of_star(star: Node, level: Level) -> list[Offer]:
    wanted = star.get("relation_name", "").lower()
    return [each for each in level.offers if each.alias.lower() == wanted] or level.offers


def _gives_several_columns(node: Node) -> bool:
    return node["class"] == "STAR" or tree.function_name(node) in functions.ROW_MULTIPLIERS


def _renamed(names: Names, first: list[str]) -> Names:
    """Return all names that a table may have once its first columns are renamed."""
    return None if names is None else [*map(normalize_name, first), *names]
