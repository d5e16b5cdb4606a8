"""Writes and reads tallyflow's own files, and computes the digests that it keeps in them."""

import hashlib
import json
import os
import secrets
import stat
from pathlib import Path
from typing import Any

SETTLING_NS = 2 * 10**9  # within this, a coarse clock may give a later change the same time


def digest(*values: object) -> str:
    """Return a short hash of the values' JSON form."""
    text = json.dumps(values, default=str)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def content_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_private(folder: Path) -> None:
    """Make the folder and close it to other users, except a group that may write to it.

    Partials and error messages hold rows of the input.
    """
    folder.mkdir(parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid == os.getuid():
        folder.chmod(status.st_mode & (0o7770 if status.st_mode & stat.S_IWGRP else 0o7700))


def write_whole(path: Path, *content: str | bytes | memoryview) -> None:
    """Write by rename, so that a reader sees all of `content` or none of it."""
    folder, name = os.path.split(path)  # pathlib would double the cost of a small file
    draft = os.path.join(folder, f".{name}.{secrets.token_hex(4)}.tmp")
    try:
        if folder and not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
        with open(draft, "wb") as file:
            file.writelines(
                piece.encode() if isinstance(piece, str) else piece for piece in content
            )
        os.replace(draft, path)
    except OSError as error:
        if os.path.exists(draft):
            os.unlink(draft)
        error.filename = str(path)
        raise


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    write_whole(path, json.dumps(value, indent=indent, default=str), "\n")


def read_json(path: Path, shape: Any = None) -> Any:
    """Return the value of a file that all releases share, or None if it is absent or corrupt.

    If a type is given as its `shape`, any other value is corrupt too.
    """
    from pydantic import TypeAdapter  # which a repeated question does not load

    try:
        value = json.loads(path.read_bytes())
        return TypeAdapter(shape).validate_python(value) if shape else value
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
