"""Finds the plain parts of an SQL condition, which the prefilter and the kernels run.

region = 'north' and amount > 5 and a < b   becomes   two predicates, and a < b for DuckDB
"""

import re
import unicodedata
from datetime import datetime, timedelta
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.moments import is_moment, nanos_of
from tallyflow.config.where import Condition
from tallyflow.plan.scan import Filter, Predicate
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.row_expression import typed_columns_in
from tallyflow.plan.sql.tree import Node

TICK = timedelta(microseconds=1)
FLIPPED = {"LESSTHAN": "GREATERTHAN", "GREATERTHAN": "LESSTHAN"}
SEARCHES = {
    "contains": "contains",
    "starts_with": "starts_with",
    "prefix": "starts_with",
    "^@": "starts_with",
}


def split_condition(condition: Node, dataset: Dataset) -> Filter:
    """Return the condition as a filter, in which conditions on text come first."""
    predicates, others = list[Predicate](), list[Node]()
    for part in tree.conjuncts(condition):
        predicate = _predicate(part, dataset)
        # Predicates run first, and must not reject a cell that an earlier condition removes.
        if predicate and not (others and _reads_numbers(predicate, dataset)):
            predicates.append(predicate)
        else:
            others.append(part)
    on_text = [part for part in others if not typed_columns_in(part)]
    groups = filter(None, (on_text, [part for part in others if part not in on_text]))
    return Filter(
        tuple(predicates), tuple(tree.expression_sql(tree.conjunction(group)) for group in groups)
    )


def _reads_numbers(predicate: Predicate, dataset: Dataset) -> bool:
    name = normalize_name(predicate.column)
    cannot_reject = (name == "time" and dataset.has_time) or name in dataset.traits.counts
    return predicate.condition.bounded and not cannot_reject


def _predicate(node: Node, dataset: Dataset) -> Predicate | None:
    relation, operands = relation_of(node)
    if not operands or not tree.is_column(operands[0]):
        return None
    name, values = tree.column_name(operands[0]), operands[1:]
    if normalize_name(name) in map(normalize_name, dataset.derive):
        return None
    if normalize_name(name) == "time" and dataset.has_time:
        operators = _time_bounds(relation, list(map(_moment_of, values)), dataset)
    elif all(tree.number_of(value) is not None for value in values):
        declared = dataset.declared_type(name)
        may_be_boolean = (
            not declared and relation == "EQUAL" and tree.number_of(values[0]) in (0, 1)
        )
        is_other = may_be_boolean or declared not in (None, "integer", "number", "text")
        operators = None if is_other else _number_bounds(relation, values)
    else:
        operators = _text_operators(relation, values, dataset, name)
    return Predicate(name, Condition.model_validate(operators)) if operators else None


def relation_of(node: Node) -> tuple[str, list[Node]]:
    """Return the relation that a node tests, such as EQUAL, and its operands with the column first."""
    relation = node["type"].removeprefix("COMPARE_")
    if node["class"] == "COMPARISON":
        if tree.is_column(node["left"]):
            return relation, [node["left"], node["right"]]
        flipped = re.sub("|".join(FLIPPED), lambda match: FLIPPED[match[0]], relation)
        return flipped, [node["right"], node["left"]]
    if relation in ("IN", "BETWEEN"):
        return relation, node.get("children") or [node["input"], node["lower"], node["upper"]]
    if (name := tree.function_name(node)) and len(node["arguments"]) == 2:
        return name, tree.arguments(node)
    return "", []


def _number_bounds(relation: str, values: list[Node]) -> dict[str, Any] | None:
    first, last = (str(tree.number_of(values[place])) for place in (0, -1))
    bounds: dict[str, dict[str, Any]] = {
        "EQUAL": {"min": first, "max": first},
        "BETWEEN": {"min": first, "max": last},
        "GREATERTHANOREQUALTO": {"min": first},
        "LESSTHANOREQUALTO": {"max": first},
        "GREATERTHAN": {"min": first, "not": {"max": first}},
        "LESSTHAN": {"max": first, "not": {"min": first}},
    }
    return bounds.get(relation)


def _moment_of(node: Node) -> datetime | None:
    if node["class"] == "CAST" and functions.cast_target(node) in ("date", "timestamp"):
        is_whole_day = functions.cast_target(node) == "date"
        moment = _moment_of(node["child"])
        if not moment or moment.tzinfo or (is_whole_day and moment.time() != datetime.min.time()):
            return None
        return moment
    literal = tree.string_of(node) or ""
    is_read = is_moment(literal) and "1000" < literal < "9999" and not nanos_of(literal)
    return datetime.fromisoformat(literal) if is_read else None


def _time_bounds(
    relation: str, moments: list[datetime | None], dataset: Dataset
) -> dict[str, Any] | None:
    first, last = moments[0], moments[-1]
    if not first or not last:
        return None
    after, before = _spelt(first + TICK), _spelt(first - TICK)
    if not dataset.traits.has_own_time:  # a cell's time may have nanoseconds
        after, before = _spelt(first, "001"), _spelt(first - TICK, "999")
    return {
        "BETWEEN": {"min": _spelt(first), "max": _spelt(last)},
        "GREATERTHANOREQUALTO": {"min": _spelt(first)},
        "LESSTHANOREQUALTO": {"max": _spelt(first)},
        "GREATERTHAN": {"min": after},
        "LESSTHAN": {"max": before},
    }.get(relation)


def _spelt(moment: datetime, nanos: str = "") -> str:
    text = moment.isoformat(" ", "microseconds" if nanos else "auto")
    return re.sub(r"\.\d{6}", rf"\g<0>{nanos}", text, count=1)


def _text_operators(
    relation: str, values: list[Node], dataset: Dataset, column: str
) -> dict[str, Any] | None:
    literals = [tree.string_of(value) or "" for value in values]
    if dataset.trims:
        literals = [unicodedata.normalize("NFC", literal) for literal in literals]
    if relation == "~~":
        return _like(literals[0])
    # A predicate would take an empty literal for a missing value, and find other spellings too.
    has_variants = normalize_name(column) == dataset.traits.title_column and re.search(
        "[ %]", "".join(literals)
    )
    if has_variants or not all(literal and literal == literal.strip() for literal in literals):
        return None
    if relation in ("EQUAL", "IN") and all(map(functions.is_plain_text, values)):
        return {"equals": literals}
    may_search_a_list = relation == "contains" and dataset.traits.is_nested
    return (
        {SEARCHES[relation]: literals} if relation in SEARCHES and not may_search_a_list else None
    )


def _like(pattern: str) -> dict[str, Any] | None:
    """Return a search for the pattern's longest fixed part, and a regex for the whole."""
    if not (longest := max(re.split("[%_ ]", pattern), key=len)):
        return None
    if pattern == f"%{longest}%":
        return {"contains": [longest]}
    wildcards = {"%": ".*", "_": "."}
    parts = (
        wildcards.get(character)
        or (character if character.isalnum() else f"\\x{{{ord(character):x}}}")
        for character in pattern
    )
    return {"contains": [longest], "regex": f"(?s)^{''.join(parts)}$"}
