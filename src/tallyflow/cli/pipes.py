"""Copies standard input and pipes to files, since a run reads its input more than once."""

import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

STANDARD_INPUT = "-"


def is_pipe(name: str) -> bool:
    return name in (STANDARD_INPUT, "/dev/stdin") or Path(name).is_fifo()


def spool(name: str, folder: Path) -> Path:
    """Copy a pipe into `folder`. The copy keeps the pipe's name, which may give its hour."""
    is_stdin = name in (STANDARD_INPUT, "/dev/stdin")
    path = folder / ("stdin" if is_stdin else os.path.basename(name))
    folder.mkdir(parents=True)
    with (
        nullcontext(sys.stdin.buffer) if is_stdin else open(name, "rb") as pipe,
        path.open("wb") as copy,
    ):
        shutil.copyfileobj(pipe, copy, 1 << 20)
    return path
