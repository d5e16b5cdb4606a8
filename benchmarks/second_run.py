"""Prints the seconds that `tallyflow.run` takes on config.yaml, in a process that has run before."""

import tempfile
import time
from pathlib import Path

import tallyflow

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "first.csv").write_text("id,region\n1,a\n")
    job = {"kind": "tally", "dataset": "d", "by": ["region"], "plot": False}
    config = {"datasets": {"d": {"files": "first.csv"}}, "jobs": {"job": job}}
    tallyflow.run(config, directory=folder)
started = time.monotonic()
tallyflow.run("config.yaml")
print(time.monotonic() - started)
