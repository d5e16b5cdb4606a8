"""What the user reads on the terminal."""

import os
import re
import sys
from contextlib import suppress
from typing import TextIO

# Set by `tallyflow run`, which sends Snakemake's standard error to a log and shows its output.
# It names a file whose presence tells the command that a failure has been explained.
UNDER_CLI = "TALLYFLOW_CLI"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
CLEAR_LINE = "\r\x1b[K"

transcript: list[str] = []


def terminal() -> TextIO:
    return sys.stdout if UNDER_CLI in os.environ else sys.stderr


def printable(text: str) -> str:
    """`text` with the undecodable bytes of a file name spelt as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def say(text: str, logged: bool = True) -> None:
    # Control characters in data must not drive the terminal.
    text = CONTROL.sub(lambda found: repr(found[0])[1:-1], printable(text))
    if logged:
        transcript.append(text)
    stream = terminal()
    stream.write(f"{CLEAR_LINE if stream.isatty() else ''}{text}\n")
    stream.flush()


def complain(text: str) -> None:
    say(f"Error: {text}")
    if UNDER_CLI in os.environ:
        with suppress(OSError):
            open(os.environ[UNDER_CLI], "w").close()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if number < 1000:
            return f"{number:.{0 if unit == 'B' else 1}f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def listed(items: list[str], most: int = 5) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
