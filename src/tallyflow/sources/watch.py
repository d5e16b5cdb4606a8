"""Notices an edit, during a run, to a script or list that a job names."""

import os
from collections.abc import Iterable
from pathlib import Path

from tallyflow.errors import CommandError

SYSTEM_FOLDERS = ("/usr/", "/bin/", "/sbin/")  # these may differ from node to node


class Watch:
    def __init__(self, paths: Iterable[str], root: Path) -> None:
        self.root, self.stamps = root, {path: _stamp(root / path) for path in paths}

    def require_unchanged(self) -> None:
        """By the files' times, which also tell of an edit that was undone."""
        for path, stamp in self.stamps.items():
            if _stamp(self.root / path) != stamp:
                raise _changed(path)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _changed(path: str) -> CommandError:
    return CommandError(
        f"{path} changed during the run. Run again. If a command writes it, let it do so "
        "with > or tee."
    )
