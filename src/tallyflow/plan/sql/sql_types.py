"""Describes DuckDB's types, and asks DuckDB for the type of an expression."""

import json
from functools import lru_cache
from typing import NamedTuple

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import session
from tallyflow.plan.sql.tree import Node
from tallyflow.values.types import DIGITS, NARROW_DIGITS, ColumnType, Kind

WHOLE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
NOTHING = "tallyflow nothing"
ZONED = ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ", "TIMESTAMPTZ_NS")


class SqlType(NamedTuple):
    """Names a type as DuckDB does. The name is empty where the type is not known."""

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
    def is_zoned(self) -> bool:
        return self.name in ZONED

    @property
    def in_nanos(self) -> bool:
        return self.is_time and self.name.endswith("_NS")

    @property
    def is_clock(self) -> bool:
        return self in (TIME, INTERVAL)

    @property
    def is_nested(self) -> bool:
        return self.name.endswith("]") or self.name.startswith(("STRUCT(", "MAP("))

    @property
    def is_scalar(self) -> bool:
        """Tell whether it is a type that a column of text may turn out to have."""
        return self.is_number or self.is_time or self.is_clock or self.name == "BOOLEAN"

    @property
    def places(self) -> int:
        return int(self.name[:-1].partition(",")[2]) if self.is_decimal else 0

    @property
    def width(self) -> int:
        """Return how many digits DuckDB gives it as a decimal."""
        if self.is_decimal:
            return int(self.name.partition("(")[2].partition(",")[0])
        return (3, 5, 10, 19, 38)[WHOLE.index(self.name.removeprefix("U"))]

    def null(self) -> Node:
        return tree.build("null" if self == NULL else f"cast(null as {self.name})")

    def stand_in(self) -> Node:
        """Return a value of this type for `type_of`. Of a plain NULL, some functions would give no type."""
        if not self.name:
            return tree.column("unknown")  # which fails to bind, as whatever holds it should
        return self.null() if self == NULL else tree.cast(tree.column(NOTHING), self.name)

    def column_type(self) -> ColumnType:
        """Return the type of a column that holds values of this SQL type."""
        if self.is_whole:
            is_narrow = self.width <= BIGINT.width and self.name != "UBIGINT"
            return ColumnType("integer", digits=NARROW_DIGITS if is_narrow else DIGITS, plain=True)
        if self.is_decimal:
            return ColumnType("number", self.places, self.width - self.places, plain=True)
        if self.name in KINDS:
            return ColumnType(KINDS[self.name], plain=True, has_nanos=self.in_nanos)
        return ColumnType("text", cast="" if self in (VARCHAR, NULL) else self.name)


UNKNOWN, NULL, VARCHAR, BOOLEAN = map(SqlType, ("", '"NULL"', "VARCHAR", "BOOLEAN"))
BIGINT, DATE, TIMESTAMP, INTERVAL = map(SqlType, ("BIGINT", "DATE", "TIMESTAMP", "INTERVAL"))
TIME = SqlType("TIME")
KINDS: dict[str, Kind] = {
    "DOUBLE": "float",
    "FLOAT": "float",
    "BOOLEAN": "boolean",
    "DATE": "date",
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_NS"), "timestamp"),
    **dict.fromkeys(ZONED, "timestamptz"),
}


def wide_decimal(places: int) -> SqlType:
    return SqlType(f"DECIMAL({DIGITS},{places})")


def lossless_type(types: list[SqlType]) -> SqlType | None:
    """Return a decimal with the places of all `types`, if DuckDB would round some away; else None."""
    known = [sql_type for sql_type in types if sql_type != NULL]
    if not known or not all(sql_type.is_exact for sql_type in known):
        return None
    places = max(sql_type.places for sql_type in known)
    whole_digits = max(sql_type.width - sql_type.places for sql_type in known)
    return wide_decimal(places) if whole_digits + places > DIGITS else None


def type_of(expression: Node) -> SqlType:
    """Return the type of an expression that names no column but in stand-ins."""
    return _described(json.dumps(expression))


@lru_cache(maxsize=4096)
def _described(expression: str) -> SqlType:
    import duckdb

    try:
        types = (
            session()
            .sql(
                tree.query_sql(
                    tree.select([json.loads(expression)], f'from (select null) t("{NOTHING}")')
                )
            )
            .types
        )
    except duckdb.Error:
        return UNKNOWN
    return SqlType(str(types[0])) if len(types) == 1 else UNKNOWN
