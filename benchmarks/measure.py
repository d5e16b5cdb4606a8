"""Times a command, and samples the memory of all its processes."""

import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import psutil

SAMPLE_EVERY = 0.1
SAMPLES_PER_LISTING = 5  # finding the children reads all of /proc


class Measure(NamedTuple):
    seconds: float
    peak_mb: float  # the resident sizes of the process tree, added up
    output: str


def measure(command, folder, env=None):
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        ThreadPoolExecutor(1) as sampler,
    ):
        ended, started = threading.Event(), time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | (env or {}), stdout=output, stderr=errors
        )
        peak = sampler.submit(peak_bytes, psutil.Process(process.pid), ended)
        try:
            status = process.wait()
        finally:
            ended.set()
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Measure(seconds, peak.result() / 1e6, output.read())


def peak_bytes(root, ended):
    """By resident size, which is a counter; the proportional size stalls the process that is read."""
    peak, tree = 0, [root]
    samples = count()
    while not ended.wait(SAMPLE_EVERY):
        if next(samples) % SAMPLES_PER_LISTING == 0:
            with suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
        total = 0
        for process in tree:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        peak = max(peak, total)
    return peak
