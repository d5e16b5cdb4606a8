"""The `collide` step: counts the buckets on either engine, and writes the job's files."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from tallyflow.config.jobs.collisions import Collisions
from tallyflow.kinds.collisions.count import Counting
from tallyflow.kinds.collisions.tasks import task_count
from tallyflow.kinds.merging import Merging, key_order


def merge(job: Collisions, merging: Merging) -> None:
    ledger, work = merging.ledger, merging.folder / "groups"
    work.mkdir()
    tasks = task_count(sum(part.rows for partial in ledger.good for part in partial.parts))
    counting = Counting(
        ledger.part_paths(), str(work), tasks, len(job.by), len(job.compared()), job.ignore_case
    )
    engine = merging.facts["engine"] = _engine(job, merging)
    if engine == "spark":
        merging.facts["spark_hosts"] = merging.spark.run_tasks(counting.count, tasks)
    else:
        with ThreadPoolExecutor(merging.threads) as pool:
            list(pool.map(counting.count, range(tasks)))
    _write_groups(job, counting, merging)
    totals = pl.concat(pl.read_parquet(counting.totals_path(n), glob=False) for n in range(tasks))
    shutil.rmtree(work)
    table = _table(job, counting, totals, merging)
    merging.table.write(table)
    merging.table.write_bare("output.csv", table.drop("groups"))


def _engine(job: Collisions, merging: Merging) -> str:
    if job.engine != "auto":
        return job.engine
    spark, say = merging.config.spark, merging.console.say
    if spark.master or spark.nodes > 1 or merging.spark.is_available():
        say(f"{merging.name}: counting on Spark.")
        return "spark"
    say(f"{merging.name}: no Java 17 or later was found, so counting on the local engine.")
    return "local"


def _write_groups(job: Collisions, counting: Counting, merging: Merging) -> None:
    size = "size" if "size" not in job.compared() else "group_size"
    names = {counting.shown(n): name for n, name in enumerate(job.compared())} | {"size": size}
    pieces = [counting.groups_path(task) for task in range(counting.tasks)]
    groups = (
        pl.scan_parquet(pieces, glob=False, hive_partitioning=False).select(*names).rename(names)
    )
    groups.sink_parquet(
        merging.folder / "groups.parquet", compression="snappy", row_group_size=250_000
    )


def _table(
    job: Collisions, counting: Counting, totals: pl.DataFrame, merging: Merging
) -> pl.DataFrame:
    keys = counting.key_columns()
    with merging.database() as database:
        database.register("totals", totals.to_arrow())
        columns = [f"min({counting.shown(n)}) as k{n}" for n in range(len(keys))]
        columns += [f"sum({name})::bigint as {name}" for name in ("people", "groups")]
        grouping = f"group by {', '.join(keys)}" if keys else "having count(*) > 0"
        database.sql(f"select {', '.join(columns)} from totals {grouping}").create_view("merged")
        order = key_order(database, "merged", [f"k{n}" for n in range(len(keys))])
        table: pl.DataFrame = database.sql(
            f"from merged order by {', '.join(order) or 'people'}"
        ).pl()
    table.columns = job.key_columns() + job.value_columns()
    return table
