"""Refuses files that lie in a Spark job's output, but that its commit log does not count."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote

from tallyflow.errors import TallyError
from tallyflow.sources.object_listing import ObjectListing, folders_above
from tallyflow.sources.s3_client import is_s3_url
from tallyflow.wording import listed

TRANSACTION = re.compile(r"-tid-(\d+)-")  # in the name of each file that Databricks writes
STREAM_LOG = "_spark_metadata"

Logs = dict[str, Callable[[], bytes]]  # what reads each file, by its name


def refuse_uncommitted(name: str, root: Path, paths: Iterable[str], objects: ObjectListing) -> None:
    """Raise if one of `paths` was replaced, or is left from a write that failed."""
    by_folder = defaultdict[str, list[str]](list)
    for path in paths:
        folder, base = os.path.split(path)
        by_folder[folder].append(base)
    logs_in = partial(_logs_in, root, objects)
    streamed = cache(lambda folder: _streamed_names(logs_in(os.path.join(folder, STREAM_LOG), "")))
    strays: dict[str, str] = {}
    for folder, bases in by_folder.items():
        parts = [base for base in bases if base.startswith("part-")]
        # On S3 each look may be a request, so it is made only beside names of Spark's.
        if parts or not is_s3_url(folder) or any(map(TRANSACTION.search, bases)):
            for base, log in _against_transactions(logs_in(folder, "_"), bases):
                strays[os.path.join(folder, base)] = os.path.join(folder, log)
        for above in _with_parents(folder) if parts else ():
            if (committed := streamed(above)) is not None:
                for base in set(parts) - committed:
                    strays[os.path.join(folder, base)] = os.path.join(above, STREAM_LOG)
    if strays:
        raise TallyError(
            f"{name}: Spark would not read {listed(sorted(strays))}: replaced or never committed, "
            f"according to {strays[min(strays)]}. Wait for a write that is under way, or leave "
            "such files out with `exclude`."
        )


def _with_parents(folder: str) -> list[str]:
    if is_s3_url(folder):
        return list(folders_above(f"{folder}/"))
    return [str(path) if path.parts else "" for path in (Path(folder), *Path(folder).parents)]


def _logs_in(root: Path, objects: ObjectListing, folder: str, start: str) -> Logs:
    """Return the files in a folder whose names begin with `start`."""
    if is_s3_url(folder):
        below = {e.url[len(folder) + 1 :]: e for e in objects.visible_under(f"{folder}/{start}")}
        return {name: partial(objects.read, e) for name, e in below.items() if "/" not in name}
    try:
        names = [name for name in os.listdir(root / folder) if name.startswith(start)]
    except OSError:  # a folder may let its files be read, yet not be listed
        return {}
    return {name: (root / folder / name).read_bytes for name in names}


def _against_transactions(logs: Logs, bases: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each name that Databricks' marker files rule out, with the marker that does so."""
    marks = {name for name in logs if name.startswith(("_started", "_committed"))}
    if not marks:
        return
    added: dict[str, set[str]] = {}
    removed: dict[str, str] = {}
    for mark in sorted(name for name in marks if name.startswith("_committed_")):
        with suppress(ValueError, KeyError, TypeError):  # half of a commit is none
            commit = json.loads(logs[mark]())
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


def _streamed_names(logs: Logs) -> set[str] | None:
    """Return the names that a streaming query has committed; None if `logs` are no such log."""
    texts = (read().decode(errors="replace") for name, read in logs.items() if name[:1].isdigit())
    batches = [text for text in texts if text.startswith("v1")]
    if not batches:
        return None
    # Its paths are those of the writer's storage, but each name holds a UUID.
    paths = (path for text in batches for path in re.findall(r'"path": ?"([^"]+)"', text))
    return {unquote(path.rpartition("/")[2]) for path in paths}
