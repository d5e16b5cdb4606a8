"""Writes and reads the records in `.tallyflow/`, each sealed with a checksum.

The checksum also covers the record's name and its edition, which is a hash of tallyflow's source
unless the caller names another. So a record that is damaged, misplaced or of another release counts
as absent, and whatever is read has the very shape that the reader's own code wrote.
"""

import json
import os
from pathlib import Path
from typing import Any
from zlib import crc32

from tallyflow.store.files import write_whole
from tallyflow.system.source_code import source_digest

SEAL_BYTES = 9


def _seal(body: bytes, label: str) -> bytes:
    return b"%08x " % crc32(body, crc32(os.fsencode(label)))


def sealed(value: object, label: str) -> bytes:
    """Return the value as one line of JSON, behind a checksum of that line and the label."""
    body = json.dumps(value, default=str).encode() + b"\n"
    return _seal(body, label) + body


def unsealed(line: bytes, label: str) -> Any:
    """Return the value that was sealed with this label, or None if the line is anything else."""
    body = line[SEAL_BYTES:]
    return json.loads(body) if body and line[:SEAL_BYTES] == _seal(body, label) else None


def write_record(path: Path, value: object, edition: str | None = None) -> None:
    """Store the value. Name an `edition` only for a record that is to outlive a change of the code."""
    write_whole(path, sealed(value, _label(path, edition)))


def read_record(path: Path | str, edition: str | None = None) -> Any:
    """Return the stored value, or None if it is absent, damaged or of another edition."""
    try:
        with open(path, "rb", buffering=0) as file:
            return unsealed(file.read(), _label(path, edition))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _label(path: Path | str, edition: str | None) -> str:
    return f"{edition or source_digest()}/{os.path.basename(path)}"
