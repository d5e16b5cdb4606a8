"""Runs a user's pipeline so that a failure anywhere in it is seen."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from typing import IO

from tallyflow.errors import CommandError, KilledError

CLOSED_PIPE = 128 + signal.SIGPIPE
KILLED = {128 + signal.SIGKILL, -signal.SIGKILL}
# Stands in for grep's status 1: still false to `if` and `||`, but known apart from other 1s.
NO_MATCH = 113
GREPS = ("grep", "egrep", "fgrep", "zgrep", "rg", "/bin/grep", "/usr/bin/grep")
WRITE_ERROR = r"EPIPE|([Ee]rror|Exception).*Broken pipe"
SHOWN_STDERR = 2000


def named_files(command: str) -> list[str]:
    """The files that `command` reads by name: scripts, word lists, programs of the user's own."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    with contextlib.suppress(ValueError):  # bash reports bad quoting in the trial
        words.extend(lexer)
    found, writing = [], False
    for before, word in zip(["", *words], words, strict=False):
        writing = word in ("tee", "touch") or (writing and bool(word.strip("|&;()")))
        if writing or ">" in before or "%(RID)" in word:
            continue  # written, not read
        for name in {word, word.partition("=")[2]}:
            path = os.path.expanduser(os.path.expandvars(name))
            if os.path.isfile(path):
                found.append(path)
            elif (program := shutil.which(path)) and _is_script(program):
                found.append(program)
    return sorted(set(found))


def _is_script(path: str) -> bool:
    if not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(2) == b"#!"


class Pipeline:
    """A running bash pipeline that is fed through `write` and judged by `finish`."""

    def __init__(
        self, role: str, command: str, ok_status: list[int] | None, stdout: int | IO[bytes]
    ) -> None:
        self.role, self.command = role, command
        self.ok = {0, CLOSED_PIPE, *([NO_MATCH] if ok_status is None else ok_status)}
        self.statuses = tempfile.TemporaryFile()  # noqa: SIM115
        self.stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self.listening = True
        note = f'echo "$? ${{PIPESTATUS[*]}}" >&{self.statuses.fileno()}'
        wrappers = [
            f'{grep}() {{ command {grep} "$@" || return $(($? == 1 ? {NO_MATCH} : $?)); }}'
            for grep in (GREPS if ok_status is None else ())
        ]
        prelude = "; ".join([*wrappers, "set -E -o pipefail", f"trap '{note}' ERR"])
        self.process = subprocess.Popen(
            ["bash", "-c", f"{prelude}; {command}\n\n{note}", role],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=self.stderr,
            pass_fds=[self.statuses.fileno()],
            # Pipelines run side by side, one to a core; GNU sort obeys this variable too.
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )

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

    def finish(self) -> None:
        """Wait for the pipeline, and raise if any command in it failed."""
        self.wait()
        with self.statuses, self.stderr:
            self.statuses.seek(0)
            noted = (list(map(int, line.split())) for line in self.statuses)
            pipelines = [statuses for overall, *statuses in noted if overall]
            self.stderr.seek(max(0, self.stderr.seek(0, os.SEEK_END) - SHOWN_STDERR))
            stderr = self.stderr.read().decode(errors="replace").strip()
        # Python, Java and others ignore the SIGPIPE from `head`, and end with an error instead.
        closed = re.search(r"\bhead\b", self.command) and re.search(WRITE_ERROR, stderr)
        for statuses in [*pipelines, [self.process.returncode]]:
            failed = [status for status in statuses if status not in self.ok]
            if failed and not (closed and failed in ([1], [120]) and statuses[-1] in self.ok):
                kind = KilledError if KILLED.intersection(failed) else CommandError
                raise kind(self._complaint(failed[0], stderr))

    def _complaint(self, status: int, stderr: str) -> str:
        cure = "Mend the command, or list the status in ok_status."
        said = f"\n  standard error: {stderr}" if stderr else ""
        return f"{self.role} failed with status {status}. {cure}\n  command: {self.command}{said}"
