"""Finds the conditions that only hold a column between literals, which whole numbers can answer.

day >= date '2024-05-01' and amount < 2.5   becomes   day from 19844 on, and cents up to 249
"""

import math
import re
from contextlib import suppress
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from tallyflow.config.moments import DATE
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.predicates import relation_of
from tallyflow.plan.sql.tree import Node

EPOCH = date(1970, 1, 1)
# For each literal of a relation: whether it is a lower limit, and whether it is left out itself.
LIMITS = {
    "EQUAL": [(True, False), (False, False)],
    "BETWEEN": [(True, False), (False, False)],
    "GREATERTHANOREQUALTO": [(True, False)],
    "GREATERTHAN": [(True, True)],
    "LESSTHANOREQUALTO": [(False, False)],
    "LESSTHAN": [(False, True)],
}


class Limit(NamedTuple):
    """Holds one end of the range in which a column must lie."""

    column: str
    value: Fraction  # of a date, its days since 1970
    is_date: bool
    is_lower: bool
    is_strict: bool

    def last_within(self, places: int) -> int:
        """Return the outermost value within the limit, as a whole number of units of 10^-places."""
        scaled: Fraction = self.value * 10**places
        if self.is_lower:
            return math.floor(scaled) + 1 if self.is_strict else math.ceil(scaled)
        return math.ceil(scaled) - 1 if self.is_strict else math.floor(scaled)


def limits_in(part: Node) -> list[Limit]:
    """Return the limits that are equivalent to one part of a condition; none if it tests more."""
    relation, operands = relation_of(part)
    if relation not in LIMITS or not tree.is_column(operands[0]):
        return []
    limits = []
    for node, ends in zip((operands[1], operands[-1]), LIMITS[relation], strict=False):
        number, days = tree.number_of(node), _days_of(node)
        if (value := days if number is None else number) is None:
            return []
        limits.append(Limit(tree.column_name(operands[0]), Fraction(value), number is None, *ends))
    return limits


def _days_of(node: Node) -> int | None:
    is_cast = node["class"] == "CAST" and functions.cast_target(node) == "date"
    literal = tree.string_of(node["child"] if is_cast else node) or ""
    with suppress(ValueError):
        return (date.fromisoformat(literal) - EPOCH).days if re.fullmatch(DATE, literal) else None
    return None
