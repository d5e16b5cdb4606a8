"""Runs the Spark driver, which keeps to the rule's cores and memory and leaves nothing behind."""

import os
import pickle
import shlex
import socket
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark import SparkContext

from tallyflow.engines.spark.launcher import SparkLauncher
from tallyflow.engines.spark.standalone import standalone_cluster
from tallyflow.system import machine, scratch

# The JVM only schedules, so a quick start beats peak speed.
JAVA_OPTIONS = "-XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


@contextmanager
def spark_context(spark: SparkLauncher) -> Iterator[SparkContext]:
    settings = spark.config.spark
    heap = f"{max(512, min(4096, spark.mem_mb // 5))}m"
    with ExitStack() as stack:
        folder = stack.enter_context(scratch.private_folder(spark.config.scratch.dir, spark.root))
        os.environ |= {
            "JAVA_TOOL_OPTIONS": f"{JAVA_OPTIONS} -XX:ActiveProcessorCount={spark.threads}",
            "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable)
            if settings.master
            else sys.executable,
            "SPARK_LOCAL_DIRS": str(folder),
            "TMPDIR": str(folder),
        }
        tempfile.tempdir = None
        conf = {
            "spark.app.name": f"tallyflow {spark.job}",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.memory": heap,
            "spark.driver.extraJavaOptions": f'-Djava.io.tmpdir="{folder}"',
            "spark.executorEnv.POLARS_MAX_THREADS": "1",
            "spark.executorEnv.OMP_NUM_THREADS": "1",
        }
        if settings.master:
            conf["spark.master"] = settings.master
        elif settings.nodes > 1 and spark.on_cluster:
            conf |= stack.enter_context(standalone_cluster(spark, folder, heap))
        else:
            os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
            conf["spark.master"] = f"local[{spark.threads}]"
            conf["spark.driver.host"] = conf["spark.driver.bindAddress"] = "127.0.0.1"
            conf["spark.authenticate"] = "true"  # loopback is open to the host's other users
        _pass_by_file(conf | settings.conf, folder / "spark.properties")
        stack.callback(_end_jvm)
        yield stack.enter_context(SparkContext())


def _pass_by_file(conf: dict[str, str], path: Path) -> None:
    """Pass the properties in a file. PySpark would put them, secrets too, on a command line."""
    lines = (
        f"{key} {value}".replace("\\", "\\\\").replace("\n", "\\n") for key, value in conf.items()
    )
    path.write_text("\n".join(lines) + "\n", "utf-8")
    arguments = ["--properties-file", str(path), "--load-spark-defaults", "pyspark-shell"]
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join(arguments)


def _end_jvm() -> None:
    """Wait until the JVM has gone, so that nothing writes to its scratch any more."""
    if process := getattr(SparkContext._gateway, "proc", None):
        process.stdin.close()
        process.wait()


def main() -> int:
    """Read the tasks from standard input, run them, and print their hosts or what went wrong."""
    machine.end_with_parent()
    spark, task, count = pickle.load(sys.stdin.buffer)
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the JVM inherits our standard streams

    def run_task(number: int) -> str:
        task(number)
        return socket.gethostname()

    with answer:
        try:
            with spark_context(spark) as context:
                hosts = context.parallelize(range(count), count).map(run_task).collect()
        except Exception as error:
            traceback.print_exception(error)
            answer.write(str(error))
            return 1
        answer.write("\n".join(sorted(set(hosts))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
