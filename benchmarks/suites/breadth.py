"""First questions of many shapes, through each interface, beside the faster of DuckDB and Polars."""

import csv
import json
import math
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import yaml
from breadth.shapes import SHAPES
from harness import HERE, WORKFLOW, require, warm
from measure import measure

FROM_PYTHON = """
import csv, json, sys, tallyflow
table = tallyflow.sql(sys.argv[1], **json.loads(sys.argv[2])).arrow
csv.writer(sys.stdout).writerows([table.column_names, *zip(*table.to_pydict().values())])
"""
SHORT_SECONDS, SHORT_REPEATS = 4, 5  # a short run is noisy, and cheap to repeat
ROUNDING = 1e-5  # Polars rounds each product of decimals


def breadth(bench):
    print("| Shape | DuckDB | Polars | Interface | Seconds | MB | Ratio |\n|" + "---|" * 7)
    ratios = {}
    for name in bench.shapes or SHAPES:
        shape, folder = SHAPES[name], inputs(bench, SHAPES[name])
        peers = peer_runs(bench, name, shape, folder)
        times = (f"{peers[e].seconds:.2f}" if e in peers else "" for e in ("duckdb", "polars"))
        lead = f"| {shape.title} | {' | '.join(times)} |"
        for interface in (key for key in INTERFACES if key not in bench.skipped):
            run, answer = our_run(bench, shape, folder, INTERFACES[interface])
            for engine, peer in peers.items():
                require(is_same(answer, peer.output), f"{name}: {engine} gave another answer")
            ratio = run.seconds / min((peer.seconds for peer in peers.values()), default=math.nan)
            ratios.setdefault(interface, []).append(ratio)
            print(f"{lead} {interface} | {run.seconds:.2f} | {run.peak_mb:.0f} | {ratio:.2f} |")
            sys.stdout.flush()
            lead = "| | | |"
    for interface, own in ratios.items() if bench.peers else ():
        print(f"| Geometric mean | | | {interface} | | | {geometric_mean(own):.2f} |")


def inputs(bench, shape):
    """Return the folder that holds the shape's tables, which are drawn on first use."""
    folder = bench.folder / f"breadth-{bench.scale}-{bench.seed}"
    for table in shape.tables.values():
        if not (done := folder / f"{table.folder}.done").exists():
            arguments = [folder, table.folder, str(bench.scale), str(bench.seed)]
            subprocess.run(
                [sys.executable, "-m", "breadth.inputs", *arguments], cwd=HERE, check=True
            )
            os.sync()  # or writing it out would slow the first engine
            done.touch()
    return folder


def best_of(bench, shape, folder, run_once):
    runs = []
    while len(runs) < bench.repeat or (
        len(runs) < SHORT_REPEATS and runs[0].seconds < SHORT_SECONDS and bench.scale == 1
    ):
        for table in shape.tables.values():
            warm(folder / table.folder)
        runs.append(run_once())
    return min(runs)


def peer_runs(bench, name, shape, folder):
    runs = {}
    # DuckDB reads workbooks only through an extension that it would have to download.
    has_workbooks = any(table.format == "excel" for table in shape.tables.values())
    for engine in ["polars"] if has_workbooks else ["duckdb", "polars"]:
        if bench.peers and engine not in bench.skipped:
            command = [sys.executable, "-m", "breadth.peers", engine, name, folder]
            runs[engine] = best_of(bench, shape, folder, lambda c=command: measure(c, HERE))
    return runs


def our_run(bench, shape, folder, interface):
    """Return the best run from an empty folder, and its answer as CSV without the header."""
    paths = {name: str(folder / table.folder) for name, table in shape.tables.items()}

    def run_once():
        bench.clear()
        if shape.is_repeated:
            interface(bench, shape, paths)
        return interface(bench, shape, paths)

    run = best_of(bench, shape, folder, run_once)
    return run, run.output.partition("\n")[2]


def by_command(bench, shape, paths):
    query = shape.query
    for name, path in paths.items():
        layout = shape.tables[name].layout
        table = f"read('{path}', layout={layout})" if layout else f"'{path}'"
        query = re.sub(rf"\b(from|join) {name}\b", rf"\1 {table} {name}", query)
    return measure([Path(sys.executable).with_name("tallyflow"), "sql", query], bench.work)


def dataset(path, table):
    return {"files": path, "layout": table.layout} if table.layout else {"files": path}


def by_python(bench, shape, paths):
    tables = {name: dataset(paths[name], table) for name, table in shape.tables.items()}
    return measure([sys.executable, "-c", FROM_PYTHON, shape.query, json.dumps(tables)], bench.work)


def by_snakemake(bench, shape, paths):
    datasets = {
        name: dataset(paths[name], table) | {"format": table.format}
        for name, table in shape.tables.items()
    }
    config = {"datasets": datasets, "jobs": {"job": {"kind": "sql", "query": shape.query}}}
    if not (path := bench.work / "config.yaml").exists():
        path.write_text(yaml.safe_dump(config))
    run = measure(WORKFLOW, bench.work)
    return run._replace(output=(bench.result / "table.csv").read_text())


INTERFACES = {"command": by_command, "python": by_python, "snakemake": by_snakemake}


def is_same(ours, theirs):
    """Tell whether two answers have the same rows, in any order, within the peers' rounding."""
    rows, others = (
        sorted(list(map(comparable, row)) for row in csv.reader(text.splitlines()))
        for text in (ours, theirs)
    )
    cells = (pair for both in zip(rows, others, strict=False) for pair in zip(*both, strict=True))
    return len(rows) == len(others) and all(
        text == other_text and math.isclose(number, other, rel_tol=ROUNDING, abs_tol=1e-3)
        for (text, number), (other_text, other) in cells
    )


def comparable(cell):
    with suppress(ValueError):
        return "", float(cell)
    return re.sub(r"(?<=\d)T(?=\d)", " ", cell), 0
