"""Says what the cache holds for which inputs, and drops it all."""

import os
import shutil
from collections import Counter, defaultdict

from tallyflow.store import spare
from tallyflow.store.lock import holding
from tallyflow.store.workspace import Workspace
from tallyflow.wording import printable, size

HEADINGS = ("Inputs in", "Files", "With columns", "Columns", "Partials")
UNKNOWN = "(of no known file)"
# All that may hold rows, or is made from them. The records of our own outputs, and the locks, stay.
CLEARED = (
    "answers",
    "archives",
    "columns",
    "contents",
    "forecasts",
    "heads",
    "jobs",
    "parsed",
    "partials",
    "snapshots",
    "workflow",
)


def holdings(workspace: Workspace) -> list[str]:
    """Return a table with a line for each folder of inputs."""
    folder_of = dict[str, str]()  # by the hash of a content, and by the id of a file
    for version, content in workspace.contents().entries.items():
        folder = printable(os.path.dirname(content.path)) or "."
        folder_of[content.hash] = folder_of[version.partition("-")[0]] = folder
    files, with_columns = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    column_bytes, partial_bytes = Counter[str](), Counter[str]()
    for entry in spare.held_columns(workspace):
        folder = folder_of.get(entry.content, UNKNOWN)
        files[folder].add(entry.content)
        with_columns[folder].add(entry.content)
        column_bytes[folder] += entry.size
    for entry in spare.entries_under(workspace.state / "partials"):
        folder = folder_of.get(entry.content, UNKNOWN)
        files[folder].add(entry.content)
        partial_bytes[folder] += entry.size
    if not files:
        return [f"{workspace.shown(workspace.state)} holds nothing of any input."]
    rows = [
        (
            folder,
            f"{len(own):,}",
            f"{len(with_columns[folder]):,}",
            size(column_bytes[folder]),
            size(partial_bytes[folder]),
        )
        for folder, own in sorted(files.items())
    ]
    first, *others = (max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True))
    lines = [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)])
        for row in (HEADINGS, *rows)
    ]
    total = size(column_bytes.total() + partial_bytes.total())
    return [
        *lines,
        f"{total} in {workspace.shown(workspace.state)}. To drop it: tallyflow cache --clear",
    ]


def clear(workspace: Workspace) -> str:
    """Drop all that was stored of any input, and say how much that was. Results stay."""
    entries = spare.held_columns(workspace) + spare.entries_under(workspace.state / "partials")
    with holding(workspace.cache_lock):
        for name in CLEARED:
            shutil.rmtree(workspace.state / name, ignore_errors=True)
    return f"Dropped {size(sum(entry.size for entry in entries))}. The next run reads its inputs again."
