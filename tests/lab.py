"""The two-node SLURM cluster of slurm-lab.sh, as the tests see it."""

import re
import subprocess
from pathlib import Path

import psutil

SCRIPT = Path(__file__).with_name("slurm-lab.sh")
NODES = ("n1", "n2")


class Lab:
    def __init__(self, folder, shared):
        self.folder, self.mounts = folder, set()
        settings = {"DIR": folder, "SHARE": ":".join(map(str, shared)), "TMP_MB": 50_000}
        self.script = [
            "env",
            *(f"SLURM_LAB_{key}={value}" for key, value in settings.items()),
            SCRIPT,
        ]
        self.login = [*self.script, "run"]

    def call(self, *arguments):
        return subprocess.run(
            [*self.script, *arguments], capture_output=True, text=True, check=True
        ).stdout

    def run(self, *command):
        return self.call("run", *command)

    def jobs(self, folder):
        """What `scontrol show job` says of each job that was submitted from `folder`."""
        lines = self.run("scontrol", "--oneliner", "show", "job").splitlines()
        jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]
        return [job for job in jobs if job.get("WorkDir") == str(folder)]

    def running(self):
        return self.run("squeue", "--noheader", "--states=R", "--format=%i").split()

    def run_out_of_time(self, job):
        self.run("scontrol", "update", f"JobId={job}", "EndTime=now+2")

    def remember_jobs_for(self, seconds):
        conf = self.folder / "etc/slurm.conf"
        conf.write_text(re.sub(r"MinJobAge=\d+", f"MinJobAge={seconds}", conf.read_text()))
        self.run("scontrol", "reconfigure")

    def is_idle(self):
        return not self.run("squeue", "--noheader").strip()

    def on_disk(self):
        """What is in the nodes' /tmp, but for the shared folders that the lab mounts there."""
        return self._in_tmp() - self.mounts

    def _in_tmp(self):
        return {path for node in NODES for path in (self.folder / node / "tmp").iterdir()}

    def up(self, accounting=False):
        """Afresh. With `accounting`, it enforces accounts, QOS and their limits."""
        self.call("down")
        accounting = f"SLURM_LAB_DBD={int(accounting)}"
        subprocess.run(["env", accounting, *self.script, "up"], capture_output=True, check=True)
        self.mounts = self._in_tmp()

    def processes(self, node):
        """Those on `node`, but for the lab's own daemons."""
        space = (self.folder / node / "holder").read_text().split()[1]
        found = []
        for process in psutil.process_iter(["name", "status", "cmdline"]):
            try:
                inside = str(Path(f"/proc/{process.pid}/ns/net").readlink()) == space
            except OSError:
                continue
            if inside and process.info["name"] not in ("sleep", "munged", "slurmd"):
                found.append(process)
        return found
