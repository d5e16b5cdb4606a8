"""Finds a dataset's files and fingerprints them."""

from __future__ import annotations

import fnmatch
import glob
import hashlib
import os
import re
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tallyflow import state
from tallyflow.errors import TallyError, nearest
from tallyflow.walk import Walk

if TYPE_CHECKING:
    from tallyflow.config.dataset import Dataset

COMPRESSIONS = ("gz", "bz2", "xz", "zst")
ONE_LINE_CONFIG = r"tallyflow-[a-z]+-[0-9a-f]{8}(-\d+)?\.yaml"


class InputFile(NamedTuple):
    path: str
    id: str  # changes whenever the file may have
    size: int
    mtime_ns: int | None = None  # None for the output of a job that has yet to run
    ctime_ns: int | None = None

    @property
    def compression(self) -> str | None:
        ending = self.path.rpartition(".")[2].lower()
        return ending if ending in COMPRESSIONS else None

    def unchanged(self) -> bool:
        if self.mtime_ns is None:
            return True
        try:
            now = os.stat(self.path)
        except OSError:
            return False
        same_ctime = self.ctime_ns in (None, now.st_ctime_ns)
        return same_ctime and (now.st_size, now.st_mtime_ns) == (self.size, self.mtime_ns)


def fingerprint(path: str, status: os.stat_result, ctime: bool = True) -> InputFile:
    ctime_ns = status.st_ctime_ns if ctime else None
    key = os.fsencode(f"{path}\0{status.st_size} {status.st_mtime_ns} {ctime_ns}")
    file_id = hashlib.blake2b(key, digest_size=12).hexdigest()
    return InputFile(path, file_id, status.st_size, status.st_mtime_ns, ctime_ns)


def find_files(
    name: str, dataset: Dataset, never: Iterable[str | Path] = (), root: Path = Path()
) -> list[InputFile]:
    """The dataset's files, sorted by path, without tallyflow's own and those in `never`."""
    barred = {_identity(os.stat(root / path)) for path in never if os.path.exists(root / path)}
    excluded = re.compile("|".join(_exclusion(each, root) for each in dataset.exclude) or "(?!)")
    is_own = cache(partial(_is_own_folder, root=root))

    def is_excluded(path: str) -> bool:
        return bool(excluded.match(path) or excluded.match(path.rpartition("/")[2]))

    found: dict[str, InputFile] = {}
    seen: dict[tuple[int, int], str] = {}
    resolved: set[str] = set()
    for pattern in dataset.files:
        walk = Walk(root, is_excluded, is_own)
        try:
            matches = dict(walk.files(_relative(pattern, root)))
        except TallyError as error:
            raise TallyError(f"{name}: {error}") from None
        matched = walk.exclusions > 0
        for path, status in sorted(matches.items()):
            folder, _, base = path.rpartition("/")
            own = is_own(folder) or re.fullmatch(ONE_LINE_CONFIG, base)
            if own or _is_report(path, base, root) or _identity(status) in barred:
                continue
            matched = True
            # Hard links are files of their own; only paths that share an inode are resolved.
            first = seen.setdefault(_identity(status), path)
            if first != path:
                resolved.add(os.path.realpath(root / first))
                if os.path.realpath(root / path) in resolved:
                    continue
                resolved.add(os.path.realpath(root / path))
            found[path] = fingerprint(path, status, dataset.ctime)
        if not matched:
            hint = _where_to_look(pattern, root)
            raise TallyError(f"{name}: no file matches {pattern!r}. {hint}")
    if not found:
        raise TallyError(f"{name}: exclude leaves no file. Narrow it.")
    _refuse_two_forms(name, found.values())
    return [found[path] for path in sorted(found)]


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _exclusion(pattern: str, root: Path) -> str:
    pattern = _relative(pattern, root)
    forms = {pattern, pattern.replace("**/", ""), f"{pattern}/*", f"*/{pattern}/*"}
    return "|".join(map(fnmatch.translate, forms))


def _relative(path: str, root: Path) -> str:
    """`path` as it is stored and shown: relative, if it lies in `root`."""
    path = os.path.expanduser(path)
    if ".." not in path:  # folding `link/..` would name another file
        path = os.path.normpath(path)
    return path.removeprefix(f"{root.absolute()}/")


def _is_own_folder(folder: str, root: Path) -> bool:
    real = (root / folder).resolve()
    own = [(root / each).resolve() for each in (state.STATE, state.LOGS, ".snakemake")]
    results = (root / state.RESULTS).resolve()
    if real.is_relative_to(results) and real != results:
        return os.path.exists(results / real.relative_to(results).parts[0] / state.MARKER)
    return any(real.is_relative_to(each) for each in own)


def _is_report(path: str, base: str, root: Path) -> bool:
    return base == state.REPORT.name and (root / path).resolve() == (root / state.REPORT).resolve()


def _where_to_look(pattern: str, root: Path) -> str:
    path = root / Path(pattern).expanduser()
    for step in [*reversed(path.parents), path]:
        if glob.has_magic(step.name) or not os.path.exists(step):
            if step.parent.is_dir() and os.access(step.parent, os.R_OK):
                names = sorted(n for n in os.listdir(step.parent) if not n.startswith("."))
                hint = nearest(step.name, names[:2000]) if names else "It is empty."
                return f"Looked in {step.parent.resolve()}. {hint}"
            break
    return "It is empty, or holds only tallyflow's own files; to read a job's output, name the job."


def _refuse_two_forms(name: str, files: Iterable[InputFile]) -> None:
    stems: dict[str, str] = {}
    for file in files:
        stem = file.path.rpartition(".")[0] if file.compression else file.path
        if stems.setdefault(stem, file.path) != file.path:
            raise TallyError(
                f"{name}: {stems[stem]} and {file.path} look like one file in two forms, and "
                "would count twice. Leave one out with exclude."
            )
