"""Notices an edit, during a run, to a script or list that a job names."""

import os
from collections.abc import Mapping

from tallyflow import state
from tallyflow.errors import CommandError

SYSTEM_FOLDERS = ("/usr/", "/bin/", "/sbin/")  # these may differ from node to node


class Watch:
    def __init__(self, planned: Mapping[str, str]) -> None:
        """`planned` has the content digest of each file, as the run's plan saw it."""
        self.stamps = {p: _stamp(p) for p in planned if not p.startswith(SYSTEM_FOLDERS)}
        for path, stamp in self.stamps.items():
            if stamp is None or state.content_digest(path) != planned[path]:
                raise _changed(path)

    def require_unchanged(self) -> None:
        """By the files' times, which also tell of an edit that was undone."""
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise _changed(path)


def _stamp(path: str) -> tuple[int, int, int] | None:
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
