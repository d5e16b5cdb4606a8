"""Prepares a scan: reads its lookups, resolves its columns, and puts its conditions in order."""

from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Protocol

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.formats.parser import Needs
from tallyflow.plan.scan import Filter, Scan, columns_read_as_times
from tallyflow.plan.sql.ranges import Limit
from tallyflow.plan.sql.row_expression import row_expression
from tallyflow.scan.block_types import BEFORE_WHERE
from tallyflow.scan.columns import Columns, Ref
from tallyflow.scan.conditions import PlainCondition
from tallyflow.scan.lookup import LookedUp, LookupTable
from tallyflow.scan.selection import RowColumn, Selection
from tallyflow.values.cells import CellSource
from tallyflow.values.types import TEXT, ColumnType


class Prefix(RowColumn):
    """Gives `left(column, n)` without a copy of the text."""

    def __init__(self, name: str, whole: Ref, length: int) -> None:
        self.name, self.inputs, self.length = name, [whole], length

    def own_type(self) -> ColumnType:
        return TEXT

    def source(self, rows: Selection) -> CellSource:
        key = "prefix", self.name
        rows.built[key] = rows.text(self.inputs[0]).left(self.length)
        return CellSource(lambda: rows.built[key])


class RowCondition(Protocol):
    """Drops the rows of a block that fail one condition."""

    inputs: list[Ref]
    typed_inputs: list[Ref]
    reads_values: bool  # and so may reject a row

    def apply(self, rows: Selection) -> None: ...

    def limits_on(self, rows: Selection) -> list[Limit] | None:
        """Return the condition's limits for blocks like this; None if it may also reject rows or take notes."""


@dataclass
class Stage:
    """Holds one `where`, and the columns whose types are found just before it."""

    name: str
    conditions: list[RowCondition]
    typed: list[Ref] = field(default_factory=list)


def columns_of_scan(scan: Scan, root: Path) -> Columns:
    """Return the dataset's columns, with those of its lookups and then the derived ones."""
    dataset, columns = scan.reading, Columns(scan.reading)
    columns.has_empty_text = scan.keeps_empty_text
    tables = [LookupTable(lookup, root, dataset) for lookup in dataset.lookup]
    for table in tables:
        for name in table.columns:
            if normalize_name(name) in (*columns.added, *map(normalize_name, dataset.derive)):
                raise TallyError(
                    f"lookup {table.file}: derive or another lookup has a column {name!r} too. Rename one."
                )
            columns.added[normalize_name(name)] = LookedUp(table, name)
    for name, sql in dataset.derive.items():
        _derive(name, sql, columns, scan)
    for table in tables:
        table.bind(columns)
    needs = {
        key: [r.name for r in added.inputs if r.is_added] for key, added in columns.added.items()
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise TallyError(f"a lookup's key is derived from its own {error.args[1][0]!r}.") from None
    return columns


def _derive(name: str, sql: str, columns: Columns, scan: Scan) -> None:
    expression, key = row_expression(sql), normalize_name(name)
    if expression.renamed and normalize_name(name) not in map(
        normalize_name, columns.dataset.types
    ):
        columns.renamed[key] = columns.ref(expression.renamed)
    elif expression.renamed or (
        expression.prefix and not _is_computed(columns, expression.prefix[0])
    ):
        whole, length = expression.prefix or (expression.renamed or "", WHOLE_CELL)
        columns.added[key] = Prefix(name, columns.ref(whole), length)
    else:
        from tallyflow.scan.derive import Derived

        columns.added[key] = Derived(name, expression, columns, scan)


def _is_computed(columns: Columns, name: str) -> bool:
    ref = columns.ref(name)
    return ref.is_added and columns.added[ref.name].is_computed


WHOLE_CELL = 1 << 30


class Query:
    """Holds a scan that is ready to run on any of its dataset's files."""

    def __init__(self, scan: Scan, root: Path) -> None:
        self.scan, self.dataset, self.output = scan, scan.reading, scan.output
        self.columns = columns = columns_of_scan(scan, root)
        looked_up = [added.name for added in columns.added.values() if isinstance(added, LookedUp)]
        self.added_columns = [*looked_up, *self.dataset.derive]
        named = [
            *self.output.columns(),
            *(self.added_columns if self.output.takes_all_columns() else ()),
        ]
        refs = list(map(columns.ref, named))
        self.outputs = (
            refs if self.output.reads_time() else [ref._replace(is_time=False) for ref in refs]
        )
        typed = [
            *self.output.typed_columns(),
            *(self.added_columns if self.output.types_all_columns() else ()),
        ]
        self.typed_outputs = {normalize_name(name): columns.ref(name) for name in typed}
        last = self._stage(
            "", scan.job_filter, root, self.outputs, list(self.typed_outputs.values())
        )
        self.stages = [last]
        if scan.dataset_filter:
            self.stages.insert(0, self._stage(BEFORE_WHERE, scan.dataset_filter, root, [], []))
        inputs = [ref for stage in self.stages for test in stage.conditions for ref in test.inputs]
        used = columns.with_inputs([*inputs, *self.outputs])
        own = {ref.name: None for ref in used if not ref.is_added}
        self.source_columns = tuple(columns.spelling[name] for name in own)
        takes_time = self.output.takes_all_columns() and self.output.reads_time()
        self.uses_time = takes_time or any(ref.is_time for ref in (*used, *refs))
        derives = any(column.is_computed for column in columns.added.values())
        filters = bool(scan.dataset_filter.expressions or scan.job_filter.expressions)
        columns.runs_sql = derives or filters or self.output.computes()
        self.literals = self._literals()
        named_as_times = map(columns.ref, columns_read_as_times(scan))
        self.read_as_times = [ref for ref in dict.fromkeys(named_as_times) if ref.name in own]

    def _stage(
        self, name: str, where: Filter, root: Path, outputs: list[Ref], typed: list[Ref]
    ) -> Stage:
        columns, zone = self.columns, self.scan.zone
        conditions: list[RowCondition] = [
            PlainCondition(*predicate, columns, root, zone) for predicate in where.predicates
        ]
        for sql in where.expressions:
            from tallyflow.scan.derive import SqlCondition

            conditions.append(SqlCondition(row_expression(sql), columns, zone))
        # The searched column goes first, so that later conditions see the same rows with or without
        # the prefilter. Then come those that can reject no row.
        conditions.sort(key=lambda test: (not self._is_searched(test), self._may_reject(test)))
        used = columns.with_inputs([*outputs, *(ref for test in conditions for ref in test.inputs)])
        added = [columns.added[ref.name] for ref in used if ref.is_added]
        typed = [*typed, *(ref for test in conditions for ref in test.typed_inputs)]
        typed += (ref for column in added for ref in column.typed_inputs())
        if columns.missing_numbers:
            typed += (ref._replace(is_time=False) for ref in used)
        return Stage(name, conditions, [ref for ref in dict.fromkeys(typed) if not ref.is_added])

    def _is_searched(self, condition: RowCondition) -> bool:
        searched = Ref(self.dataset.traits.searched_column)
        return isinstance(condition, PlainCondition) and condition.ref == searched

    def _may_reject(self, condition: RowCondition) -> bool:
        used = self.columns.with_inputs(condition.inputs)
        computes = any(ref.is_added and self.columns.added[ref.name].is_computed for ref in used)
        return condition.reads_values or computes

    def _literals(self) -> tuple[bytes, ...]:
        """Return what the prefilter searches for; nothing if every line must be parsed."""
        if not self.dataset.may_prefilter or self.dataset.trim:
            return ()
        first = self.stages[0].conditions[:1]
        searches = [
            test for test in first if isinstance(test, PlainCondition) and self._is_searched(test)
        ]
        return searches[0].literals() if searches else ()

    def needs(self, path: str, of_path: Collection[str]) -> Needs:
        """Return what the parser must give for the file at `path`, which itself gives the columns `of_path`."""
        spared = {*of_path, *map(normalize_name, self.dataset.optional)}
        return Needs(
            path,
            tuple(name for name in self.source_columns if normalize_name(name) not in spared),
            self.uses_time,
            self.output.takes_all_columns(),
            tuple(name for name in self.source_columns if normalize_name(name) in spared),
        )
