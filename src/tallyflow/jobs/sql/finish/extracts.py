"""Gives a query the stored extract of a dataset as a table."""

from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.jobs.sql.extracting import NO_COLUMN, is_worked_out, places_name
from tallyflow.jobs.sql.finish.stored_parts import in_settled_types, notation_of
from tallyflow.jobs.sql.finish.typed_tables import table_of_view
from tallyflow.jobs.sql.outputs import Extract
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.plan.sql.scope import SqlType
from tallyflow.plan.sql.tables import Table, written_name
from tallyflow.scan.block_sql import TypeSource
from tallyflow.scan.query import columns_of_scan
from tallyflow.values.cells import Notation
from tallyflow.values.types import TEXT, ColumnType


def extract_table(
    database: DuckDBPyConnection, name: str, ledger: Ledger, root: Path, spare: Path
) -> Table:
    output, columns = ledger.scan.output, columns_of_scan(ledger.scan, root)
    assert isinstance(output, Extract)
    layouts = {tuple(each.states.facts or ()): None for each in ledger.good}
    listed: dict[str, str] = {}
    for column in (column for layout in layouts for column in layout):
        listed.setdefault(normalize_name(column), column)
    unlisted = {normalize_name(n): n for n in output.named if normalize_name(n) not in listed}
    settled = TypeSource(columns, ledger.types)
    stored, items = {NO_COLUMN: SqlType("TINYINT")}, list[str]()
    respelt, known = list[str](), dict[str, tuple[ColumnType, Notation]]()
    for key, shown in (listed | unlisted).items():
        ref = columns.ref(key)
        found = settled.type(ref, whole=True)
        found = replace(TEXT, doubt=found.doubt) if found.family == "doubtful" else found
        stored[key], known[shown] = SqlType(found.sql), (found, notation_of(ledger, columns, key))
        value = quoted_name(key)
        if found.is_nested:
            stored[key], value = SqlType("VARCHAR"), read_json_sql(value, found)
            items.append(f"{quoted_name(key)} as {quoted_name(written_name(shown))}")
            respelt.append(shown)
        items.append(f"{value} as {quoted_name(shown)}")
        if not (found.is_text or is_worked_out(columns, ref)):
            stored |= {written_name(key): SqlType("VARCHAR"), places_name(key): SqlType("TINYINT")}
            items.append(f"{_as_written(key, found)} as {quoted_name(written_name(shown))}")
            respelt.append(shown)
    parts = [ledger.store.folder / part.name for each in ledger.good for part in each.states.parts]
    differ = len({frozenset(map(normalize_name, each)) for each in layouts}) > 1
    rows = in_settled_types(database, stored, parts, spare, differ)
    query = f"select {', '.join(items or [quoted_name(NO_COLUMN)])} from ({rows})"
    table = table_of_view(database, name, query, respelt, known)
    return replace(table, unlisted=list(unlisted.values()) if output.takes_all else [])


def _as_written(key: str, found: ColumnType) -> str:
    """Return the SQL of a column's text: as it is stored, or else its value with its part's places."""
    spelt, places = f"{quoted_name(key)}::varchar", quoted_name(places_name(key))
    if found.kind == "number":
        added = f"({found.places} - {places} + ({places} = 0)::integer)"
        spelt = f"left({spelt}, length({spelt}) - {added})" if found.places else spelt
    return f"coalesce({quoted_name(written_name(key))}, {spelt})"
