"""Exporting a delivery, comparing two, and following logs with a history."""

import shutil
import subprocess
import sys

from harness import require, show
from isal import igzip

from suites.deliveries import DELIVERY
from suites.logs import ERRORS, OTHERS, WEB, rerun, rotate

BY_MONTH = DELIVERY | {"derive": {"month": "month(day)"}}
EXPORT = {"kind": "export", "to": "out", "partition_by": ["month"]}
SUMS = "import duckdb; [print(*row, sep=',') for row in duckdb.sql(\"{}\").fetchall()]"


def export(bench):
    source, folder = (
        bench.inputs("delivery", 100, 1_000_000, "delivery100"),
        bench.folder / "linked",
    )
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "data").mkdir(parents=True)
    *first, last = sorted((source / "data").iterdir())
    for path in first:
        (folder / "data" / path.name).symlink_to(path)
    bench.tallyflow("all but one file", folder, BY_MONTH, EXPORT)
    (folder / "data" / last.name).symlink_to(last)
    runs = {"one new": bench.rerun("one new file", f"{folder}/data", BY_MONTH, EXPORT)}
    runs["all"] = bench.tallyflow("export by month", source, BY_MONTH, EXPORT)
    query = SUMS.format("select month, sum(amount) from 'out/*/*.parquet' group by 1")
    printed = subprocess.check_output([sys.executable, "-c", query], cwd=bench.work, text=True)
    answer = dict(line.split(",") for line in printed.splitlines())
    bench.peer("export_duckdb", source, answer, runs)
    shutil.rmtree(bench.folder / "copied", ignore_errors=True)


def diff(bench):
    old, new = bench.inputs("delivery", 20, 1_000_000, "delivery20"), bench.folder / "resent"
    shutil.rmtree(new, ignore_errors=True)
    (new / "data").mkdir(parents=True)
    for path in (old / "data").iterdir():
        (new / "data" / path.name).write_bytes(resent(igzip.decompress(path.read_bytes())))
    bench.further_datasets = {"resent": {"files": f"{new}/data", **DELIVERY}}
    job = {"kind": "diff", "old": "d", "new": "resent", "key": ["id"]}
    run = bench.tallyflow("diff", old, DELIVERY, job, top={"memory_mb": 2000})
    bench.further_datasets = {}
    facts = bench.summary()["diff"]
    answer = {change: str(facts[change]) for change in ("added", "removed", "changed")}
    bench.peer("diff_duckdb", old, answer, {"diff": run}, [f"{new}/data"])


def resent(text):
    """Return the file, compressed, with one row in 500 changed and another under a new key."""
    lines = text.splitlines()
    lines[::500] = [line + b"1" for line in lines[::500]]
    lines[1::500] = [b"-1" + line for line in lines[1::500]]
    return igzip.compress(b"\n".join(lines) + b"\n", 2)


def kept_logs(bench):
    generated, live, runs = bench.inputs("logs", 30, 1_000_000), bench.folder / "live", []
    bench.further_jobs = OTHERS
    for label, dataset in (("without keep", WEB), ("with keep", WEB | {"keep": "400 days"})):
        shutil.rmtree(live, ignore_errors=True)
        shutil.copytree(generated, live)
        own = {"first": bench.tallyflow(f"{label}, at first", live, dataset, ERRORS)}
        rotate(live / "data")
        own["rotation"] = rerun(bench, f"{label}, after a rotation", live, 0, dataset)
        lines = (live / "hour.log").read_bytes().splitlines(keepends=True)
        (live / "data/access.log").write_bytes(b"".join(lines[:10]))
        rerun(bench, f"{label}, after the first lines", live, 1, dataset)
        (live / "data/access.log").write_bytes(b"".join(lines))
        own["hour"] = rerun(bench, f"{label}, after an hour", live, 1, dataset)
        runs.append((own, bench.table("key", "value")))
    bench.further_jobs = {}
    (plain, table), (kept, same) = runs
    require(table == same, "keep gave another answer")
    for name, run in kept.items():
        show(f"with keep / without: {name}", run, f"{run.seconds / plain[name].seconds:.2f}")
