"""A real `dask scheduler` and its workers, on loopback and each in a folder of its own."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from distributed import Client
from s3_server import free_ports

DASK = Path(sys.executable).with_name("dask")
QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, protocol):
        self.folder, self.protocol, self.processes = folder, protocol, {}
        (self.port,) = free_ports(1)
        self.address = f"{protocol}://127.0.0.1:{self.port}"

    def start(self, name, *arguments):
        (folder := self.folder / name).mkdir(parents=True)
        with (folder / "log").open("w") as log:
            command = [DASK, *arguments, "--protocol", self.protocol, *QUIET]
            self.processes[name] = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def add_worker(self, name):
        options = ["--name", name, "--nthreads", "1", "--no-nanny", "--local-directory", "."]
        self.start(name, "worker", self.address, *options)

    def address_of(self, name):
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return next(address for address, each in workers.items() if each["name"] == name)

    def run_on(self, name, code):
        """Run Python code in a worker's process."""
        self.client.run(exec, code, {}, workers=[self.address_of(name)])


@contextmanager
def dask_cluster(folder, workers=("w1", "w2"), protocol="tcp"):
    cluster = Cluster(folder, protocol)
    try:
        cluster.start("scheduler", "scheduler", "--port", str(cluster.port))
        for name in workers:
            cluster.add_worker(name)
        with Client(cluster.address, timeout=120, set_as_default=False) as cluster.client:
            if workers:
                cluster.client.wait_for_workers(len(workers), timeout=120)
            yield cluster
    finally:
        for process in cluster.processes.values():
            process.kill()
            process.wait()
