"""Digests of the code, libraries and named files that a result depends on."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tallyflow.about import PACKAGE
from tallyflow.errors import TallyError
from tallyflow.store.files import content_digest, digest

SCANNING_PACKAGES = (
    "config",
    "sources",
    "store",
    "kernels",
    "values",
    "formats",
    "plan",
    "shuffle",
    "scan",
    "jobs",
)
SCANNING_LIBRARIES = ("polars", "pyarrow", "numpy", "tzdata")
MERGING_LIBRARIES = ("pandas", "duckdb")


@cache
def library_versions() -> dict[str, str]:
    return {library: version(library) for library in (*SCANNING_LIBRARIES, *MERGING_LIBRARIES)}


@cache
def scanning_code() -> str:
    paths = (path for package in SCANNING_PACKAGES for path in (PACKAGE / package).rglob("*.py"))
    code = _hashed(path for path in paths if path.name != "merge.py")
    return digest(code, [library_versions()[library] for library in SCANNING_LIBRARIES])


@cache
def all_code() -> str:
    return digest(_hashed(PACKAGE.rglob("*.py")), library_versions())


def _hashed(paths: Iterable[Path]) -> str:
    hasher = hashlib.blake2b(digest_size=12)
    for path in sorted(paths):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()


def named_contents(place: str, root: Path, paths: Iterable[str]) -> dict[str, str]:
    """The digest of each file that the config names at `place`."""
    contents = {}
    for path in paths:
        if not (root / path).is_file():
            raise TallyError(f"{place}: there is no file {path!r}. Paths start at {root}.")
        contents[path] = content_digest(root / path)
    return contents
