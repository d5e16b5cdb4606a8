"""The memory, time and scratch that a heavy step needs, by the trial's forecast."""

import math
from pathlib import Path
from typing import NamedTuple

from tallyflow.jobs import scan_kind_of
from tallyflow.stages.inventory import Plan, is_staged
from tallyflow.stages.run import Run
from tallyflow.store.files import read_json
from tallyflow.system import scratch

MB = 1_000_000
LARGE_MERGE = 64 * MB
WRAPPERS_MB = 550  # Snakemake's own processes inside a cluster job
START_MINUTES = 5
TIME_MARGIN = 4
SLOW_DISK = 50 * MB  # bytes a second
# Used until the trial has measured the real ones.
ASSUMED = {
    "seconds_per_byte": 5e-8,
    "partial_bytes_per_byte": 1.0,
    "rows_per_byte": 0.1,
    "peak_mb": 300,
}

Need = tuple[float, float, float]  # megabytes of memory, seconds, bytes of scratch


class Demand(NamedTuple):
    mem_mb: int
    runtime: int  # minutes
    disk_mb: int


def forecast_path(run: Run, spec_key: str) -> Path:
    return run.workspace.state / "forecasts" / f"{spec_key}.json"


def forecast(run: Run, spec_key: str) -> dict[str, float]:
    return ASSUMED | (read_json(forecast_path(run, spec_key)) or {})


def with_margin(memory_mb: float) -> float:
    return WRAPPERS_MB + 1.25 * memory_mb


def memory_note(run: Run) -> Path:
    """Holds the `scratch.dir` that a node has found to be in its memory."""
    return run.workspace.state / "scratch_in_memory.json"


def chose_memory_for_scratch(run: Run) -> bool:
    chosen = run.config.scratch.dir
    return bool(chosen) and (
        scratch.is_in_memory(chosen, run.root) or read_json(memory_note(run)) == chosen
    )


def demand(need: Need, attempt: int) -> Demand:
    """With margins. Each retry doubles memory and time."""
    memory, seconds, disk = need
    more = 2 ** (attempt - 1)
    return Demand(
        100 * math.ceil(with_margin(memory) / 100) * more,
        math.ceil(START_MINUTES + TIME_MARGIN * seconds / 60) * more,
        math.ceil(disk / MB),
    )


def scan_memory_mb(forecasts: list[dict[str, float]], largest: int, threads: int) -> float:
    # A thread holds a block, its offsets, and up to one batch of each job's partial.
    batches = sum(min(400, 8 * each["partial_bytes_per_byte"] * largest / MB) for each in forecasts)
    return max(each["peak_mb"] for each in forecasts) + threads * (60 + batches)


def shard_need(run: Run, plan: Plan | None, shard: int, step: str) -> Need:
    if not plan or shard >= len(plan.shards) or not plan.specs:
        return ASSUMED["peak_mb"], 0, 0
    # With nothing unread, only force would make it read.
    files = plan.unread_files(shard) or [plan.files[number] for number in plan.shards[shard]]
    sizes = [file.size for file in files] or [0]
    forecasts = [forecast(run, key) for key in set(plan.specs.values())]
    disk = min(sum(sizes), run.config.scratch.budget_mb * MB) * is_staged(run, plan.dataset)
    # Both steps ask for the scan's memory, since they share one cluster job.
    memory = scan_memory_mb(forecasts, max(sizes), run.threads)
    if step == "stage":
        return memory, disk / SLOW_DISK, disk
    work = sum(each["seconds_per_byte"] for each in forecasts) * sum(sizes)
    return memory, work / min(run.threads, len(sizes)) + (sum(sizes) - disk) / SLOW_DISK, disk


def merge_need(run: Run, job: str, plan: Plan | None) -> Need:
    expected = forecast(run, plan.specs.get(job, "")) if plan else ASSUMED
    total = sum(file.size for file in plan.files) if plan else 0
    stored, rows = expected["partial_bytes_per_byte"] * total, expected["rows_per_byte"] * total
    return run.kind(job).merge_need(stored, rows, run.threads)


def has_large_merge(run: Run, job: str, plan: Plan | None) -> bool:
    """`plan` is None, or has no bytes, while the files are yet to be made."""
    if scan_kind_of(run.config.scan_job(job)).partials_stay_small():
        return False
    if not plan:
        return True
    growth = forecast(run, plan.specs.get(job, ""))["partial_bytes_per_byte"]
    return growth * sum(file.size for file in plan.files) > LARGE_MERGE


def are_large_tables(run: Run, jobs: list[str]) -> bool:
    tables = (run.result(j).path / name for j in jobs for name in run.kind(j).readable_results())
    return sum(table.stat().st_size for table in tables if table.exists()) > LARGE_MERGE / 4
