"""Computes the checksum of a delivered file, by each algorithm that its manifest may mean."""

import hashlib
import threading
from functools import cache
from pathlib import Path
from typing import Any

from tallyflow.sources.input_file import InputFile
from tallyflow.sources.locations import Location, open_location

READ_SIZE = 1 << 20


def new_hasher(algorithm: str) -> Any:
    """Return a hasher for `algorithm`, which is a hashlib name or `blake2b-<bits>`."""
    name, _, bits = algorithm.partition("-")
    return hashlib.blake2b(digest_size=int(bits) // 8) if name == "blake2b" else hashlib.new(name)


def file_checksums(location: Location, algorithms: str) -> str:
    """Return the file's checksum by each of the `algorithms`. Spaces separate both lists."""
    hashers = [new_hasher(algorithm) for algorithm in algorithms.split()]
    with open_location(location) as file:
        while chunk := file.read(READ_SIZE):
            for hasher in hashers:
                hasher.update(chunk)
    return " ".join(hasher.hexdigest() for hasher in hashers)


class Checksums:
    """Computes checksums, and caches an archive's, since each of its members asks for it."""

    def __init__(self) -> None:
        self.lock, self.of_archive = threading.Lock(), cache(file_checksums)

    def of(self, file: InputFile, root: Path, location: Location, algorithms: str) -> str:
        """Return the checksums of a file, or of its archive if the file is a member."""
        if not file.member:
            return file_checksums(location, algorithms)
        with self.lock:  # a staged archive holds only some of its members
            return self.of_archive(file.location(root / file.stored), algorithms)
