"""Where tallyflow keeps things in the working directory, and how it writes them."""

import hashlib
import json
import os
import stat
import threading
from pathlib import Path
from typing import Any

STATE = Path(".tallyflow")
RUNS = STATE / "run"
RESULTS = Path("results")
REPORT = RESULTS / "report.html"
LOGS = Path("logs/tallyflow")
REPORT_STAMP = STATE / "report.stamp"
MARKER = ".made-by-tallyflow"


def job_folder(job: str) -> Path:
    return STATE / "jobs" / job


def stamp_path(job: str, product: str) -> Path:
    """Holds the digest of the settings and inputs that `product` was last made from."""
    return job_folder(job) / f"{product}.stamp"


def forecast_path(job: str) -> Path:
    return job_folder(job) / "forecast.json"


def digest(*values: object) -> str:
    text = json.dumps(values, default=str)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def content_digest(path: str | Path, algorithm: str = "sha256") -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def make_private(folder: Path) -> None:
    """Partials and error messages hold rows of the input. A group that may write here may look."""
    folder.mkdir(parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid == os.getuid():
        folder.chmod(status.st_mode & (0o7770 if status.st_mode & stat.S_IWGRP else 0o7700))


def write_whole(path: Path, content: str | bytes | memoryview) -> None:
    """Write by rename, so that a reader sees all of `content` or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        error.filename = str(path)
        raise


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    write_whole(path, json.dumps(value, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    """The stored value, or None where it is absent or spoilt: all state can be made again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
