"""Finds a dataset's files and fingerprints them."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, UnavailableError, nearest
from tallyflow.sources.archives import Archives
from tallyflow.sources.commit_logs import refuse_uncommitted
from tallyflow.sources.exclusions import Exclusions, exclusions, relative
from tallyflow.sources.fetch.mirror import Mirror
from tallyflow.sources.input_file import InputFile, fingerprint, object_fingerprint
from tallyflow.sources.lookalike_names import backups, describe_two_forms, in_two_forms
from tallyflow.sources.object_listing import ObjectListing
from tallyflow.sources.object_walk import matching_objects, where_to_look
from tallyflow.sources.s3_client import is_s3_url
from tallyflow.sources.table_folders import refuse_table_folders
from tallyflow.sources.walk import Walk, leads_to
from tallyflow.sources.workbooks import sheets_of
from tallyflow.store.delivered import DeliveredFiles
from tallyflow.store.history_index import HISTORY, INDEX

ONE_LINE_CONFIG = re.compile(r"tallyflow-[a-z]+-[0-9a-f]{8}(-\d+)?\.yaml")


class OwnFiles(NamedTuple):
    """Names tallyflow's own files and folders, which are never read as data."""

    is_own_folder: Callable[[Path], bool]
    paths: list[str]


def find_files(
    name: str,
    dataset: Dataset,
    root: Path,
    own: OwnFiles,
    archives: Archives | None = None,
    warn: Callable[[str], None] | None = None,
    is_excluded: Exclusions | None = None,
    objects: ObjectListing | None = None,
    with_history: Callable[[list[InputFile]], list[InputFile]] | None = None,
) -> list[InputFile]:
    """Return the dataset's files sorted by path, with members in place of archives.

    `with_history` is given those on disk, and adds the kept ones.
    """
    archives, is_excluded = archives or Archives(root), is_excluded or exclusions(dataset, root)
    objects = objects or ObjectListing()
    stored = stored_files(name, dataset, root, own, is_excluded, objects)
    inputs = [
        input_file
        for file in (with_history(stored) if with_history else stored)
        for input_file in archives.inputs(file)
        if not input_file.member or not is_excluded(input_file.path, _inner_name(input_file))
    ]
    if not inputs and dataset.keep and not is_excluded.left_out:
        raise TallyError(f"{name}: no file matches, and none is kept any longer.")
    if not inputs:
        raise TallyError(f"{name}: exclude leaves no file. Narrow it.")
    if warn:
        for warning in is_excluded.warnings():
            warn(f"{name}: {warning}")
    _refuse_lookalikes(name, dataset, inputs)
    try:
        refuse_uncommitted(name, root, {file.stored for file in inputs}, objects)
        if dataset.traits.binary or any(file.path.endswith(".parquet") for file in inputs):
            _refuse_tables(name, root, inputs, objects)
    except UnavailableError as error:
        raise TallyError(f"{name}: looking for a commit log beside its objects: {error}") from None
    inputs.sort(key=lambda file: file.path)
    return [sheet for file in inputs for sheet in sheets_of(file, dataset)]


def stored_files(
    name: str,
    dataset: Dataset,
    root: Path,
    own: OwnFiles,
    is_excluded: Exclusions | None = None,
    objects: ObjectListing | None = None,
) -> list[InputFile]:
    """Return the dataset's files as they are stored, without opening archives."""
    is_excluded = is_excluded or exclusions(dataset, root)
    if dataset.fetch:
        folder = relative(dataset.files[0], root)
        mirror = Mirror(dataset, root)
        mirror.excluded = is_excluded  # so that it learns of the names on the server
        paths = [os.path.normpath(f"{folder}/{base}") for base in mirror.names(name)]
        return [fingerprint(path, os.stat(root / path), dataset.ctime) for path in paths]
    own_inodes = {
        _identity(os.stat(root / path)) for path in own.paths if os.path.exists(root / path)
    }
    is_own = cache(lambda folder: own.is_own_folder(root / folder))
    by_path: dict[str, InputFile] = {}
    seen: dict[tuple[int, int], str] = {}
    resolved: set[str] = set()
    objects = objects or ObjectListing()
    delivered, named = DeliveredFiles(root), {relative(path, root) for path in dataset.files}
    for pattern in dataset.files:
        if is_s3_url(pattern):
            matching = _objects(name, pattern, objects)
            by_path |= {file.path: file for file in matching if not is_excluded(file.path)}
            continue
        walk = Walk(root, is_excluded, is_own)
        try:
            matches = dict(walk.files(relative(pattern, root)))
        except TallyError as error:
            raise TallyError(f"{name}: {error}") from None
        matched = walk.exclusions > 0
        outputs = {path for path in matches if path not in named and path in delivered}
        is_for_outputs = len(outputs) == len(matches)  # it can mean nothing else
        for path, status in sorted(matches.items()):
            folder, _, base = path.rpartition("/")
            if is_own(folder) or ONE_LINE_CONFIG.fullmatch(base) or _identity(status) in own_inodes:
                continue
            if path in outputs and not is_for_outputs:
                is_excluded.own_outputs.add(path)
                continue
            matched = True
            # Hard links are files of their own; only paths that share an inode are resolved.
            first = seen.setdefault(_identity(status), path)
            if first != path:
                resolved.add(os.path.realpath(root / first))
                if os.path.realpath(root / path) in resolved:
                    continue
                resolved.add(os.path.realpath(root / path))
            by_path[path] = fingerprint(path, status, dataset.ctime)
        if not (matched or (dataset.keep and (root / HISTORY / name / INDEX).exists())):
            hint = _where_to_look(pattern, root)
            raise TallyError(f"{name}: no file matches {pattern!r}. {hint}")
    return list(by_path.values())


def _objects(name: str, pattern: str, objects: ObjectListing) -> list[InputFile]:
    try:
        if matches := matching_objects(pattern, objects):
            return list(map(object_fingerprint, matches))
    except UnavailableError as error:
        raise TallyError(f"{name}: {pattern}: {error}") from None
    raise TallyError(f"{name}: no file matches {pattern!r}. {where_to_look(pattern, objects)}")


def _refuse_tables(name: str, root: Path, files: list[InputFile], objects: ObjectListing) -> None:
    refuse_table_folders(name, root, (file.path for file in files))
    for url in sorted({file.stored for file in files if file.is_object}):
        if table := objects.table_around(url):
            raise TallyError(f"{name}: {table.refusal}")


def would_match(dataset: Dataset, root: Path, path: str) -> bool:
    """Return whether a file at `path`, which need not exist yet, would belong to the dataset."""
    path = relative(path, root)
    patterns = [relative(pattern, root) for pattern in dataset.files]
    forms = [
        form
        for pattern in patterns
        for form in (pattern, pattern.replace("**/", ""), f"{pattern}/*")
    ]
    matches = any(fnmatch.fnmatchcase(path, form) for form in forms)
    return matches and not exclusions(dataset, root)(path)


def reads_folder(dataset: Dataset, root: Path, folder: str) -> bool:
    """Tell whether the dataset's files lie in the folder, or Parquet files there would be among them."""
    real, is_excluded = Path(os.path.realpath(root / folder)), exclusions(dataset, root)
    for pattern in (pattern for pattern in dataset.files if not is_s3_url(pattern)):
        parts = Path(os.path.realpath(root / relative(pattern, root))).parts
        if Path(*parts).is_relative_to(real):
            return True
        for inner in ("part-0.parquet", "key=value/part-0.parquet"):
            is_left_out = is_excluded.covers(f"{relative(folder, root)}/{inner}")
            if not is_left_out and leads_to(parts, (real / inner).parts):
                return True
    return False


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _where_to_look(pattern: str, root: Path) -> str:
    """Return a hint for a pattern that matches no file."""
    path = root / Path(pattern).expanduser()
    for step in [*reversed(path.parents), path]:
        if glob.has_magic(step.name) or not os.path.exists(step):
            if step.parent.is_dir() and os.access(step.parent, os.R_OK):
                names = sorted(n for n in os.listdir(step.parent) if not n.startswith("."))
                hint = nearest(step.name, names[:2000]) if names else "It is empty."
                return f"Looked in {step.parent.resolve()}. {hint}"
            break
    return "It is empty, or holds only tallyflow's own files; to read a job's output, name the job."


def _inner_name(file: InputFile) -> str:
    return file.path[len(file.container) + 1 :]


def _refuse_lookalikes(name: str, dataset: Dataset, files: list[InputFile]) -> None:
    """Raise if the names show that rows would count twice. Their content is judged after the scan."""
    faults = [*backups(files)] if dataset.duplicate_rule != "count" else []
    if dataset.duplicate_rule == "fail":
        faults += (describe_two_forms(*pair) for pair in in_two_forms(files))
    if faults:
        raise TallyError(f"{name}: {faults[0]}")
