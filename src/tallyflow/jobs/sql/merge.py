"""Writes an sql job's table."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.config.base import normalize_name
from tallyflow.finish.database import faults_explained, finishing_database
from tallyflow.finish.job_tables import JobTable
from tallyflow.finish.look_alikes import LookAlikes
from tallyflow.finish.query import QueryFinish
from tallyflow.jobs import kind_of
from tallyflow.merge.merging import Merging
from tallyflow.plan.nodes import Aggregate
from tallyflow.plan.query_plan import QueryPlan
from tallyflow.plan.scan import Scan
from tallyflow.plan.sql import functions, tree


def merge(plan: QueryPlan, scans: Mapping[str, Scan], zone: str | None, merging: Merging) -> None:
    """Write the table. Without a `zone`, times are in that of the first table that has one."""
    config = merging.config
    by_key = {(ledger.scan.dataset, ledger.scan.key): ledger for ledger in merging.ledgers}
    with TemporaryDirectory(dir=merging.folder) as folder, faults_explained():
        spare = Path(folder)
        paths = {
            name: kind_of(config.jobs[name]).table_to_query(result, spare / name)
            for name, result in merging.upstream.items()
        }
        fields = (field for path in paths.values() for field in pq.read_schema(path))
        zone = zone or next(filter(None, (getattr(f.type, "tz", None) for f in fields)), "UTC")
        jobs = [
            JobTable(name, path, config.table_of(name), spare / f"{name}.typed", zone)
            for name, path in paths.items()
        ]
        ledgers = {table: by_key[scan.dataset, scan.key] for table, scan in scans.items()}
        with finishing_database(merging, [str(job.path) for job in jobs], spare, zone) as database:
            if _takes_rows_as_they_come(plan.written):
                database.execute("set threads = 1")
            database.execute("set lock_configuration = true")
            finish = QueryFinish(database, plan, ledgers, merging.root, spare, zone, jobs)
            batches = finish.batches()
            merging.table.write(empty := next(batches))
            look_alikes = LookAlikes(_text_keys(scans, empty.schema))
            for batch in batches:
                merging.table.write(batch)
                look_alikes.add(batch)
    if similar := look_alikes.by_column():
        merging.facts["similar_keys"] = similar
    merging.facts["emptied"] = finish.emptied


def _takes_rows_as_they_come(query: tree.Node) -> bool:
    """Tell whether an aggregate's result depends on the order of its rows, which only one thread keeps."""
    calls = filter(functions.is_aggregate, tree.all_nodes(query))
    unordered = (call for call in calls if not call["order_bys"]["orders"])
    return not functions.IN_INPUT_ORDER.isdisjoint(map(tree.function_name, unordered))


def _text_keys(scans: Mapping[str, Scan], result: pa.Schema) -> list[str]:
    """Return the result's columns of text that are named as a grouping key of a trimmed dataset."""
    outputs = (scan.output for scan in scans.values() if scan.reading.trim)
    keys = {str(key) for output in outputs if isinstance(output, Aggregate) for key in output.keys}
    return [c.name for c in result if "string" in str(c.type) and normalize_name(c.name) in keys]
