"""Keeps all decimal places where values must share a type. DuckDB would round some away to fit 38 digits."""

from collections import defaultdict

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.scope import Field, Source, SqlType, type_of
from tallyflow.plan.sql.tree import Node, build
from tallyflow.values.types import DIGITS


def common_type(types: list[SqlType]) -> str | None:
    """Return the type that holds all their places, where DuckDB would round some away to fit 38 digits."""
    known = [each for each in types if each.name != '"NULL"']
    if not known or not all(each.is_exact for each in known):
        return None
    places = max(each.places for each in known)
    is_too_wide = max(each.width - each.places for each in known) + places > DIGITS
    return f"decimal({DIGITS}, {places})" if is_too_wide else None


def with_all_places(operands: list[Node]) -> list[Node]:
    """Return values that must share a type, cast to it where they would lose places."""
    common = common_type(list(map(type_of, operands)))
    return [tree.cast(each, common) for each in operands] if common else operands


def cast_set_operands(node: Node, parts: list[Source]) -> None:
    """Cast the columns of a set operation's parts, where uniting their types would round values."""
    by_name = "BY_NAME" in node["setop_type"]
    columns = defaultdict[object, list[Field]](list)
    for part in parts:
        for place, each in enumerate(part.fields):
            columns[each.name.lower() if by_name else place].append(each)
    before = [[each.type for each in part.fields] for part in parts]
    for fields in columns.values():
        if common := common_type([each.type for each in fields]):
            for each in fields:
                each.type = type_of(tree.cast(build("null"), common))
    for number, part in enumerate(parts):
        if [each.type for each in part.fields] != before[number]:
            items = [
                tree.cast(build(f"#{place}"), each.type.name) | {"alias": each.name}
                for place, each in enumerate(part.fields, 1)
            ]
            outer = tree.select(items, "from (select 1)")
            outer["from_table"]["subquery"]["node"] = node["children"][number]
            node["children"][number] = outer
