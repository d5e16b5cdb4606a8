"""Runs SQL on one block's rows in DuckDB, with each column in the form and the type that it needs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import duckdb
import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import quoted_text, session
from tallyflow.plan.sql.faults import explained
from tallyflow.plan.sql.row_query import (
    BLOCK,
    Ask,
    BlockQuery,
    Check,
    Form,
    RowRewriter,
    with_usual_digits,
)
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.selection import Selection
from tallyflow.values import inference
from tallyflow.values.assumptions import Types
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.typed_arrays import fixed_array, mask_array, typed_array
from tallyflow.values.types import ColumnType

T = TypeVar("T")
PROBLEMS = {"number": "is not a number", "time": "is not a date or a time"}


@dataclass(frozen=True)
class Compiled(Generic[T]):
    """What was made of some SQL, for one set of answers about its columns."""

    made: T
    answers: dict[tuple[str, str], Any]
    whole: bool  # the types' places are those of the whole dataset
    checks: list[Check]
    check_query: BlockQuery | None
    places_matter: bool


class TypeSource:
    """Answers questions about columns from a dataset's settled types."""

    def __init__(self, columns: Columns, types: Types) -> None:
        self.columns, self.types = columns, types

    def type(self, ref: Ref, whole: bool) -> ColumnType:
        column = self.columns.added[ref.name] if ref.is_added else None
        if column and column.is_computed and not (ref.is_time or self.columns.declared_kind(ref)):
            return column.type_under(self, whole)
        own = (
            column and not ref.is_time and not self.columns.declared_kind(ref) and column.own_type()
        )
        return own or self.observed_type(ref, whole)

    def observed_type(self, ref: Ref, whole: bool) -> ColumnType:
        return self.types.get(ref.key, ColumnType())

    def number_type(self, ref: Ref) -> ColumnType:
        return ColumnType("integer")

    def misleading_order(self, ref: Ref, side: Any) -> ColumnType | None:
        return None


class BlockTypeSource(TypeSource):
    """Answers them from a block's cells, and from the guess that they must fit."""

    def __init__(self, rows: Selection) -> None:
        super().__init__(rows.columns, {})
        self.rows = rows

    def observed_type(self, ref: Ref, whole: bool) -> ColumnType:
        return self.rows.types.of(ref, whole)

    def number_type(self, ref: Ref) -> ColumnType:
        found = inference.number_type(self.rows.cells(ref).numbers()[0])
        if doubt := self.rows.cells(ref).reader.doubt:
            raise TallyError(doubt)
        return found.join(ColumnType("integer"))

    def misleading_order(self, ref: Ref, side: Any) -> ColumnType | None:
        if not ref.is_added:
            return self.rows.types.misleading_order(ref, side)
        own = self.columns.added[ref.name].own_type()
        return own if own and own.order.misleads(side) else None


class BlockSql(Generic[T]):
    """SQL over the named columns, compiled once for each set of types that its blocks have."""

    def __init__(
        self, columns: Columns, names: list[str], zone: str, make: Callable[[RowRewriter], T]
    ) -> None:
        """Take the columns, and `make`, which rewrites the SQL with the rewriter that it is given."""
        self.columns, self.zone, self.make = columns, zone, make
        self.refs = {name.lower(): columns.ref(name) for name in names}
        self._compiled: list[Compiled[T]] = []
        self._lock = threading.Lock()

    def compiled(self, source: TypeSource, whole: bool = False) -> Compiled[T]:
        """Return it for the types of `source`; with the places of one block, unless they matter."""
        ask = self._asker(source, whole)
        for each in self._compiled:
            if each.whole == whole and all(
                ask(*asked) == given for asked, given in each.answers.items()
            ):
                break
        else:
            each = self._compile(ask, whole)
            with self._lock:
                self._compiled.append(each)
        return self.compiled(source, whole=True) if each.places_matter and not whole else each

    def _asker(self, source: TypeSource, whole: bool) -> Ask:
        def ask(question: str, name: str) -> Any:
            ref = self.refs[name.lower()]
            is_computed = ref.is_added and self.columns.added[ref.name].is_computed
            if question == "type":
                found = source.type(ref, whole)
                return with_usual_digits(source.type(ref, True) if found.is_nested else found)
            if question == "numbers":
                return with_usual_digits(source.number_type(ref))
            if question == "computed":
                return is_computed and not ref.is_time and source.type(ref, whole).is_exact_number
            if question == "nested":
                return is_computed and source.type(ref, whole).cast.endswith(("]", ")"))
            return source.misleading_order(ref, question)

        return ask

    def _compile(self, ask: Ask, whole: bool) -> Compiled[T]:
        answers: dict[tuple[str, str], Any] = {}

        def noted(question: str, name: str) -> Any:
            if (question, name) not in answers:
                answers[question, name] = ask(question, name)
            return answers[question, name]

        dataset = self.columns.dataset
        notation = Notation(dataset.decimal_mark, dataset.thousands)
        rewriter = RowRewriter(noted, notation, bool(dataset.trim))
        made, checks = self.make(rewriter), rewriter.checks.checks
        tests = [tree.build("coalesce(x, false)", x=each.condition) for each in checks]
        values = [each.value if each.reading else tree.text("") for each in checks]
        check_query = (
            BlockQuery.of(tree.select(tests + values, f"from {BLOCK}")) if checks else None
        )
        return Compiled(made, answers, whole, checks, check_query, rewriter.checks.places_matter)

    def ready(self, rows: Selection) -> Compiled[T]:
        """Reject the rows whose cells it cannot read, and return it compiled for the others."""
        rows.prepare(self.refs.values())
        compiled = self.compiled(BlockTypeSource(rows))
        if compiled.check_query and len(rows):
            found = self.run(compiled.check_query, compiled, rows).columns
            left = np.ones(len(rows), np.bool_)
            for check, test, cells in zip(
                compiled.checks, found, found[len(compiled.checks) :], strict=False
            ):
                unfit = truths(test)[left]
                if not check.reading:
                    rows.emptied[check.column] += int(unfit.sum())
                elif unfit.any():
                    text = Text.from_arrow(cells.combine_chunks())[left]
                    rows.reject(unfit, check.column, text, PROBLEMS[check.reading])
                    left[left] = ~unfit
        return compiled

    def run(self, query: BlockQuery, compiled: Compiled[T], rows: Selection) -> pa.Table:
        arrays = {}
        for key, (name, form) in query.inputs.items():
            question = "numbers" if form == "number" else "type"
            wanted = compiled.answers.get((question, name), ColumnType())
            arrays[key] = column_array(rows, self.refs[name.lower()], form, wanted, self.zone)
        arrays = arrays or {"row": fixed_array(pa.int8(), np.zeros(len(rows), np.int8))}
        block = pa.Table.from_arrays(list(arrays.values()), list(arrays))
        return run_on_block(query.sql, block, self.zone)


def run_on_block(sql: str, block: pa.Table, zone: str) -> pa.Table:
    """Run a query of the table `block`, on this thread."""
    database = session()
    try:
        if getattr(_zones, "zone", None) != zone:
            database.execute(f"set session TimeZone = {quoted_text(zone)}")
            _zones.zone = zone
        database.register(BLOCK, ArrowStream(block))
        return database.sql(sql).to_arrow_table()
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        raise TallyError(explained(error)) from None
    finally:
        database.unregister(BLOCK)


def column_array(rows: Selection, ref: Ref, form: Form, wanted: ColumnType, zone: str) -> pa.Array:
    """Return a column in one of the forms in which DuckDB gets it."""
    columns = rows.columns
    if form == "text" or (form == "value" and wanted.is_text):
        return rows.text(ref).to_arrow(ref.name not in columns.dataset.traits.never_null)
    if form == "code":
        return fixed_array(pa.uint32(), rows.numbered(ref).codes)
    if form == "value":
        is_read = ("typing", ref) in rows.built and not columns.missing_numbers
        is_read = is_read and not columns.declared_kind(ref) and not ref.is_time
        rows.file.typed.add(ref)
        return typed_array(rows.cells(ref, "typing" if is_read else "cells"), wanted, zone)
    cells = rows.cells(ref)
    if form == "number":
        return typed_array(cells, wanted, zone)
    if form == "time":
        return typed_array(cells, _as_timestamps(cells), zone)
    unfit = cells.numbers()[1] if form == "not number" else cells.times().bad
    return mask_array(np.zeros(len(rows), np.bool_) if unfit is None else unfit)


def _as_timestamps(cells: Cells) -> ColumnType:
    return inference.time_type(cells).join(ColumnType("timestamp"))


def truths(column: pa.ChunkedArray) -> Mask:
    """Return a column of booleans without nulls, without the import of pandas that Arrow's way costs."""
    array = column.combine_chunks()
    bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].astype(np.bool_)


class ArrowStream:
    """Hands DuckDB a table through Arrow's C interface, which spares loading pyarrow.dataset."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()


_zones = threading.local()
