"""Estimates the memory, time and scratch that a heavy step needs, from the trial's forecast."""

import math
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import TallyError
from tallyflow.stages.inventory import Inventory, is_staged
from tallyflow.stages.run import Run
from tallyflow.store.records import read_record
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
    """Holds the memory, the time and the local disk that a cluster job asks for."""

    mem_mb: int
    runtime: int  # minutes
    disk_mb: int


def forecast_path(run: Run, scan_key: str) -> Path:
    return run.workspace.state / "forecasts" / f"{scan_key}.json"


def forecast(run: Run, scan_key: str) -> dict[str, float]:
    return ASSUMED | (read_record(forecast_path(run, scan_key)) or {})


def with_margin(memory_mb: float) -> float:
    return WRAPPERS_MB + 1.25 * memory_mb


def memory_note(run: Run) -> Path:
    """Return the file that holds the `scratch.dir` that a node has found to be in its memory."""
    return run.workspace.state / "scratch_in_memory.json"


def chose_memory_for_scratch(run: Run) -> bool:
    chosen = run.config.scratch.dir
    return bool(chosen) and (
        scratch.is_in_memory(chosen, run.root) or read_record(memory_note(run)) == chosen
    )


def demand(need: Need, attempt: int) -> Demand:
    """Return what to ask for, with margins. Each retry doubles memory and time."""
    memory, seconds, disk = need
    more = 2 ** (attempt - 1)
    return Demand(
        100 * math.ceil(with_margin(memory) / 100) * more,
        math.ceil(START_MINUTES + TIME_MARGIN * seconds / 60) * more,
        math.ceil(disk / MB),
    )


def scan_memory_mb(forecasts: list[dict[str, float]], largest: int, threads: int) -> float:
    # A thread holds a block, its offsets, and up to one batch of each job's partial.
    batches = sum(
        min(400, 8 * figures["partial_bytes_per_byte"] * largest / MB) for figures in forecasts
    )
    return max(figures["peak_mb"] for figures in forecasts) + threads * (60 + batches)


def shard_need(run: Run, inventory: Inventory | None, shard: int, step: str) -> Need:
    if not inventory or shard >= len(inventory.shards) or not inventory.scans:
        return ASSUMED["peak_mb"], 0, 0
    # With nothing unread, only force would make it read.
    files = inventory.unread_files(shard) or [
        inventory.files[number] for number in inventory.shards[shard]
    ]
    sizes = [file.size for file in files] or [0]
    forecasts = [forecast(run, key) for key in inventory.scan_keys]
    budget = run.config.scratch.budget_mb * MB if is_staged(run, inventory.dataset) else 0
    disk = min(sum(sizes), budget)
    # Both steps ask for the scan's memory, since they share one cluster job.
    memory = scan_memory_mb(forecasts, max(sizes), run.threads)
    if step == "stage":
        return memory, disk / SLOW_DISK, disk
    work = sum(figures["seconds_per_byte"] for figures in forecasts) * sum(sizes)
    return memory, work / min(run.threads, len(sizes)) + (sum(sizes) - disk) / SLOW_DISK, disk


def _expected(run: Run, job: str, inventory: Inventory, figure: str) -> float:
    """Return the forecast of a figure that grows with the input, over all of a job's scans."""
    rates = [forecast(run, key)[figure] for key in inventory.scans.get(job, [""])]
    return sum(rates) * sum(file.size for file in inventory.files)


def merge_need(run: Run, job: str, inventories: list[Inventory]) -> Need:
    stored, rows = (
        sum(_expected(run, job, inventory, figure) for inventory in inventories)
        for figure in ("partial_bytes_per_byte", "rows_per_byte")
    )
    return run.kind(job).merge_need(stored, rows, run.threads)


def has_large_merge(run: Run, job: str, inventories: list[Inventory | None]) -> bool:
    """Tell whether a merge is heavy. An inventory is None, or has no bytes, while its files are to be made."""
    try:
        if all(scan.output.stays_small() for scan in run.plan(job).scans):
            return False
    except (TallyError, OSError):  # another rule may be yet to make a file that the job names
        return True
    sizes = (
        _expected(run, job, inventory, "partial_bytes_per_byte") if inventory else math.inf
        for inventory in inventories
    )
    return sum(sizes) > LARGE_MERGE


def are_large_tables(run: Run, jobs: list[str]) -> bool:
    tables = (run.result(j).path / name for j in jobs for name in run.kind(j).readable_results())
    return sum(table.stat().st_size for table in tables if table.exists()) > LARGE_MERGE / 4
