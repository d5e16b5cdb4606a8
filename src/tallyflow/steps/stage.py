"""Copies a shard's files to node-local disk, as far as the budget and the free space allow."""

import errno
import shutil
from pathlib import Path

from tallyflow import state
from tallyflow.cluster import scratch
from tallyflow.errors import TallyError
from tallyflow.messages import counted, say, size
from tallyflow.steps.step import Step

USABLE_SHARE = 0.8  # of the free space; others use this disk too


def stage(step: Step) -> None:
    plan, dataset = step.plan, step.plan.shards[step.name].dataset
    files = [file for file, _ in plan.work(step.name)]
    try:
        # On a cluster the folder ends with the SLURM job, elsewhere with Snakemake.
        folder = scratch.open_folder(plan.config.scratch.dir, 0 if plan.on_cluster else plan.pid)
    except TallyError as error:
        say(f"{dataset}: reading in place, since {error}")
        return
    state.write_json(plan.marker("staged", step.name), str(folder))
    free, budget = shutil.disk_usage(folder).free, plan.config.scratch.budget_mb * 10**6
    room, left_out, copied = min(budget, USABLE_SHARE * free), 0, 0
    for file in files:
        if file.size > room - copied:
            left_out += 1
            continue
        try:
            _copy(file.path, folder / file.id)
            copied += file.size
        except OSError as error:  # the scan reads it in place, and reports it if it is unreadable
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                left_out, room = left_out + 1, 0
    say(f"{dataset}: staged {size(copied)} in {folder}.")
    if left_out:
        say(
            f"{dataset}: reading {counted(left_out, 'file')} in place, since scratch space is short "
            f"({size(free)} free; scratch.budget_mb allows {size(budget)})."
        )


def _copy(source: str, target: Path) -> None:
    draft = target.with_suffix(".tmp")
    try:
        shutil.copyfile(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
