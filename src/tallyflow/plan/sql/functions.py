"""Tells what DuckDB's functions take and do, by its own catalogue."""

import re
from collections import defaultdict
from functools import cache
from typing import Any, Literal

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import session
from tallyflow.plan.sql.memo import remembered
from tallyflow.plan.sql.tree import Node
from tallyflow.plan.versions import all_code
from tallyflow.store import installation
from tallyflow.values.types import Side

Wants = Literal["text", "text or list", "number", "integer", "time", ""]

NUMBER_TYPES = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL|DOUBLE|FLOAT")
TIME_TYPES = re.compile(r"DATE|TIME.*")
ANY_TYPES = ("ANY", "T", "BOOLEAN", None)
# The catalogue gives these no parameter types, or any type.
TEXT_PARAMETERS = {"split_part": 2, "string_agg": 2, "listagg": 2, "group_concat": 2}
ALL_TEXT = ("||", "concat", "concat_ws")
AGGREGATE_MACROS = """weighted_avg wavg geomean geometric_mean json_group_array json_group_object
    json_group_structure variant_group_array""".split()
# Their results depend on the order in which rows arrive.
IN_INPUT_ORDER = frozenset(
    """first last any_value arbitrary list array_agg string_agg listagg group_concat json_group_array
    json_group_object arg_max argmax max_by arg_min argmin min_by arg_max_null arg_min_null
    arg_max_nulls_last arg_min_nulls_last mode""".split()
)
# The parser takes these for columns, and the binder reads the clock unless a table has one so named.
CLOCK_KEYWORDS = (
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
)
ROW_MULTIPLIERS = ("unnest", "unlist", "generate_subscripts", "regexp_split_to_table")
# The catalogue's `stability` also marks each function that depends on the time zone.
CLOCK_READERS = frozenset(
    """now today ago current_date current_localtime current_localtimestamp get_current_time
    get_current_timestamp transaction_timestamp txid_current""".split()
)
# For each function that orders, the places of the arguments that it orders, and the end it takes.
ORDERING: dict[str, tuple[slice, Side]] = {
    **dict.fromkeys(("max", "median", "quantile", "quantile_disc"), (slice(1), "above")),
    **dict.fromkeys(("arg_max", "argmax", "max_by", "arg_max_null"), (slice(1, 2), "above")),
    **dict.fromkeys(("arg_min", "argmin", "min_by", "arg_min_null"), (slice(1, 2), "below")),
    "min": (slice(1), "below"),
    "greatest": (slice(None), "above"),
    "least": (slice(None), "below"),
}
ORDERING_ITEMS = frozenset(
    f"{kind}_{use}" for kind in ("list", "array") for use in ("sort", "reverse_sort", "min", "max")
)
ORDERING_COMPARISONS: dict[str, Side] = {  # the end at which the left operand is wanted
    "COMPARE_LESSTHAN": "below",
    "COMPARE_LESSTHANOREQUALTO": "below",
    "COMPARE_GREATERTHAN": "above",
    "COMPARE_GREATERTHANOREQUALTO": "above",
}
MAY_BE_A_VALUE = re.compile(
    r"(?i)\s*(?:[+-]?\.?\d.*|true|false|[+-]?infinity|epoch|[a-z]{3,9} \d\d?, \d{4})\s*", re.S
)


@cache
def _catalogue() -> dict[str, Any]:
    """Return what DuckDB says of its functions, which it takes a twentieth of a second to list."""
    folders, name = installation.cache_folders(), "functions.json"
    catalogue: dict[str, Any] | None = installation.read_first(folders, name, all_code())
    if catalogue is None:
        catalogue = remembered("functions", _ask_for_catalogue)
        installation.write_first(folders, name, catalogue, all_code())
    assert catalogue
    return catalogue


def _ask_for_catalogue() -> dict[str, Any]:
    question = (
        "select function_name, function_type, parameter_types, stability from duckdb_functions()"
    )
    types = defaultdict[str, set[str | None]](set)
    names, aggregates, volatile = set[str](), set(AGGREGATE_MACROS), set[str]()
    for name, kind, parameters, stability in session().execute(question).fetchall():
        names.add(name := name.lower())
        if kind == "aggregate":
            aggregates.add(name)
        if stability == "VOLATILE" and name != "error":
            volatile.add(name)
        for place, parameter in enumerate(parameters if kind in ("scalar", "aggregate") else ()):
            types[f"{name} {len(parameters)} {place}"].add(parameter)
    wants = {place: _wanted(taken) for place, taken in types.items()}
    listed = {"names": names, "aggregates": aggregates, "volatile": volatile}
    return {key: dict.fromkeys(sorted(names)) for key, names in listed.items()} | {
        "wants": {place: wanted for place, wanted in wants.items() if wanted}
    }


def _wanted(types: set[str | None]) -> Wants:
    takes_numbers = any(name and NUMBER_TYPES.fullmatch(name) for name in types)
    takes_times = any(name and TIME_TYPES.fullmatch(name) for name in types)
    if "VARCHAR" in types:
        if takes_numbers or takes_times or types.intersection(ANY_TYPES):
            return ""
        return "text or list" if any(name and name.endswith("]") for name in types) else "text"
    if "ANY" in types or "T" in types:
        return ""
    if takes_numbers and types <= {"TINYINT", "SMALLINT", "INTEGER"}:
        return "integer"
    return "number" if takes_numbers else "time" if takes_times else ""


def wants(function: Node, place: int) -> Wants:
    """Return what a function's argument must be, if only one kind of value will do."""
    name, count = tree.function_name(function), len(function["arguments"])
    if name in ALL_TEXT or place < TEXT_PARAMETERS.get(name, 0):
        return "text"
    wanted: Wants = _catalogue()["wants"].get(f"{name} {count} {place}", "")
    return wanted


def exists(name: str) -> bool:
    return name in _catalogue()["names"] or name in ROW_MULTIPLIERS


def names() -> list[str]:
    return list(_catalogue()["names"])


def is_aggregate(node: Node) -> bool:
    return (
        node.get("class") == "FUNCTION" and tree.function_name(node) in _catalogue()["aggregates"]
    )


def changes_between_runs(node: Node) -> str:
    """Return the node's name if it reads the clock or draws at random, and otherwise nothing."""
    if node.get("class") == "COLUMN_REF":
        return tree.column_name(node) if tree.column_name(node).lower() in CLOCK_KEYWORDS else ""
    if not (name := tree.function_name(node)):
        return ""
    reads_the_clock = name in CLOCK_READERS or (name == "age" and len(node["arguments"]) == 1)
    return name if reads_the_clock or name in _catalogue()["volatile"] else ""


def may_make_an_instant(node: Node) -> bool:
    """Tell whether the node may give a time with a zone, which is then shown in the job's."""
    if node["class"] == "CAST":
        return cast_target(node).startswith("time")
    return tree.function_name(node) in (
        "strptime",
        "try_strptime",
        "to_timestamp",
        "timezone",
        "make_timestamptz",
    )


def is_plain_text(node: Node) -> bool:
    """Tell whether the node is a string literal that no number, date or truth value is spelt as."""
    literal = tree.string_of(node)
    return literal is not None and not MAY_BE_A_VALUE.fullmatch(literal)


def is_cast_to_text(node: Node) -> bool:
    return node["class"] == "CAST" and cast_target(node) in ("varchar", "text", "string", "char")


def cast_target(node: Node) -> str:
    return str(node["type_expr"].get("type_name", "")).lower()


def takes_as_text(parent: Node | None, child: Node) -> bool:
    """Tell whether `parent` gets a column as it is written, so that its type does not matter."""
    if parent is None:
        return False
    if tree.function_name(parent):
        places = [n for n, argument in enumerate(tree.arguments(parent)) if argument is child]
        return bool(places) and wants(parent, places[0]) == "text"
    others = [other for other in tree.children(parent) if other is not child]
    if parent["class"] == "COMPARISON" or parent["type"] in ("COMPARE_IN", "COMPARE_NOT_IN"):
        return all(map(is_plain_text, others))
    return is_cast_to_text(parent)
