"""Measures the time and memory that a step uses."""

import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

SAMPLE_EVERY = 1.0


def own_peak_mb() -> int:
    """Return this process's peak memory from /proc. getrusage would include its parent's."""
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) >> 10
    return int(psutil.Process().memory_info().rss >> 20)


class Meter:
    """Measures a step's time and memory, from the moment that the meter is made."""

    def __init__(self, with_children: bool = False) -> None:
        self.started, self.cpu_before = time.monotonic(), sum(os.times()[:4])
        self.sampled_mb = 0
        if with_children:
            threading.Thread(target=self._sample, daemon=True).start()

    def usage(
        self,
        rule: str,
        name: str,
        cores: int,
        mem_mb: int | None = None,
        minutes: int | None = None,
    ) -> dict[str, Any]:
        """Return a record of what the step asked for and what it has used so far."""
        return {
            "rule": rule,
            "name": name,
            "host": socket.gethostname(),
            "slurm_job": os.environ.get("SLURM_JOB_ID"),
            "asked": {"cores": cores, "mem_mb": mem_mb, "minutes": minutes},
            "used": {
                "seconds": round(time.monotonic() - self.started, 2),
                "cpu_seconds": round(sum(os.times()[:4]) - self.cpu_before, 2),
                "mem_mb": max(own_peak_mb(), self.sampled_mb),
            },
        }

    def _sample(self) -> None:
        """Track the peak memory including child processes, in which Spark and commands run."""
        own = psutil.Process()
        while True:
            time.sleep(SAMPLE_EVERY)
            with suppress(psutil.Error):
                total = sum(process.memory_info().rss for process in [own, *own.children(True)])
                self.sampled_mb = max(self.sampled_mb, total >> 20)
