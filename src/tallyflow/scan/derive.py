"""A derived column: compiled once, then computed for each block."""

import re

import polars as pl

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.kernels.text import Text
from tallyflow.scan.arithmetic import CAST_FIRST, Arithmetic
from tallyflow.scan.selection import DerivedColumn, Selection
from tallyflow.values.numbers import DIGITS

OVERFLOW = r"overflow|conversion from `decimal\S*` to `(i\d+|decimal\S*)` failed"


class Derived:
    def __init__(
        self, name: str, sql: str, earlier: dict[str, DerivedColumn], hourly: bool
    ) -> None:
        """`earlier` has the derived columns before it, by folded name."""
        self.name, self.earlier, self.hourly = name, earlier, hourly
        types: dict[str, pl.DataType] = {"time": pl.Datetime()} if hourly else {}
        types |= {key: each.type for key, each in earlier.items() if isinstance(each, Derived)}
        try:
            meta = pl.sql_expr(sql).meta
        except pl.exceptions.PolarsError as error:
            raise TallyError(f"derive.{name} is not a valid SQL expression: {error}") from None
        # Each column that it names, and whether that is derived as well.
        self.inputs = {root: normalize_name(root) in earlier for root in meta.root_names()}
        schema = {root: types.get(normalize_name(root), pl.String()) for root in self.inputs}
        try:
            if meta.has_multiple_outputs() or (schema and not meta.is_row_separable(schema=schema)):
                raise TallyError(
                    f"derive.{name} must give one value from one row; {sql!r} does not."
                )
            exact = Arithmetic(name, sql, schema)
            result = pl.LazyFrame(schema=schema).select(exact.expression).collect_schema()
        except pl.exceptions.PolarsError as error:
            raise self._failure(error) from None
        self.expression, self.misorders = exact.expression, exact.misorders
        self.type: pl.DataType = result.dtypes()[0]
        self.is_text = self.type == pl.String

    def text(self, rows: Selection) -> Text:
        return Text.from_polars(self._values(rows).cast(pl.String))

    def _input(self, rows: Selection, name: str) -> pl.Series:
        """An empty cell is null."""
        earlier = self.earlier.get(normalize_name(name))
        if isinstance(earlier, Derived) and not earlier.is_text:
            return earlier._values(rows)
        if not earlier and self.hourly and normalize_name(name) == "time":
            return pl.from_epoch(pl.Series(rows.hours()), "s")
        return (rows.text(name) if earlier else rows.source(name)).to_polars(empty_as_null=True)

    def _values(self, rows: Selection) -> pl.Series:
        columns = {name: self._input(rows, name) for name in self.inputs}
        inputs = pl.DataFrame(columns or {"": pl.zeros(len(rows), eager=True)})
        try:
            computed = inputs.lazy().with_columns(self.expression.alias(self.name))
            values = computed.collect(engine="in-memory")[self.name]
            values.head(1).cast(pl.String)
            wrong = inputs.filter(pl.any_horizontal(self.misorders)) if self.misorders else ()
        except pl.exceptions.PolarsError as error:
            raise self._failure(error) from None
        if isinstance(wrong, pl.DataFrame) and len(wrong):
            row = ", ".join(
                f"{key} is {value!r}" for key, value in wrong.row(0, named=True).items()
            )
            raise TallyError(
                f"derive.{self.name} orders numbers as text, which is wrong where {row}. "
                f"Write {CAST_FIRST}."
            )
        return values

    def _failure(self, error: Exception) -> TallyError:
        problem = str(error).splitlines()[0].rstrip(".")
        if re.search(OVERFLOW, problem):
            cure = (
                "That is an overflow: cast to a wider type, such as cast(x as decimal(38, 0)), "
                f"which holds {DIGITS} digits."
            )
        elif "by zero" in problem:
            cure = "Divide by nullif(x, 0) to leave those rows empty."
        else:
            cure = (
                "Columns are text: write cast(x as bigint) to compute, "
                "or try_cast to let bad values pass."
            )
        return TallyError(f"derive.{self.name} failed: {problem}. {cure}")
