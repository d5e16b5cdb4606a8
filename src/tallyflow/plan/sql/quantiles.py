"""Makes medians, quantiles and `mad` exact. DuckDB cuts them to their operand's places.

median(price)   becomes   the mean of the two middle values of the sorted list, with one more place
"""

from decimal import Decimal

from tallyflow.errors import TallyError
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.operands import Call, Operand, compose
from tallyflow.plan.sql.sql_types import SqlType, wide_decimal

INTERPOLATING = ("median", "quantile_cont", "mad")
AGGREGATING_A_LIST = ("list_aggregate", "list_aggr", "array_aggregate", "array_aggr", "aggregate")
HALF = Decimal("0.5")
MOST_PLACES = 26  # more would leave too few digits for the whole part
SPARE_PLACES = 3  # that keep DuckDB's cut from reaching the places that count


def exact_quantile(call: Call, is_one_aggregate: bool) -> Operand:
    """Return a quantile's exact form. If it must stay one aggregate, as in a window, it has 15 digits."""
    value, *more = call.arguments
    is_of_several_types = not (value.type.name or value.flow.is_pending)
    if is_of_several_types and any(origin.type().places for origin in value.flow.origins):
        raise TallyError(f"{call.name} cannot be exact over columns of several types. Name each.")
    if not value.type.is_exact:
        return call.unchanged()
    is_list = bool(more) and tree.function_name(more[0].node) == "list_value"
    listed = tree.arguments(more[0].node) if is_list else [share.node for share in more]
    given = [
        share for share in map(tree.number_of, listed) if share is not None and abs(share) <= 1
    ]
    shares = given or [HALF]
    if len(given) < len(listed) or (places := _places(call.name, value.type, shares)) > MOST_PLACES:
        return call.of(value.cast(SqlType("DOUBLE")), *more)
    result_type = SqlType(wide_decimal(places).name + ("[]" if is_list else ""))
    if is_one_aggregate:
        return call.of(value.cast(wide_decimal(places + SPARE_PLACES)), *more).cast(result_type)
    orders = call.node["order_bys"]["orders"]
    is_descending = bool(orders) and orders[0]["type"] == "DESCENDING"
    shares = [1 - abs(share) if is_descending or share < 0 else share for share in shares]
    unordered = Call(
        call.node | {"order_bys": call.node["order_bys"] | {"orders": []}}, [], call.clauses
    )
    values = unordered.of(value.cast(wide_decimal(value.type.places)), name="list")
    return _of_list(call.name, values, shares, is_list).cast(result_type)


def exact_list_quantile(call: Call) -> Operand | None:
    """Return the exact form of the median or `mad` of a list; None for any other call."""
    name, operands = call.name.removeprefix("list_"), call.arguments
    if call.name in AGGREGATING_A_LIST and len(operands) == 2:
        name = (operands[1].string or "").lower()
    if name not in ("median", "mad") or call.name == name or not operands:
        return None
    items = SqlType(operands[0].type.name.removesuffix("[]"))
    if not (operands[0].type.is_nested and items.is_exact):
        return None
    values = operands[0].cast(SqlType(f"{wide_decimal(items.places).name}[]"))
    return _of_list(name, values, [HALF], False).cast(wide_decimal(_places(name, items, [HALF])))


def _places(name: str, value_type: SqlType, shares: list[Decimal]) -> int:
    of_shares = max(-int(share.normalize().as_tuple().exponent) for share in shares)
    return value_type.places + of_shares + (name == "mad")


def _of_list(name: str, values: Operand, shares: list[Decimal], gives_a_list: bool) -> Operand:
    if name == "mad":
        gaps = _let("m", _quantile("l", HALF), "list_transform(l, lambda v: abs(v - m))")
        body = _let("g", f"list_sort({gaps})", _quantile("g", HALF))
    else:
        body = ", ".join(_quantile("l", share) for share in shares)
    return compose(_let("l", "list_sort(x)", f"[{body}]" if gives_a_list else body), x=values)


def _quantile(values: str, share: Decimal) -> str:
    """Return the SQL that interpolates in a sorted list, whose NULLs are last."""
    place = f"((list_count({values}) - 1) * {share.normalize():f})"
    low, high = (f"{values}[{end}({place})::bigint + 1]" for end in ("floor", "ceil"))
    return f"{low} + ({high} - {low}) * ({place} - floor({place})::bigint)"


def _let(name: str, value: str, body: str) -> str:
    return f"list_transform([{value}], lambda {name}: {body})[1]"
