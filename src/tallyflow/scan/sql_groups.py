"""Has DuckDB group each block of an Aggregate, and stores what the kernels would."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tallyflow.plan.aggregates import STATES
from tallyflow.plan.nodes import Aggregate, ColumnRef, State, tree_of
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.operands import Operand
from tallyflow.plan.sql.row_expression import typed_columns_in
from tallyflow.plan.sql.row_query import BLOCK, ROW_NUMBER, BlockColumn, BlockQuery, RowRewriter
from tallyflow.plan.sql.sql_types import BIGINT, NULL, VARCHAR, SqlType
from tallyflow.plan.sql.tree import Node, build
from tallyflow.scan.block_sql import BlockSql, run_on_block
from tallyflow.scan.columns import Columns
from tallyflow.scan.parts import PartWriter, joined, stored_type
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.scan.stored_cells import cell_arrays, has_own_text
from tallyflow.store.partials import Partial

HELD_ROWS = 1 << 20  # of one table, before they are combined and stored


@dataclass
class GroupQuery:
    """Makes one stored table of a block. Its first column is the number of a row of each group."""

    query: BlockQuery
    types: dict[str, SqlType]  # of its states or values, by their stored names
    text_values: dict[str, str] = field(default_factory=dict)  # taken from that row, by column
    summed_times: dict[str, SqlType] = field(default_factory=dict)  # added up in microseconds


class SqlGroups(BlockSql[list[GroupQuery]]):
    """Compiles the query of the states, and then one for each counted value.

    A key that is more than a column is also stored, as g0, g1 and so on, so that groups can be combined.
    """

    def __init__(self, output: Aggregate, columns: Columns, zone: str) -> None:
        computed = [
            *(key for key in output.keys if not isinstance(key, ColumnRef)),
            *output.measured(),
        ]
        typed = {name for value in computed for name in typed_columns_in(tree_of(value))}
        typed.update(key.name for key in output.keys if isinstance(key, ColumnRef))
        super().__init__(columns, output.columns(), typed, zone, self._queries)
        self.output = output

    def _queries(self, rewriter: RowRewriter) -> list[GroupQuery]:
        keys, items = list[Node](), list[Node]()
        for number, key in enumerate(self.output.keys):
            if not isinstance(key, ColumnRef):
                items.append(_stored(rewriter.rewrite(tree_of(key)), f"g{number}"))
            elif has_own_text(self.columns, self.refs[key.name]):
                keys.append(BlockColumn(key.name, rewriter).input("code"))
            else:
                keys.append(rewriter.rewrite(tree_of(key)).node)

        def grouped(more_keys: list[Node], values: list[Node], states: list[Node]) -> BlockQuery:
            first_row = build(f"coalesce(min({ROW_NUMBER}), 0)")
            places = [build(str(place)) for place in range(2, 2 + len(items) + len(values))]
            return rewriter.query(
                [first_row, *items, *values, *states], [*keys, *more_keys, *places]
            )

        states, summed_times = dict[str, Operand](), dict[str, SqlType]()
        for number, state in enumerate(self.output.states):
            states[f"s{number}"], summed = _state(rewriter, state)
            summed_times |= {f"s{number}": summed} if summed else {}
        of_states = grouped([], [], [_stored(state, name) for name, state in states.items()])
        types = {name: _type_of(state) for name, state in states.items()}
        queries = [GroupQuery(of_states, types, summed_times=summed_times)]
        for number, counted in enumerate(self.output.values):
            name, value = f"v{number}", rewriter.rewrite(tree_of(counted.operand))
            if counted.is_ordered:
                rewriter.coercions.require_true_order("above", value)
            count = [build("count(*)") | {"alias": f"n{number}"}]
            types = {name: _type_of(value), f"n{number}": BIGINT}
            if value.type.is_text and isinstance(counted.operand, ColumnRef):
                codes = BlockColumn(counted.operand.name, rewriter).input("code")
                queries.append(
                    GroupQuery(grouped([codes], [], count), types, {name: counted.operand.name})
                )
            else:
                queries.append(GroupQuery(grouped([], [_stored(value, name)], count), types))
        return queries


def _state(rewriter: RowRewriter, state: State) -> tuple[Operand, SqlType | None]:
    """Return a state, and the type of the times if it adds up their microseconds."""

    def call(operand: Node | None) -> Operand:
        node = build(f"{state.function}(x)", x=operand) if operand else build("count(*)")
        return rewriter.rewrite(node | {"filter": state.condition and tree_of(state.condition)})

    operand = state.operand
    result = call(tree_of(operand) if operand else None)
    if state.function == "sum" and operand and not result.type.is_number:
        summed = rewriter.rewrite(tree_of(operand)).type
        if summed.is_time or summed.is_clock:
            return call(build("epoch_us(x)", x=tree_of(operand))), summed
    return result, None


def _type_of(operand: Operand) -> SqlType:
    # DuckDB says what is wrong with an expression that has no type, once it is run.
    return BIGINT if operand.type == NULL else operand.type if operand.type.name else VARCHAR


def _stored(operand: Operand, name: str) -> Node:
    return tree.cast(operand.node, stored_type(_type_of(operand).name)) | {"alias": name}


class SqlAggregator(Aggregator):
    def __init__(self, groups: SqlGroups, destination: Destination) -> None:
        self.groups, self.lock = groups, threading.Lock()
        self.writer = PartWriter(destination, self._combined)
        self.held = defaultdict[int, list[pa.Table]](list)
        self.types: dict[str, SqlType] = {}

    def resume(self, earlier: Partial) -> None:
        self.writer.resume(earlier)

    def add(self, turn: int, rows: Selection) -> None:
        if not len(rows):
            return
        compiled = self.groups.ready(rows)
        self.types = compiled.queries[0].types
        for number, query in enumerate(compiled.queries if len(rows) else ()):
            table = self._with_cells(self.groups.run(query.query, compiled, rows), query, rows)
            with self.lock:
                self.held[number].append(table)
                is_full = sum(map(len, self.held[number])) > HELD_ROWS
                tables = self.held.pop(number) if is_full else []
            self._store(number, tables)

    def _with_cells(self, table: pa.Table, query: GroupQuery, rows: Selection) -> pa.Table:
        """Return the groups with the cells of one of their rows, in place of its number."""
        groups, numbers = self.groups, table.column(0).combine_chunks()
        chosen = np.frombuffer(numbers.buffers()[1], np.int32, len(numbers), 4 * numbers.offset)
        arrays = dict(zip(table.column_names[1:], table.columns[1:], strict=True))
        for number, name in enumerate(groups.output.key_columns()):
            arrays |= cell_arrays(rows, groups.refs[name], f"k{number}", groups.zone, chosen)
        for stored_name, name in query.text_values.items():
            arrays[stored_name] = rows.sql_text(groups.refs[name], chosen)
        return pa.Table.from_arrays(list(arrays.values()), list(arrays))

    def _store(self, number: int, tables: list[pa.Table]) -> None:
        for table in joined(tables):
            self.writer.add(self._combined(table) if len(tables) > 1 else table, number)

    def _combined(self, table: pa.Table) -> pa.Table:
        return combined(self.groups.output, table, self.types)

    def finish(self, partial: Partial) -> None:
        for number, tables in self.held.items():
            self._store(number, tables)
        self.writer.finish(partial)


def combined(
    output: Aggregate, table: pa.Table, types: dict[str, SqlType] | None = None
) -> pa.Table:
    """Return a stored table with one row for each group. `types` has those of states stored as text."""
    combining = {f"n{number}": f"sum(n{number})::bigint" for number in range(len(output.values))}
    for number, state in enumerate(output.states):
        name, function = f"s{number}", STATES[state.function].combined_by
        own = (types or {}).get(name, BIGINT).name
        combining[name] = f"{function}({name})" + ("::bigint" if "count" in state.function else "")
        if stored_type(own) == "VARCHAR":
            combining[name] = f"{function}({name}::{own})::varchar"
    bare = [key.name for key in output.keys if isinstance(key, ColumnRef)]
    standing_in = [f"k{n}" for n, name in enumerate(output.key_columns()) if name not in bare]
    for name in table.column_names:
        if name.partition("_")[0] in standing_in:
            combining[name] = f"first({name})"
    items = (f"{combining.get(name, name)} as {name}" for name in table.column_names)
    return run_on_block(f"select {', '.join(items)} from {BLOCK} group by all", table, "UTC")
