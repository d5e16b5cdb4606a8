"""Runs tasks on Spark. The driver is a separate process, as PySpark is set up by environment."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tallyflow.config.root import Config
from tallyflow.engines.spark import java
from tallyflow.errors import TallyError, shorten

OUT_OF_RESOURCES = ("OutOfMemory", "MemoryError", "exited unexpectedly", "No space left")


@dataclass(frozen=True)
class SparkLauncher:
    """Holds the settings and resources with which one job runs on Spark."""

    job: str
    config: Config
    root: Path
    shared: Path  # a private folder that every node sees
    threads: int
    mem_mb: int
    on_cluster: bool
    log: Path

    def is_available(self) -> bool:
        return java.has_java()

    def run_tasks(self, task: Callable[[int], object], count: int) -> list[str]:
        """Call `task` with each number below `count`, and return the hosts that took part."""
        java.require_spark()
        with self.log.open("ab") as log:
            done = subprocess.run(
                [sys.executable, "-P", "-m", "tallyflow.engines.spark.driver"],
                input=pickle.dumps((self, task, count)),
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.root,
                env=os.environ | {"POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1"},
                check=False,
            )
        output = done.stdout.decode(errors="replace")
        if done.returncode < 0 or any(sign in output for sign in OUT_OF_RESOURCES):
            raise MemoryError
        if done.returncode:
            raise TallyError(
                f"Spark failed: {shorten(' '.join(output.split()), 300)} See {self.log}. "
                "Check the spark settings, or set `engine: local`."
            )
        return output.split()
