"""Lets timestamps of nanoseconds go wherever others do. DuckDB has few functions for them.

date_trunc('day', at)      gets at without its last three digits
at < date '9999-12-31'     compares two counts of nanoseconds
"""

import re

from tallyflow.plan.sql import tree
from tallyflow.plan.sql.operands import Operand, compose, compose_once, constant
from tallyflow.plan.sql.sql_types import TIMESTAMP, SqlType

TAKING_NANOS = ("epoch_ns", "nanosecond", "strftime")
FRACTION = re.compile(r"(:\d\d\.\d{6})(\d+)")
OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d)")


def in_micros(operand: Operand) -> Operand:
    """Return a time cut to microseconds. DuckDB's cast would round 23:59:59.9999999 up."""
    if not operand.type.in_nanos:
        return operand
    make = "make_timestamptz" if operand.type.is_zoned else "make_timestamp"
    template = f"{make}((n - (n % 1000 + 1000) % 1000) // 1000)"
    return compose_once(template, n=compose("epoch_ns(x)", x=operand))


def comparable(one: Operand, other: Operand) -> tuple[Operand, Operand]:
    """Return two times as counts of nanoseconds, if their types differ and either has nanoseconds."""
    types = one.type, other.type
    if types[0] == types[1] or not any(kind.in_nanos for kind in types):
        return one, other
    if not all(operand.type.is_time or operand.string for operand in (one, other)):
        return one, other
    has_offset = any(OFFSET.search(operand.string or "") for operand in (one, other))
    is_zoned = has_offset or any(kind.is_zoned for kind in types)
    return _count(one, is_zoned), _count(other, is_zoned)


def _count(operand: Operand, is_zoned: bool) -> Operand:
    """Return the nanoseconds since 1970, in a type that holds those of any year."""
    target = SqlType("TIMESTAMPTZ") if is_zoned else TIMESTAMP
    nanos = constant(tree.build("0"))
    if operand.string:
        fraction = FRACTION.search(operand.string)
        nanos = constant(tree.build(fraction[2].ljust(3, "0")[:3] if fraction else "0"))
        operand = constant(tree.text(FRACTION.sub(r"\1", operand.string)))
    elif operand.type.in_nanos:
        nanos = compose("(epoch_ns(x) % 1000 + 1000) % 1000", x=operand)
    time = in_micros(operand).cast(target)
    counted = "case when isfinite(t) then epoch_us(t)::hugeint * 1000 + n else "
    counted += (
        "case when t > '1970-01-01' then 1 when t is not null then -1 end * 1e30::hugeint end"
    )
    return compose_once(counted, t=time, n=nanos)
