"""Defines what a download needs from a web server and from S3 alike."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from tallyflow.about import __version__
from tallyflow.errors import TallyError
from tallyflow.sources.fetch.urls import UrlPattern, bare_url
from tallyflow.sources.table_folders import TableFolder

CHUNK_BYTES = 1 << 16


class RemoteFile(NamedTuple):
    """Describes a file on a server, as far as it is known."""

    url: str  # as the config names it, which is what the records hold
    size: int | None = None  # of the bytes as sent
    version: str | None = None  # what the records compare; None until the server is asked
    validator: str = ""  # changes with the content; without one, an equal version proves nothing
    if_range: str = ""  # a validator strong enough to resume a transfer by
    encodings: tuple[str, ...] = ()  # of Content-Encoding, in the order of their use
    link: str = ""  # where a listing points to

    @property
    def location(self) -> str:
        """Return the URL to request."""
        return self.link or self.url


class Body(NamedTuple):
    """Holds the stream of bytes that a server is sending, and where in the file it starts."""

    remote: RemoteFile  # as it is now
    offset: int  # where the chunks begin
    chunks: Iterator[bytes]


class BrokenTransferError(TallyError):
    """Says that a transfer ended early. Another attempt may get further."""


def user_agent(contact: str | None) -> str:
    """Return the User-Agent header, which says who is downloading."""
    about = "a batch tool that mirrors data files, to count in them"
    if contact:
        about += f"; {contact}"
    return f"tallyflow/{__version__} ({about})"


def failure(url: str, cause: str) -> TallyError:
    """Return an error that names the URL, without its secrets."""
    return TallyError(f"{bare_url(url)}: {cause}")


class Server(Protocol):
    """Finds, describes and opens the files that are to be downloaded."""

    connections: int

    def find(self, pattern: UrlPattern) -> list[RemoteFile]:
        """Return the files that a pattern may stand for. An incomplete listing is an error."""

    def table_around(self, url: str) -> TableFolder | None:
        """Return the Delta, Iceberg or Hudi table that a file lies in, if one can be seen."""

    def probe(self, remote: RemoteFile) -> RemoteFile | None:
        """Return the file with its size and version, or None if the server lacks it."""

    def open(self, remote: RemoteFile, offset: int) -> AbstractContextManager[Body]:
        """Open the file at `offset` if it is unchanged and the server can, or else at 0."""

    def name_of(self, part: str) -> str:
        """Return a part of a URL as a file's name."""
