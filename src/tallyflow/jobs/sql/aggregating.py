"""Groups each block in DuckDB, and stores a file's keys with their states and values."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tallyflow.jobs.sql.outputs import Aggregates
from tallyflow.jobs.sql.parts import load_table, save_table, stored_type
from tallyflow.plan.split.grouping import key_name
from tallyflow.plan.split.states import ROWS, combining_function
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.row_query import BLOCK, BlockColumn, BlockQuery, RowRewriter
from tallyflow.plan.sql.scope import SqlType, column_of, noted, type_of
from tallyflow.plan.sql.tables import written_name
from tallyflow.plan.sql.tree import Node, build
from tallyflow.scan.block_sql import BlockSql, run_on_block
from tallyflow.scan.columns import Columns
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.store.files import digest
from tallyflow.store.partials import Part, Partial

VALUE = "(value)"
HELD_ROWS = 1 << 20  # of one table, before they are combined and stored
REOPENED_ROWS = 1 << 18  # a smaller part is combined with the rows that its file has gained


class Stored(NamedTuple):
    """A column of a stored table."""

    name: str
    type: SqlType
    combined_by: str = ""  # nothing for a key
    numbered: str = ""  # the column of text that DuckDB groups by numbers, which is quicker


@dataclass(frozen=True, eq=False)
class GroupQuery:
    """Makes one stored table of a block: first that of the states, and then one for each value."""

    number: int
    query: BlockQuery
    columns: tuple[Stored, ...]
    summed_times: dict[str, SqlType]  # the states that add up microseconds, and of which type

    def facts(self) -> list[Any]:
        """Return its number, its columns' places, and a digest that tells which tables can be combined."""
        types = digest([each.type.name for each in self.columns])
        return [self.number, [each.type.places for each in self.columns], types]

    def combining(self) -> str:
        """Return the query that combines its results for several blocks."""
        items = []
        for name, found, function, _ in self.columns:
            column = quoted_name(name)
            combined = f"{function}({column}::{found.name})::{stored_type(found)} as {column}"
            items.append(combined if function else column)
        return f"select {', '.join(items)} from {BLOCK} group by all"


class GroupQueries(BlockSql[list[GroupQuery]]):
    def __init__(self, output: Aggregates, columns: Columns, zone: str) -> None:
        super().__init__(columns, output.columns(), zone, self._queries)
        self.output = output

    def _queries(self, rewriter: RowRewriter) -> list[GroupQuery]:
        def rewritten(sql: str) -> Node:
            return rewriter.rewrite(tree.parse_expression(sql))

        output = self.output
        keys = {key_name(sql): rewritten(sql) for sql in output.keys}
        states, summed_times = dict[str, tuple[Node, str]](), dict[str, SqlType]()
        for sql in output.states:
            state, function = rewritten(sql), combining_function(tree.parse_expression(sql))
            if tree.function_name(state) == "sum" and _is_of_time(
                total := tree.arguments(state)[0]
            ):
                summed_times[sql] = type_of(total)
                state = tree.with_arguments(state, [build("epoch_us(x)", x=total)])
            states[sql] = state, function
        for name, key in keys.items():
            if not type_of(key).is_text and (text := rewriter.readings.written(key)):
                states[written_name(name)] = (
                    noted(build("min(x)", x=text), SqlType("VARCHAR")),
                    "min",
                )
        queries = [_grouped(0, keys, states, summed_times)]
        for number, sql in enumerate(output.values, 1):
            value = rewritten(sql)
            if sql in output.ordered_values:
                rewriter.readings.require_true_order(value, "above")
            queries.append(
                _grouped(number, keys | {VALUE: value}, {ROWS: (build(ROWS), "sum")}, {})
            )
        return queries


def _is_of_time(node: Node) -> bool:
    return type_of(node).is_time or type_of(node).name in ("INTERVAL", "TIME")


def _grouped(
    number: int,
    keys: dict[str, Node],
    states: dict[str, tuple[Node, str]],
    summed_times: dict[str, SqlType],
) -> GroupQuery:
    items, columns = [], []
    for name, (node, function) in ({n: (key, "") for n, key in keys.items()} | states).items():
        # DuckDB says what is wrong with an expression that has no type, once it is run.
        found = SqlType(
            {"": "VARCHAR", '"NULL"': "INTEGER"}.get(type_of(node).name, type_of(node).name)
        )
        if found.is_text and isinstance(origin := column_of(node), BlockColumn):
            columns.append(Stored(name, found, numbered=origin.name))
            items.append(origin.node("code") | {"alias": name})
        else:
            columns.append(Stored(name, found, function))
            items.append(tree.cast(node, stored_type(found)) | {"alias": name})
    places = ", ".join(str(place + 1) for place in range(len(keys)))
    query = tree.select(items, f"from {BLOCK} group by {places or '()'}")
    return GroupQuery(number, BlockQuery.of(query), tuple(columns), summed_times)


class GroupAggregator(Aggregator):
    """The partial's facts have, for each part, those of the query that made it."""

    def __init__(self, queries: GroupQueries, destination: Destination) -> None:
        self.queries, self.destination, self.lock = queries, destination, threading.Lock()
        self.held = defaultdict[GroupQuery, list[pa.Table]](list)
        self.stored: list[tuple[Part, list[Any]]] = []

    def resume(self, earlier: Partial) -> None:
        self.stored = list(zip(earlier.states.parts, earlier.states.facts or (), strict=True))

    def add(self, turn: int, rows: Selection) -> None:
        if not len(rows):
            return
        compiled = self.queries.ready(rows)
        for each in compiled.made:
            table = self._with_texts(self.queries.run(each.query, compiled, rows), each, rows)
            with self.lock:
                self.held[each].append(table)
                is_full = sum(map(len, self.held[each])) > HELD_ROWS
                tables = self.held.pop(each) if is_full else []
            if tables:
                self._store(each, tables)

    def _with_texts(self, table: pa.Table, query: GroupQuery, rows: Selection) -> pa.Table:
        for place, column in enumerate(query.columns):
            if column.numbered:
                ref, found = (
                    self.queries.refs[column.numbered.lower()],
                    table[place].combine_chunks(),
                )
                codes = np.frombuffer(found.buffers()[1] or b"", np.uint32, len(found))
                may_be_null = ref.name not in rows.columns.dataset.traits.never_null
                texts = rows.numbered(ref).texts[codes].to_arrow(may_be_null)
                table = table.set_column(place, column.name, texts)
        return table

    def _store(self, query: GroupQuery, tables: list[pa.Table]) -> None:
        table = pa.concat_tables(tables)
        if len(tables) > 1:
            table = run_on_block(query.combining(), table, self.queries.zone)
        self.stored.append((save_table(table, self.destination), query.facts()))

    def finish(self, partial: Partial) -> None:
        for query, tables in self.held.items():
            alike = (each for each in reversed(self.stored) if each[1] == query.facts())
            if (last := next(alike, None)) and last[0].rows < REOPENED_ROWS:
                self.stored.remove(last)
                tables.append(load_table(last[0], self.destination).cast(tables[0].schema))
            self._store(query, tables)
        partial.states.parts = [part for part, _ in self.stored]
        partial.states.facts = [facts for _, facts in self.stored]
