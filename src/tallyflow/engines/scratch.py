"""Private folders on node-local disk, each in the care of a janitor."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tallyflow.engines import janitor, slurm
from tallyflow.errors import TallyError


def base_folder(setting: str | None, root: Path) -> str:
    return janitor.base_folder(setting or "", str(root))


def open_folder(setting: str | None, root: Path, owner: int, node: str = "") -> Path:
    """A new folder that lasts until it is released, `owner` dies or the SLURM job ends."""
    command = [sys.executable, "-I", "-S", janitor.__file__, setting or "", str(owner)]
    if slurm.job_id():
        command = [*slurm.step_command(node or slurm.this_node(), "tallyflow-janitor"), *command]
    process = subprocess.Popen(
        command,
        cwd=root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=slurm.step_environment(),
        start_new_session=True,  # out of reach of whatever kills this process group
    )
    assert process.stdout
    said = []
    for line in map(os.fsdecode, process.stdout):
        if line.startswith("ready "):
            return Path(line.removeprefix("ready ").rstrip("\n"))
        said.append(line.strip())
    raise TallyError(
        f"no scratch folder could be made ({' '.join(said)}). Set scratch.dir or TMPDIR."
    )


def release_if_here(folder: str | Path | None) -> None:
    """Remove `folder` if it is on this host; its janitor then ends."""
    if folder and janitor.made_here(str(folder)):
        janitor.remove(str(folder))


@contextmanager
def private_folder(setting: str | None, root: Path) -> Iterator[Path]:
    folder = open_folder(setting, root, os.getpid())
    try:
        yield folder
    finally:
        release_if_here(folder)
