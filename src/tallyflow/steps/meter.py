"""The time and memory that a step uses."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_EVERY = 1.0


def own_peak_mb() -> int:
    """From /proc, since getrusage would include the Snakemake that this process was forked from."""
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) >> 10
    return int(psutil.Process().memory_info().rss >> 20)


class Meter:
    def __init__(self, with_children: bool) -> None:
        self.started = time.monotonic()
        self.sampled_mb = 0
        if with_children:
            threading.Thread(target=self._sample, daemon=True).start()

    def read(self) -> dict[str, float]:
        return {
            "seconds": round(time.monotonic() - self.started, 2),
            "cpu_seconds": round(sum(os.times()[:4]), 2),
            "mem_mb": max(own_peak_mb(), self.sampled_mb),
        }

    def _sample(self) -> None:
        """Spark and shell commands work in processes of their own."""
        own = psutil.Process()
        while True:
            time.sleep(SAMPLE_EVERY)
            with suppress(psutil.Error):
                total = sum(each.memory_info().rss for each in [own, *own.children(True)])
                self.sampled_mb = max(self.sampled_mb, total >> 20)
