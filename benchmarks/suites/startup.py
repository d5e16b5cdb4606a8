"""Fixed costs, beside an empty Snakemake run."""

import sys
import tempfile
from pathlib import Path

from harness import SNAKEMAKE, WORKFLOW, expected, pairs, ratios, require, show
from measure import measure

from suites.deliveries import COUNT

TALLYFLOW = Path(sys.executable).with_name("tallyflow")
TRIES = 3
THREE_ROWS = {"EMEA": "1", "NA": "2"}


def three_rows(bench):
    folder = bench.folder / "three_rows"
    (folder / "data").mkdir(parents=True, exist_ok=True)
    (folder / "data/rows.csv").write_text("id,region\n1,NA\n2,EMEA\n3,NA\n")
    return folder


def small_files(bench, files=20_000, name=None):
    return bench.inputs("small", bench.scaled(files), 10, name)


def startup(bench):
    bench.clear()
    (bench.work / "empty.smk").write_text('rule all:\n    output: "empty.smk"\n')
    empty = min(measure([*SNAKEMAKE, "-s", "empty.smk"], bench.work) for _ in range(TRIES))
    ours = small_runs(bench)
    merge_memory(bench)
    ours |= reruns(bench)
    show("empty Snakemake", empty, ratios(ours, empty))


def small_runs(bench):
    folder, counts = three_rows(bench), []
    for _ in range(TRIES):
        bench.clear()
        command = [TALLYFLOW, "count", "--by", "region", folder / "data/rows.csv"]
        counts.append(measure(command, bench.work))
        require(pairs(counts[-1].output) == {"region": "rows", **THREE_ROWS}, "count is wrong")
    show("tallyflow: count", min(counts))
    second = bench.second_run(folder, {}, COUNT)
    bench.check("region", "rows", THREE_ROWS)
    show("tallyflow: second run()", second)
    whole = bench.tallyflow("small run with a plot", folder, {}, COUNT)
    bench.check("region", "rows", THREE_ROWS)
    require((bench.result / "plot.png").exists(), "no plot was drawn")
    return {"count": min(counts), "second run()": second, "small run with a plot": whole}


def merge_memory(bench):
    """Ten times the files, each with as many rejects as are kept."""
    for files in (200, 2_000):
        folder = bench.inputs("rejects", bench.scaled(files), 1_000, f"rejects{files}")
        label = f"{bench.scaled(files):,} files of {bench.scaled(1_000):,} rejects"
        bench.tallyflow(label, folder, {"max_rejects": "unlimited"}, COUNT)
        bench.check("region", "rows", expected(folder))
        rejects = bench.scaled(files) * bench.scaled(1_000)
        require(bench.summary()["rows"]["rejected"] == rejects, "rejects were miscounted")


def reruns(bench):
    for files, name in ((2_000, "small_tenth"), (20_000, None)):
        folder = small_files(bench, files, name)
        bench.tallyflow(f"{bench.scaled(files):,} files", folder, {}, COUNT)
        bench.check("region", "rows", expected(folder))
    idle = min(measure(WORKFLOW, bench.work) for _ in range(TRIES))
    bench.check("region", "rows", expected(folder))
    show("tallyflow: nothing new", idle)
    bench.configure([f"{folder}/data", "*.csv"], {}, COUNT)
    added = []
    for number in range(1, TRIES + 1):
        (bench.work / f"new{number}.csv").write_text(f"id,region\n{number},new\n")
        added.append(measure(WORKFLOW, bench.work))
        bench.check("region", "rows", expected(folder) | {"new": str(number)})
        require(bench.summary()["files"]["read"] == 1, "more than the new file was read")
    show("tallyflow: one new file", min(added), bench.steps())
    return {"nothing new": idle, "one new file": min(added)}


def first_run(bench):
    """The same small run, without and with the compiled kernels in the cache."""
    folder, runs = three_rows(bench), []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            bench.clear()
            bench.configure(f"{folder}/data", {}, COUNT)
            runs.append(measure(WORKFLOW, bench.work, {"NUMBA_CACHE_DIR": cache}))
            bench.check("region", "rows", THREE_ROWS)
    first, later = runs
    show("tallyflow: first run", first, f"{first.seconds - later.seconds:.1f} s longer")
    show("tallyflow: later run", later)
