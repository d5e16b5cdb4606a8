"""Where messages go: to the user's terminal, and to a transcript for the log."""

from dataclasses import dataclass, field
from typing import TextIO

from tallyflow.wording import CONTROL, printable

CLEAR_LINE = "\r\x1b[K"


@dataclass
class Console:
    terminal: TextIO | None = None
    transcript: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        self.transcript.append(printable(text))
        self.show(text)

    def show(self, text: str) -> None:
        """On the terminal only, as rows of a private input must be."""
        if not self.terminal:
            return
        # Control characters in data must not drive the terminal.
        text = CONTROL.sub(lambda found: repr(found[0])[1:-1], printable(text))
        encoding = self.terminal.encoding or "utf-8"
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        self.terminal.write(f"{CLEAR_LINE if self.terminal.isatty() else ''}{text}\n")
        self.terminal.flush()

    def complain(self, text: str) -> None:
        self.show(f"Error: {text}")
