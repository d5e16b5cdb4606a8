"""The Spark engine: a task for each range of buckets, then one small shuffle of their totals."""

import socket
import warnings
from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import functions

from tallyflow.cluster.spark import spark_session
from tallyflow.errors import TallyError, shorten
from tallyflow.kinds.collisions.count import Counting
from tallyflow.steps.step import Step


def count_on_spark(counting: Counting, step: Step) -> tuple[pl.DataFrame, list[str]]:
    """The totals for each key, and the hosts whose tasks found any."""

    def count(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in (number for batch in batches for number in batch["id"].to_pylist()):
            totals = counting.count(task).with_columns(host=pl.lit(socket.gethostname())).to_arrow()
            types = (
                pa.string() if field.type != pa.int64() else field.type for field in totals.schema
            )
            yield from totals.cast(
                pa.schema(zip(totals.column_names, types, strict=True))
            ).to_batches()

    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # none is used
    keys, shown = counting.key_columns(), counting.shown_keys()
    schema = (
        "".join(f"{name} string, " for name in keys + shown)
        + "people long, groups long, host string"
    )
    try:
        with spark_session(step) as spark:
            tasks = spark.range(0, counting.tasks, 1, counting.tasks).mapInArrow(count, schema)
            totals = tasks.groupBy(*keys).agg(
                *(functions.min(name).alias(name) for name in shown),
                *(functions.sum(name).alias(name) for name in ("people", "groups")),
                functions.collect_set("host").alias("hosts"),
            )
            frame = pl.DataFrame(totals.toArrow()).drop_nulls("people")
    except (PySparkException, Py4JError) as error:
        with step.log.open("a") as log:
            print(error, file=log)
        if any(
            sign in str(error) for sign in ("OutOfMemory", "exited unexpectedly", "No space left")
        ):
            raise MemoryError from error
        cause = shorten(" ".join(str(error).split()), 300)
        raise TallyError(
            f"Spark failed: {cause} See {step.log}. Check the spark settings, or set `engine: local`."
        ) from None
    return frame.drop("hosts"), sorted(frame["hosts"].explode().drop_nulls().unique())
