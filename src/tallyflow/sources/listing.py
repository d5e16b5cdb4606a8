"""Finds a dataset's files and fingerprints them."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, nearest
from tallyflow.sources.input_file import InputFile, fingerprint
from tallyflow.sources.walk import Walk

ONE_LINE_CONFIG = re.compile(r"tallyflow-[a-z]+-[0-9a-f]{8}(-\d+)?\.yaml")


class OwnFiles(NamedTuple):
    """What is never data."""

    is_own_folder: Callable[[Path], bool]
    paths: list[str]


def find_files(name: str, dataset: Dataset, root: Path, own: OwnFiles) -> list[InputFile]:
    """The dataset's files, sorted by path."""
    barred = {_identity(os.stat(root / path)) for path in own.paths if os.path.exists(root / path)}
    is_own = cache(lambda folder: own.is_own_folder(root / folder))
    is_excluded = _exclusions(dataset, root)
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
            if is_own(folder) or ONE_LINE_CONFIG.fullmatch(base) or _identity(status) in barred:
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


def would_match(dataset: Dataset, root: Path, path: str) -> bool:
    """Whether a file at `path`, which need not exist yet, would be one of the dataset's."""
    path = _relative(path, root)
    patterns = [_relative(pattern, root) for pattern in dataset.files]
    forms = [form for each in patterns for form in (each, each.replace("**/", ""), f"{each}/*")]
    matches = any(fnmatch.fnmatchcase(path, form) for form in forms)
    return matches and not _exclusions(dataset, root)(path)


def _exclusions(dataset: Dataset, root: Path) -> Callable[[str], bool]:
    excluded = re.compile("|".join(_exclusion(each, root) for each in dataset.exclude) or "(?!)")
    return lambda path: bool(excluded.match(path) or excluded.match(path.rpartition("/")[2]))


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
