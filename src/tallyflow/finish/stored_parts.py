"""Reads what a scan has stored of many files as one table."""

import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.finish.merged_states import FilePartials, SizedPaths, merged_states
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.sql.database import quoted_name, quoted_text
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.scan.block_sql import ArrowStream
from tallyflow.scan.parquet_parts import as_parquet
from tallyflow.scan.parts import joined, stored_pieces, stored_type
from tallyflow.scan.stored_cells import PLACES_SUFFIX, TEXT_SUFFIX
from tallyflow.sources.input_file import InputFile
from tallyflow.store.partials import Part, Partial
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import CLOCKS, ColumnType

JOINED_AT_ONCE = 2000  # inline tables
FROM_MICROS = {"time": "make_timestamp({})::time", "duration": "to_microseconds({})"}


def literal_pattern(path: str | Path) -> str:
    """Return the glob that matches just that path."""
    return re.sub(r"[*?[]", r"[\g<0>]", str(path))


def parquet_files(paths: list[Path], *options: str) -> str:
    """Return the SQL that reads just those files, whatever characters their paths have."""
    listed = ", ".join(quoted_text(literal_pattern(path)) for path in paths)
    return f"read_parquet({', '.join([f'[{listed}]', 'hive_partitioning = false', *options])})"


def stored_rows(
    database: DuckDBPyConnection,
    ledger: Ledger,
    types: dict[str, str],
    spare: Path | None,
    number: int = 0,
) -> str:
    """Return a query of a stored table's columns in `types`. All rows but states are in input order.

    A column that a part lacks is NULL there. Inline rows become files in the folder `spare`.
    Without that folder, all rows must be inline, and they stay in memory.
    """
    types = types or {"row": "TINYINT"}
    if not spare:
        pieces = (piece for partial in ledger.partials() for piece in stored_pieces(partial.states))
        tables = joined([rows for table, rows in pieces if table == number])
        queries = (_cast(types, t.column_names, as_table(database, t, None)) for t in tables)
        return " union all ".join(queries) or _cast(types, [], "range(0)")

    def rows_of(entries: FilePartials, merged: SizedPaths = ()) -> str:
        files = stored_files(ledger, enumerate(entries), spare, number)
        return rows_in([*merged, *((path, rows) for path, rows, _ in files)], types)

    merged, others = merged_states(database, ledger, number, types, rows_of)
    return rows_of(others, merged)


def rows_in(files: SizedPaths, types: dict[str, str], with_index: bool = False) -> str:
    """Return a query of the files' columns in `types`, and if `with_index` of each row's `file_index`."""
    index = {"file_index": "BIGINT"} if with_index else {}
    if not files:
        return _cast(types | index, [], "range(0)")
    fields = (
        f"'{name}': {{name: '{name}', type: '{stored_type(sql_type)}', default_value: null}}"
        for name, sql_type in types.items()
    )
    options = (
        f"schema = map {{{', '.join(fields)}}}",
        f"explicit_cardinality = {sum(rows for _, rows in files)}",
    )
    source = parquet_files([path for path, _ in files], *options)
    return _cast(types | index, [*types, *index], source)


def _cast(types: dict[str, str], present: list[str], source: str) -> str:
    columns = (
        f"{quoted_name(name) if name in present else 'null'}::{sql_type} as {quoted_name(name)}"
        for name, sql_type in types.items()
    )
    return f"select {', '.join(columns)} from {source}"


def as_table(database: DuckDBPyConnection, table: pa.Table, spare: Path | None) -> str:
    """Return the SQL of an Arrow table, which goes to a file if there is a `spare` folder."""
    if spare:
        return parquet_files([written_file(table, spare)])
    name = f"inline_{secrets.token_hex(8)}"
    database.register(name, ArrowStream(table))
    return name


def written_file(table: pa.Table, spare: Path) -> Path:
    """Write the table into the folder `spare`, and return its path."""
    spare.mkdir(exist_ok=True)
    path = spare / f"{secrets.token_hex(8)}.parquet"
    path.write_bytes(as_parquet(table.combine_chunks()))
    return path


def stored_files(
    ledger: Ledger,
    entries: Iterable[tuple[int, tuple[InputFile, Partial]]],
    spare: Path,
    number: int,
    entry_column: str = "",
) -> Iterator[tuple[Path, int, int]]:
    """Yield each Parquet file of a stored table, with its count of rows and its entry's number.

    The inline rows of many entries are joined into files in `spare`, which are given the number 0.
    Those rows have their own entries' numbers in `entry_column`, if that is named.
    """
    inline: list[pa.Table] = []

    def written() -> Iterator[tuple[Path, int, int]]:
        for table in joined(inline):
            yield written_file(table, spare), len(table), 0
        inline.clear()

    for entry, (file, partial) in entries:
        pieces = stored_pieces(ledger.whole(file, partial).states)
        for rows in (rows for table, rows in pieces if table == number):
            if isinstance(rows, Part) or len(inline) >= JOINED_AT_ONCE:
                yield from written()
            if isinstance(rows, Part):
                ledger.require_sound(file, rows)
                yield ledger.store.folder / rows.name, rows.rows, entry
            elif entry_column:
                numbers = fixed_array(pa.int64(), np.full(len(rows), entry))
                inline.append(rows.append_column(entry_column, numbers))
            else:
                inline.append(rows)
    yield from written()


def projected_names(ledger: Ledger, which: str) -> dict[str, str]:
    """Return a Project's `listed` or `named` columns, by normalized name, as first spelt."""
    spelling: dict[str, str] = {}
    for names in {tuple(partial.states.facts[which]): None for partial in ledger.good}:
        for name in names:
            spelling.setdefault(normalize_name(name), name)
    return spelling


@dataclass(frozen=True)
class StoredCells:
    """Reads back what `cell_arrays` has stored of a column, which has the settled `column_type`."""

    stored_name: str
    column_type: ColumnType
    has_own_text: bool

    @property
    def is_stored_as_text(self) -> bool:
        is_in_doubt = self.column_type.family == "doubtful"
        return is_in_doubt or (self.column_type.is_text and not self.column_type.cast)

    @property
    def types(self) -> dict[str, str]:
        """Return the SQL type of each stored field, for `stored_rows`."""
        name = self.stored_name
        if self.is_stored_as_text:
            return {name: "VARCHAR"}
        spelling = {name + TEXT_SUFFIX: "VARCHAR", name + PLACES_SUFFIX: "TINYINT"}
        stored = "BIGINT" if self.column_type.kind in CLOCKS else self.column_type.sql
        return {name: stored} | (spelling if self.has_own_text else {})

    @property
    def value_sql(self) -> str:
        if self.column_type.is_nested:
            return read_json_sql(self.stored_name, self.column_type)
        return FROM_MICROS.get(self.column_type.kind, "{}").format(self.stored_name)

    @property
    def text_sql(self) -> str | None:
        """Return the cells as written: the stored text, or else the value with its part's places."""
        name, places = self.stored_name, self.column_type.places
        if self.is_stored_as_text:
            return name
        if not self.has_own_text:
            return None
        spelt = f"{name}::varchar"
        if self.column_type.kind == "number" and places:
            if self.column_type.sql == f"DECIMAL({places},{places})":  # DuckDB writes .5
                spelt = rf"regexp_replace({spelt}, '^(-?)\.', '\10.')"
            own = f"coalesce({name}{PLACES_SUFFIX}, 0)"
            spelt = (
                f"system.main.left({spelt}, length({spelt}) - {places} + {own} - ({own} = 0)::int)"
            )
        return f"coalesce({name}{TEXT_SUFFIX}, {spelt})"
