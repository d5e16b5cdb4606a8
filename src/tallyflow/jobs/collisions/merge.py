"""Runs the `collide` step: counts the buckets on either engine, and writes the job's files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.config.jobs.collisions import Collisions
from tallyflow.finish.table_types import TableTypes
from tallyflow.jobs.collisions.count import Counting, Keys
from tallyflow.kernels.keys import join_key
from tallyflow.merge.merging import Merging
from tallyflow.shuffle.entries import Accumulator
from tallyflow.shuffle.key_order import sortable
from tallyflow.shuffle.ordering import prefetch_map
from tallyflow.shuffle.reader import EntryParts
from tallyflow.values.spelling import with_places
from tallyflow.values.typed_arrays import fixed_array

LISTED_GROUPS = 10
TOO_LARGE_FOR_A_NODE = 200 * 10**9  # bytes of partials; about an hour's counting on four cores


def merge(job: Collisions, merging: Merging) -> None:
    keys = Keys(len(job.compared()), job.ignore_case)
    with TemporaryDirectory(dir=merging.folder) as folder:
        parts = EntryParts.of(
            merging.ledger.partials(), merging.ledger.store, 0, Path(folder), keys.route
        )
        counting = Counting(parts, parts.size(), keys, len(job.by), Path(folder))
        merging.facts["engine"] = _engine(job, merging, counting.size)
        _write_groups(job, counting, _counted(counting, merging), merging)
        types = TableTypes(merging.ledger, merging.root)
        table = _table(job, counting, types)
    merging.table.describe(types.description(job.by))
    merging.table.write(table)
    merging.table.write_bare("output.csv", table.drop_columns("groups"))


def _engine(job: Collisions, merging: Merging, size: int) -> str:
    if job.engine != "auto":
        return job.engine
    config, say = merging.config, merging.console.say
    if "spark" not in config.model_fields_set and size < TOO_LARGE_FOR_A_NODE:
        return "local"
    if config.spark.master or config.spark.nodes > 1 or merging.spark.is_available():
        say(f"{merging.name}: counting on Spark.")
        return "spark"
    say(f"{merging.name}: no Java 17 or later was found, so counting on the local engine.")
    return "local"


def _counted(counting: Counting, merging: Merging) -> Iterator[int]:
    """Yield each task, once it is done."""
    tasks = range(counting.tasks)
    if merging.facts["engine"] == "spark":
        merging.facts["spark_hosts"] = merging.spark.run_tasks(counting.count, len(tasks))
        return iter(tasks)
    done = prefetch_map(counting.count, tasks, merging.threads)
    return (task for task, _ in zip(tasks, done, strict=True))


def _write_groups(
    job: Collisions, counting: Counting, tasks: Iterable[int], merging: Merging
) -> None:
    names = [*job.compared(), "size" if "size" not in job.compared() else "group_size"]
    schema = pa.schema(zip(names, [*[pa.string()] * len(job.compared()), pa.int64()], strict=True))
    largest: list[tuple[int, list[str]]] = []
    options = {"compression": "snappy", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(merging.folder / "groups.parquet", schema, **options) as writer:
        for groups in map(counting.groups, tasks):
            columns, sizes = counting.keys.written(groups.keys), groups.values[:, 0]
            arrays = [*(column.to_arrow() for column in columns), fixed_array(pa.int64(), sizes)]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            contenders = np.flatnonzero(sizes >= np.sort(sizes)[-LISTED_GROUPS:][:1].sum())
            ranked = contenders[groups.keys[contenders].order()]
            for row in ranked[np.argsort(-sizes[ranked], kind="stable")[:LISTED_GROUPS]].tolist():
                largest.append((-int(sizes[row]), [column.shown(row) for column in columns]))
    rows = [[*values, -size] for size, values in sorted(largest)[:LISTED_GROUPS]]
    merging.facts["largest_groups"] = [dict(zip(names, row, strict=True)) for row in rows]


def _table(job: Collisions, counting: Counting, types: TableTypes) -> pa.Table:
    totals, keys = Accumulator(2), Keys(len(job.by), job.ignore_case)
    for task in range(counting.tasks):
        totals.add(counting.totals(task))
    entries = keys.with_spellings_united(totals.entries())
    columns = keys.written(entries.keys)
    order = join_key(sortable(columns), len(entries.keys)).order()
    arrays = [
        with_places(column[order], types.computed_places(name)).to_arrow()
        for name, column in zip(job.by, columns, strict=True)
    ]
    arrays += [fixed_array(pa.int64(), counts) for counts in entries.values[order].T]
    return pa.Table.from_arrays(arrays, job.key_columns() + job.value_columns())
