"""Finds and hashes tallyflow's own source files."""

import hashlib
import os
from functools import cache
from typing import NamedTuple

from tallyflow.about import PACKAGE


class SourceFile(NamedTuple):
    """Holds the path of a module's file, and the hash of its bytes."""

    path: str
    hash: str


@cache
def source_files() -> dict[str, SourceFile]:
    """Return the file of each module, by the module's name."""
    files = {}
    for folder, subfolders, names in os.walk(PACKAGE):
        subfolders[:] = set(subfolders) - {"__pycache__"}
        package = os.path.relpath(folder, PACKAGE.parent).replace(os.sep, ".")
        for name in names:
            if name.endswith(".py") and not name.startswith("."):
                module = f"{package}.{name.removesuffix('.py')}".removesuffix(".__init__")
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    files[module] = SourceFile(file.name, _hash(file.read()))
    return files


@cache
def source_digest() -> str:
    """Return a hash of all the source. Unlike the version, it also tells two commits apart."""
    hashes = sorted(f"{module} {file.hash}" for module, file in source_files().items())
    return _hash("\n".join(hashes).encode())


def _hash(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()
