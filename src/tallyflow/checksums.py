"""The checksum of a delivered file, by each algorithm that its manifest may mean."""

import hashlib
from typing import Any

READ_SIZE = 1 << 20


def new_hasher(algorithm: str) -> Any:
    """`algorithm` is a name of hashlib's, or `blake2b-<bits>`."""
    name, _, bits = algorithm.partition("-")
    return hashlib.blake2b(digest_size=int(bits) // 8) if name == "blake2b" else hashlib.new(name)


def file_checksums(path: str, algorithms: str) -> str:
    """Both the algorithms and the checksums are separated by spaces."""
    hashers = [new_hasher(algorithm) for algorithm in algorithms.split()]
    with open(path, "rb") as file:
        while chunk := file.read(READ_SIZE):
            for hasher in hashers:
                hasher.update(chunk)
    return " ".join(hasher.hexdigest() for hasher in hashers)
