"""Brings the two sides of a comparison, and the results of one expression, to one type.

month(day) = '03'      compares numbers
amount <> 'pending'    compares the cells as they are written
code = other.number    does so too, and the Finish refuses a miss that would match as a number
"""

import re
from decimal import Decimal

from tallyflow.config.moments import is_moment
from tallyflow.errors import TallyError
from tallyflow.plan.sql import durations, functions, nanoseconds
from tallyflow.plan.sql.arithmetic import literal
from tallyflow.plan.sql.coercions import Coercions, with_all_places
from tallyflow.plan.sql.operands import Operand
from tallyflow.plan.sql.sql_types import BOOLEAN, TIME, VARCHAR
from tallyflow.values.resemblance import DATE_LIKE
from tallyflow.values.types import Side

NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?")
NUMBER_IN_A_NOTATION = re.compile(r"[+-]?\d[\d.,' ]*")
START_OF_A_DATE = re.compile(r"\d{4}(-\d\d?)?-?")


def compared(
    coercions: Coercions, left: Operand, right: Operand, relation: str
) -> tuple[Operand, Operand]:
    """Return the two operands of a comparison, coerced so that they compare as they are meant."""
    side = functions.ORDERING_COMPARISONS.get(relation)
    if left.flow.is_pending or right.flow.is_pending:
        return left, right
    if right.string is not None:
        left, right = _with_literal(coercions, left, right, side)
    elif left.string is not None:
        right, left = _with_literal(coercions, right, left, side)
    elif left.is_text and not right.is_text:
        left, right = _text_with_value(coercions, left, right, side)
    elif right.is_text and not left.is_text:
        right, left = _text_with_value(coercions, right, left, side)
    if side and not any(functions.is_plain_text(operand.node) for operand in (left, right)):
        # Words sort last, which does no harm only where values are to be below a literal.
        is_below = (right if side == "below" else left).string is not None
        coercions.require_true_order("below" if is_below else "above", left, right)
    return nanoseconds.comparable(*durations.beside_a_duration([left, right]))


def _with_literal(
    coercions: Coercions, operand: Operand, text: Operand, side: Side | None
) -> tuple[Operand, Operand]:
    written, kind = (text.string or "").strip(), operand.type
    if functions.is_plain_text(text.node) and not (kind.is_clock and side):
        return coercions.as_text(operand), text
    if kind.is_number and NUMBER.fullmatch(written):
        return operand, literal(Decimal(written))
    if kind.is_time and START_OF_A_DATE.fullmatch(written):
        return operand.cast(VARCHAR), text
    if written.lower().endswith(("infinity", "epoch")) or (
        kind.is_time and written[:4].isdecimal()
    ):
        return operand, text
    if kind.is_number and NUMBER_IN_A_NOTATION.fullmatch(written):
        raise TallyError(f"{written!r} is compared with numbers. Write it as SQL does: 1234.5.")
    if kind.is_time and re.match(DATE_LIKE, written):
        raise TallyError(f"{written!r} is compared with dates. Write it as SQL does: '2024-03-21'.")
    if kind == TIME and re.fullmatch(r"\d\d?", written):  # as text, '9' would sort after '10:00'
        raise TallyError(f"{written!r} is compared with times of day. Write it as '{written}:00'.")
    return coercions.as_text(operand) if kind.is_number or kind.is_time else operand, text


def _text_with_value(
    coercions: Coercions, text: Operand, value: Operand, side: Side | None
) -> tuple[Operand, Operand]:
    if value.type.is_time:
        return coercions.as_time(text, value.type), value
    if not side and value.flow.is_column and value.type.is_scalar:
        coercions.note_text_join(text, value)
        return text, coercions.as_text(value)
    return coercions.as_number(text, is_compared=True) if value.type.is_number else text, value


def unified(coercions: Coercions, operands: list[Operand]) -> list[Operand]:
    """Bring the possible results of one expression to one type."""
    if any(operand.flow.is_pending for operand in operands):
        return operands
    literals = [operand.string for operand in operands if operand.string is not None]
    are_values = all(NUMBER.fullmatch(text) or is_moment(text) for text in literals)
    has_booleans = any(operand.type == BOOLEAN for operand in operands)
    is_plain = any(functions.is_plain_text(operand.node) for operand in operands)
    if is_plain or not (are_values or has_booleans):
        return list(map(coercions.as_text, operands))
    texts = [operand for operand in operands if operand.is_text]
    typed = [operand for operand in operands if operand.type.is_scalar]
    if not typed:
        return operands
    like = typed[0].type
    if texts and (
        like.is_clock
        or any(o.flow.is_column for o in typed)
        or not all(o.flow.is_column for o in texts)
    ):
        return list(map(coercions.as_text, operands))
    if like.is_time:
        return [coercions.as_time(operand, like) for operand in operands]
    if not like.is_number:
        return durations.beside_a_duration(operands)
    numbers = (
        literal(Decimal(operand.string))
        if operand.string and NUMBER.fullmatch(operand.string)
        else coercions.as_number(operand)
        for operand in operands
    )
    return with_all_places(list(numbers))
