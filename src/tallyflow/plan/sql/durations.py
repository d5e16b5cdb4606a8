"""Lets times of day count as durations, since a column of short durations cannot be told from them.

sum(worked)    adds up 7:30 and 8:15
ended - began  is an interval
"""

from tallyflow.plan.sql.operands import Call, Operand, compose
from tallyflow.plan.sql.sql_types import INTERVAL, TIME


def as_duration(operand: Operand) -> Operand:
    """Return a time of day as the time since midnight, and anything else as it is."""
    return compose("to_microseconds(epoch_us(x))", x=operand) if operand.type == TIME else operand


def beside_a_duration(operands: list[Operand]) -> list[Operand]:
    """Return operands that must share a type, with times of day as durations if any is an interval."""
    has_duration = any(operand.type == INTERVAL for operand in operands)
    return list(map(as_duration, operands)) if has_duration else operands


def for_arithmetic(operator: str, operands: list[Operand]) -> list[Operand]:
    """Return the operands, as durations where DuckDB has no such operator for times of day."""
    are_times = all(operand.type == TIME for operand in operands)
    return list(map(as_duration, operands)) if are_times or operator in "*/" else operands


def total(call: Call) -> Operand:
    """Return the sum of durations, which DuckDB lacks."""
    micros = call.of(compose("epoch_us(x)", x=call.arguments[0]))
    return compose("to_microseconds(x::bigint)", x=micros)
