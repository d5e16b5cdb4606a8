"""Works out derived columns and SQL conditions for each block, in DuckDB."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text, null_mask
from tallyflow.plan.row_scans import named
from tallyflow.plan.scan import Scan
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.ranges import Limit, limits_in
from tallyflow.plan.sql.row_expression import RowExpression
from tallyflow.plan.sql.row_query import BlockQuery, RowRewriter
from tallyflow.scan.block_sql import BlockSql, Compiled
from tallyflow.scan.columns import Columns, Ref, TypeSource
from tallyflow.scan.selection import RowColumn, Selection
from tallyflow.values.arrow_columns import stored_values
from tallyflow.values.cells import CellSource
from tallyflow.values.spelling import spelt
from tallyflow.values.typed_arrays import fixed_array, truths
from tallyflow.values.types import NARROW_DIGITS, TEMPORAL, ColumnType


class Formula(NamedTuple):
    """Holds the compiled query of a derived column, and the type of its result."""

    query: BlockQuery
    type: ColumnType
    has_all_places: bool  # and not just those of one block


@dataclass(frozen=True)
class ExactNumbers:
    """Holds a column of exact numbers, from which rows can be taken by index."""

    array: pa.Array

    def __getitem__(self, rows: np.ndarray[Any, Any]) -> "ExactNumbers":
        return ExactNumbers(self.array.take(fixed_array(pa.int64(), rows.astype(np.int64))))


class Derived(RowColumn):
    """Works out a column of `derive` in DuckDB."""

    is_computed = True

    def __init__(self, name: str, expression: RowExpression, columns: Columns, scan: Scan) -> None:
        self.name, self.expression = name, expression
        self.needs_all_places = not scan.output.restores_places
        self.sql = BlockSql(
            columns, expression.columns, expression.typed_columns, scan.zone, self._formula
        )
        self.inputs = list(self.sql.refs.values())

    def typed_inputs(self) -> list[Ref]:
        return [self.sql.refs[name] for name in self.expression.typed_columns]

    def _formula(self, rewriter: RowRewriter) -> Formula:
        value = rewriter.rewrite(self.expression.tree)
        column_type = value.type.column_type()
        shown = value.node if column_type.is_exact_number else tree.cast(value.node, "varchar")
        if self.needs_all_places:
            rewriter.coercions.note_use_of_places(value)
        has_all_places = self.needs_all_places or self.expression.tree["class"] == "CAST"
        return Formula(rewriter.query([shown]), column_type, has_all_places)

    def type_under(self, types: TypeSource, whole: bool) -> ColumnType:
        with named(f"derive.{self.name}"):
            return self.sql.compiled(types, whole).queries.type

    def source(self, rows: Selection) -> CellSource:
        with named(f"derive.{self.name}"):
            compiled = self.sql.ready(rows)
            array = self.sql.run(compiled.queries.query, compiled, rows).column(0).combine_chunks()
        key, formula = ("derived", self.name), compiled.queries
        if not formula.type.is_exact_number:
            rows.built[key] = Text.from_arrow(array, tells_strings=True)
            return CellSource(lambda: rows.built[key], is_plain=formula.type.plain)
        rows.built[key] = ExactNumbers(array)

        def text() -> Text:
            if (text_key := ("derived text", self.name)) not in rows.built:
                # Its places may be those of this block alone, so the Finish puts the zeros back.
                rows.built[text_key] = _spelt(
                    self.name, rows.built[key].array, formula.has_all_places
                )
            cells: Text = rows.built[text_key]
            return cells

        return CellSource(text, lambda: rows.built[key].array, is_plain=True)


def _spelt(name: str, numbers: pa.Array, with_zeros: bool) -> Text:
    text = spelt(name, numbers)
    if with_zeros or not getattr(numbers.type, "scale", 0):
        return text
    import pyarrow.compute as pc

    return Text.from_arrow(pc.ascii_rtrim(pc.ascii_rtrim(text.to_arrow(), "0"), "."))


class SqlCondition:
    """Applies a part of `where` that is no plain predicate."""

    def __init__(self, expression: RowExpression, columns: Columns, zone: str) -> None:
        self.expression = expression
        self.sql = BlockSql(
            columns, expression.columns, expression.typed_columns, zone, self._query
        )
        self.inputs = list(self.sql.refs.values())
        self.typed_inputs = [self.sql.refs[name] for name in expression.typed_columns]
        self.reads_values = bool(self.typed_inputs)
        of_parts = list(map(limits_in, tree.conjuncts(expression.tree)))
        self.limits = [limit for own in of_parts for limit in own]
        self.is_only_limits = all(of_parts)

    def _query(self, rewriter: RowRewriter) -> BlockQuery:
        condition = rewriter.rewrite(self.expression.tree)
        if (name := condition.type.name) not in ("BOOLEAN", '"NULL"', ""):
            raise TallyError(
                f"{self.expression.sql!r} is {name}, and not true or false. Compare it with a value."
            )
        return rewriter.query([tree.build("coalesce(x, false)", x=condition.node)])

    def apply(self, rows: Selection) -> None:
        with named("where"):
            compiled = self.sql.ready(rows)
            if self.is_only_limits and all(_is_in_words(limit, compiled) for limit in self.limits):
                rows.keep(self._within_limits(compiled, rows))
            else:
                holds = self.sql.run(compiled.queries, compiled, rows).column(0)
                rows.keep(truths(holds.combine_chunks()))

    def limits_on(self, rows: Selection) -> list[Limit] | None:
        compiled = self.sql.compiled(rows.types)
        if compiled.checks or compiled.orders:
            return None
        types = (compiled.answers.get(("type", own.column), ColumnType()) for own in self.limits)
        return [
            limit
            for limit, column_type in zip(self.limits, types, strict=True)
            if (column_type.kind in TEMPORAL if limit.is_date else column_type.is_exact_number)
        ]

    def _within_limits(self, compiled: Compiled[BlockQuery], rows: Selection) -> Mask:
        """Return which rows lie within the limits. Comparing the arrays spares a statement's millisecond."""
        within = np.ones(len(rows), np.bool_)
        for column, limits in groupby(self.limits, lambda limit: limit.column):
            array = self.sql.input(column, "value", compiled, rows)
            words = stored_values(array, f"i{array.type.byte_width}")
            for limit in limits:
                last = limit.last_within(getattr(array.type, "scale", 0))
                within &= words >= last if limit.is_lower else words <= last
            if array.null_count:
                within &= ~null_mask(array)
        return within


def _is_in_words(limit: Limit, compiled: Compiled[BlockQuery]) -> bool:
    """Tell whether the limit's column has the limit's kind, and stores each value as one integer."""
    column_type: ColumnType = compiled.answers.get(("type", limit.column), ColumnType())
    if limit.is_date or column_type.cast:
        return column_type.kind == "date" and not column_type.cast
    return column_type.is_exact_number and column_type.digits + column_type.places <= NARROW_DIGITS
