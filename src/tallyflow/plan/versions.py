"""Makes digests of the code, libraries and named files that a result depends on."""

import time
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

from tallyflow.config.formats import Format
from tallyflow.errors import TallyError
from tallyflow.store import import_graph
from tallyflow.store.files import SETTLING_NS, content_digest, digest
from tallyflow.system.source_code import source_digest

FILE_SCAN = "tallyflow.scan.file_scan"  # where the scan of every file starts
LOOPS = "tallyflow.kernels.loops."  # they run as machine code, so no scan imports them
# Only some files of a CSV dataset need it, so it goes into the names of their partials instead.
WORKBOOK_READER = "tallyflow.formats.excel.file"
# Imports end at it, at a job kind's merge, which no scan runs, and at the number of the release.
NOT_FOLLOWED = (WORKBOOK_READER, ".merge", "tallyflow.about")
# Their libraries only hand over bytes and settings, by which a partial is named anyway.
PLUMBING = ("tallyflow.config", "tallyflow.sources", "tallyflow.store", "tallyflow.system")
ZONE_RULES = "tzdata"  # it is read, and not imported
REPORTED_LIBRARIES = (
    "polars",
    "pyarrow",
    "numpy",
    ZONE_RULES,
    "python-dateutil",
    "duckdb",
    "python-calamine",
    "pandas",
)

_version = cache(version)


def library_versions() -> dict[str, str]:
    """Return the versions that a summary reports, on which its table depends."""
    return {library: _version(library) for library in REPORTED_LIBRARIES}


@cache
def all_code() -> str:
    return digest(source_digest(), library_versions())


@cache
def scanning_code(traits: Format, *output_modules: str) -> str:
    """Return a digest of the code and libraries that scan this format into an output."""
    return _code_digest(scanning_modules(traits, *output_modules))


@cache
def workbook_code() -> str:
    """Return a digest of the code and libraries that turn a workbook's sheet into CSV."""
    return _code_digest(_with_their_imports([WORKBOOK_READER]))


def scanning_modules(traits: Format, *output_modules: str) -> set[str]:
    """Return the modules that a scan starts from or loads by name, and all that those import."""
    of_format = [f"tallyflow.formats.{name}" for name in (traits.module, traits.rules) if name]
    loops = [name for name in import_graph.modules() if name.startswith(LOOPS)]
    return _with_their_imports([FILE_SCAN, *of_format, *loops, *output_modules])


def _with_their_imports(names: list[str]) -> set[str]:
    modules, reached, pending = import_graph.modules(), set(names), list(names)
    while pending:
        for name in modules[pending.pop()].imports:
            if name not in reached and not name.endswith(NOT_FOLLOWED):
                reached.add(name)
                pending.append(name)
    return reached


def _code_digest(names: set[str]) -> str:
    modules, libraries = import_graph.modules(), {ZONE_RULES}
    for name in names:
        if not name.startswith(PLUMBING):
            libraries.update(modules[name].libraries)
    return digest(
        {name: modules[name].code for name in sorted(names)},
        {library: _version(library) for library in sorted(libraries)},
    )


def named_contents(place: str, root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return the digest of each file that the config names at `place`."""
    contents = {}
    for path in paths:
        if not (root / path).is_file():
            raise TallyError(f"{place}: there is no file {path!r}. Paths start at {root}.")
        contents[path] = _digest_of_named(root / path)
    return contents


def _digest_of_named(path: Path) -> str:
    """Return a file's digest, and remember it while the file's times vouch for it."""
    status = path.stat()
    if max(status.st_mtime_ns, status.st_ctime_ns) > time.time_ns() - SETTLING_NS:
        return content_digest(path)
    return _settled_digest(
        path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


@lru_cache(maxsize=256)
def _settled_digest(path: Path, *_: int) -> str:
    return content_digest(path)
