"""A folder with data and a config, run through real Snakemake or, for speed, step by step."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml
from xopen import zstd

import tallyflow
from tallyflow.cli.app import app_for
from tallyflow.config.load import read_config, validate
from tallyflow.config.text_yaml import TextLoader
from tallyflow.errors import TallyError

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
COMPRESS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstd.compress}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def signal_another_thread(process, number):
    """Not the main one. Linux prefers the thread whose id it is given; by chance, any can get it."""
    threads = (thread.id for thread in psutil.Process(process.pid).threads())
    os.kill(min(thread for thread in threads if thread != process.pid), number)


def offered(message, key):
    """Return the first value that a message offers for a setting; None if it offers none."""
    cure = re.search(f"`{key}: ([^`]*)`", message)
    return cure and yaml.load(cure[1], TextLoader)


def in_process(capfd, *arguments):
    """Run the command without a process of its own. Return its status, output and messages."""
    with pytest.raises(SystemExit) as end:
        app_for(list(arguments))(list(arguments))
    return end.value.code, *capfd.readouterr()


class Project:
    def __init__(self, path, scratch):
        self.path, self.scratch = path, scratch
        self.prefix = []  # what each command starts with, such as a way onto a login node
        self.started = []

    def write(self, name, content, raw=False):
        """Write a file, compressed as its name says."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.encode() if isinstance(content, str) else content
        path.write_bytes(content if raw else COMPRESS.get(path.suffix, bytes)(content))
        return path

    def configure(self, dataset=None, job=None, name="config.yaml", **top):
        """One dataset `d` in data/ and one job `j`, unless `top` gives others."""
        if "datasets" not in top:
            top["datasets"] = {"d": {"files": "data", **(dataset or {})}}
        jobs = top.pop("jobs", None) or {"j": job or {}}
        top["jobs"] = {name: self._job(settings) for name, settings in jobs.items()}
        self.write(name, yaml.safe_dump(top, allow_unicode=True, sort_keys=False))
        return self

    @staticmethod
    def _job(settings):
        job = {"kind": "tally", **settings}
        if job["kind"] not in ("sql", "diff"):
            job.setdefault("dataset", "d")
        if job["kind"] in ("tally", "collisions"):
            job.setdefault("plot", False)
        return job

    # Through Snakemake or the command line.

    def snakemake_command(self, *flags, config="config.yaml"):
        sizing = [] if {"--profile", "--cores"} & set(flags) else ["--cores", "2"]
        configfile = ["--configfile", config] if config else []
        return [BIN / "snakemake", *flags, "--snakefile", ROOT / "Snakefile", *sizing, *configfile]

    def call(self, command, status=0, **options):
        done = subprocess.run(
            [*self.prefix, *command], cwd=self.path, capture_output=True, timeout=600, **options
        )
        done.stdout, done.stderr = (
            each.decode(errors="replace") for each in (done.stdout, done.stderr)
        )
        done.text = done.stdout + done.stderr
        assert done.returncode == status, done.text
        assert "Traceback" not in done.text, done.text
        return done

    def snakemake(self, *flags, status=0, config="config.yaml", **options):
        return self.call(self.snakemake_command(*flags, config=config), status, **options).text

    def cli(self, *arguments, status=0, **options):
        return self.call([BIN / "tallyflow", *arguments], status, **options)

    def start(self, command):
        with (self.path.parent / "background.log").open("w") as log:
            process = subprocess.Popen(
                ["env", "--default-signal", *self.prefix, *command],  # even under nohup
                cwd=self.path,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def background_log(self):
        return (self.path.parent / "background.log").read_text()

    def end_processes(self):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)
            process.wait()

    def processes(self):
        """Those at work in this folder, but for the test itself."""
        found = psutil.process_iter(["cwd", "cmdline", "status"])
        here = (
            p for p in found if p.info["cwd"] == str(self.path) and p.info["status"] != "zombie"
        )
        return [p for p in here if p.pid != os.getpid()]

    # Through the Python API.

    def run(self, dataset=None, job=None, threads=2, **top):
        if dataset is not None or job is not None or top:
            self.configure(dataset, job, **top)
        messages, before = io.StringIO(), self._stored()
        try:
            self.results = tallyflow.run(
                self.path / "config.yaml", directory=self.path, cores=threads, messages=messages
            )
        finally:
            self.said = messages.getvalue()
            self.scanned = len(self._stored() - before)  # files read, once for each spec
        return self

    def config(self):
        return validate(read_config(self.path / "config.yaml"))

    def _stored(self):
        records = (path for path in self.partials() if path.suffix in ("", ".once"))
        return {(path, path.stat().st_ino) for path in records}

    def fails(self, dataset=None, job=None, **top):
        with pytest.raises(TallyError) as caught:
            self.run(dataset, job, **top)
        return str(caught.value)

    # Results.

    def result(self, name, job="j"):
        return self.path / "results" / job / name

    def text(self, name="table.csv", job="j"):
        return self.result(name, job).read_bytes().decode()

    def rows(self, name="table.csv", job="j"):
        with self.result(name, job).open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))[1:]

    def summary(self, job="j"):
        return json.loads(self.text("summary.json", job))

    def outputs(self, job="j"):
        paths = sorted(self.result("out", job).iterdir(), key=lambda path: int(path.name))
        return [path.read_bytes() for path in paths]

    def partials(self):
        return sorted(self.path.glob(".tallyflow/partials/*/[!.]*"))
