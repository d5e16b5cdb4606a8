"""Twelve different questions of one dataset, from an empty cache, beside peers that read the files each time."""

import sys
from pathlib import Path

import yaml
from breadth.questions import COLUMNS, QUESTIONS
from harness import HERE, require, warm
from measure import measure

from suites.breadth import is_same, peer_runs


def twelve_questions(bench):
    folder = bench.inputs("delivery", 100, 1_000_000, "delivery100")
    bench.clear()
    config = {"datasets": {"t": {"files": f"{folder}/data", "columns": list(COLUMNS)}}}
    (bench.work / "tables.yaml").write_text(yaml.safe_dump(config))
    command = [Path(sys.executable).with_name("tallyflow"), "sql", "--config", "tables.yaml"]
    print("| Question | Faster peer | Seconds | MB | Ratio |\n|" + "---|" * 5)
    ours, theirs = [], []
    for name, question in QUESTIONS.items():
        peers = peer_runs(bench, name, question, folder)
        warm(folder / "data")
        warm(bench.work)
        run = measure([*command, question.query], bench.work)
        for engine, peer in peers.items():
            answer = run.output.partition("\n")[2]
            require(is_same(answer, peer.output), f"{name}: {engine} gave another answer")
        ours.append(run.seconds)
        theirs.append(min((peer.seconds for peer in peers.values()), default=float("nan")))
        row(question.title, theirs[-1], run.seconds, f"{run.peak_mb:.0f}")
    row("All twelve", sum(theirs), sum(ours))
    row("From the third on", sum(theirs[2:]), sum(ours[2:]))
    held = sum(path.stat().st_size for path in bench.work.glob(".tallyflow/columns/*/*"))
    inputs = sum(path.stat().st_size for path in (folder / "data").iterdir())
    print(f"| The columns take {held / inputs:.2f} of the inputs' size | | | | |")
    cached, copied = (without_start_up(bench, engine, folder) for engine in ("tallyflow", "duckdb"))
    row("From the third on, without start-up, beside DuckDB on a Parquet copy", copied, cached)


def without_start_up(bench, engine, folder):
    printed = measure(
        [sys.executable, HERE / "warm_questions.py", engine, folder], bench.work
    ).output
    return sum(map(float, printed.split()))


def row(title, peer_seconds, seconds, megabytes=""):
    ratio = seconds / peer_seconds
    print(
        f"| {title} | {peer_seconds:.2f} | {seconds:.2f} | {megabytes} | {ratio:.2f} |", flush=True
    )
