"""A job's settings, compiled once for all the files that it reads."""

from typing import NamedTuple

import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.kinds.base import RowJob
from tallyflow.reading.conditions import Filter
from tallyflow.reading.parser import Needs


class Derived(NamedTuple):
    name: str
    expression: pl.Expr
    inputs: dict[str, bool]  # each column that it names, and whether that is derived as well


class Query:
    def __init__(self, job: RowJob, dataset: Dataset) -> None:
        self.job, self.dataset = job, dataset
        self.collector = job.collector(dataset)
        self.derived: dict[str, Derived] = {}
        types: dict[str, pl.DataType] = {"time": pl.Datetime()} if dataset.traits.hourly else {}
        for name, sql in job.derives(dataset).items():
            expression = _compile(name, sql, types)
            inputs = {root: fold(root) in self.derived for root in expression.meta.root_names()}
            self.derived[fold(name)] = Derived(name, expression, inputs)
        titles = dataset.traits.hourly and "title" not in self.derived
        self.filters = [
            Filter(name, condition, job.timezone, titles and fold(name) == "title", job.tidies)
            for name, condition in job.where.items()
        ]
        searched = dataset.traits.searched_column
        # The searched column goes first, so that later filters see the same rows with or
        # without the shortcut.
        self.filters.sort(key=lambda each: (fold(each.column) != searched, each.condition.bounded))
        self.literals: tuple[bytes, ...] = ()
        if job.takes_shortcut(dataset) and searched not in self.derived and not job.tidies:
            searches = [each for each in self.filters if fold(each.column) == searched]
            self.literals = searches[0].literals() if searches else ()
        self.source_columns = self._source_columns()

    def needs(self, path: str) -> Needs:
        uses_time = self.job.uses_time(self.dataset)
        return Needs(path, self.source_columns, uses_time, self.job.takes_all_columns())

    def _source_columns(self) -> tuple[str, ...]:
        """The columns that the files themselves must hold."""
        dataset = self.dataset
        names = [
            n for n in self.job.named_columns() if not (dataset.has_time and fold(n) == "time")
        ]
        if dataset.time and self.job.uses_time(dataset):
            names.append(dataset.time.column)
        names = [name for name in names if fold(name) not in self.derived]
        for each in self.derived.values():
            names += [root for root, is_derived in each.inputs.items() if not is_derived]
        known = dataset.columns or [*dataset.traits.columns, *["time"] * dataset.traits.hourly]
        for name in names:
            if known and fold(name) not in map(fold, known):
                raise TallyError(
                    f"derive or time names an unknown column {name!r}. {nearest(name, known)}"
                )
        return tuple({fold(name): name for name in names}.values())


def _compile(name: str, sql: str, types: dict[str, pl.DataType]) -> pl.Expr:
    """`types` has the columns that are not text, by folded name, and gains this one."""
    try:
        expression = pl.sql_expr(sql)
    except pl.exceptions.PolarsError as error:
        raise TallyError(f"derive.{name} is not a valid SQL expression: {error}") from None
    meta = expression.meta
    schema = {root: types.get(fold(root), pl.String()) for root in meta.root_names()}
    try:
        by_row = not meta.has_multiple_outputs() and (
            not schema or meta.is_row_separable(schema=schema)
        )
        if by_row:
            result = pl.LazyFrame(schema=schema).select(expression).collect_schema()
            types[fold(name)] = result.dtypes()[0]
    except pl.exceptions.PolarsError as error:
        raise derive_failure(name, error) from None
    if not by_row:
        raise TallyError(f"derive.{name} must give one value from one row; {sql!r} does not.")
    return expression


def derive_failure(name: str, error: Exception) -> TallyError:
    return TallyError(
        f"derive.{name} failed: {str(error).splitlines()[0].rstrip('.')}. Columns are text: "
        "write cast(x as bigint) to compute, or try_cast to let bad values pass."
    )
