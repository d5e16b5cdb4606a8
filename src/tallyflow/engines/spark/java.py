"""Checks whether Spark can run on this machine."""

import os
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from tallyflow.errors import TallyError

OLDEST_JAVA = 17
WITHOUT_SPARK = "or set `engine: local`, which gives the same files"


def has_java() -> bool:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    if not java:
        return False
    probe = subprocess.run([java, "-XX:-UsePerfData", "-version"], capture_output=True, check=False)
    release = re.search(rb'version "(\d+)', probe.stderr)
    return bool(release and int(release[1]) >= OLDEST_JAVA)


def require_spark() -> None:
    if not has_java():
        raise TallyError(
            f"Spark needs Java {OLDEST_JAVA} or later, in JAVA_HOME or on the PATH. Install it (`apt install "
            f"openjdk-17-jre-headless`, or `conda install -c conda-forge openjdk=17`), {WITHOUT_SPARK}."
        )
    if home := os.environ.get("SPARK_HOME"):
        core = next(Path(home, "jars").glob("spark-core_*.jar"), None)
        if not core:
            raise TallyError(f"SPARK_HOME ({home}) holds no Spark. Unset it, {WITHOUT_SPARK}.")
        theirs, ours = core.stem.split("-", 2)[2], version("pyspark")
        if theirs.split(".")[:2] != ours.split(".")[:2]:
            raise TallyError(
                f"SPARK_HOME ({home}) is Spark {theirs}, which does not fit PySpark {ours}. "
                f"Unset SPARK_HOME to use PySpark's own, load a matching Spark, {WITHOUT_SPARK}."
            )
