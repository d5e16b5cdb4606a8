"""The DuckDB of a Finish, which can reach nothing but its tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from tallyflow.errors import TallyError
from tallyflow.finish.stored_parts import literal_pattern
from tallyflow.merge.merging import Merging
from tallyflow.plan.sql.database import connect, quoted_text
from tallyflow.plan.sql.faults import explained


@contextmanager
def finishing_database(
    merging: Merging, readable: list[str], spare: Path, zone: str
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield DuckDB within the step's cores and memory. It spills to private scratch.

    It may read the `readable` files, the folder `spare` and the scans' parts.
    """
    # The rest is for Python, the batches in flight and Snakemake's wrappers.
    memory_mb = max(50, (merging.mem_mb - min(1000, merging.mem_mb // 2)) * 2 // 3)
    with merging.scratch() as spill:
        limits = {"threads": merging.threads, "memory_limit": f"{memory_mb}MB"}
        settings = limits | {"temp_directory": str(spill / "spill")}
        folders = [str(spare), *(str(ledger.store.folder) for ledger in merging.ledgers)]
        with connect(settings, _with_patterns(readable), _with_patterns(folders)) as database:
            database.execute(f"set TimeZone = {quoted_text(zone)}")
            yield database


def _with_patterns(paths: list[str]) -> set[str]:
    """Add each path's pattern, since DuckDB checks both that and the file that it matches."""
    return {*paths, *map(literal_pattern, paths)}


@contextmanager
def faults_explained() -> Iterator[None]:
    """Turn DuckDB's errors into ours."""
    try:
        yield
    except duckdb.PermissionException:
        raise TallyError(
            "query: only datasets and other jobs' tables can be read, not files."
        ) from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, OSError) as error:  # Arrow's reader passes DuckDB's errors on as OSError
        if getattr(error, "errno", None):
            raise
        raise TallyError(f"query failed: {explained(error)}") from None
