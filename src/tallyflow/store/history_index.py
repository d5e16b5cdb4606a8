"""Reads and writes the index of `history/<dataset>/`.

The index is users' data, in a format that every later release must read.
"""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.store.files import make_private

FORMAT = 1
HISTORY, INDEX = "history", "tallyflow-index.json"
KEPT = "kept"  # starts the id of an input that is read from here
FOREVER = "forever"  # as a date, it sorts after all others


@dataclass
class KeptFile:
    """Describes a file in the folder, and the input that it stands for."""

    name: str
    size: int  # beyond it lies only what a killed run has appended
    path: str  # where the input was last seen
    length: int  # of its content, which is its inflated text unless it is a table or an archive
    hash: str  # of that, by XXH3
    marks: list[str]  # short hashes of its first 1, 2, 4 and more bytes
    last_seen: str = ""  # a date
    until: str = ""  # the last day for which it has been promised
    is_superseded: bool = False
    # How the input is known again without being read:
    file_id: str = ""
    inode: int = 0
    mtime_ns: int = 0
    packed: str = ""  # the hash of its bytes, if it is compressed


@dataclass
class HistoryIndex:
    """Lists the kept files, the oldest first."""

    is_live: bool
    files: list[KeptFile] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # the ids of inputs that repeat a kept one
    count: int = 0  # of all that were ever kept, which numbers them
    checked: str = ""  # the day and the span for which the dates were last set
    format: int = FORMAT


def load_index(folder: Path, shown: str) -> HistoryIndex | None:
    """Return the folder's index; None if there is no history yet."""
    if not os.path.lexists(folder / INDEX):
        if folder.is_file() or any(folder.glob("[!.]*")):
            raise TallyError(
                f"{shown} has no {INDEX}. Restore that, move the folder, or rename the dataset."
            )
        return None
    try:
        stored = json.loads((folder / INDEX).read_bytes())
        index = HistoryIndex(**stored | {"files": [KeptFile(**own) for own in stored["files"]]})
    except (ValueError, TypeError, KeyError):
        index = None
    if not index or index.format > FORMAT or any("/" in file.name for file in index.files):
        raise TallyError(
            f"{shown}/{INDEX} is damaged, or of a later release of tallyflow. Restore it, or move "
            "the folder, delete the index, and read the other files as a dataset of their own."
        )
    return index


def save_index(folder: Path, index: HistoryIndex) -> None:
    """Replace the index, so that it outlasts even a loss of power."""
    make_private(folder)
    draft = folder / f".{INDEX}.tmp"
    with draft.open("w") as file:
        file.write(json.dumps(asdict(index)) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / INDEX)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
