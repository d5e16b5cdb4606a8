"""Compiles the queries by which DuckDB groups rows into the tables that the kernels would store."""

from dataclasses import dataclass, field

import pyarrow as pa

from tallyflow.plan.aggregates import PICKS, STATES
from tallyflow.plan.nodes import Aggregate, ColumnRef, Pick, State, tree_of
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.operands import Operand
from tallyflow.plan.sql.row_expression import typed_columns_in
from tallyflow.plan.sql.row_query import BLOCK, ROW_NUMBER, BlockColumn, BlockQuery, RowRewriter
from tallyflow.plan.sql.sql_types import BIGINT, NULL, VARCHAR, SqlType
from tallyflow.plan.sql.tree import Node, build
from tallyflow.scan.block_sql import BlockSql, run_on_block
from tallyflow.scan.columns import Columns
from tallyflow.scan.parts import stored_type
from tallyflow.scan.stored_cells import has_own_text


@dataclass
class GroupQuery:
    """Makes one stored table of some rows. Its first column is the number of a row of each group."""

    query: BlockQuery
    by_columns: BlockQuery | None  # the same, by the columns of its computed keys and without those
    types: dict[str, SqlType]  # of its states or values, by their stored names
    text_values: dict[str, str] = field(default_factory=dict)  # taken from that row, by column
    summed_times: dict[str, SqlType] = field(default_factory=dict)  # added up in microseconds
    ungrouped: BlockQuery | None = None  # makes a group of each row, for keys that hardly repeat
    computed_keys: BlockQuery | None = (
        None  # gives what `by_columns` lacks, from a row of each group
    )
    is_of_picked_rows: bool = False  # its first column is NULL for a group without one


class SqlGroups(BlockSql[list[GroupQuery]]):
    """Compiles the query of the states, and then one for each counted value and each pick.

    A key that is more than a column is also stored, as g0, g1 and so on, so that groups can be combined.
    """

    def __init__(self, output: Aggregate, columns: Columns, zone: str) -> None:
        computed = [
            *(key for key in output.keys if not isinstance(key, ColumnRef)),
            *output.measured(),
        ]
        typed = {name for value in computed for name in typed_columns_in(tree_of(value))}
        typed.update(
            name for pick in output.picks for value in pick.values() for name in value.columns()
        )
        typed.update(key.name for key in output.keys if isinstance(key, ColumnRef))
        super().__init__(columns, output.columns(), typed, zone, self._queries)
        self.output = output
        self.columns_repeat = True  # those of its computed keys, until some rows show otherwise
        self.left_ungrouped = 0  # gatherings, after one whose keys have hardly repeated

    def _queries(self, rewriter: RowRewriter) -> list[GroupQuery]:
        keys, items = list[Node](), list[Node]()
        for number, key in enumerate(self.output.keys):
            if not isinstance(key, ColumnRef):
                items.append(_stored(rewriter.rewrite(tree_of(key)), f"g{number}"))
            elif has_own_text(self.columns, self.refs[key.name]):
                keys.append(BlockColumn(key.name, rewriter).input("code"))
            else:
                keys.append(rewriter.rewrite(tree_of(key)).node)
        any_row = build(f"coalesce(min({ROW_NUMBER}), 0)")
        columns = self._repeating_columns(rewriter, items)

        def grouped(
            more_keys: list[Node], values: list[Node], states: list[Node], first_row: Node = any_row
        ) -> tuple[BlockQuery, BlockQuery | None]:
            places = [build(str(place)) for place in range(2, 2 + len(items) + len(values))]
            query = rewriter.query(
                [first_row, *items, *values, *states], [*keys, *more_keys, *places]
            )
            if not columns:
                return query, None
            all_keys = [*keys, *more_keys, *columns, *places[: len(values)]]
            return query, rewriter.query([first_row, *values, *states], all_keys)

        states, summed_times = dict[str, Operand](), dict[str, SqlType]()
        for number, state in enumerate(self.output.states):
            states[f"s{number}"], summed = _state(rewriter, state)
            summed_times |= {f"s{number}": summed} if summed else {}
        of_states = grouped([], [], [_stored(state, name) for name, state in states.items()])
        types = {name: _type_of(state) for name, state in states.items()}
        queries = [GroupQuery(*of_states, types, summed_times=summed_times)]
        queries[0].computed_keys = rewriter.query(items) if columns else None
        if all(
            tree.function_name(state.node).removesuffix("_star") in STATES
            for state in states.values()
        ):
            of_rows = (_stored(_of_one_row(state), name) for name, state in states.items())
            queries[0].ungrouped = rewriter.query([tree.column(ROW_NUMBER), *items, *of_rows])
        for number, counted in enumerate(self.output.values):
            name, value = f"v{number}", rewriter.rewrite(tree_of(counted.operand))
            if counted.is_ordered:
                rewriter.coercions.require_true_order("above", value)
            count = [build("count(*)") | {"alias": f"n{number}"}]
            types = {name: _type_of(value), f"n{number}": BIGINT}
            if value.type.is_text and isinstance(counted.operand, ColumnRef):
                codes = BlockColumn(counted.operand.name, rewriter).input("code")
                queries.append(
                    GroupQuery(*grouped([codes], [], count), types, {name: counted.operand.name})
                )
            else:
                queries.append(GroupQuery(*grouped([], [_stored(value, name)], count), types))
        for pick in self.output.picks:
            row = _picked_row(rewriter, pick)
            queries.append(GroupQuery(*grouped([], [], [], row), {}, is_of_picked_rows=True))
        return queries

    def _repeating_columns(self, rewriter: RowRewriter, items: list[Node]) -> list[Node]:
        """Return the columns of the computed keys if all are dates or text, which tend to repeat."""
        sources = {key: source for source, key in rewriter.inputs.items()}
        uses = (node for item in items for node in tree.all_nodes(item) if tree.is_column(node))
        columns = list[Node]()
        for key in sorted(sources.keys() & map(tree.column_name, uses)):
            name, form = sources[key]
            column = BlockColumn(name, rewriter)
            if form == "value" and column.type().kind == "date":
                columns.append(tree.column(key))
            elif has_own_text(self.columns, self.refs[name]) and (
                form == "text" or (form == "value" and column.type().sql == "VARCHAR")
            ):
                columns.append(column.input("code"))
            else:
                return []
        return columns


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


def _of_one_row(state: Operand) -> Operand:
    """Return what a state is for a group of one row."""
    kind = STATES[tree.function_name(state.node).removesuffix("_star")]
    value = next(iter(tree.arguments(state.node)), build("1"))
    if state.node["filter"]:
        value = build("case when wanted then x end", wanted=state.node["filter"], x=value)
    return Operand(build(kind.of_one_row, x=value), state.type)


def _picked_row(rewriter: RowRewriter, pick: Pick) -> Node:
    """Return the aggregate that gives the number of a group's picked row."""
    finder, test = PICKS[pick.function]
    operands = dict(zip("ab", map(tree_of, pick.operands), strict=False))
    call = build(f"{pick.function}({', '.join(operands)})", **operands)
    # As a whole call, so that its operands are read and their order is judged as in the Finish.
    call = rewriter.rewrite(call | {"filter": pick.condition and tree_of(pick.condition)}).node
    parts = dict(zip("ab", tree.arguments(call), strict=False))
    tests = [build(test, **parts), *filter(None, [call["filter"]])]
    return build(finder, r=tree.column(ROW_NUMBER), **parts) | {"filter": tree.conjunction(tests)}


def _type_of(operand: Operand) -> SqlType:
    # DuckDB says what is wrong with an expression that has no type, once it is run.
    return BIGINT if operand.type == NULL else operand.type if operand.type.name else VARCHAR


def _stored(operand: Operand, name: str) -> Node:
    return tree.cast(operand.node, stored_type(_type_of(operand).name)) | {"alias": name}


def combined(
    output: Aggregate, table: pa.Table, types: dict[str, SqlType] | None = None
) -> pa.Table:
    """Return a stored table with one row for each group. `types` has those of states stored as text.

    Picked rows, and states that only the Finish can combine, stay as they are.
    """
    is_picked = any(f"p{number}" in table.column_names for number in range(len(output.picks)))
    is_left = any(not STATES[state.function].combined_by for state in output.states)
    if is_picked or (is_left and "s0" in table.column_names):
        return table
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
