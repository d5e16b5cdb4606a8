"""Digests of all that a partial, a table, a plot or a check depends on."""

import hashlib
import os
from functools import cache
from importlib.metadata import version

from tallyflow import PACKAGE, state
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.kinds.base import Job, ScanJob

SCANNING_CODE = ("reading/*.py", "formats/*.py", "kinds/*/partial.py", "kinds/*/layout.py",
                 "kinds/mapreduce/shell.py", "partials.py", "checksums.py", "config/moments.py")  # fmt: skip
SCANNING_LIBRARIES = ("polars", "pyarrow", "numpy", "tzdata")
MERGING_LIBRARIES = ("pandas", "duckdb", "tzdata")


@cache
def code(*patterns: str) -> str:
    hasher = hashlib.blake2b(digest_size=12)
    for pattern in patterns:
        for path in sorted(PACKAGE.glob(pattern)):
            hasher.update(path.read_bytes())
    return hasher.hexdigest()


@cache
def versions(*libraries: str) -> dict[str, str]:
    return {library: version(library) for library in libraries}


def contents(place: str, paths: list[str]) -> list[str]:
    for path in paths:
        if not os.path.isfile(path):
            raise TallyError(f"{place}: there is no file {path!r}. Paths start at {os.getcwd()}.")
    return [state.content_digest(path) for path in paths]


def by_file(name: str, paths: list[str]) -> dict[str, str]:
    return dict(zip(paths, contents(f"jobs.{name}", paths), strict=True))


def reading(name: str, job: ScanJob, dataset: Dataset, checksum: str | None) -> str:
    named = contents(f"jobs.{name}", job.reading_files())
    tools = code(*SCANNING_CODE), versions(*SCANNING_LIBRARIES)
    return state.digest(job.reading(dataset), named, checksum, tools)


def merging(name: str, job: Job) -> str:
    settings = job.model_dump(exclude={"plot", "expect"})
    named = contents(f"jobs.{name}", job.merge_files())
    tools = code("**/*.py"), versions(*MERGING_LIBRARIES)
    return state.digest(settings, named, job.merge_variables(), tools)


def judging(name: str, dataset: Dataset) -> str:
    """The dataset's settings that apply after the scan."""
    manifest = contents(f"datasets.{name}.manifest", [dataset.manifest] if dataset.manifest else [])
    repeated_hour = dataset.time.repeated_hour if dataset.time else None
    return state.digest(dataset.max_rejects, dataset.on_damaged, manifest, repeated_hour)
