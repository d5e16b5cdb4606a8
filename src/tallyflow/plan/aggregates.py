"""Lists the aggregates that can be worked out file by file, and how their states combine and finish."""

from typing import NamedTuple


class StateKind(NamedTuple):
    """Says how the states of one function combine, and whether the kernels can make them."""

    combined_by: str | None  # None where only the Finish can, from several states
    has_kernel: bool = False
    of_one_row: str = "x"  # the state of a group whose only row has the value x


STATES = {
    "count": StateKind("sum", has_kernel=True, of_one_row="(x is not null)::integer"),
    "sum": StateKind("sum", has_kernel=True),
    "min": StateKind("min", has_kernel=True),
    "max": StateKind("max", has_kernel=True),
    "places": StateKind("max", has_kernel=True),  # the most decimals that a number is written with
    "count_if": StateKind("sum", of_one_row="x::boolean::integer"),
    "avg": StateKind(None),
    "var_pop": StateKind(None, of_one_row="case when x is not null then 0 end"),
    **{name: StateKind(name) for name in ("bool_and", "bool_or", "bit_and", "bit_or", "bit_xor")},
}


class Aggregation(NamedTuple):
    """Names the states that an aggregate needs, and gives the SQL that finishes them, as a, b and c."""

    states: tuple[str, ...]
    finish: str


# The Finish spells this out once it knows whether numbers or times were added up.
MEAN = "tallyflow_mean"
# The squares of the distances from the mean: those within each stored group, and those between them.
# The second is the sum of a * (b - mean)^2. By covariances it needs one pass, and loses few digits.
BETWEEN_GROUPS = "count(b) * (covar_pop(a * b, b) - sum(a * b) / sum(a) * covar_pop(a, b))"
SQUARES = f"(sum(a * c) + greatest({BETWEEN_GROUPS}, 0))"
VARIANCES = {"var_pop": f"{SQUARES} / sum(a)", "var_samp": f"{SQUARES} / (sum(a) - 1)"}
SPREADS = VARIANCES | {
    name.replace("var", "stddev"): f"sqrt({sql})" for name, sql in VARIANCES.items()
}

AGGREGATES = {
    **{name: Aggregation(("count", "avg", "var_pop"), sql) for name, sql in SPREADS.items()},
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
# For each aggregate that takes its value from one row: how the number r of that row is found from
# the operands a and b, and what must hold of a row for it to be taken.
PICKS = {
    "first": ("min(r)", "true"),
    "last": ("max(r)", "true"),
    "any_value": ("min(r)", "a is not null"),
    "arg_min": ("arg_min(r, b)", "a is not null"),
    "arg_max": ("arg_max(r, b)", "a is not null"),
}
SYNONYMS = {
    "count_star": "count",
    "mean": "avg",
    "countif": "count_if",
    "variance": "var_samp",
    "stddev": "stddev_samp",
    "arbitrary": "first",
    **dict.fromkeys(("argmin", "min_by"), "arg_min"),
    **dict.fromkeys(("argmax", "max_by"), "arg_max"),
}
