"""Where messages go: to the user's terminal, and to a transcript for the log."""

import re
from dataclasses import dataclass, field
from typing import TextIO

from tallyflow.wording import CONTROL, printable

CLEAR_LINE = "\r\x1b[K"
# The second class breaks a line, or reverses the text after it.
DRIVES_TERMINAL = re.compile(rf"{CONTROL.pattern}|[\u2028-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """Return `text` with whatever could drive a terminal spelt as an escape."""
    return DRIVES_TERMINAL.sub(lambda found: repr(found[0])[1:-1], printable(text))


@dataclass
class Console:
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
