"""Runs SQL on one block's rows in DuckDB, with each column in the form and the type that it needs."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.kernels.text import Text
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.coercions import TextOrder
from tallyflow.plan.sql.database import quoted_text, session
from tallyflow.plan.sql.faults import explained
from tallyflow.plan.sql.row_query import (
    BLOCK,
    Ask,
    BlockQuery,
    Check,
    InputForm,
    RowRewriter,
    with_usual_digits,
)
from tallyflow.scan.columns import Columns, Ref, TypeSource
from tallyflow.scan.selection import Selection
from tallyflow.values.cells import Notation
from tallyflow.values.typed_arrays import mask_array, truths, typed_array
from tallyflow.values.types import ColumnType

T = TypeVar("T")


@dataclass(frozen=True)
class Compiled(Generic[T]):
    """Holds the queries and checks that were compiled from some SQL for one set of column types."""

    queries: T
    answers: dict[tuple[str, str], Any]
    whole: bool  # the types' places are those of the whole dataset
    checks: list[Check]
    check_query: BlockQuery
    places_matter: bool
    orders: set[TextOrder]


class BlockSql(Generic[T]):
    """Compiles SQL over the named columns, once for each set of types that its blocks have."""

    def __init__(
        self,
        columns: Columns,
        names: list[str],
        typed: Collection[str],
        zone: str,
        make: Callable[[RowRewriter], T],
    ) -> None:
        """Take the columns, of which the `typed` ones are used as values, and `make` to build the queries."""
        self.columns, self.typed, self.zone, self.make = columns, typed, zone, make
        self.refs = {name: columns.ref(name) for name in names}
        self._compiled: list[Compiled[T]] = []
        self._lock = threading.Lock()

    def compiled(self, types: TypeSource, whole: bool = False) -> Compiled[T]:
        """Return the SQL compiled for `types`.

        Decimals have the block's places, or the dataset's if `whole` is set or the result depends on them.
        """
        ask = self._asker(types, whole)
        for compiled in self._compiled:
            answers = compiled.answers.items()
            if compiled.whole == whole and all(ask(*asked) == given for asked, given in answers):
                break
        else:
            compiled = self._compile(ask, whole)
            with self._lock:
                self._compiled.append(compiled)
        return self.compiled(types, True) if compiled.places_matter and not whole else compiled

    def _asker(self, types: TypeSource, whole: bool) -> Ask:
        def ask(question: str, name: str) -> Any:
            ref = self.refs[name]
            if question == "numbers":
                return with_usual_digits(types.number_type(ref, whole))
            if question == "offsets":
                return types.has_offsets(ref)
            if question == "computed":  # and so without a text of its own
                if ref.is_time or not (ref.is_added and self.columns.added[ref.name].is_computed):
                    return False
                computed = types.type(ref, whole)
                return computed.is_exact_number or computed.cast.endswith(("]", ")"))
            column_type = types.type(ref, whole)
            return with_usual_digits(
                types.type(ref, True) if column_type.is_nested else column_type
            )

        return ask

    def _compile(self, ask: Ask, whole: bool) -> Compiled[T]:
        answers: dict[tuple[str, str], Any] = {}

        def remembering(question: str, name: str) -> Any:
            if (question, name) not in answers:
                answers[question, name] = ask(question, name)
            return answers[question, name]

        dataset = self.columns.dataset
        notation = Notation(dataset.decimal_mark, dataset.thousands)
        rewriter = RowRewriter(remembering, self.typed, notation, self.zone, bool(dataset.trim))
        queries, checks = self.make(rewriter), rewriter.checks.checks
        tests = [tree.build("coalesce(x, false)", x=check.condition) for check in checks]
        check_query = rewriter.query([*tests, *(check.text for check in checks), tree.build("0")])
        places_matter = rewriter.checks.places_matter
        return Compiled(
            queries, answers, whole, checks, check_query, places_matter, rewriter.checks.orders
        )

    def ready(self, rows: Selection) -> Compiled[T]:
        """Reject the rows whose cells the SQL cannot read, and return it compiled for the others."""
        rows.prepare(self.refs.values())
        compiled = self.compiled(rows.types)
        for order in compiled.orders:
            refs = sorted({self.refs[column.name] for column in order.columns})
            rows.note_order(refs, order.literals, order.side)
        if compiled.checks and len(rows):
            results = self.run(compiled.check_query, compiled, rows).columns
            texts, left = results[len(compiled.checks) :], np.ones(len(rows), np.bool_)
            for check, test, cells in zip(compiled.checks, results, texts, strict=False):
                unfit = truths(test.combine_chunks())[left]
                if not check.problem:
                    rows.emptied[check.column] += int(unfit.sum())
                elif unfit.any():
                    text = Text.from_arrow(cells.combine_chunks())[left]
                    rows.reject(unfit, check.column, text, check.problem)
                    left[left] = ~unfit
        return compiled

    def run(self, query: BlockQuery, compiled: Compiled[T], rows: Selection) -> pa.Table:
        arrays = {key: self.input(*source, compiled, rows) for key, source in query.inputs.items()}
        return run_on_block(query.sql, table_of(arrays, len(rows)), self.zone)

    def input(self, name: str, form: InputForm, compiled: Compiled[T], rows: Selection) -> pa.Array:
        """Return a column in a form that a compiled query takes."""
        question = "numbers" if form == "number" else "type"
        wanted = compiled.answers.get((question, name), ColumnType())
        return column_array(rows, self.refs[name], form, wanted, self.zone)


def table_of(arrays: dict[str, pa.Array], rows: int | None = None) -> pa.Table:
    """Return the arrays as a table, which needs some column to count its `rows`."""
    if not arrays and rows is not None:
        arrays = {"row": pa.nulls(rows, pa.int8())}
    return pa.Table.from_arrays(list(arrays.values()), list(arrays))


def run_on_block(sql: str, block: pa.Table, zone: str) -> pa.Table:
    """Run a query of the table `block`, on this thread."""
    import duckdb  # which a scan by the kernels alone does not load

    database, stream = session(), getattr(_session, "stream", None)
    try:
        if getattr(_session, "zone", None) != zone:
            database.execute(f"set session TimeZone = {quoted_text(zone)}")
            _session.zone, _session.relations = zone, {}
        if stream and stream.schema == block.schema:  # registering costs as much as a query
            stream.table = block
        else:
            _session.stream, stream = None, ArrowStream(block)
            database.register(BLOCK, stream)
            _session.stream, _session.relations = stream, {}
        if sql not in _session.relations:  # which spares parsing and binding it for each block
            _session.relations[sql] = database.sql(sql)
        return _session.relations[sql].to_arrow_table()
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        raise TallyError(explained(error)) from None
    finally:
        if stream:
            stream.table = None


def column_array(
    rows: Selection, ref: Ref, form: InputForm, wanted: ColumnType, zone: str
) -> pa.Array:
    """Return a column in one of the forms in which DuckDB gets it."""
    if form == "text" or (form == "value" and wanted.is_text):
        return rows.sql_text(ref)
    if form == "value":
        return typed_array(rows.typed_cells(ref), wanted, zone)
    cells = rows.cells(ref)
    if form == "number":
        return typed_array(cells, wanted, zone)
    if form in ("clock", "instant"):
        return typed_array(
            cells, ColumnType("timestamp" if form == "clock" else "timestamptz"), zone
        )
    unfit = cells.numbers()[1] if form == "not number" else cells.times().bad
    return mask_array(np.zeros(len(rows), np.bool_) if unfit is None else unfit)


class ArrowStream:
    """Hands DuckDB a table through Arrow's C interface, which spares loading pyarrow.dataset."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.schema = table, table.schema

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()


_session = threading.local()  # what this thread's cursor has been given
