"""Makes arithmetic on integers and decimals exact where DuckDB would turn to floating point.

amount / 100      becomes  amount * 0.01
round(a / b, 2)   becomes  a division of integers, with ties away from zero
a / b             becomes  a / nullif(b, 0)
"""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.operands import Call, Operand, compose, compose_once, constant
from tallyflow.plan.sql.sql_types import BIGINT, DATE, SqlType, type_of, wide_decimal
from tallyflow.plan.sql.tree import Node
from tallyflow.values.types import DIGITS, NARROW_DIGITS

HIGHEST_POWER = 16
SAFE_PLACES = 9  # a number with no more can be made whole by multiplying, without an overflow
MOST_QUOTIENT_PLACES = 30  # more would leave no room for the whole part
ROUNDINGS = {
    "round": "sign(n) * sign(d) * ((2 * abs(n) + abs(d)) // (2 * abs(d)))",
    "trunc": "n // d",
    "floor": "n // d - (n % d <> 0 and sign(n) <> sign(d))::integer",
    "ceil": "n // d + (n % d <> 0 and sign(n) = sign(d))::integer",
}
ROUNDINGS["ceiling"] = ROUNDINGS["ceil"]
OPERATORS = ("+", "-", "*", "/", "//", "%")
UNLESS_ZERO = "case when x = 0 then null else x end"


def exact(call: Call) -> Operand:
    """Return the exact form of a call whose arguments are in that form already."""
    name, operands = call.name, call.arguments
    if name in OPERATORS or name == "abs":
        return _operation(call, list(map(_without_exponent, operands)))
    if name in ROUNDINGS and operands:
        return _rounding(call)
    if name in ("power", "pow", "**", "^") and len(operands) == 2:
        return _power(call, *operands)
    if name in ("avg", "mean") and len(operands) == 1 and operands[0].type.is_exact:
        parts = call.of(*operands, name="sum"), call.of(*operands, name="count")
        return replace(call.unchanged(), quotient=parts)
    return call.unchanged()


def before_cast(operand: Operand, target: SqlType) -> Operand:
    """Return a quotient rounded exactly to the places of the type that it is cast to."""
    if not operand.quotient or not target.is_exact:
        return operand
    return _rounded_quotient(*operand.quotient, "round", target.places)


def constant_value(node: Node) -> Fraction | None:
    """Return the value of an exact literal, or of sums and products of exact literals."""
    if (value := tree.number_of(node)) is not None:
        return Fraction(value) if type_of(node).is_exact else None
    if node["class"] == "CAST" and (inner := constant_value(node["child"])):
        target = type_of(node)
        is_kept = target.is_exact and (inner * 10**target.places).denominator == 1
        return inner if is_kept else None
    name = tree.function_name(node)
    if name not in ("+", "-", "*"):
        return None
    first, second = [Fraction(0), *map(constant_value, tree.arguments(node))][-2:]
    if first is None or second is None:
        return None
    return {"+": first + second, "-": first - second, "*": first * second}[name]


def _value(operand: Operand) -> Fraction | None:
    return constant_value(operand.node) if operand.is_constant else None


def _operation(call: Call, operands: list[Operand]) -> Operand:
    name, types = call.name, [operand.type for operand in operands]
    if name in "+-" and len(types) == 2 and DATE in types:
        operands = [
            days.cast(SqlType("INTEGER")) if days.type.is_whole else days for days in operands
        ]
    elif name in ("/", "//", "%") and len(types) == 2 and types[1].is_number:
        return _division(call, *operands)
    elif all(sql_type.is_whole for sql_type in types):
        is_narrow = max(sql_type.width for sql_type in types) < BIGINT.width
        is_of_literals = all(operand.number is not None for operand in operands)
        if is_narrow and not is_of_literals:
            operands[0] = operands[0].cast(BIGINT)
    elif name == "*" and len(types) == 2 and all(sql_type.is_exact for sql_type in types):
        return _product(*operands)
    elif name in "+-" and len(types) == 2 and all(sql_type.is_exact for sql_type in types):
        whole = max(_most_digits(operand) - operand.type.places for operand in operands)
        digits = whole + 1 + max(sql_type.places for sql_type in types)
        return replace(call.of(*operands), digits=digits)
    return call.of(*operands)


def _product(one: Operand, other: Operand) -> Operand:
    """Multiply in 64 bits if the digits are known to fit, and else in 128, to avoid an overflow."""
    digits = [_most_digits(one), _most_digits(other)]
    if sum(digits) <= NARROW_DIGITS:
        one, other = map(_as_decimal, (one, other), digits)
    elif max(one.type.width, other.type.width) <= NARROW_DIGITS:
        one = _as_decimal(one, DIGITS)
    return compose("a * b", a=one, b=other)


def _most_digits(operand: Operand) -> int:
    if operand.number is not None:
        return max(len(operand.number.as_tuple().digits), operand.type.places, 1)
    if operand.digits:
        return min(operand.digits, operand.type.width)
    types = [origin.type() for origin in operand.flow.origins]
    if not operand.flow.is_column or not all(column.is_exact_number for column in types):
        return operand.type.width
    return max(column.digits for column in types) + operand.type.places or operand.type.width


def _as_decimal(operand: Operand, width: int) -> Operand:
    return operand.cast(SqlType(f"decimal({width}, {operand.type.places})"))


def _division(call: Call, dividend: Operand, divisor: Operand) -> Operand:
    are_exact, value = dividend.type.is_exact and divisor.type.is_exact, _value(divisor)
    factor = _reciprocal(value) if call.name == "/" and are_exact and value else None
    if factor and dividend.type.places + factor.type.places <= MOST_QUOTIENT_PLACES:
        return _product(dividend, factor)
    if call.name == "%" and are_exact and not (dividend.type.is_whole and divisor.type.is_whole):
        dividend, divisor = _as_decimal(dividend, DIGITS), _as_decimal(divisor, DIGITS)
    result = call.of(dividend, divisor if value else compose_once(UNLESS_ZERO, x=divisor))
    is_roundable = are_exact and max(dividend.type.places, divisor.type.places) <= NARROW_DIGITS
    if call.name == "/" and is_roundable:
        return replace(result, quotient=(dividend, divisor))
    return result


def _reciprocal(divisor: Fraction) -> Operand | None:
    """Return 1 / divisor if its digits come to an end, as they do for 100 and 1024."""
    for places in range(NARROW_DIGITS + 1):
        if (scaled := 10**places / divisor).denominator == 1:
            return literal(Decimal(scaled.numerator).scaleb(-places))
    return None


def literal(value: Decimal) -> Operand:
    return constant(tree.build(f"{value:f}"))


def _without_exponent(operand: Operand) -> Operand:
    """Return 1e6 as exact, like every other number that is written out."""
    value = operand.number
    if value is None or operand.type.is_exact or abs(value.adjusted()) > SAFE_PLACES:
        return operand
    written_out = literal(value)
    return written_out.cast(wide_decimal(0)) if written_out.type.is_whole else written_out


def _rounding(call: Call) -> Operand:
    value, *more = call.arguments
    places = _value(more[0]) if more else Fraction(0)
    if value.quotient and places in range(-NARROW_DIGITS, NARROW_DIGITS + 1):
        return _rounded_quotient(*value.quotient, call.name, int(places or 0))
    if not more and value.type.is_whole:
        return compose("+x", x=value)  # DuckDB's floor would make it a DOUBLE
    return call.unchanged()


def _rounded_quotient(dividend: Operand, divisor: Operand, rounding: str, places: int) -> Operand:
    shift = places + divisor.type.places - dividend.type.places
    numerator = compose(f"x * {10 ** max(shift, 0)}", x=_without_mark(dividend))
    denominator = compose(f"x * {10 ** max(-shift, 0)}", x=_without_mark(divisor))
    template = f"case when d <> 0 then {ROUNDINGS[rounding]} end"
    whole = compose_once(template, n=numerator, d=denominator).cast(wide_decimal(0))
    unit = literal(Decimal(1).scaleb(-places))
    return compose("x * unit", x=whole, unit=unit) if places else whole


def _without_mark(operand: Operand) -> Operand:
    """Return the digits of an exact number as a HUGEINT."""
    places = operand.type.places
    if places > SAFE_PLACES:
        return compose("replace(x::varchar, '.', '')::hugeint", x=operand)
    if places:
        operand = compose(f"x * {10**places}", x=_as_decimal(operand, DIGITS))
    return operand.cast(SqlType("HUGEINT"))


def _power(call: Call, base: Operand, exponent: Operand) -> Operand:
    count = _value(exponent) or 0
    is_small = count in range(1, HIGHEST_POWER + 1) and base.type.places * count <= NARROW_DIGITS
    if not (is_small and base.type.is_exact):
        return call.unchanged()
    if any(map(functions.changes_between_runs, tree.all_nodes(base.node))):
        return call.unchanged()
    first = f"x::{wide_decimal(base.type.places).name}"
    return compose_once(" * ".join([first, *["x"] * (int(count) - 1)]), x=base)
