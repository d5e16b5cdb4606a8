"""The aggregates that files can work out one by one: their states, and how those combine and finish."""

from typing import NamedTuple


class StateKind(NamedTuple):
    """Says how the states of one function combine, and whether the kernels can make them."""

    combined_by: str
    has_kernel: bool = False


STATES = {
    "count": StateKind("sum", has_kernel=True),
    "sum": StateKind("sum", has_kernel=True),
    "min": StateKind("min", has_kernel=True),
    "max": StateKind("max", has_kernel=True),
    "places": StateKind("max", has_kernel=True),  # the most decimals that a number is written with
    "count_if": StateKind("sum"),
    **{name: StateKind(name) for name in ("bool_and", "bool_or", "bit_and", "bit_or", "bit_xor")},
}


class Aggregation(NamedTuple):
    """Names the states that an aggregate needs, and gives the SQL that finishes them, as a and b."""

    states: tuple[str, ...]
    finish: str


# The Finish spells this out once it knows whether numbers or times were added up.
MEAN = "tallyflow_mean"
AGGREGATES = {
    "count": Aggregation(("count",), "coalesce(sum(a), 0)::bigint"),
    "sum": Aggregation(("sum", "count"), "sum(a)"),  # so that avg reads nothing more
    "avg": Aggregation(("sum", "count"), f"{MEAN}(a, b)"),
    "count_if": Aggregation(("count_if",), "sum(a)"),
    **{
        name: Aggregation((name,), f"{name}(a)")
        for name, kind in STATES.items()
        if kind.combined_by == name and name != "sum"
    },
}
SYNONYMS = {"count_star": "count", "mean": "avg", "countif": "count_if"}
