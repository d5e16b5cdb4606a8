"""A Spark session that keeps to the rule's cores and memory, and leaves nothing behind."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark import SparkContext
from pyspark.sql import SparkSession

from tallyflow.cluster import scratch
from tallyflow.cluster.standalone import standalone_cluster
from tallyflow.steps.step import Step

# The JVM only schedules and adds up small totals, so a quick start beats peak speed.
JAVA_OPTIONS = "-XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


@contextmanager
def spark_session(step: Step) -> Iterator[SparkSession]:
    settings = step.plan.config.spark
    heap = f"{max(512, min(4096, step.mem_mb // 5))}m"
    with ExitStack() as stack:
        folder = stack.enter_context(scratch.private_folder(step.plan.config.scratch.dir))
        os.environ |= {
            "JAVA_TOOL_OPTIONS": f"{JAVA_OPTIONS} -XX:ActiveProcessorCount={step.threads}",
            "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable)
            if settings.master
            else sys.executable,
            "SPARK_LOCAL_DIRS": str(folder),
            "TMPDIR": str(folder),
        }
        tempfile.tempdir = None
        conf = {
            "spark.app.name": f"tallyflow {step.name}",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.memory": heap,
            "spark.driver.extraJavaOptions": f'-Djava.io.tmpdir="{folder}"',
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.sql.shuffle.partitions": str(step.threads),
            "spark.sql.adaptive.enabled": "false",
            "spark.executorEnv.POLARS_MAX_THREADS": "1",
            "spark.executorEnv.OMP_NUM_THREADS": "1",
        }
        if settings.master:
            conf["spark.master"] = settings.master
        elif settings.nodes > 1 and step.plan.on_cluster:
            conf |= stack.enter_context(standalone_cluster(step, folder, heap))
        else:
            os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
            conf["spark.master"] = f"local[{step.threads}]"
            conf["spark.driver.host"] = conf["spark.driver.bindAddress"] = "127.0.0.1"
            conf["spark.authenticate"] = "true"  # loopback is open to the host's other users
        _pass_by_file(conf | settings.conf, folder / "spark.properties")
        stack.callback(_end_jvm)
        with _output_to(step.log):
            session = SparkSession.builder.getOrCreate()
        stack.callback(session.stop)
        yield session


def _pass_by_file(conf: dict[str, str], path: Path) -> None:
    """PySpark would put each property on a command line, and a user's may hold a secret."""
    lines = (
        f"{key} {value}".replace("\\", "\\\\").replace("\n", "\\n") for key, value in conf.items()
    )
    path.write_text("\n".join(lines) + "\n", "utf-8")
    arguments = ["--properties-file", str(path), "--load-spark-defaults", "pyspark-shell"]
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join(arguments)


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """The JVM inherits our standard streams, and PySpark offers no way to set them."""
    saved = {number: os.dup(number) for number in (1, 2)}
    with log.open("ab") as file:
        for number in saved:
            os.dup2(file.fileno(), number)
    try:
        yield
    finally:
        for number, original in saved.items():
            os.dup2(original, number)
            os.close(original)


def _end_jvm() -> None:
    """Wait until the JVM has gone, so that nothing writes to its scratch any more."""
    if process := getattr(SparkContext._gateway, "proc", None):
        process.stdin.close()
        process.wait()
