"""Opens stored bytes, whether they are a file on disk or an object on S3."""

import io
from pathlib import Path

from tallyflow.sources.hashing import HashedFile, RunningHash
from tallyflow.sources.object_stream import ObjectStream, read_object_range
from tallyflow.sources.s3_client import S3Object

Location = Path | S3Object


def open_location(location: Location) -> io.BufferedReader:
    if isinstance(location, S3Object):
        return io.BufferedReader(ObjectStream(location))
    return io.BufferedReader(HashedFile(location))


def read_range(location: Location, start: int, size: int) -> bytes:
    if isinstance(location, S3Object):
        return read_object_range(location, start, size)
    with open(location, "rb") as file:
        file.seek(start)
        return file.read(size)


def file_hash(location: Location) -> str:
    hashed = RunningHash()
    with open_location(location) as file:
        hashed.read(file)
    return hashed.hexdigest()
