"""Which column a name in a query stands for, and which type an expression has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import session
from tallyflow.plan.sql.tree import Node
from tallyflow.values.cells import Notation
from tallyflow.values.types import ColumnType, Side

Reading = Literal["number", "time"]
WHOLE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")


class SqlType(NamedTuple):
    """A type as DuckDB names it. The name is empty where it could not be found."""

    name: str = ""

    @property
    def is_whole(self) -> bool:
        return self.name.removeprefix("U") in WHOLE

    @property
    def is_decimal(self) -> bool:
        return self.name.startswith("DECIMAL") and self.name.endswith(")")

    @property
    def is_exact(self) -> bool:
        return self.is_whole or self.is_decimal

    @property
    def is_number(self) -> bool:
        return self.is_exact or self.name in ("DOUBLE", "FLOAT")

    @property
    def is_text(self) -> bool:
        return self.name == "VARCHAR"

    @property
    def is_time(self) -> bool:
        return self.name.startswith(("DATE", "TIMESTAMP")) and not self.name.endswith("]")

    @property
    def is_nested(self) -> bool:
        return self.name.endswith("]") or self.name.startswith(("STRUCT(", "MAP("))

    @property
    def is_scalar(self) -> bool:
        """Tell whether it is a type that a column of text may turn out to have."""
        return self.is_number or self.is_time or self.name == "BOOLEAN"

    @property
    def places(self) -> int:
        return int(self.name[:-1].partition(",")[2]) if self.is_decimal else 0

    @property
    def width(self) -> int:
        """Return how many digits DuckDB gives it as a decimal."""
        if self.is_decimal:
            return int(self.name.partition("(")[2].partition(",")[0])
        return (3, 5, 10, 19, 38)[WHOLE.index(self.name.removeprefix("U"))]


class TableColumn(ABC):
    """A column of a dataset or of a job's table, whose cells can be had in more than one way."""

    name: str
    notation: Notation

    @abstractmethod
    def type(self) -> ColumnType: ...

    def sql_type(self) -> SqlType:
        return SqlType(self.type().sql)

    @abstractmethod
    def as_written(self) -> Node | None:
        """Return an expression for its text; None if that is what a cast to text gives."""

    @abstractmethod
    def number_type(self) -> ColumnType:
        """Return the type of the numbers that a column of text holds."""

    def read_as(self, reading: Reading) -> tuple[Node, Node] | None:
        """Return expressions for the cells read so, and for which do not fit; None if SQL must read them."""
        return None

    @abstractmethod
    def misleading_order(self, side: Side) -> ColumnType | None:
        """Return the type of a column of text that resembles numbers or dates, but sorts otherwise."""

    def most_digits(self) -> int | None:
        """Return a bound on the digits of its numbers, places included, if a narrow one is known."""
        return None

    def is_nested(self) -> bool:
        return False


@dataclass
class Field:
    """A column that a FROM clause offers."""

    name: str
    type: SqlType
    origin: TableColumn | None = None  # if it is such a column, handed on unchanged


@dataclass(eq=False)
class Source:
    """An item of a FROM clause."""

    alias: str
    fields: list[Field]
    hidden: list[str] = field(default_factory=list)  # columns of our own, which `*` must leave out
    unlisted: list[str] = field(default_factory=list)  # fields that `*` leaves out too
    in_star: bool = True  # unlike the right side of a semi join
    node: Node = field(default_factory=dict)  # where it stands in the query
    as_given: Node = field(default_factory=dict)  # and that node before it was rewritten

    def find(self, name: str) -> Field | None:
        return next((each for each in self.fields if each.name.lower() == name.lower()), None)


def noted(node: Node, sql_type: SqlType, origin: TableColumn | None = None) -> Node:
    """Return the node with a note of its type, and of the column that it stands for."""
    return node | {"_type": sql_type} | ({"_column": origin} if origin else {})


def column_of(node: Node) -> TableColumn | None:
    found: TableColumn | None = node.get("_column")
    return found


def type_of(node: Node) -> SqlType:
    """Return an expression's type, by asking DuckDB about it with nulls in place of its columns."""
    if "_type" not in node:
        if origin := column_of(node):
            node["_type"] = origin.sql_type()
        elif tree.string_of(node) is not None:
            node["_type"] = SqlType("VARCHAR")
        else:
            described = describe(tree.select([with_nulls(node)]))
            node["_type"] = described[0].type if len(described) == 1 else SqlType()
    found: SqlType = node["_type"]
    return found


def with_nulls(node: Node) -> Node:
    """Return the expression with a null in place of each part whose type is known."""
    is_known = "_column" in node or node.get("_type", SqlType()).name  # not so in a lambda
    if node["class"] != "CONSTANT" and is_known:
        return null_of(type_of(node))
    return tree.with_children(node, with_nulls)


def null_of(sql_type: SqlType) -> Node:
    if not sql_type.name:
        return tree.column("unknown")  # which fails to bind, as whatever holds it should
    if sql_type.name == '"NULL"':
        return tree.build("null")
    return tree.cast(tree.build("null"), sql_type.name)


def describe(query: Node) -> list[Field]:
    """Return the columns of a query that names no table; none if DuckDB cannot bind it."""
    import duckdb

    try:
        return [Field(*each) for each in _described(tree.query_sql(query))]
    except duckdb.Error:
        return []


@lru_cache(maxsize=4096)
def _described(sql: str) -> list[Any]:
    relation = session().sql(sql)
    return list(zip(relation.columns, (SqlType(str(each)) for each in relation.types), strict=True))
