"""The memory, time and scratch that a heavy step asks for."""

import math
from typing import NamedTuple

from tallyflow import state
from tallyflow.kinds.collisions import BUCKETS
from tallyflow.planning.plan import Plan

MB = 1_000_000
WRAPPERS_MB = 400  # Snakemake's own processes inside a cluster job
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


class Demand(NamedTuple):
    mem_mb: int
    runtime: int  # minutes
    disk_mb: int


def forecast(job: str) -> dict[str, float]:
    return ASSUMED | (state.read_json(state.forecast_path(job)) or {})


def collision_tasks(rows: float) -> int:
    """Few enough that each reads a long run of every part, and enough to bound their memory."""
    return min(BUCKETS, max(math.ceil(min(rows / 1e6, 64)), math.ceil(rows / 6.5e6), 1))


def scan_memory_mb(forecasts: list[dict[str, float]], largest: int, threads: int) -> float:
    # A thread holds a block, its offsets, and up to one batch of each job's partial.
    batches = sum(min(400, 8 * each["partial_bytes_per_byte"] * largest / MB) for each in forecasts)
    return max(each["peak_mb"] for each in forecasts) + threads * (60 + batches)


def demand(plan: Plan, step: str, name: str, attempt: int) -> Demand:
    """What `step` needs for the shard or job `name`. Each retry doubles memory and time."""
    if step in ("stage", "scan"):
        memory, seconds, disk = _shard(plan, step, name)
    else:
        memory, seconds, disk = _merge(plan, step, name)
    more = 2 ** (attempt - 1)
    return Demand(
        100 * math.ceil((WRAPPERS_MB + 1.25 * memory) / 100) * more,
        math.ceil(START_MINUTES + TIME_MARGIN * seconds / 60) * more,
        math.ceil(disk / MB),
    )


def _shard(plan: Plan, step: str, name: str) -> tuple[float, float, float]:
    shard = plan.shards[name]
    forecasts = [forecast(job) for job in shard.jobs]
    disk = min(shard.bytes, plan.config.scratch.budget_mb * MB) if shard.staged else 0
    # Both steps ask for the scan's memory, since they share one cluster job.
    memory = scan_memory_mb(forecasts, shard.largest, plan.threads)
    if step == "stage":
        return memory, disk / SLOW_DISK, disk
    work = sum(each["seconds_per_byte"] for each in forecasts) * shard.bytes
    return memory, work / min(plan.threads, shard.files) + (shard.bytes - disk) / SLOW_DISK, disk


def _merge(plan: Plan, step: str, name: str) -> tuple[float, float, float]:
    job, expected = plan.jobs[name], forecast(name)
    if job.dataset is None:
        return 4000 if job.large else 1000, 900, 0
    total = sum(file.size for file in plan.files(job.dataset))
    stored, rows = expected["partial_bytes_per_byte"] * total, expected["rows_per_byte"] * total
    if step == "collide":
        row_bytes = 150 + 6 * stored / max(rows, 1)
        task_mb = rows / collision_tasks(rows) * row_bytes / MB
        return 1200 + plan.threads * (250 + task_mb), 60 + rows / 1e6, 0
    sorting_mb = min(6 * stored / MB, 250 * plan.threads)
    seconds = stored / (5 * MB) + (rows / 1e6 + expected["seconds_per_byte"] * total) * (
        step == "reduce"
    )
    return 500 + 100 * plan.threads + sorting_mb, seconds, 4 * stored if sorting_mb > 200 else 0
