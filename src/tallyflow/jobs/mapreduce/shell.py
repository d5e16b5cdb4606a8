"""Runs a user's pipeline so that a failure anywhere in it is seen."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import IO

from tallyflow.errors import CommandError, KilledError, shorten

CLOSED_PIPE = 128 + signal.SIGPIPE
KILLED = {128 + signal.SIGKILL, -signal.SIGKILL}
# Stands in for grep's status 1: still false to `if` and `||`, but known apart from other 1s.
NO_MATCH = 113
GREPS = ("grep", "egrep", "fgrep", "zgrep", "rg", "/bin/grep", "/usr/bin/grep")
WRITE_ERROR = r"EPIPE|([Ee]rror|Exception).*Broken pipe"
SHOWN_STDERR = 2000
NOTED_STDERR = 300
# What grep says when it holds lines back. One that another program starts is not wrapped.
BINARY_MATCH = re.compile(rb"grep: .*: binary file matches")


class Pipeline:
    """Runs a bash pipeline, which is fed through `write` and checked by `finish`."""

    def __init__(
        self,
        role: str,
        command: str,
        ok_status: list[int] | None,
        stdout: int | IO[bytes],
        root: Path,
    ) -> None:
        self.role, self.command = role, command
        self.ok = {0, CLOSED_PIPE, *([NO_MATCH] if ok_status is None else ok_status)}
        self.statuses = tempfile.TemporaryFile()  # noqa: SIM115
        self.stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self.listening = True
        note = f'echo "$? ${{PIPESTATUS[*]}}" >&{self.statuses.fileno()}'
        no_match = NO_MATCH if ok_status is None else 1
        # Without -a, grep prints nothing from the first NUL or badly encoded byte on.
        wrappers = [
            f'{grep}() {{ command {grep} -a "$@" || return $(($? == 1 ? {no_match} : $?)); }}'
            for grep in GREPS
        ]
        # Kills the whole pipeline if its pipe closes unwritten, as it does however we die.
        watched, lifeline = os.pipe()
        self.lifeline = os.fdopen(lifeline, "wb", buffering=0)
        watchdog = f"( (read -r -u {watched} || kill -KILL 0) <&- >&- 2>&- & )"
        prelude = "; ".join([watchdog, *wrappers, "set -E -o pipefail", f"trap '{note}' ERR"])
        self.process = subprocess.Popen(
            ["bash", "-c", f"{prelude}; {command}\n\n{note}", role],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=self.stderr,
            cwd=root,
            process_group=0,
            pass_fds=[self.statuses.fileno(), watched],
            # Pipelines run side by side, one to a core; GNU sort obeys this variable too.
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        os.close(watched)

    def abort(self) -> None:
        self.lifeline.close()

    def write(self, data: bytes | memoryview) -> None:
        assert self.process.stdin
        try:
            if self.listening:
                self.process.stdin.write(data)
        except BrokenPipeError:  # as after `head`
            self.listening = False

    def wait(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait()
        with contextlib.suppress(BrokenPipeError, ValueError), self.lifeline:
            self.lifeline.write(b"\n")

    def finish(self) -> str:
        """Wait for the pipeline, and raise if any command in it failed.

        Return a note of what it wrote to standard error, if anything.
        """
        self.wait()
        with self.statuses, self.stderr:
            self.statuses.seek(0)
            noted = (list(map(int, line.split())) for line in self.statuses)
            pipelines = [statuses for overall, *statuses in noted if overall]
            self.stderr.seek(0)
            held_back = any(
                map(BINARY_MATCH.search, iter(partial(self.stderr.readline, 4096), b""))
            )
            self.stderr.seek(0)
            opening = self.stderr.read(SHOWN_STDERR).decode(errors="replace")
            self.stderr.seek(max(0, self.stderr.seek(0, os.SEEK_END) - SHOWN_STDERR))
            stderr = self.stderr.read().decode(errors="replace").strip()
        # Python, Java and others ignore the SIGPIPE from `head`, and end with an error instead.
        closed = re.search(r"\bhead\b", self.command) and re.search(WRITE_ERROR, stderr)
        for statuses in [*pipelines, [self.process.returncode]]:
            failed = [status for status in statuses if status not in self.ok]
            if failed and not (closed and failed in ([1], [120]) and statuses[-1] in self.ok):
                kind = KilledError if KILLED.intersection(failed) else CommandError
                raise kind(self._failure_message(failed[0], stderr))
        if held_back:
            raise CommandError(
                f"in {self.role}, grep took its input for binary and left lines out. "
                f"Use grep -a.\n  command: {self.command}"
            )
        excerpt = " ".join("".join(c if c.isprintable() else " " for c in opening).split())
        return excerpt and f"{self.role} wrote to standard error: {shorten(excerpt, NOTED_STDERR)}"

    def _failure_message(self, status: int, stderr: str) -> str:
        cure = "Mend the command, or list the status in ok_status."
        excerpt = f"\n  standard error: {stderr}" if stderr else ""
        return (
            f"{self.role} failed with status {status}. {cure}\n  command: {self.command}{excerpt}"
        )
