"""Makes the arithmetic of a `derive` expression exact, or refuses it.

Polars wraps integers round, divides them in floating point, and adds and orders text as text.
Its expression is mended here as a JSON tree, from the leaves up.
"""

import io
import json
import re
from collections.abc import Mapping
from decimal import Decimal, Inexact, localcontext
from fractions import Fraction
from itertools import combinations
from typing import Any

import polars as pl

from tallyflow.config.where import NUMBER
from tallyflow.errors import TallyError
from tallyflow.values.numbers import DIGITS

Node = dict[str, Any]
QUOTIENT_PLACES = 20
POLARS_EXTRA_PLACES = 6  # what its decimal division adds to the dividend's
HIGHEST_POWER = 16
ORDERINGS = {"Lt", "LtEq", "Gt", "GtEq", "MinHorizontal", "MaxHorizontal"}
EQUALITIES = {"Eq", "NotEq", "EqValidity", "NotEqValidity"}
WRAPPING = {"Plus", "Minus", "Multiply", "Mul", "Abs", "Negate"}
ARITHMETIC = {*WRAPPING, "Div", "IntDiv", "Rem"}
ROUNDINGS = {"Round", "Floor", "Ceil", "Truncate", "Trunc"}
IRRATIONAL = r'"(Pow|Log\w*|Exp|Trigonometry|Atan2)"'
CAST_FIRST = "cast(x as bigint), or cast(x as decimal(18, 2)) with enough decimals"


class Arithmetic:
    """`expression` is the exact one. It is wrong for any row where one of `misorders` holds."""

    def __init__(self, name: str, sql: str, schema: Mapping[str, pl.DataType]) -> None:
        self.name, self.sql, self.empty = name, sql, pl.LazyFrame(schema=schema)
        self.misorders: list[pl.Expr] = []
        tree = self._mended(_node(pl.sql_expr(sql)), rounded=False)
        self._refuse_floats(tree)
        self.expression = _expression(tree)

    def _mended(self, node: Any, rounded: bool) -> Any:
        if isinstance(node, list):
            return [self._mended(each, rounded) for each in node]
        if not isinstance(node, dict):
            return node
        if "Literal" in node:
            return _without_float(node)
        if len(node) > 1 or not node.keys() & {"BinaryExpr", "Function", "Cast"}:
            return {key: self._mended(each, False) for key, each in node.items()}
        ((kind, body),) = node.items()
        operation = _operation(node)
        rounds = operation in ROUNDINGS or (kind == "Cast" and self._type(node).is_numeric())
        body = {
            key: self._mended(each, rounds) if key in ("left", "right", "input", "expr") else each
            for key, each in body.items()
        }
        exact = self._exact({kind: body}, operation, rounded)
        if operation in ROUNDINGS and _operation(_operands(node)[0]) == "Div":
            return self._without_idle_places(exact)
        return exact

    def _without_idle_places(self, rounding: Node) -> Node:
        if not self._type(rounding).is_decimal():
            return rounding
        places = re.search(r'"decimals": (\d+)', json.dumps(rounding["Function"]["function"]))
        return _node(
            _expression(rounding).cast(pl.Decimal(DIGITS, int(places[1]) if places else 0))
        )

    def _exact(self, node: Node, operation: str, rounded: bool) -> Node:
        operands = _operands(node)
        if operation.endswith("TimeZone") and self._names_a_zone(node):
            raise self._refusal("converts between time zones", "Set the job's timezone instead")
        # try_cast would drop a good number that is merely too large for the type.
        if _is_try_cast(node) and self._type(node) in (pl.Int8, pl.Int16, pl.Int32):
            return _node(_expression(operands[0]).cast(pl.Int64, strict=False))
        if operation in ORDERINGS | EQUALITIES | ARITHMETIC:
            types = [self._type(each) for each in operands]
            if pl.String in types and any(each.is_numeric() for each in types):
                raise self._refusal(
                    "mixes text and numbers",
                    f"Write numbers without quotes, and for a column {CAST_FIRST}",
                )
            if operation in ORDERINGS and all(each == pl.String for each in types):
                self._check_order(operands)
        if operation == "Pow":
            return self._power(node)
        return self._computed(node, operation, rounded) if operation in ARITHMETIC else node

    def _computed(self, node: Node, operation: str, rounded: bool) -> Node:
        operands = _operands(node)
        types = [self._type(each) for each in operands]
        if operation == "Plus" and pl.String in types and self._adds_text(operands):
            raise self._refusal("adds text", f"To add, write {CAST_FIRST}; to join, write a || b")
        for each in operands:
            self._refuse_floats(each)
        if operation == "Div" and all(each.is_integer() or each.is_decimal() for each in types):
            return self._quotient(node, rounded)
        if operation in WRAPPING and all(each.is_integer() for each in types):
            # Decimals report an overflow, and so does the cast back.
            wide = [_expression(each).cast(pl.Decimal(DIGITS, 0)) for each in operands]
            narrow = pl.Int128 if pl.Int128 in types or pl.UInt64 in types else pl.Int64
            return _node(_with_operands(node, wide).cast(narrow))
        return node

    def _quotient(self, node: Node, rounded: bool) -> Node:
        dividend, divisor = map(_expression, _operands(node))
        scale = getattr(self._type(_node(dividend)), "scale", 0)
        if (factor := _reciprocal(divisor)) is not None:
            exact = dividend.cast(pl.Decimal(DIGITS, scale))
            return _node(_product(exact, pl.lit(factor)))
        if not rounded:
            raise self._refusal(
                "has a division that may never end",
                "Divide last and say how to round, as in round(100 * a / b, 2) or floor(a / b)",
            )
        long = dividend.cast(pl.Decimal(DIGITS, max(scale, QUOTIENT_PLACES - POLARS_EXTRA_PLACES)))
        return _node(_with_operands(node, [long, divisor]))

    def _power(self, node: Node) -> Node:
        inner = [_operands(n)[0] if _operation(n) == "ToFloat" else n for n in _operands(node)]
        if len(inner) < 2 or self._type(inner[0]).is_float():
            return node
        base, exponent = inner[0], _constant(_expression(inner[1]))
        if exponent in range(1, HIGHEST_POWER + 1):
            power = base
            for _ in range(int(exponent) - 1):
                product = _node(_product(_expression(power), _expression(base)))
                power = self._exact(product, "Mul", False)
            return power
        if self._type(node).is_integer():
            raise self._refusal(
                "has a power that may overflow", "For floating point, write power(x::double, y)"
            )
        return node

    def _check_order(self, operands: list[Node]) -> None:
        expressions = list(map(_expression, operands))
        constants = [value for each in expressions if (value := _constant(each)) is not None]
        for value in constants:
            if re.fullmatch(NUMBER, value.strip()):
                raise self._refusal(
                    f"compares with {value!r} as text, by which '5' is more than '10'",
                    f"Write {value.strip()} without quotes, and {CAST_FIRST}",
                )
        for a, b in combinations(expressions, 2):
            x, y = (each.str.strip_chars().cast(pl.Float64, strict=False) for each in (a, b))
            differs = ((x < y) & (a > b)) | ((x > y) & (a < b))
            self.misorders.append(differs & x.is_finite() & y.is_finite())

    def _adds_text(self, operands: list[Node]) -> bool:
        """Polars writes `a || b` as a sum too, but of lenient casts."""
        return "+" in self.sql and not all(map(_is_try_cast, operands))

    def _names_a_zone(self, node: Node) -> bool:
        return getattr(self._type(node), "time_zone", None) not in (None, "UTC")

    def _refuse_floats(self, node: Node) -> None:
        """Roots, logarithms and angles have no exact value, so they may stay floating."""
        asked = re.search(r"(?i)(\bas\s+|::\s*)(double|float|real)", self.sql)
        if asked and self._type(node).is_float() and not re.search(IRRATIONAL, json.dumps(node)):
            raise self._refusal(
                "computes in floating point, which is inexact", f"Write {CAST_FIRST}"
            )

    def _type(self, node: Node) -> pl.DataType:
        return self.empty.select(_expression(node)).collect_schema().dtypes()[0]

    def _refusal(self, problem: str, cure: str) -> TallyError:
        return TallyError(f"derive.{self.name}: {self.sql!r} {problem}. {cure}.")


def _node(expression: pl.Expr) -> Node:
    node: Node = json.loads(expression.meta.serialize(format="json"))
    return node


def _expression(node: Node) -> pl.Expr:
    return pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")


def _operation(node: Node) -> str:
    ((kind, body),) = node.items()
    if kind == "BinaryExpr":
        return str(body["op"])
    name = body["function"] if kind == "Function" else kind
    while isinstance(name, dict):
        ((key, inner),) = name.items()
        name = inner if key in ("Sql", "Binary", "TemporalExpr") else key
    return str(name)


def _is_try_cast(node: Node) -> bool:
    return "Cast" in node and node["Cast"]["options"] == "NonStrict"


def _operands(node: Node) -> list[Node]:
    (body,) = node.values()
    return body.get("input") or [body[key] for key in ("left", "right", "expr") if key in body]


def _with_operands(node: Node, operands: list[pl.Expr]) -> pl.Expr:
    ((kind, body),) = node.items()
    nodes = list(map(_node, operands))
    new = {"input": nodes} if kind == "Function" else {"left": nodes[0], "right": nodes[1]}
    return _expression({kind: body | new})


def _product(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """SQL's product keeps every decimal, where `a * b` would round."""
    return _with_operands(_node(pl.sql_expr("a * b")), [a, b])


def _constant(expression: pl.Expr) -> Any:
    return None if expression.meta.root_names() else pl.select(expression).item()


def _reciprocal(divisor: pl.Expr) -> Decimal | None:
    """Of a constant such as 100 or 1024, by which every division comes to an end."""
    if not (value := _constant(divisor)):
        return None
    fraction = 1 / Fraction(value)
    with localcontext(prec=DIGITS) as context:
        context.clear_flags()
        reciprocal = Decimal(fraction.numerator) / fraction.denominator
        return None if context.flags[Inexact] else reciprocal


def _without_float(literal: Node) -> Node:
    """1e6 as a decimal, like every other number that is written out."""
    value = literal["Literal"]
    number = value.get("Dyn", {}).get("Float") if isinstance(value, dict) else None
    if number is None or not 1e-18 < abs(number) < 1e30:
        return literal
    return _node(pl.lit(Decimal(f"{Decimal(repr(number)).normalize():f}")))
