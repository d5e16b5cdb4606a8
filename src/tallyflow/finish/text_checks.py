"""Refuses a query that sorts or matches text differently from the numbers or times that it resembles."""

import json
from functools import reduce
from itertools import product

from tallyflow.errors import TallyError, shorten
from tallyflow.finish.tables import Table, ViewColumn
from tallyflow.plan.bind import BoundQuery
from tallyflow.plan.sql.coercions import COMPARED_PLACES, TextOrder, wanted
from tallyflow.plan.sql.database import quoted_text
from tallyflow.plan.sql.sql_types import wide_decimal
from tallyflow.plan.sql.text_readers import READ, TextCoercion
from tallyflow.values.resemblance import Resemblance
from tallyflow.wording import setting


def require_true_meaning(query: BoundQuery, tables: list[Table], zone: str) -> None:
    """Raise if any order or join of text in the query would mislead."""
    columns = [column for table in tables for column in table.columns]
    for order in query.text_orders:
        _require_true_order([column for column in columns if column in order.columns], order)
    for sides in query.text_joins:
        for text, typed in product(*([c for c in columns if c in side] for side in sides)):
            _require_no_near_miss(text, typed, zone)


def _require_true_order(columns: list[ViewColumn], order: TextOrder) -> None:
    for column in columns:
        column.require_no_doubt()
    judged = [column for column in columns if not column.column_type.declared]
    resemblance = reduce(Resemblance.join, (column.resemblance for column in judged), Resemblance())
    name = " or ".join(sorted({column.name for column in judged}))
    stray = max((column.unstored_stray for column in judged), default="")
    if why := resemblance.beside(order.literals).why_misleading(name, order.side, stray):
        raise TallyError(why)


def _require_no_near_miss(text: ViewColumn, typed: ViewColumn, zone: str) -> None:
    """Refuse to compare two columns as text if a cell of each has the same value in another spelling."""
    target = typed.sql_type
    if text.column_type.declared or not (target.is_number or target.is_time):
        return
    if target.is_exact:  # or a cast would round 1.4 to a match
        target = wide_decimal(max(target.places, min(COMPARED_PLACES, text.number_type().places)))
    reading = json.dumps(TextCoercion(text.name, text.notation, wanted(target), zone, None))
    misses = text.rows.database.sql(
        f"""with typed as (
            select distinct {typed.text_sql} as cell, {typed.value_sql} as v from ({typed.rows.sql})
        ), missed as materialized (
            select {text.text_sql} as cell from ({text.rows.sql}) except select cell from typed
        )
        select missed.cell, typed.cell from missed join typed
        on try_cast({READ}(missed.cell, {quoted_text(reading)}) as {target.name}) = typed.v
        order by all limit 1"""
    )
    for cell, other in misses.fetchall():
        column, kind = text.column_type, "number" if target.is_number else "timestamp"
        stray = text.stray()
        reason = f" {text.name} is text because of {stray!r}." if column.is_text and stray else ""
        raise TallyError(
            f"{text.name} has {shorten(cell, 40)!r} and {typed.name} has {shorten(other, 40)!r}, which "
            f"are one value but differ as text.{reason} To match them, list what is no value in the "
            f"dataset's `missing`, or set {setting('types', {text.name: kind})}; to keep them apart, "
            f"{setting('types', {text.name: 'text'})}."
        )
