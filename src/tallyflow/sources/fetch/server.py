"""What is asked of a web server and of S3 alike."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from tallyflow.about import __version__
from tallyflow.errors import TallyError
from tallyflow.sources.fetch.urls import UrlPattern, bare_url

USER_AGENT = f"tallyflow/{__version__} (a batch tool that mirrors data files, to count in them)"
CHUNK_BYTES = 1 << 16


class RemoteFile(NamedTuple):
    url: str
    size: int | None = None
    version: str | None = None  # changes with its content; None until the server is asked


class Body(NamedTuple):
    remote: RemoteFile  # as it is now
    offset: int  # where the chunks begin
    chunks: Iterator[bytes]


class BrokenTransferError(TallyError):
    """Another attempt may get further."""


def failure(url: str, cause: str) -> TallyError:
    return TallyError(f"{bare_url(url)}: {cause}")


class Server(Protocol):
    connections: int

    def find(self, pattern: UrlPattern) -> list[RemoteFile]:
        """The files that a pattern may stand for. A listing is complete, or else an error."""

    def probe(self, url: str) -> RemoteFile | None:
        """None if the server lacks it."""

    def open(self, remote: RemoteFile, offset: int) -> AbstractContextManager[Body]:
        """From `offset` on if the server allows it and the file is unchanged, or else from 0."""

    def name_of(self, part: str) -> str:
        """A part of a URL as a file's name."""
