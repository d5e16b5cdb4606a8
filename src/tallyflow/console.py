"""Sends messages to the user's terminal, and to a transcript for the log."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TextIO, cast

from tallyflow.wording import CONTROL, printable

CLEAR_LINE = "\r\x1b[K"
# The second class breaks a line, or reverses the text after it.
DRIVES_TERMINAL = re.compile(rf"{CONTROL.pattern}|[\u2028-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """Return `text` with whatever could drive a terminal spelt as an escape."""
    return DRIVES_TERMINAL.sub(lambda match: repr(match[0])[1:-1], printable(text))


@dataclass
class Console:
    """Prints messages on a terminal, if it has one, and keeps those for the log."""

    terminal: TextIO | None = None
    transcript: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        self.transcript.append(printable(text))
        self.show(text)

    def show(self, text: str) -> None:
        """Print text on the terminal but not in the log, as rows of a private input must be."""
        if not self.terminal:
            return
        encoding = self.terminal.encoding or "utf-8"
        text = escaped(text).encode(encoding, "backslashreplace").decode(encoding)
        self.terminal.write(f"{CLEAR_LINE if self.terminal.isatty() else ''}{text}\n")
        self.terminal.flush()

    def complain(self, text: str) -> None:
        self.show(f"Error: {text}")


class Reworded:
    """Stands for a text stream, and passes all that is written through `reword` first."""

    def __init__(self, stream: TextIO, reword: Callable[[str], str]) -> None:
        self._stream, self._reword = stream, reword

    def write(self, text: str) -> int:
        self._stream.write(self._reword(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def reworded(stream: TextIO, reword: Callable[[str], str]) -> TextIO:
    """Return a stream that rewords the messages which are written to it."""
    return cast(TextIO, Reworded(stream, reword))
