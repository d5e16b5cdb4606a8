"""Copies standard input and pipes to files, since a run reads its input more than once."""

import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

STANDARD_INPUT = "-"


class PipeCopies:
    """Knows the pipe behind each copy, since a run names a file by its path."""

    def __init__(self) -> None:
        self.pipes: dict[str, str] = {}

    def add(self, name: str, folder: Path) -> str:
        """Copy a pipe into `folder`, and return the copy's path."""
        shown = "standard input" if name == STANDARD_INPUT else name
        known = (path for path, pipe in self.pipes.items() if pipe == shown)  # it can be read once
        path = next(known, None) or str(spool(name, folder))
        self.pipes[path] = shown
        return path

    def named_as_pipes(self, text: str) -> str:
        """Return `text` with each copy called by its pipe's name.

        A copy's path has a random folder in it, so it is never the user's own text.
        """
        for path, pipe in self.pipes.items():
            text = text.replace(os.path.abspath(path), pipe).replace(path, pipe)
        return text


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
