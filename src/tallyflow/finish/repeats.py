"""Finds the rows that repeat a dataset's key, and which of them every job leaves out."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, shorten
from tallyflow.finish.database import faults_explained, finishing_database
from tallyflow.finish.placed_rows import (
    LINE_BITS,
    LINE_OF_PLACE,
    PlacedColumn,
    PlacedRows,
    hashable,
)
from tallyflow.merge.merging import Resources
from tallyflow.plan.scan_partials import LineSets
from tallyflow.scan.line_sets import line_set
from tallyflow.sources.path_order import have_plain_order, path_order
from tallyflow.wording import counted, setting


class RepeatedKeys(NamedTuple):
    """Holds the lines that are replaced or rejected, and counts the replaced rows."""

    lines: LineSets
    replaced: int
    differed: int  # from the row that stands in their place


def find_repeats(resources: Resources, root: Path) -> RepeatedKeys:
    """Resolve the repeats in the ledger of a key scan, or raise if the settings do not say how."""
    (ledger,) = resources.ledgers
    dataset, zone = ledger.dataset, ledger.scan.zone
    with (
        resources.scratch() as spare,
        faults_explained(),
        finishing_database(resources, [], spare, zone) as database,
    ):
        rows = PlacedRows(ledger, root, spare)
        rows.entries.sort(key=lambda entry: path_order(entry[0].path))
        _list_replaced(database, rows, dataset)
        if dataset.on_repeat == "fail":
            _refuse_repeats(database, rows, dataset)
        _require_known_order(database, rows, dataset)
        counts = database.sql("select count(*), count(*) filter (differs) from replaced").fetchall()
        return RepeatedKeys(_left_out(database, rows), *counts[0])


def _list_replaced(database: DuckDBPyConnection, rows: PlacedRows, dataset: Dataset) -> None:
    """Make the table `replaced`, with the place of each replaced row and of the row that is kept."""
    keys = [rows.column(name) for name in dataset.key]
    key_hash = f"hash({', '.join(column.value_sql for column in keys)})"
    database.execute(
        f"create temp table repeated as select {key_hash} from ({rows.sql}) "
        "group by 1 having count(*) > 1"
    )
    direction = "desc" if dataset.on_repeat == "last" else "asc"
    ranks = [_rank(rows.column(name)) for name in dataset.order_by]
    order = ", ".join(f"{value} {direction} nulls last" for value in [*ranks, "place"])
    # A path's columns, such as the month of a delivery, are no difference between two rows.
    cells = [hashable(own.value_sql, own.sql_type) for own in map(rows.column, rows.listed)]
    row_hash = f"hash({', '.join(cells) or 0})"
    is_tied = " and ".join(f"{rank} is not distinct from first({rank}) over same" for rank in ranks)
    has_repeats = database.sql("from repeated limit 1").fetchall()
    database.execute(
        f"""
        create temp table replaced as
        select place, first(place) over same as kept, {is_tied or "true"} as is_tied,
            row_hash <> first(row_hash) over same as differs
        from (
            select *, {row_hash} as row_hash from ({rows.sql})
            where {f"{key_hash} in (from repeated)" if has_repeats else "false"}
        )
        window same as (partition by {", ".join(own.value_sql for own in keys)} order by {order})
        qualify place <> kept
        """
    )


def _rank(column: PlacedColumn) -> str:
    """Return the SQL by which a column orders rows. Refuse text that may not sort as it is meant."""
    kind, name = column.type, column.name
    column.require_no_doubt()
    if kind.kind == "text" and not (kind.declared or normalize_name(name) == "file"):
        raise TallyError(
            f"order_by: {name} holds text. Give the pattern of its dates, as in "
            f"{setting('types', {name: {'date': '%d/%m/%Y'}})}, or set {setting('types', {name: 'text'})} if it "
            "is to be sorted as text."
        )
    return column.value_sql


def describe_key(
    database: DuckDBPyConnection, rows: PlacedRows, names: list[str], place: int
) -> str:
    """Return words such as `id '7'` for the row at a place."""
    cells = ", ".join(rows.column(name).text_sql for name in names)
    of_file = rows.sql_of([place >> LINE_BITS])
    (values,) = database.sql(f"select {cells} from ({of_file}) where place = {place}").fetchall()
    pairs = zip(names, values, strict=True)
    return ", ".join(f"{name} {shorten(value, 40)!r}" for name, value in pairs)


def _refuse_repeats(database: DuckDBPyConnection, rows: PlacedRows, dataset: Dataset) -> None:
    query = "select min(place), arg_min(kept, place), count(*) from replaced"
    ((place, kept, count),) = database.sql(query).fetchall()
    if count:
        key = describe_key(database, rows, dataset.key, place)
        raise TallyError(
            f"{rows.describe(place)}: {key} is also in {rows.describe(kept)}. In all, the key is "
            f"repeated by {counted(count, 'row')}. If a later row replaces an earlier one, set "
            "the dataset's `on_repeat: last`; to keep the earlier one, `on_repeat: first`."
        )


def _require_known_order(database: DuckDBPyConnection, rows: PlacedRows, dataset: Dataset) -> None:
    """Refuse to let paths such as jan.csv and feb.csv decide which row is the later one."""
    undecided = database.sql(
        f"""
        select min(place), arg_min(kept, place) from replaced
        where is_tied and {"differs" if dataset.order_by else "true"}
        group by place >> {LINE_BITS}, kept >> {LINE_BITS} order by 1
        """
    )
    for place, kept in undecided.fetchall():
        one, other = (rows.entries[own >> LINE_BITS][0].path for own in (place, kept))
        if one != other and not have_plain_order(one, other):
            key = describe_key(database, rows, dataset.key, place)
            deciding = "neither order_by nor their paths" if dataset.order_by else "their paths"
            raise TallyError(
                f"{rows.describe(place)}: {key} is also in {rows.describe(kept)}, and {deciding} "
                f"{'tell' if dataset.order_by else 'do not tell'} which is the later one. Give the "
                "dataset's order_by a column that does, or add `file` to it if the paths' "
                "alphabetical order is right."
            )


def _left_out(database: DuckDBPyConnection, rows: PlacedRows) -> LineSets:
    """Return the replaced lines, and those that the key scan has rejected."""
    rejecting = (n for n, (_, partial) in enumerate(rows.entries) if partial.counts.rejected)
    rejected = f"select place from ({rows.sql_of(rejecting, table=1)})"
    places = database.sql(f"select place from replaced union all {rejected}").fetchnumpy()["place"]
    places = np.sort(np.asarray(places))
    starts = np.searchsorted(places, np.arange(1, len(rows.entries)) << LINE_BITS)
    return {
        file.path: line_set(own & LINE_OF_PLACE)
        for (file, _), own in zip(rows.entries, np.split(places, starts), strict=False)
        if len(own)
    }
