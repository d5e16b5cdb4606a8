"""Starts a private standalone Spark cluster on the nodes of this SLURM job."""

import base64
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark.find_spark_home import _find_spark_home

from tallyflow.engines.spark.launcher import SparkLauncher
from tallyflow.errors import TallyError
from tallyflow.system import allocation, scratch

DAEMON_STEP = "tallyflow-spark"
START_TIMEOUT = 180


@contextmanager
def standalone_cluster(
    settings: SparkLauncher, own_scratch: Path, heap: str
) -> Iterator[dict[str, str]]:
    """Start a master, and a worker on each node. Yield the properties that connect to them."""
    here, nodes, port = allocation.this_node(), allocation.job_nodes(), _free_port()
    master = f"spark://{here}:{port}"
    with ExitStack() as stack:
        # A file in a private folder is the one way to hand over the secret unseen by `ps`.
        conf = stack.enter_context(tempfile.TemporaryDirectory(dir=settings.shared))
        _write_private_settings(Path(conf, "spark-defaults.conf"))
        os.environ["SPARK_CONF_DIR"] = conf
        log = stack.enter_context(settings.log.open("ab"))
        os.environ["TMPDIR"] = str(own_scratch.parent)  # ours does not exist on the other nodes
        others = [node for node in nodes if node != here]
        folders = {here: own_scratch} | stack.enter_context(
            scratch.folders_on(others, settings.config.scratch.dir, settings.root)
        )
        os.environ["TMPDIR"] = str(own_scratch)
        daemons: list[subprocess.Popen[bytes]] = []
        stack.callback(_stop, daemons)

        def start(node: str, folder: Path, role: str, *arguments: str) -> None:
            environment = allocation.step_environment() | {
                "SPARK_LOCAL_IP": "127.0.0.1",  # where the web pages listen; they cannot be closed
                "SPARK_LOCAL_DIRS": str(folder),
                "SPARK_DAEMON_MEMORY": "256m",
                "TMPDIR": str(folder),
                "JAVA_TOOL_OPTIONS": f'{os.environ["JAVA_TOOL_OPTIONS"]} -Djava.io.tmpdir="{folder}"',
            }
            launcher = f"{_find_spark_home()}/bin/spark-class"
            spark = [
                launcher,
                f"org.apache.spark.deploy.{role}",
                "--host",
                node,
                "--webui-port",
                "0",
            ]
            srun = [
                *allocation.step_command(node, DAEMON_STEP),
                f"--cpus-per-task={settings.threads}",
            ]
            command = [*srun, *spark, *arguments]
            daemons.append(
                subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
                )
            )

        start(here, own_scratch, "master.Master", "--port", str(port))
        _await_port(here, port, daemons[0], settings.log)
        for node, folder in folders.items():
            share = [
                "--cores",
                str(settings.threads),
                "--memory",
                heap,
                "--work-dir",
                str(folder / "work"),
            ]
            start(node, folder, "worker.Worker", *share, master)
        yield {
            "spark.master": master,
            "spark.driver.host": here,
            "spark.executor.memory": heap,
            "spark.cores.max": str(len(nodes) * settings.threads),
            "spark.scheduler.minRegisteredResourcesRatio": "1.0",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": f"{START_TIMEOUT}s",
        }


def _write_private_settings(path: Path) -> None:
    web_filter = "org.apache.spark.ui.JWSFilter"
    settings = {
        "spark.authenticate": "true",
        "spark.authenticate.secret": secrets.token_hex(32),
        "spark.network.crypto.enabled": "true",
        # The defaults are older forms, which Spark keeps for older peers.
        "spark.network.crypto.cipher": "AES/GCM/NoPadding",
        "spark.network.crypto.authEngineVersion": "2",
        "spark.network.crypto.saslFallback": "false",
        "spark.master.rest.enabled": "false",
        "spark.ui.killEnabled": "false",
        # Nobody is given this key, so the web pages refuse other users of the same node too.
        "spark.ui.filters": web_filter,
        f"spark.{web_filter}.param.secretKey": base64.urlsafe_b64encode(os.urandom(48)).decode(),
    }
    path.touch(0o600)
    path.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((allocation.this_node(), 0))
        return int(probe.getsockname()[1])


def _await_port(host: str, port: int, daemon: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while daemon.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((host, port)) == 0:
                return
        time.sleep(0.2)
    raise TallyError(f"the Spark master did not start. See {log}, or set spark.nodes to 1.")


def _stop(daemons: list[subprocess.Popen[bytes]]) -> None:
    allocation.signal_steps(DAEMON_STEP)
    for daemon in daemons:
        try:
            daemon.wait(30)
        except subprocess.TimeoutExpired:
            daemon.terminate()
