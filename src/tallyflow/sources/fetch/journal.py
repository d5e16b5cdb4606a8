"""Keeps a mapping in a file. Each change is appended at once, so that it outlives `kill -9`."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any


class Journal:
    """Stores a mapping as one line of JSON for each change."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.Lock()
        self.entries: dict[str, Any] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        self.lines = len(lines)
        for line in lines:
            with suppress(ValueError):  # a line that was cut short
                key, value = json.loads(line)
                self.entries[key] = value

    def get(self, key: str) -> Any:
        return self.entries.get(key)

    def set(self, key: str, value: Any) -> None:
        """Store a value. None removes the key."""
        with self.lock:
            if self.entries.get(key) != value:
                with self.path.open("a") as file:
                    file.write("\n" + json.dumps([key, value]))
                self.entries[key], self.lines = value, self.lines + 1

    def compact(self) -> None:
        """Rewrite the file if most of its lines are outdated."""
        kept = [entry for entry in self.entries.items() if entry[1] is not None]
        if self.lines > 2 * len(kept) + 100:
            draft = self.path.with_name(f"{self.path.name}.tmp")
            draft.write_text("\n".join(map(json.dumps, kept)))
            draft.replace(self.path)
