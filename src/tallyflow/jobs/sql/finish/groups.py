"""Gives a query the stored groups of a dataset as one table, with rows of states and rows of values."""

from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from tallyflow.jobs.sql.aggregating import VALUE, GroupQueries, GroupQuery
from tallyflow.jobs.sql.finish.stored_parts import in_settled_types, notation_of
from tallyflow.jobs.sql.finish.typed_tables import table_of_view
from tallyflow.jobs.sql.forms import Form
from tallyflow.jobs.sql.outputs import Aggregates
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.split.grouping import key_name
from tallyflow.plan.split.states import ROWS, Laid
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.row_query import column_type_for
from tallyflow.plan.sql.scope import SqlType
from tallyflow.plan.sql.tables import Table, written_name
from tallyflow.plan.sql.tree import Node, build
from tallyflow.scan.block_sql import TypeSource
from tallyflow.scan.query import columns_of_scan
from tallyflow.values.cells import Notation
from tallyflow.values.types import DECLARED_TEXT, DIGITS

FROM_MICROSECONDS = {
    "INTERVAL": "make_timestamp(n) - make_timestamp(0)",
    "TIME": "make_timestamp(n)::time",
    "TIMESTAMP WITH TIME ZONE": "make_timestamptz(n)",
}


def groups_table(
    database: DuckDBPyConnection, name: str, form: Form, ledger: Ledger, root: Path, spare: Path
) -> Table:
    """Return the table. Each aggregate skips the rows of the others, in which its columns are NULL."""
    output, columns = ledger.scan.output, columns_of_scan(ledger.scan, root)
    assert isinstance(output, Aggregates)
    settled = TypeSource(columns, ledger.types)
    queries = GroupQueries(output, columns, ledger.scan.zone).compiled(settled, whole=True).made
    _turn_microseconds_back(form.use.select, queries[0].summed_times)
    types = [_settled_types(ledger, each) for each in queries]
    stored = [
        in_settled_types(database, types[n], _parts(ledger, n), spare.with_suffix(f".{n}"))
        for n in range(len(queries))
    ]
    keys = list(map(key_name, output.keys))
    rows = [stored[0]]
    rows += (
        _laid_out(each, keys, stored[1 + output.values.index(each.value)]) for each in form.laid
    )
    # The scan has judged the order of every column that is no plain key.
    texts = [column for column, found in types[0].items() if found.is_text]
    texts += (
        e.column() for e in form.laid if types[1 + output.values.index(e.value)][VALUE].is_text
    )
    dataset = ledger.dataset
    known = dict.fromkeys(texts, (DECLARED_TEXT, Notation(dataset.decimal_mark, dataset.thousands)))
    for key in keys:
        if key in output.columns() and types[0][key].is_text:
            is_declared = settled.type(columns.ref(key), whole=True).declared
            found = replace(column_type_for(types[0][key]), declared=is_declared)
            known[key] = found, notation_of(ledger, columns, key)
    respelt = [key for key in keys if written_name(key) in types[0]]
    query = " union all by name ".join(f"({each})" for each in rows)
    return table_of_view(database, name, query, respelt, known)


def _parts(ledger: Ledger, number: int) -> list[Path]:
    return [
        ledger.store.folder / part.name
        for each in ledger.good
        for part, (table, *_) in zip(each.states.parts, each.states.facts or (), strict=True)
        if table == number
    ]


def _settled_types(ledger: Ledger, query: GroupQuery) -> dict[str, SqlType]:
    """Return the table's types. Only its parts know the places of numbers that were read from text."""
    facts = (fact for each in ledger.good for fact in each.states.facts or ())
    seen = {tuple(places) for number, places, _ in facts if number == query.number}
    types = {}
    for place, (name, found, *_) in enumerate(query.columns):
        most = max((each[place] for each in seen), default=0)
        is_short = found.is_exact and most > found.places
        types[name] = SqlType(f"DECIMAL({DIGITS},{most})") if is_short else found
    return types


def _laid_out(laid: Laid, keys: list[str], stored: str) -> str:
    """Return the query of one expression's values, in the layout that its aggregate needs."""
    listed = list(map(quoted_name, keys))
    value, count = quoted_name(VALUE), quoted_name(ROWS)
    items = [*listed, f"{value} as {quoted_name(laid.column())}"]
    counted = (
        f"select {', '.join([*listed, value])}, sum({count})::bigint as {count} "
        f"from ({stored}) where {value} is not null group by all"
    )
    if laid.layout == "repeated":
        return f"select {', '.join(items)} from (select *, unnest(range({count})) from ({counted}))"
    if laid.layout == "ranked":
        group = f"partition by {', '.join(listed)}" if keys else ""
        through = f"sum({count}) over ({group} order by {value} rows unbounded preceding)"
        total = f"sum({count}) over ({group})"
        ranks = {"before": f"{through} - {count}", "through": through, "total": total}
        items += (f"{sql} as {quoted_name(laid.column(part))}" for part, sql in ranks.items())
    return f"select {', '.join(items)} from ({counted})"


def _turn_microseconds_back(select: Node, summed_times: dict[str, SqlType]) -> None:
    """Make a time again of each average of times, which was worked out in microseconds."""

    def turned(node: Node) -> Node:
        if not (found := summed_times.get(node.get("_total", ""))):
            return tree.with_children(node, turned)
        micros = build("round(x)::bigint", x=node)
        time = build(FROM_MICROSECONDS.get(found.name, "make_timestamp(n)"), n=micros)
        return time | {"alias": node["alias"]}

    clauses = ("select_list", "having", "qualify", "modifiers")
    if summed_times:
        select.update(tree.with_children({key: select[key] for key in clauses}, turned))
