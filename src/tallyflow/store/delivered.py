"""Knows the files that the one-line commands have written outside `.tallyflow/`."""

import os
from functools import lru_cache
from pathlib import Path

from tallyflow.about import STATE_FOLDER
from tallyflow.store.files import content_digest, digest, read_json
from tallyflow.system.fingerprints import is_unedited

RECORDS = Path(STATE_FOLDER, "delivered")


def record_of(path: Path, root: Path) -> Path:
    """Return the record of what was written to `path`, by whichever links it is reached."""
    return root / RECORDS / digest(os.path.relpath(path.parent.resolve() / path.name, root))


def recorded_digests(record: Path) -> dict[str, list[str]]:
    """Return the digests that each file may have, by its name."""
    return read_json(record, dict[str, list[str]]) or {}


class DeliveredFiles:
    """Tells whether a file is as a command in `root` wrote it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        records = (root / RECORDS).glob("[!.]*")
        self.names = {name for record in records for name in recorded_digests(record)}

    def __contains__(self, path: str) -> bool:
        if (name := path.rpartition("/")[2]) not in self.names:
            return False
        known = recorded_digests(record_of(self.root / path, self.root.resolve())).get(name)
        return bool(known) and is_unedited(self.root / path, _present_digest, known or ())


def _present_digest(path: Path) -> str:
    status = path.stat()
    return _digest_of_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=256)  # a run lists its files several times
def _digest_of_version(path: Path, *version: int) -> str:
    return content_digest(path)
