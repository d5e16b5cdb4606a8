"""Reads the Parquet parts of many files as one table."""

from pathlib import Path

import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.jobs.sql.parts import stored_type
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.sql.database import quoted_name, quoted_text
from tallyflow.plan.sql.scope import SqlType
from tallyflow.scan.columns import Columns
from tallyflow.values.cells import Notation


def parquet_files(paths: list[Path], by_name: bool = False) -> str:
    """Return the SQL that reads just those files, whatever characters their paths have."""
    patterns = ("".join(f"[{c}]" if c in "*?[" else c for c in str(path)) for path in paths)
    listed = ", ".join(map(quoted_text, patterns))
    return f"read_parquet([{listed}], hive_partitioning = false, union_by_name = {by_name})"


def in_settled_types(
    database: DuckDBPyConnection,
    types: dict[str, SqlType],
    parts: list[Path],
    spare: Path,
    columns_differ: bool = False,
) -> str:
    """Return a query of the parts' columns, in order.

    A part has the types of its own rows. DuckDB casts each file to those of the first, so that is
    an empty one, at `spare`.
    """
    nulls = (f"null::{stored_type(found)} as {quoted_name(name)}" for name, found in types.items())
    pq.write_table(database.sql(f"select {', '.join(nulls)} limit 0").to_arrow_table(), spare)
    columns = (f"{quoted_name(n)}::{found.name} as {quoted_name(n)}" for n, found in types.items())
    return f"select {', '.join(columns)} from {parquet_files([spare, *parts], columns_differ)}"


def notation_of(ledger: Ledger, columns: Columns, name: str) -> Notation:
    """Return how the dataset writes a column."""
    dataset, ref = ledger.dataset, columns.ref(normalize_name(name))
    commas_likely = any(each.columns.commas_likely for each in ledger.good)
    return Notation(dataset.decimal_mark, dataset.thousands, commas_likely, columns.patterns(ref))
