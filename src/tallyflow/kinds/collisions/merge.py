"""The `collide` step: counts the buckets on either engine, and writes the job's files."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from tallyflow.cluster.java import has_java, require_spark
from tallyflow.kinds.collisions import Collisions
from tallyflow.kinds.collisions.count import Counting
from tallyflow.messages import say
from tallyflow.planning.sizing import collision_tasks
from tallyflow.results.merging import Merging, key_order
from tallyflow.results.tables import TableWriter, write_csv

FEWEST_TASKS = 8


def merge(job: Collisions, merging: Merging) -> None:
    step, ledger = merging.step, merging.ledger
    work = (merging.folder / "groups").resolve()
    work.mkdir(exist_ok=True)
    rows = sum(part.rows for partial in ledger.good for part in partial.parts)
    parts = [
        f"{ledger.job.store.folder.resolve()}/{p.name}" for each in ledger.good for p in each.parts
    ]
    tasks = max(FEWEST_TASKS, collision_tasks(rows))
    counting = Counting(parts, str(work), tasks, len(job.by), len(job.compared()), job.ignore_case)
    engine = merging.facts["engine"] = _engine(job, merging)
    if engine == "spark":
        from tallyflow.kinds.collisions.on_spark import count_on_spark

        require_spark()
        totals, merging.facts["spark_hosts"] = count_on_spark(counting, step)
    else:
        with ThreadPoolExecutor(step.threads) as pool:
            totals = pl.concat(pool.map(counting.count, range(tasks)))
    _write_groups(job, counting, merging)
    shutil.rmtree(work)
    table = _table(job, counting, totals, merging)
    with TableWriter(merging.folder) as writer:
        writer.write(table)
    with (merging.folder / "output.csv").open("wb") as output:
        write_csv(table.drop("groups"), output, header=False)


def _engine(job: Collisions, merging: Merging) -> str:
    if job.engine != "auto":
        return job.engine
    spark = merging.step.plan.config.spark
    if spark.master or spark.nodes > 1 or has_java():
        say(f"{merging.step.name}: counting on Spark.")
        return "spark"
    say(f"{merging.step.name}: no Java 17 or later was found, so counting on the local engine.")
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
