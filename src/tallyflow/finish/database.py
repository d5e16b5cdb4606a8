"""Opens the DuckDB of a Finish, which can reach nothing but its tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.finish.stored_parts import literal_pattern
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.merging import Merging, Resources
from tallyflow.plan.sql.database import connect, quoted_text, session
from tallyflow.plan.sql.faults import NO_FILES, explained

FEW_FILES = 20
BATCH_ROWS = 100_000
BATCH_BYTES = 8 << 20


def memory_mb(resources: Resources) -> int:
    """Return DuckDB's share of the memory. The rest is for Python, batches in flight and Snakemake."""
    return max(50, (resources.mem_mb - min(1000, resources.mem_mb // 2)) * 2 // 3)


@contextmanager
def finishing_database(
    resources: Resources, readable: list[str], spare: Path, zone: str
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield DuckDB within the step's cores and memory. It spills to private scratch.

    It may read the `readable` files, the folder `spare` and the scans' parts.
    """
    pa.default_memory_pool().release_unused()  # what a scan in this process has freed
    with resources.scratch() as spill:
        limits = {"threads": resources.threads, "memory_limit": f"{memory_mb(resources)}MB"}
        settings = limits | {"temp_directory": str(spill / "spill")}
        stores = (
            own for ledger in resources.ledgers for own in (ledger.store, ledger.stored.snapshot)
        )
        folders = [str(spare), *(str(store.folder) for store in stores if store)]
        with reading_database(settings, readable, folders, zone) as database:
            yield database


def reading_database(
    settings: dict[str, Any], files: list[str], folders: list[str], zone: str
) -> duckdb.DuckDBPyConnection:
    """Return a new database that may read `files` and `folders`, and has its times in `zone`."""
    database = connect(settings, _with_patterns(files), _with_patterns(folders))
    database.execute(f"set TimeZone = {quoted_text(zone)}")
    return database


@contextmanager
def finishing(
    merging: Merging, zone: str
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path | None]]:
    """Yield a database for one scan's parts alone, and its spare folder.

    A few inline tables get no folder and no new database, whose start would double a small run.
    """
    partials = merging.ledger.good
    if len(partials) <= FEW_FILES and not any(partial.states.parts for partial in partials):
        with faults_explained(), session().cursor() as database:
            database.execute(f"set session TimeZone = {quoted_text(zone)}")
            yield database, None
        return
    with (
        TemporaryDirectory(dir=merging.folder) as spare,
        faults_explained(),
        finishing_database(merging, [], Path(spare), zone) as database,
    ):
        yield database, Path(spare)


def _with_patterns(paths: list[str]) -> set[str]:
    """Add each path's pattern, since DuckDB checks both that and the file that it matches."""
    return {*paths, *map(literal_pattern, paths)}


def batch_rows(ledger: Ledger, columns: int) -> int:
    """Return how many rows to take at once of a table that is made from a scan's parts."""
    parts = [part for partial in ledger.good for part in partial.states.parts]
    stored_bytes = sum(part.size for part in parts) // max(1, sum(part.rows for part in parts))
    return max(1, min(BATCH_ROWS, BATCH_BYTES // (stored_bytes + 8 * columns)))


def batches_of(
    database: duckdb.DuckDBPyConnection, query: str, rows: int
) -> Iterator[pa.RecordBatch]:
    """Yield a query's rows as they come. If it has none, yield an empty batch, which has its types."""
    reader, is_empty = database.sql(query).to_arrow_reader(rows), True
    for batch in reader:
        is_empty = False
        yield batch
    if is_empty:
        columns = [pa.nulls(0, field.type) for field in reader.schema]
        yield pa.RecordBatch.from_arrays(columns, reader.schema.names)


@contextmanager
def faults_explained() -> Iterator[None]:
    """Turn DuckDB's errors into ours."""
    try:
        yield
    except duckdb.PermissionException:
        raise TallyError(f"query: {NO_FILES}") from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, OSError) as error:  # Arrow's reader passes DuckDB's errors on as OSError
        if getattr(error, "errno", None):
            raise
        raise TallyError(f"query failed: {explained(error)}") from None
