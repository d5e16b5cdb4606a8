"""Finds a dataset's files and fingerprints them."""

from __future__ import annotations

import fnmatch
import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tallyflow import state
from tallyflow.errors import TallyError, explain_os_error, nearest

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


def find_files(name: str, dataset: Dataset, never: Iterable[str | Path] = ()) -> list[InputFile]:
    """The dataset's files, sorted by path, without tallyflow's own and those in `never`."""
    barred = {_identity(os.stat(path)) for path in never if os.path.exists(path)}
    excluded = re.compile("|".join(map(_exclusion, dataset.exclude)) or "(?!)")
    is_own = cache(_is_own_folder)
    found: dict[str, InputFile] = {}
    seen: dict[tuple[int, int], str] = {}
    resolved: set[str] = set()
    for pattern in dataset.files:
        matched = False
        for path, status in sorted(_expand(pattern), key=lambda match: match[0]):
            folder, _, base = path.rpartition("/")
            own = is_own(folder) or re.fullmatch(ONE_LINE_CONFIG, base) or _is_report(path, base)
            if own or _identity(status) in barred:
                continue
            matched = True
            if excluded.match(path) or excluded.match(base):
                continue
            # Hard links are files of their own; only paths that share an inode are resolved.
            first = seen.setdefault(_identity(status), path)
            if first != path:
                resolved.add(os.path.realpath(first))
                if os.path.realpath(path) in resolved:
                    continue
                resolved.add(os.path.realpath(path))
            found[path] = fingerprint(path, status, dataset.ctime)
        if not matched:
            raise TallyError(f"{name}: no file matches {pattern!r}. {_where_to_look(pattern)}")
    if not found:
        raise TallyError(f"{name}: exclude leaves no file. Narrow it.")
    _refuse_two_forms(name, found.values())
    return [found[path] for path in sorted(found)]


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _exclusion(pattern: str) -> str:
    pattern = _relative(os.path.expanduser(pattern))
    forms = {pattern, pattern.replace("**/", ""), f"{pattern}/*", f"*/{pattern}/*"}
    return "|".join(map(fnmatch.translate, forms))


def _relative(path: str) -> str:
    """`path` as it is stored and shown: relative, if it lies in the working directory."""
    if ".." not in path:  # folding `link/..` would name another file
        path = os.path.normpath(path)
    return path.removeprefix(os.getcwd() + "/") if path.startswith("/") else path


def _expand(pattern: str) -> Iterator[tuple[str, os.stat_result]]:
    pattern = _relative(os.path.expanduser(pattern))
    if os.path.lexists(pattern):  # a name may hold [ or *
        yield from _walk(pattern, frozenset(), named=True)
        return
    for match in glob.iglob(pattern, recursive=True):
        if not match.endswith("/_SUCCESS"):
            yield from _walk(match.rstrip("/"), frozenset())


def _walk(
    path: str, above: frozenset[tuple[int, int]], named: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        yield path, os.lstat(path)  # a dangling link: the scan reports it with other faults
        return
    if stat.S_ISREG(status.st_mode):
        yield path, status
    elif stat.S_ISDIR(status.st_mode):
        if _identity(status) in above or _is_own_folder(path):
            return
        try:
            names = os.listdir(path)
        except OSError as error:
            raise TallyError(explain_os_error(error)) from None
        for name in names:
            if not name.startswith(".") and name != "_SUCCESS":
                child = name if path == "." else f"{path}/{name}"
                yield from _walk(child, above | {_identity(status)})
    elif named:
        raise TallyError(f"{path} is a pipe or a device. Save its content to a file first.")


def _is_own_folder(folder: str) -> bool:
    real = Path(folder or ".").resolve()
    own = [each.resolve() for each in (state.STATE, state.LOGS, Path(".snakemake"))]
    results = state.RESULTS.resolve()
    if real.is_relative_to(results) and real != results:
        return (results / real.relative_to(results).parts[0] / state.MARKER).exists()
    return any(real.is_relative_to(each) for each in own)


def _is_report(path: str, base: str) -> bool:
    return base == state.REPORT.name and Path(path).resolve() == state.REPORT.resolve()


def _where_to_look(pattern: str) -> str:
    path = Path(pattern).expanduser()
    for step in [*reversed(path.parents), path]:
        if glob.has_magic(step.name) or not step.exists():
            if step.parent.is_dir():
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
