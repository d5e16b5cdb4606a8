"""What the suites share: inputs, timed runs of tallyflow and of peers, and the printed rows."""

import compileall
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from measure import measure

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", str(CORES)]
WORKFLOW = [*SNAKEMAKE, "--snakefile", HERE.parent / "Snakefile", "--configfile", "config.yaml"]
LONG_SECONDS = 70  # a peer that takes longer is run only once


class Bench:
    def __init__(self, folder, scale, repeat, peers, skipped, shapes=(), seed=1):
        self.shapes, self.seed = shapes, seed
        self.folder, self.scale, self.repeat = folder.resolve(), scale, repeat
        self.peers, self.skipped = peers, skipped
        self.further_datasets, self.further_jobs = {}, {}
        self.work = self.folder / "work"
        self.result = self.work / "results" / "job"

    def scaled(self, number):
        return max(10, int(number * self.scale) // 10 * 10)

    def inputs(self, workload, files, rows, name=None, parts=1):
        """The workload's folder. `rows` is scaled, and each of `parts` folders has all the files."""
        folder = self.folder / ((name or workload) + (f"-{self.scale}" if self.scale != 1 else ""))
        if not (folder / "expected.csv").exists():
            size = ["--files", str(files), "--rows", str(self.scaled(rows))]
            size += ["--parts", str(parts)]
            generate = [sys.executable, HERE / "generate.py", workload, folder]
            subprocess.run([*generate, *size], check=True)
        return folder

    def warm(self, folder):
        warm(folder / "data")

    def configure(self, files, dataset, job, top=()):
        config = {
            "datasets": {"d": {"files": files, **dataset}} | self.further_datasets,
            "jobs": {"job": job if job["kind"] in ("sql", "diff") else {"dataset": "d", **job}}
            | self.further_jobs,
        }
        (self.work / "config.yaml").write_text(yaml.safe_dump(config | dict(top)))

    def clear(self):
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()

    def tallyflow(self, label, folder, dataset, job, env=None, forced=False, top=()):
        """A whole `snakemake` run from an empty folder. A `forced` one parses even known content."""
        runs = []
        for _ in range(self.repeat):
            self.clear()
            self.configure(f"{folder}/data", dataset, job, top)
            self.warm(folder)
            if forced:  # -F forces only what has run before
                measure([*WORKFLOW, "--until", "plan"], self.work, env)
            command = [*WORKFLOW, "-F"] if forced else WORKFLOW
            runs.append((measure(command, self.work, env), self.steps()))
        run, steps = min(runs)
        show(f"tallyflow: {label}", run, steps)
        return run

    def rerun(self, label, files, dataset, job, top=()):
        """A `snakemake` run that goes on from the last, and so is made only once."""
        self.configure(files, dataset, job, top)
        run = measure(WORKFLOW, self.work)
        show(f"tallyflow: {label}", run, f"read {self.summary()['files']['read']}; {self.steps()}")
        return run

    def second_run(self, folder, dataset, job):
        """`tallyflow.run` from an empty folder, without the time to start Python and to import."""
        runs = []
        for _ in range(self.repeat):
            self.clear()
            self.configure(f"{folder}/data", dataset, job | {"plot": False})
            self.warm(folder)
            run = measure([sys.executable, HERE / "second_run.py"], self.work)
            runs.append(run._replace(seconds=float(run.output)))
        return min(runs)

    def peer(self, name, folder, answer, ours, arguments=()):
        """Runs a function of peers.py. `ours` has tallyflow's runs to compare, by label."""
        if not self.peers or name.rpartition("_")[2] in self.skipped:
            return None
        command = [sys.executable, HERE / "peers.py", name, folder, *arguments]
        runs = []
        while len(runs) < self.repeat and not (runs and runs[0].seconds > LONG_SECONDS):
            self.warm(folder)
            runs.append(measure(command, self.folder))
        run = min(runs)
        require(
            spelt_alike(pairs(run.output)) == spelt_alike(answer), f"{name} gave another answer"
        )
        show(name, run, ratios(ours, run))
        return run

    def summary(self):
        return json.loads((self.result / "summary.json").read_text())

    def steps(self):
        return ", ".join(
            f"{step['rule']} {step['used']['seconds']:.1f} s {step['used']['mem_mb']} MB"
            for step in self.summary()["resources"]
        )

    def table(self, key, value, width=None, job="job"):
        with (self.result.with_name(job) / "table.csv").open() as file:
            return {row[key][:width]: row[value] for row in csv.DictReader(file)}

    def check(self, key, value, answer, width=None):
        require(self.table(key, value, width) == answer, "tallyflow gave another answer")


def warm(folder):
    """Before each run, since a virtual machine may drop its page cache within a minute."""
    paths, room = (path for path in folder.rglob("*") if path.is_file()), bytearray(1 << 20)
    for path in {path.stat().st_ino: path for path in paths}.values():
        with path.open("rb", buffering=0) as file:
            while file.readinto(room):
                pass


def compile_bytecode():
    """An installed package has it, but a clone lacks it under PYTHONDONTWRITEBYTECODE."""
    compileall.compile_dir(HERE.parent / "src", quiet=1)


def compile_kernels(env=None):
    load = "from tallyflow.kernels.compiled import loops; loops.load()"
    measure([sys.executable, "-c", load], HERE, env)


def show(label, run, note=""):
    print(f"| {label} | {run.seconds:.2f} | {run.peak_mb:.0f} | {note} |", flush=True)


def ratios(ours, peer):
    shares = (f"{label} {run.seconds / peer.seconds:.2f}" for label, run in ours.items())
    return "tallyflow / this: " + ", ".join(shares)


def pairs(text):
    return dict(line.rsplit(",", 1) for line in text.splitlines())


def spelt_alike(answer):
    """Return it without the zeros that end a fraction, of which engines write more or fewer."""
    return {key: re.sub(r"(\.\d*?)0+\b", r"\1", value) for key, value in answer.items()}


def expected(folder, name="expected.csv"):
    return {key: value for key, value in pairs((folder / name).read_text()).items() if value != "0"}


def require(holds, problem):
    if not holds:
        raise SystemExit(problem)
