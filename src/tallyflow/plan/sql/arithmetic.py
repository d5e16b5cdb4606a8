"""Makes arithmetic on integers and decimals exact where DuckDB would turn to floating point.

amount / 100      becomes  amount * 0.01
round(a / b, 2)   becomes  a division of integers, with ties away from zero
a / b             becomes  a / nullif(b, 0)
"""

from decimal import Decimal
from fractions import Fraction

from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.scope import SqlType, column_of, type_of
from tallyflow.plan.sql.tree import Node, build
from tallyflow.values.types import DIGITS, NARROW_DIGITS

HIGHEST_POWER = 16
SAFE_PLACES = 9  # a number with no more can be made whole by multiplying, without an overflow
ROUNDINGS = {
    "round": "sign(n) * sign(d) * ((2 * abs(n) + abs(d)) // (2 * abs(d)))",
    "trunc": "n // d",
    "floor": "n // d - (n % d <> 0 and sign(n) <> sign(d))::integer",
    "ceil": "n // d + (n % d <> 0 and sign(n) = sign(d))::integer",
}
ROUNDINGS["ceiling"] = ROUNDINGS["ceil"]
OPERATORS = ("+", "-", "*", "/", "//", "%")


def exact(node: Node) -> Node:
    """Return the exact form of a call whose arguments are in that form already."""
    name, operands = tree.function_name(node), tree.arguments(node)
    if name in OPERATORS or name == "abs":
        return _operation(node, name, list(map(_without_exponent, operands)))
    if name in ROUNDINGS and operands:
        return _rounding(node, name, operands)
    if name in ("power", "pow", "**", "^") and len(operands) == 2:
        return _power(node, *operands)
    if name in ("avg", "mean") and len(operands) == 1 and type_of(operands[0]).is_exact:
        return node | {"_quotient": (_renamed(node, "sum"), _renamed(node, "count"))}
    return node


def exact_cast(node: Node) -> Node:
    """Return a cast of a quotient to an exact type as an exact rounding."""
    if "_quotient" not in node["child"] or not (target := type_of(node)).is_exact:
        return node
    return node | {"child": _rounded_quotient(node["child"], "round", target.places)}


def _operation(node: Node, name: str, operands: list[Node]) -> Node:
    types = list(map(type_of, operands))
    if name in "+-" and len(types) == 2 and SqlType("DATE") in types:
        days = zip(operands, types, strict=True)
        operands = [tree.cast(each, "integer") if kind.is_whole else each for each, kind in days]
    elif name in ("/", "//", "%") and len(types) == 2 and types[1].is_number:
        return _division(node, name, *operands)
    elif all(kind.is_whole for kind in types):
        is_narrow = max(kind.width for kind in types) < SqlType("BIGINT").width
        if is_narrow and any(each["class"] in ("CAST", "CASE") for each in operands):
            operands[0] = tree.cast(operands[0], "bigint")
    elif name == "*" and len(types) == 2 and all(kind.is_exact for kind in types):
        return _product(*operands)
    return tree.with_arguments(node, operands)


def _product(one: Node, other: Node) -> Node:
    """Multiply in one word if the digits are known to fit, and else in two, where DuckDB would stop."""
    digits = [_most_digits(each) for each in (one, other)]
    if sum(digits) <= NARROW_DIGITS:
        one, other = map(_as_decimal, (one, other), digits)
    elif max(type_of(each).width for each in (one, other)) <= NARROW_DIGITS:
        one = _as_decimal(one, DIGITS)
    return build("a * b", a=one, b=other)


def _most_digits(node: Node) -> int:
    if (value := tree.number_of(node)) is not None:
        return max(len(value.as_tuple().digits), type_of(node).places, 1)
    origin = column_of(node)
    return (origin and origin.most_digits()) or type_of(node).width


def _as_decimal(node: Node, width: int) -> Node:
    return tree.cast(node, f"decimal({width}, {type_of(node).places})")


def _division(node: Node, name: str, dividend: Node, divisor: Node) -> Node:
    are_exact = type_of(dividend).is_exact and type_of(divisor).is_exact
    constant = _constant(divisor)
    if name == "/" and are_exact and constant and (factor := _reciprocal(constant)):
        return _product(dividend, _literal(factor))
    if name == "%" and are_exact and not (type_of(dividend).is_whole and type_of(divisor).is_whole):
        dividend, divisor = _as_decimal(dividend, DIGITS), _as_decimal(divisor, DIGITS)
    guarded = divisor if constant else build("nullif(x, 0)", x=divisor)
    quotient = tree.with_arguments(node, [dividend, guarded])
    return quotient | {"_quotient": (dividend, divisor)} if name == "/" and are_exact else quotient


def _constant(node: Node) -> Fraction | None:
    """Return the value of an exact literal, or of sums and products of such."""
    if (value := tree.number_of(node)) is not None:
        return Fraction(value) if type_of(node).is_exact else None
    if node["class"] == "CAST" and type_of(node).is_exact:
        inner = _constant(node["child"])
        return inner if inner and (inner * 10 ** type_of(node).places).denominator == 1 else None
    name = tree.function_name(node)
    if name not in ("+", "-", "*"):
        return None
    values = [_constant(each) for each in tree.arguments(node)]
    first, second = [Fraction(0), *values][-2:]
    if first is None or second is None:
        return None
    return {"+": first + second, "-": first - second, "*": first * second}[name]


def _reciprocal(divisor: Fraction) -> Decimal | None:
    """Return 1 / divisor if its digits come to an end, as they do for 100 and 1024."""
    for places in range(NARROW_DIGITS + 1):
        if (scaled := 10**places / divisor).denominator == 1:
            return Decimal(scaled.numerator).scaleb(-places)
    return None


def _literal(value: Decimal) -> Node:
    return build(f"{value:f}")


def _without_exponent(node: Node) -> Node:
    """Return 1e6 as exact, like every other number that is written out."""
    value = tree.number_of(node)
    if value is None or type_of(node).is_exact or abs(value.adjusted()) > SAFE_PLACES:
        return node
    written_out = _literal(value)
    return (
        tree.cast(written_out, "decimal(38, 0)") if type_of(written_out).is_whole else written_out
    )


def _rounding(node: Node, name: str, operands: list[Node]) -> Node:
    value, *more = operands
    places = _constant(more[0]) if more else Fraction(0)
    if (
        "_quotient" in value
        and places is not None
        and places.denominator == 1
        and abs(places) <= NARROW_DIGITS
    ):
        return _rounded_quotient(value, name, int(places))
    if not more and type_of(value).is_whole:
        return build("+x", x=value)  # DuckDB's floor would make it a DOUBLE
    return node


def _rounded_quotient(quotient: Node, rounding: str, places: int) -> Node:
    dividend, divisor = quotient["_quotient"]
    shift = places + type_of(divisor).places - type_of(dividend).places
    numerator = build(f"x * {10 ** max(shift, 0)}", x=_without_mark(dividend))
    denominator = build(f"nullif(x * {10 ** max(-shift, 0)}, 0)", x=_without_mark(divisor))
    whole = tree.cast(
        build(ROUNDINGS[rounding], n=numerator, d=denominator), f"decimal({DIGITS}, 0)"
    )
    return (
        build("x * unit", x=whole, unit=_literal(Decimal(1).scaleb(-places))) if places else whole
    )


def _without_mark(node: Node) -> Node:
    """Return the digits of an exact number as a HUGEINT."""
    places = type_of(node).places
    if places > SAFE_PLACES:
        return build("replace(x::varchar, '.', '')::hugeint", x=node)
    if places:
        node = build(f"x * {10**places}", x=_as_decimal(node, DIGITS))
    return tree.cast(node, "hugeint")


def _power(node: Node, base: Node, exponent: Node) -> Node:
    count, kind = _constant(exponent) or 0, type_of(base)
    if (
        count not in range(1, HIGHEST_POWER + 1)
        or not kind.is_exact
        or kind.places * count > NARROW_DIGITS
    ):
        return node
    if any(map(functions.changes_between_runs, tree.all_nodes(base))):
        return node
    power = _as_decimal(base, DIGITS)
    for _ in range(int(count) - 1):
        power = build("a * b", a=power, b=base)
    return power


def _renamed(node: Node, name: str) -> Node:
    return node | {"function_name": name, "qualified_name": {"path": [name]}}
