"""Digests of the code, libraries and named files that a result depends on."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tallyflow.about import PACKAGE
from tallyflow.errors import TallyError
from tallyflow.store.files import content_digest, digest
from tallyflow.system.source_code import source_digest

# What runs every scan. A job kind adds its own files, but for its merge.
SCANNING_CODE = (
    "config/base.py",
    "config/column_types.py",
    "config/dataset.py",
    "config/formats.py",
    "config/log_*.py",
    "config/lookup.py",
    "config/moments.py",
    "config/table_schema.py",
    "config/where.py",
    "formats/**/*.py",
    "kernels/**/*.py",
    "plan/sql/*.py",
    "scan/*.py",
    "shuffle/entries.py",
    "shuffle/reader.py",
    "shuffle/writer.py",
    "sources/*.py",
    "store/partials.py",
    "values/**/*.py",
)
SCANNING_LIBRARIES = (
    "polars",
    "pyarrow",
    "numpy",
    "tzdata",
    "python-dateutil",
    "duckdb",
    "python-calamine",
)
MERGING_LIBRARIES = ("pandas",)


@cache
def library_versions() -> dict[str, str]:
    return {library: version(library) for library in (*SCANNING_LIBRARIES, *MERGING_LIBRARIES)}


def scanning_files(module: str) -> set[Path]:
    """Return the source files that run a scan whose output `module` collects."""
    shared = {path for pattern in SCANNING_CODE for path in PACKAGE.glob(pattern)}
    kind = PACKAGE.joinpath(*module.split(".")[1:-1])
    return shared | {path for path in kind.glob("*.py") if path.name != "merge.py"}


@cache
def scanning_code(module: str) -> str:
    libraries = [library_versions()[library] for library in SCANNING_LIBRARIES]
    return digest(_hashed(scanning_files(module)), libraries)


@cache
def all_code() -> str:
    return digest(source_digest(), library_versions())


def _hashed(paths: Iterable[Path]) -> str:
    return digest([_content(path) for path in sorted(map(str, paths))])


@cache
def _content(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.blake2b(file.read(), digest_size=12).hexdigest()


def named_contents(place: str, root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return the digest of each file that the config names at `place`."""
    contents = {}
    for path in paths:
        if not (root / path).is_file():
            raise TallyError(f"{place}: there is no file {path!r}. Paths start at {root}.")
        contents[path] = content_digest(root / path)
    return contents
