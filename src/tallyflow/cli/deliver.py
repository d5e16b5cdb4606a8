"""Copies a result to where a one-line command promises it, and never over a user's own file."""

import os
import shutil
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.store.files import (
    content_digest,
    digest,
    read_json,
    write_json,
)


def _receipt(target: Path) -> Path:
    return Path(".tallyflow") / "delivered" / digest(target.resolve())


def require_free(target: Path) -> None:
    if not os.path.lexists(target):
        return
    if not target.is_file() or read_json(_receipt(target)) != content_digest(target):
        raise TallyError(
            f"{target} exists, and is not as tallyflow left it. Move it, or write elsewhere."
        )


def deliver_file(source: Path, target: Path) -> None:
    require_free(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        shutil.copyfile(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    write_json(_receipt(target), content_digest(target))


def numbered_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.name.isdecimal()]


def deliver_outputs(source: Path, target: Path) -> None:
    for path in numbered_files(source):
        deliver_file(path, target / path.name)
    for path in numbered_files(target):
        if not (source / path.name).exists():
            require_free(path)
            path.unlink()
