#!/usr/bin/env python3
"""Run tallyflow and its peers in turn, check each answer, and print time, memory and ratios.

Inputs are generated into DIR on first use. Run it on an otherwise idle machine.
"""

import argparse
import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import yaml
from measure import measure

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
CORES = len(os.sched_getaffinity(0))
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", str(CORES)]
OBAMA = {"language": "en", "title": {"contains": "Barack_Obama"}}
DELIVERY = {"columns": ["id", "name", "day", "region", "amount", "items"]}
PEOPLE = {"columns": ["first", "last", "phone", "zip"], "derive": {"region": "left(zip, 1)"}}


class Bench:
    def __init__(self, folder, scale, peers, repeat):
        self.folder, self.scale, self.peers, self.repeat = folder.resolve(), scale, peers, repeat
        self.work = self.folder / "work"
        self.result = self.work / "results" / "job"

    def inputs(self, workload, files, rows, name=None):
        folder = self.folder / ((name or workload) + (f"-{self.scale}" if self.scale != 1 else ""))
        if not (folder / "expected.csv").exists():
            size = [
                "--files",
                str(files),
                "--rows",
                str(max(10, int(rows * self.scale) // 10 * 10)),
            ]
            subprocess.run(
                [sys.executable, HERE / "generate.py", workload, folder, *size], check=True
            )
        for path in (folder / "data").iterdir():  # warm the page cache
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass
        return folder

    def tallyflow(self, label, files, dataset, job, fresh=True):
        config = {
            "datasets": {"d": {"files": files, **dataset}},
            "jobs": {"job": {"dataset": "d", **job}},
        }
        command = [*SNAKEMAKE, "--snakefile", ROOT / "Snakefile", "--configfile", "config.yaml"]
        runs = []
        for _ in range(self.repeat if fresh else 1):
            if fresh:
                shutil.rmtree(self.work, ignore_errors=True)
                self.work.mkdir()
                (self.work / "config.yaml").write_text(yaml.safe_dump(config))
            runs.append(
                (
                    measure(command, self.work),
                    json.loads((self.result / "summary.json").read_text()),
                )
            )
        run, self.summary = min(runs, key=lambda pair: pair[0].seconds)
        steps = ", ".join(
            f"{u['rule']} {u['used']['seconds']:.1f} s {u['used']['mem_mb']} MB"
            for u in self.summary["resources"]
        )
        print(
            f"| tallyflow: {label} | {run.seconds:.1f} | {run.peak_mb:.0f} | | {steps} |",
            flush=True,
        )
        return run

    def peer(self, workload, name, folder, ours, answer, target=""):
        """`ours` is tallyflow's time in seconds."""
        if not self.peers:
            return None
        command = [sys.executable, HERE / "peers.py", workload, name, folder]
        runs = [measure(command, self.folder)]
        if runs[0].seconds < 20:
            runs += [measure(command, self.folder) for _ in range(self.repeat - 1)]
        run = min(runs)
        require(pairs(run.output) == answer, f"{name} gave another answer")
        ratio = ours / run.seconds
        verdict = f"target {target}: {'met' if ratio <= target else 'MISSED'}" if target else ""
        print(
            f"| {name} | {run.seconds:.1f} | {run.peak_mb:.0f} | {ratio:.2f} | {verdict} |",
            flush=True,
        )
        return run

    def table(self, key, value, width=None):
        with (self.result / "table.csv").open() as file:
            return {row[key][:width]: row[value] for row in csv.DictReader(file)}


def pairs(text):
    return dict(line.rsplit(",", 1) for line in text.splitlines())


def expected(folder, name="expected.csv"):
    return {key: value for key, value in pairs((folder / name).read_text()).items() if value != "0"}


def require(holds, problem):
    if not holds:
        raise SystemExit(problem)


def traffic(bench):
    folder, dataset = bench.inputs("traffic", 240, 1_000_000), {"format": "wikistats"}
    job = {"kind": "tally", "where": OBAMA, "every": "hour", "sum": ["hits"]}
    bench.tallyflow("24 files", [str(p) for p in sorted(folder.glob("data/*"))[:24]], dataset, job)
    run = bench.tallyflow("240 files", f"{folder}/data", dataset, job)
    answer = expected(folder)
    require(bench.table("time", "hits", 13) == answer, "tallyflow gave another answer")
    bench.peer("traffic", "floor", folder, bench.summary["timings"]["scan"], {}, 1.25)
    for name, target in (("igzip", 1.15), ("ripgrep", 0.5), ("duckdb", 0.5), ("dask", 0.25)):
        bench.peer("traffic", name, folder, run.seconds, answer, target)


def traffic_all(bench):
    folder = bench.inputs("traffic", 240, 1_000_000)
    job = {"kind": "tally", "every": "hour", "sum": ["hits"]}
    run = bench.tallyflow("no where", f"{folder}/data", {"format": "wikistats"}, job)
    bench.peer("traffic", "duckdb_all", folder, run.seconds, bench.table("time", "hits", 13))


def reruns(bench):
    folder, job = (
        bench.inputs("small", max(10, int(20_000 * bench.scale)), 10),
        {"kind": "tally", "by": ["region"]},
    )
    files = [f"{folder}/data/*.csv", "*.csv"]
    bench.tallyflow("first run", files[:1], {}, job)
    require(bench.table("region", "rows") == expected(folder), "tallyflow gave another answer")
    (bench.work / "empty.smk").write_text('rule all:\n    output: "empty.smk"\n')
    config = yaml.safe_load((bench.work / "config.yaml").read_text())
    empty = min(measure([*SNAKEMAKE, "-s", "empty.smk"], bench.work) for _ in range(3)).seconds
    idle = min(bench.tallyflow("nothing new", None, {}, job, fresh=False) for _ in range(3)).seconds
    config["datasets"]["d"]["files"] = files
    (bench.work / "config.yaml").write_text(yaml.safe_dump(config))
    added = []
    for number in range(3):
        (bench.work / f"new{number}.csv").write_text(f"id,region\n{number},new\n")
        added.append(bench.tallyflow("one new file", None, {}, job, fresh=False).seconds)
        require(bench.summary["files"]["read"] == 1, "more than the new file was read")
    ratios = f"nothing new {idle / empty:.2f} (target 2), one new file {min(added) / empty:.2f} (target 5)"
    print(f"| empty Snakemake | {empty:.1f} | | | {ratios} |")


def delivery(bench):
    folder, job = bench.inputs("delivery", 500, 1_000_000), {"kind": "tally", "by": ["region"]}
    run = bench.tallyflow("count", f"{folder}/data", DELIVERY, job)
    require(bench.table("region", "rows") == expected(folder), "tallyflow gave another answer")
    os.utime(folder / "data" / "datafile0007.csv.gz")
    bench.tallyflow("one changed file", None, {}, job, fresh=False)
    require(bench.summary["files"]["read"] == 1, "more than the changed file was read")
    for name, target in (("polars", 1.25), ("duckdb", 0.5), ("awk", 0.4)):
        bench.peer("delivery", name, folder, run.seconds, expected(folder), target)


def delivery_forms(bench):
    job = {"kind": "tally", "by": ["region"]}
    folder = bench.inputs("delivery", 50, 1_000_000, "delivery50")
    run = bench.tallyflow("sum, 50 files", f"{folder}/data", DELIVERY, job | {"sum": ["amount"]})
    answer = expected(folder, "amounts.csv")
    require(bench.table("region", "amount") == answer, "tallyflow gave another sum")
    bench.peer("delivery", "duckdb_sum", folder, run.seconds, answer)
    folder = bench.inputs("quoted", 50, 1_000_000)
    run = bench.tallyflow("all quoted, 50 files", f"{folder}/data", DELIVERY, job)
    require(bench.table("region", "rows") == expected(folder), "tallyflow gave another answer")
    for name in ("polars", "duckdb"):
        bench.peer("delivery", name, folder, run.seconds, expected(folder))


def keys(bench):
    folder, job = bench.inputs("keys", 10, 1_000_000), {"kind": "tally", "by": ["k"], "sum": ["a"]}
    run = bench.tallyflow("10M keys", f"{folder}/data", {"columns": ["k", "a"]}, job)
    totals = duckdb.read_parquet(str(bench.result / "table.parquet")).aggregate(
        "count(distinct k), sum(a)"
    )
    found = dict(zip(("keys", "amount"), map(str, totals.fetchall()[0]), strict=True))
    require(found == expected(folder), "tallyflow gave another answer")
    bench.peer("keys", "duckdb", folder, run.seconds, found)


def collide(bench, folder, engine):
    job = {"kind": "collisions", "same": ["first", "last"], "by": ["region"], "engine": engine}
    run = bench.tallyflow(f"{engine}, {folder.name}", f"{folder}/data", PEOPLE, job)
    require(bench.table("region", "people") == expected(folder), "tallyflow gave another answer")
    (asked,) = (u["asked"]["mem_mb"] for u in bench.summary["resources"] if u["rule"] == "collide")
    print(f"| collide's mem_mb | | {asked} | | |")
    return run.seconds


def people(bench):
    folder = bench.inputs("people", 1, 40_000_000)
    seconds = collide(bench, folder, "local")
    for name in ("duckdb", "polars"):
        bench.peer("people", name, folder, seconds, expected(folder), 1.75)
    bench.peer("people", "spark", folder, collide(bench, folder, "spark"), expected(folder), 0.4)


def people_skewed(bench):
    """Half of all rows hold one name."""
    folder = bench.inputs("people", 1, 40_000_000)
    name = "case when right(phone, 1) < '5' then 'Eva' else concat(first, ' ', last) end"
    for engine in ("local", "spark"):
        job = {"kind": "collisions", "same": ["name"], "engine": engine}
        bench.tallyflow(engine, f"{folder}/data", PEOPLE | {"derive": {"name": name}}, job)
        groups = duckdb.read_parquet(str(bench.result / "groups.parquet"))
        ((largest,),) = groups.aggregate("max(size)").fetchall()
        require(0.49 < largest / bench.summary["rows"]["read"] < 0.51, "the largest group is wrong")


def people_tenfold(bench):
    folder = bench.inputs("people", 1, 400_000_000, "people10")
    for engine in ("local", "spark"):
        collide(bench, folder, engine)


def words(bench):
    folder = bench.inputs("words", 100, 133_000)
    job = {"kind": "mapreduce", "map": "tr '[:blank:]' '\\n'", "reduce": "uniq -c", "partitions": 2}
    run = bench.tallyflow("word count", f"{folder}/data", {"format": "lines"}, job)
    lines = (
        line.split()
        for path in bench.result.glob("out/*")
        for line in path.read_text().splitlines()
    )
    require({word: n for n, word in lines} == expected(folder), "tallyflow gave another answer")
    bench.peer("words", "pipe", folder, run.seconds, expected(folder), 0.5)
    job = {"kind": "mapreduce", "map": "cat", "reduce": "cksum | tr ' ' ,"}
    run = bench.tallyflow("all lines different", f"{folder}/data", {"format": "lines"}, job)
    bench.peer("words", "sort", folder, run.seconds, pairs((bench.result / "out/0").read_text()))


def askers(bench):
    """The example's four queries for users who asked but never answered, on two databases."""
    jobs = yaml.safe_load((ROOT / "config/examples/askers.yaml").read_text())["jobs"]
    duck, lite = duckdb.connect(), sqlite3.connect(":memory:")
    for table, rows in (("users", 1_000_000), ("questions", 1_500_000), ("answers", 2_500_000)):
        users, count = int(1_000_000 * bench.scale), int(rows * bench.scale)
        owner = f"case when i % 50 > 0 then (hash(i, '{table}') % {users})::varchar end"
        duck.execute(
            f"create table {table} as select i::varchar id, {owner} owner from range({count}) t(i)"
        )
        lite.execute(f"create table {table} (id text, owner text)")
        lite.executemany(f"insert into {table} values (?, ?)", duck.sql(f"from {table}").fetchall())
    answers = []
    for name, job in jobs.items():
        for engine, database in (
            (("DuckDB", duck), ("SQLite", lite)) if job["kind"] == "sql" else ()
        ):
            started = time.monotonic()
            answers.append(database.execute(job["query"]).fetchall())
            print(f"| {name} on {engine} | {time.monotonic() - started:.2f} | | | |", flush=True)
    require(answers[0] and all(answer == answers[0] for answer in answers), "the queries disagree")


SUITES = [
    traffic,
    traffic_all,
    reruns,
    delivery,
    delivery_forms,
    keys,
    people,
    people_skewed,
    people_tenfold,
    words,
    askers,
]


def main():
    suites = {suite.__name__: suite for suite in SUITES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="for inputs and work; all suites need 40 GB")
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(suites)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    parser.add_argument(
        "--repeat", type=int, default=1, help="report the best of this many short runs"
    )
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    args.dir.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.dir, args.scale, not args.no_peers, args.repeat)
    for name in args.suites or suites:
        print(
            f"\n{name}, {CORES} cores\n\n| Run | Seconds | Peak MB | tallyflow / peer | |\n|---|---|---|---|---|"
        )
        suites[name](bench)


if __name__ == "__main__":
    main()
