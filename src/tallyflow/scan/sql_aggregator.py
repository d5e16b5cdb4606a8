"""Gathers the columns of many blocks, and has DuckDB group them in one statement.

Blocks are small enough for the processor's cache, and a statement costs milliseconds by itself.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa

from tallyflow.kernels.keys import Groups
from tallyflow.plan.sql.row_query import ROW_NUMBER, BlockQuery
from tallyflow.plan.sql.sql_types import SqlType
from tallyflow.scan.block_sql import Compiled, run_on_block, table_of
from tallyflow.scan.kernel_groups import FEW_ROWS_A_KEY
from tallyflow.scan.parts import PartWriter, joined
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.scan.sql_groups import GroupQuery, SqlGroups, combined
from tallyflow.scan.stored_cells import cell_arrays, stored_column_type
from tallyflow.store.partials import Partial
from tallyflow.values.typed_arrays import fixed_array, mask_array

GATHERED_BYTES = 24 << 20  # the allocator keeps as much for the next blocks
GATHERED_ROWS = 1 << 21
HELD_ROWS = 1 << 20  # of one table, before they are combined and stored
ROWS_A_GROUP = 8  # with fewer, computing a key once a group spares too little
UNGROUPED_GATHERINGS = 8  # after these, grouping gets another try
FEW_ROWS = 50_000  # which do not show whether columns repeat


class Gathering:
    """Holds one thread's rows until DuckDB groups them: the queries' inputs, and the cells to store.

    A column that the queries take as codes has its cells once for each code, and any other for each row.
    """

    def __init__(
        self, groups: SqlGroups, compiled: Compiled[list[GroupQuery]], key_types: object
    ) -> None:
        self.groups, self.compiled, self.key_types = groups, compiled, key_types
        self.is_ungrouped = groups.left_ungrouped > 0
        groups.left_ungrouped -= self.is_ungrouped
        is_by_columns = groups.columns_repeat and not self.is_ungrouped
        self.computed_keys = compiled.queries[0].computed_keys if is_by_columns else None
        self.is_by_columns = bool(self.computed_keys)
        self.inputs = {
            key: source
            for query in compiled.queries
            for key, source in self._sql(query).inputs.items()
        }
        self.codes = {name: key for key, (name, form) in self.inputs.items() if form == "code"}
        self.numberings = {name: Groups() for name in self.codes}
        self.keys = {f"k{n}": name for n, name in enumerate(groups.output.key_columns())}
        self.picked = {f"k{n}": name for n, name in enumerate(groups.output.cell_columns())}
        self.texts = {
            key: name for query in compiled.queries for key, name in query.text_values.items()
        }
        key_inputs = self.computed_keys.inputs if self.computed_keys else {}
        self.texts |= {key: name for key, (name, _) in key_inputs.items() if key not in self.inputs}
        self.blocks: list[pa.Table] = []
        self.cells = defaultdict[str, list[pa.Table]](
            list
        )  # by the name that they are stored under
        self.rows = self.size = 0
        self.turns: list[int] = []

    def _sql(self, query: GroupQuery) -> BlockQuery:
        if self.is_ungrouped and query.ungrouped:
            return query.ungrouped
        return query.by_columns if self.is_by_columns and query.by_columns else query.query

    def add(self, turn: int, rows: Selection) -> None:
        self.turns.append(turn)
        groups, arrays, new_rows = self.groups, dict[str, pa.Array](), {}
        for key, (name, form) in self.inputs.items():
            if form != "code":
                arrays[key] = groups.input(name, form, self.compiled, rows)
                continue
            numbering, known = self.numberings[name], self.numberings[name].count
            codes = numbering.number(rows.as_keys(rows.written(groups.refs[name])))
            arrays[key], new_rows[name] = (
                fixed_array(pa.uint32(), codes),
                numbering.first_rows(codes, known),
            )
        self._hold(self.blocks, table_of(arrays, len(rows)))
        self.rows += len(rows)
        for stored_name, name in (self.picked | self.texts).items():
            if (chosen := new_rows.get(name)) is not None and not len(chosen):
                continue
            if stored_name in self.texts:
                cells = {stored_name: rows.sql_text(groups.refs[name], chosen)}
            else:
                cells = cell_arrays(rows, groups.refs[name], stored_name, groups.zone, chosen)
            self._hold(self.cells[stored_name], table_of(cells))

    def _hold(self, tables: list[pa.Table], table: pa.Table) -> None:
        tables.append(table)
        self.size += table.get_total_buffer_size()

    def is_full(self) -> bool:
        return self.size > GATHERED_BYTES or self.rows > GATHERED_ROWS

    def grouped(self) -> Iterator[pa.Table]:
        """Yield each stored table, with the cells of one row of each group."""
        numbers = fixed_array(pa.int32(), np.arange(self.rows, dtype=np.int32))
        block = pa.concat_tables(self.blocks).append_column(ROW_NUMBER, numbers)
        picks = count()
        for query in self.compiled.queries:
            result = run_on_block(self._sql(query).sql, block, self.groups.zone)
            if query is self.compiled.queries[0] and self.rows > FEW_ROWS and not self.is_ungrouped:
                self._learn(self.rows / max(len(result), 1))
            chosen = result.column(0)
            arrays = dict(zip(result.column_names[1:], result.columns[1:], strict=True))
            if query.is_of_picked_rows:
                chosen = chosen.drop_null().sort()
                arrays = {f"p{next(picks)}": mask_array(np.ones(len(chosen), np.bool_))}
            elif self.computed_keys:
                inputs = {
                    key: block[key].take(chosen)
                    if key in self.inputs
                    else self._cells_of(key, name, block, chosen)[key]
                    for key, (name, _) in self.computed_keys.inputs.items()
                }
                keys = run_on_block(self.computed_keys.sql, table_of(inputs), self.groups.zone)
                arrays = dict(zip(keys.column_names, keys.columns, strict=True)) | arrays
            stored = self.picked if query.is_of_picked_rows else self.keys | query.text_values
            for stored_name, name in stored.items():
                cells = self._cells_of(stored_name, name, block, chosen)
                arrays |= zip(cells.column_names, cells.columns, strict=True)
            yield table_of(arrays)

    def _cells_of(
        self, stored_name: str, name: str, block: pa.Table, chosen: pa.ChunkedArray
    ) -> pa.Table:
        """Return the gathered cells of a column for the `chosen` rows of the block."""
        cells = pa.concat_tables(self.cells[stored_name], promote_options="default")
        return cells.take(block[self.codes[name]].take(chosen) if name in self.codes else chosen)

    def _learn(self, rows_a_group: float) -> None:
        """Choose how later rows are grouped, by how often these have repeated their keys."""
        if self.is_by_columns:
            self.groups.columns_repeat = rows_a_group > ROWS_A_GROUP
        elif rows_a_group < FEW_ROWS_A_KEY:
            self.groups.left_ungrouped = UNGROUPED_GATHERINGS


class SqlAggregator(Aggregator):
    """Stores one file's groups, which DuckDB makes from many blocks at a time."""

    def __init__(self, groups: SqlGroups, destination: Destination) -> None:
        self.groups, self.lock = groups, threading.Lock()
        self.types: dict[str, SqlType] = {}
        self.combined = partial(combined, groups.output, types=self.types)
        self.writer = PartWriter(destination, self.combined)
        self.gatherings: dict[int, Gathering] = {}  # by thread
        self.held = defaultdict[int, list[pa.Table]](list)
        self.is_by_columns = False  # so that even one table repeats its groups

    def resume(self, earlier: Partial) -> None:
        self.writer.resume(earlier)

    def add(self, turn: int, rows: Selection) -> None:
        if not len(rows):
            return
        groups, thread = self.groups, threading.get_ident()
        compiled = groups.ready(rows)
        self.types.update(compiled.queries[0].types)
        if not len(rows):
            return
        key_refs = (groups.refs[name] for name in groups.output.cell_columns())
        key_types = [stored_column_type(rows, ref).sql for ref in key_refs]
        gathering = self.gatherings.pop(thread, None)
        if gathering and (
            gathering.is_full()
            or gathering.compiled is not compiled
            or gathering.key_types != key_types
            or (groups.output.picks and turn != gathering.turns[-1] + 1)
        ):
            self._group(gathering)
            gathering = None
        gathering = gathering or Gathering(groups, compiled, key_types)
        gathering.add(turn, rows)
        self.gatherings[thread] = gathering

    def _group(self, gathering: Gathering) -> None:
        self.is_by_columns |= gathering.is_by_columns
        for number, table in enumerate(gathering.grouped()):
            if gathering.compiled.queries[number].is_of_picked_rows:
                self.writer.add(table, number, gathering.turns[0])
                continue
            if len(table) > max(FEW_ROWS, gathering.rows / 4):  # combining would hardly shrink it
                self.writer.add(table, number)
                continue
            with self.lock:
                self.held[number].append(table)
                is_full = sum(map(len, self.held[number])) > HELD_ROWS
                tables = self.held.pop(number) if is_full else []
            self._store(number, tables)

    def _store(self, number: int, tables: list[pa.Table]) -> None:
        may_repeat = len(tables) > 1 or self.is_by_columns
        for table in joined(tables):
            self.writer.add(self.combined(table) if may_repeat else table, number)

    def finish(self, partial: Partial) -> None:
        while self.gatherings:
            self._group(self.gatherings.popitem()[1])
        for number, tables in self.held.items():
            self._store(number, tables)
        self.writer.finish(partial)
