"""Refuses files that lie in a Spark job's output, but that its commit log does not count."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from tallyflow.errors import TallyError
from tallyflow.wording import listed

TRANSACTION = re.compile(r"-tid-(\d+)-")  # in the name of each file that Databricks writes
STREAM_LOG = "_spark_metadata"


def refuse_uncommitted(name: str, root: Path, paths: Iterable[str]) -> None:
    """Raise if one of `paths` was replaced, or is left from a write that failed."""
    by_folder = defaultdict[str, list[str]](list)
    for path in paths:
        folder, base = os.path.split(path)
        by_folder[folder].append(base)
    streamed = cache(lambda folder: _streamed_names(root / folder / STREAM_LOG))
    strays: dict[str, str] = {}
    for folder, bases in by_folder.items():
        for base, log in _against_transactions(root / folder, bases):
            strays[os.path.join(folder, base)] = os.path.join(folder, log)
        parts = [base for base in bases if base.startswith("part-")]
        for above in (Path(folder), *Path(folder).parents) if parts else ():
            if (committed := streamed(above)) is not None:
                for base in set(parts) - committed:
                    strays[os.path.join(folder, base)] = str(above / STREAM_LOG)
    if strays:
        raise TallyError(
            f"{name}: Spark would not read {listed(sorted(strays))}: replaced or never committed, "
            f"according to {strays[min(strays)]}. Wait for a write that is under way, or leave "
            "such files out with exclude."
        )


def _against_transactions(folder: Path, bases: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each name that Databricks' marks in `folder` rule out, with the mark that does."""
    marks: set[str] = set()
    with suppress(OSError):  # a folder may let its files be read, yet not be listed
        marks = {each for each in os.listdir(folder) if each.startswith(("_started", "_committed"))}
    if not marks:
        return
    added: dict[str, set[str]] = {}
    removed: dict[str, str] = {}
    for mark in sorted(each for each in marks if each.startswith("_committed_")):
        with suppress(ValueError, KeyError, TypeError):  # half of a commit is none
            commit = json.loads((folder / mark).read_bytes())
            added[mark] = set(commit["added"])
            removed |= dict.fromkeys(commit["removed"], mark)
    for base in bases:
        if base in removed:
            yield base, removed[base]
        elif transaction := TRANSACTION.search(base):
            started, committed = f"_started_{transaction[1]}", f"_committed_{transaction[1]}"
            if committed in added and base not in added[committed]:
                yield base, committed
            elif committed not in added and started in marks:
                yield base, started


def _streamed_names(log: Path) -> set[str] | None:
    """Return the names that a streaming query has committed, or None if `log` is no such log."""
    texts = (batch.read_text("utf-8", "replace") for batch in log.glob("[0-9]*"))
    batches = [text for text in texts if text.startswith("v1")]
    if not batches:
        return None
    # Its paths are those of the writer's storage, but each name holds a UUID.
    paths = (path for text in batches for path in re.findall(r'"path": ?"([^"]+)"', text))
    return {unquote(path.rpartition("/")[2]) for path in paths}
