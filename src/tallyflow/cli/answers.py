"""Keeps what `tallyflow sql` has printed, for as long as no file or folder that it has looked at changes.

It imports no library, since loading those is most of what a repeated question would cost.
"""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tallyflow.store.files import SETTLING_NS, digest
from tallyflow.store.records import read_record, write_record

ANSWERS = Path(".tallyflow", "answers")
MOST_ANSWERS = 20
MOST_BYTES = 1 << 20

Stamps = dict[str, list[int] | None]  # by path


def stamps_of(paths: Iterable[str]) -> Stamps:
    """Return for each path what changes whenever its content or its entries do; None if it is absent."""
    stamps: Stamps = {}
    for path in paths:
        stamps[path] = None
        with suppress(OSError):
            status = os.stat(path)
            stamps[path] = [status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino]
    return stamps


def are_settled(stamps: Stamps) -> bool:
    return all(max(stamp[:2]) < time.time_ns() - SETTLING_NS for stamp in stamps.values() if stamp)


def _path(arguments: list[str]) -> Path:
    # Installing a library changes the folder that holds it.
    libraries = stamps_of(path for path in sys.path if path.endswith("-packages"))
    setting = os.getcwd(), os.path.expanduser("~"), sys.stdout.isatty(), libraries
    return ANSWERS / digest(arguments, setting)


def keep_answer(arguments: list[str], stamps: Stamps, message: str, table: str) -> None:
    """Keep the answer, unless what had the `stamps` before the run has changed since."""
    with suppress(OSError):
        if stamps_of(stamps) == stamps:
            write_record(_path(arguments), [stamps, message, table])
            for path in sorted(ANSWERS.iterdir(), key=os.path.getmtime)[:-MOST_ANSWERS]:
                path.unlink()


def print_known_answer(arguments: list[str]) -> bool:
    """Print the answer to a command if it is kept and still holds, and tell whether it was."""
    try:
        is_query = arguments[:1] == ["sql"] and sys.stdout and sys.stderr and ANSWERS.is_dir()
        known = is_query and read_record(_path(arguments))
    except OSError:  # the run will name it
        return False
    if not known or stamps_of(known[0]) != known[0]:
        return False
    _, message, table = known
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    print(message, file=sys.stderr)
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(table.encode(encoding, "backslashreplace"))
    except BrokenPipeError:  # as under `| head`
        pass
    except OSError as error:
        sys.exit(f"The table cannot be printed: {error.strerror}.")
    return True
