"""Notices an edit, during a run, to a script or list that a job names."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from tallyflow.errors import CommandError
from tallyflow.wording import listed

SYSTEM_FOLDERS = ("/usr/", "/bin/", "/sbin/")  # these may differ from node to node


class Watch:
    """Remembers the size and times of some files, in order to notice a change."""

    def __init__(self, paths: Iterable[str], root: Path) -> None:
        self.root, self.stamps = root, {path: _stamp(root / path) for path in paths}

    def require_unchanged(self) -> None:
        """Raise if a file has changed. Its times also reveal an edit that was undone."""
        for path, stamp in self.stamps.items():
            if _stamp(self.root / path) != stamp:
                raise CommandError(changed_files([path]))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def changed_files(paths: list[str]) -> str:
    """Return the message for files that changed during the run."""
    return (
        f"{listed(paths)} changed during the run. Run again. If a command writes it, show that by "
        f"starting the command with `: >> {shlex.quote(paths[0])};`."
    )
