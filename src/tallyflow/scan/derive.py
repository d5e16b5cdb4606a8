"""A derived column and an SQL condition, which DuckDB works out for each block."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.kernels.text import Text
from tallyflow.plan.row_scans import named
from tallyflow.plan.scan import Scan
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.row_expression import RowExpression
from tallyflow.plan.sql.row_query import BLOCK, BlockQuery, RowRewriter, column_type_of
from tallyflow.plan.sql.scope import type_of
from tallyflow.scan.block_sql import BlockSql, BlockTypeSource, TypeSource, truths
from tallyflow.scan.columns import AddedColumn, Columns, Ref
from tallyflow.scan.selection import Selection
from tallyflow.values import arrow_columns
from tallyflow.values.cells import Source
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import ColumnType


class Formula(NamedTuple):
    query: BlockQuery
    type: ColumnType
    has_all_places: bool  # and not just those of one block


@dataclass(frozen=True)
class Values:
    """A column of exact numbers, which shrinks with the rows."""

    array: pa.Array

    def __getitem__(self, rows: np.ndarray[Any, Any]) -> "Values":
        return Values(self.array.take(fixed_array(pa.int64(), rows.astype(np.int64))))


class Derived(AddedColumn):
    is_computed = True

    def __init__(self, name: str, expression: RowExpression, columns: Columns, scan: Scan) -> None:
        self.name, self.expression = name, expression
        self.needs_all_places = not scan.output.restores_places
        self.sql = BlockSql(columns, expression.columns, scan.zone, self._formula)
        self.inputs = list(self.sql.refs.values())

    def typed_inputs(self) -> list[Ref]:
        return [self.sql.refs[name.lower()] for name in self.expression.typed_columns]

    def ordered_inputs(self) -> list[Ref]:
        return [self.sql.refs[name.lower()] for name in self.expression.ordered_columns]

    def _formula(self, rewriter: RowRewriter) -> Formula:
        value = rewriter.rewrite(self.expression.tree)
        found = column_type_of(value)
        shown = value if found.is_exact_number else tree.cast(value, "varchar")
        query = BlockQuery.of(tree.select([shown], f"from {BLOCK}"))
        if self.needs_all_places:
            rewriter.readings.note_use_of_places(value)
        return Formula(
            query, found, self.needs_all_places or self.expression.tree["class"] == "CAST"
        )

    def type_under(self, types: TypeSource, whole: bool) -> ColumnType:
        with named(f"derive.{self.name}"):
            return self.sql.compiled(types, whole).made.type

    def type_in(self, rows: Selection) -> ColumnType:
        return self.type_under(BlockTypeSource(rows), whole=False)

    def source(self, rows: Selection) -> Source:
        with named(f"derive.{self.name}"):
            compiled = self.sql.ready(rows)
            array = self.sql.run(compiled.made.query, compiled, rows).column(0).combine_chunks()
        key, formula = ("derived", self.name), compiled.made
        if not formula.type.is_exact_number:
            rows.built[key] = Text.from_arrow(array)
            return Source(lambda: rows.built[key], is_plain=formula.type.plain)
        rows.built[key] = Values(array)

        def text() -> Text:
            if (text_key := ("derived text", self.name)) not in rows.built:
                # Its places may be those of this block alone, so the Finish puts the zeros back.
                rows.built[text_key] = _spelt(rows.built[key].array, formula.has_all_places)
            found: Text = rows.built[text_key]
            return found

        return Source(text, lambda: arrow_columns.as_numbers(rows.built[key].array), is_plain=True)


def _spelt(numbers: pa.Array, with_zeros: bool) -> Text:
    import polars as pl

    from tallyflow.values.polars_series import from_polars

    text = pl.Series(numbers).cast(pl.String)
    if getattr(numbers.type, "scale", 0) and not with_zeros:
        text = text.str.strip_chars_end("0").str.strip_suffix(".")
    return from_polars(text)


class SqlCondition:
    """A part of `where` that is no plain predicate."""

    def __init__(self, expression: RowExpression, columns: Columns, zone: str) -> None:
        self.expression = expression
        self.sql = BlockSql(columns, expression.columns, zone, self._query)
        self.inputs = list(self.sql.refs.values())
        self.typed_inputs = [self.sql.refs[name.lower()] for name in expression.typed_columns]
        self.ordered_inputs = [self.sql.refs[name.lower()] for name in expression.ordered_columns]
        self.reads_values = bool(self.typed_inputs)

    def _query(self, rewriter: RowRewriter) -> BlockQuery:
        condition = rewriter.rewrite(self.expression.tree)
        if (found := type_of(condition).name) not in ("BOOLEAN", '"NULL"', ""):
            raise TallyError(
                f"{self.expression.sql!r} is {found}, and not true or false. Compare it with a value."
            )
        return BlockQuery.of(
            tree.select([tree.build("coalesce(x, false)", x=condition)], f"from {BLOCK}")
        )

    def apply(self, rows: Selection) -> None:
        with named("where"):
            compiled = self.sql.ready(rows)
            rows.keep(truths(self.sql.run(compiled.made, compiled, rows).column(0)))
