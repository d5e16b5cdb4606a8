"""Times a command, and samples the memory of all its processes."""

import subprocess
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

SAMPLE_EVERY = 1.0  # reading the page tables stalls the process that is read


class Measure(NamedTuple):
    seconds: float
    peak_mb: float  # of the whole process tree, with shared pages counted once
    output: str


def measure(command, folder):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=errors)
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in tree))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                status = process.wait(SAMPLE_EVERY)
                break
        else:
            status = process.returncode
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Measure(seconds, peak / 1e6, output.read())
