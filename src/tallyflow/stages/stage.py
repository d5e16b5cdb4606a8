"""Copies a shard's unread files to node-local disk, as far as budget and free space allow."""

import errno
import shutil
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import ExactReader
from tallyflow.stages import sizing
from tallyflow.stages.inventory import Inventory, unfinished_files
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.records import write_record
from tallyflow.system import scratch
from tallyflow.wording import counted, size

USABLE_SHARE = 0.8  # of the free space; others use this disk too


def stage(run: Run, inventory: Inventory, shard: int) -> Path | None:
    """Copy a shard's files to scratch, each under its id, and return that folder. Objects stay on S3."""
    files = [file for file in unfinished_files(run, inventory, shard) if not file.is_object]
    say = run.console.say
    if not files:
        return None
    chosen, budget = run.config.scratch.dir, run.config.scratch.budget_mb * 10**6
    in_memory = scratch.is_in_memory(chosen, run.root)
    if in_memory and not chosen:
        say(
            f"{inventory.dataset}: reading in place, since {scratch.base_folder(None, run.root)} is a "
            "tmpfs, whose files would take the job's memory. scratch.dir can name a disk."
        )
        return None
    try:
        # On a cluster the folder ends with the SLURM job, elsewhere with the run.
        owner = 0 if run.on_cluster else run.owner
        folder = scratch.open_folder(chosen, run.root, owner)
    except TallyError as error:
        say(f"{inventory.dataset}: reading in place, since {error}")
        return None
    free = shutil.disk_usage(folder).free
    room, left_out, copied = min(budget, USABLE_SHARE * free), 0, 0
    if in_memory:
        write_record(sizing.memory_note(run), chosen)  # the login node's may be a disk
        spare_mb = run.mem_mb - sizing.with_margin(
            sizing.shard_need(run, inventory, shard, "scan")[0]
        )
        free = min(free, max(0, int(spare_mb * sizing.MB)))
        room = min(room, free)
    try:
        for file in files:
            if (needed := _bytes_to_copy(file, folder)) > room - copied:
                left_out += 1
                continue
            try:
                _stage(file, run.root, folder)
                copied += needed
            except (OSError, EOFError) as error:  # the scan reads it in place, and reports it
                if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                    left_out, room = left_out + 1, 0
    except BaseException:
        scratch.release_if_here(folder)
        raise
    say(f"{inventory.dataset}: staged {size(copied)} in {folder}.")
    if left_out:
        say(
            f"{inventory.dataset}: reading {counted(left_out, 'file')} in place, since scratch space is "
            f"short ({size(free)} free; scratch.budget_mb allows {size(budget)})."
        )
    return folder


def _archive_copy(file: InputFile, folder: Path) -> Path:
    return folder / f"{digest(file.stored)}.archive"


def _bytes_to_copy(file: InputFile, folder: Path) -> int:
    if file.member and file.stream:
        return 0 if _archive_copy(file, folder).exists() else file.member.archive_size
    return file.size


def _stage(file: InputFile, root: Path, folder: Path) -> None:
    """Copy a file. A member stays packed: its name links to a copy of its part of the archive."""
    if not (member := file.member):
        _copy(root / file.stored, folder / file.id)
        return
    copy = _archive_copy(file, folder)
    if not file.stream:
        _copy_range(root / file.stored, copy, member.start, member.end)
    elif not copy.exists():
        _copy(root / file.stored, copy)
    (folder / file.id).symlink_to(copy.name)


def _copy_range(source: Path, target: Path, start: int, end: int) -> None:
    """Copy a range of bytes to the same place in `target`, whose other parts take no space."""
    target.touch()
    with source.open("rb") as whole, target.open("r+b") as sparse:
        whole.seek(sparse.seek(start))
        shutil.copyfileobj(ExactReader(whole.readinto, end - start), sparse, 1 << 20)


def _copy(source: Path, target: Path) -> None:
    draft = target.with_suffix(".tmp")
    try:
        shutil.copyfile(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
