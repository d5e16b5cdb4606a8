"""Finds and opens the objects that `fetch` downloads from S3."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tallyflow.errors import UnavailableError
from tallyflow.sources import s3_client
from tallyflow.sources.fetch.content_encoding import encodings_in
from tallyflow.sources.fetch.server import (
    CHUNK_BYTES,
    Body,
    BrokenTransferError,
    RemoteFile,
    failure,
    user_agent,
)
from tallyflow.sources.fetch.urls import UrlPattern
from tallyflow.sources.object_listing import ObjectListing
from tallyflow.sources.s3_client import S3Object
from tallyflow.sources.s3_session import BrokenStreamError, explained
from tallyflow.sources.table_folders import TableFolder


class S3:
    """Finds, describes and opens the objects behind `s3://` URLs, as a `Server`."""

    connections = 8

    def __init__(self, contact: str | None) -> None:
        self.agent = user_agent(contact)
        self.listing = ObjectListing(self.agent)

    def name_of(self, part: str) -> str:
        return part

    def find(self, pattern: UrlPattern) -> list[RemoteFile]:
        if not pattern.needs_listing:
            return [RemoteFile(pattern.url)]
        bucket, key = s3_client.bucket_and_key(pattern.url)
        below = "**" if pattern.url.endswith("/") else ""
        parts = re.split(r"(\*\*/?|\*)", f"s3://{bucket}/{key}{below}")
        meanings = {"*": "[^/]*", "**": ".*", "**/": "(?:.*/)?"}
        wanted = re.compile("".join(meanings.get(part) or re.escape(part) for part in parts))
        with _named(pattern.url):
            listed = self.listing.under(parts[0])
        return [_describe(e) for e in listed if wanted.fullmatch(e.url) and not e.url.endswith("/")]

    def table_around(self, url: str) -> TableFolder | None:
        with _named(url):
            return self.listing.table_around(url)

    def probe(self, remote: RemoteFile) -> RemoteFile | None:
        with _named(remote.url):
            stored = self.listing.named(remote.url)
        return _describe(stored) if stored else None

    @contextmanager
    def open(self, remote: RemoteFile, offset: int) -> Iterator[Body]:
        rest = f"{offset}-" if offset else ""
        stored = S3Object(remote.url, remote.validator, remote.size or 0)
        with _named(remote.url), explained():
            reply = s3_client.get_object(stored, rest, self.agent)
            with closing(reply.body):
                now = remote._replace(encodings=encodings_in(remote.url, reply.content_encoding))
                yield Body(now, reply.start, reply.body.iter_chunks(CHUNK_BYTES))


def _describe(stored: S3Object) -> RemoteFile:
    etag = stored.etag
    return RemoteFile(stored.url, stored.size, version=etag, validator=etag, if_range=etag)


@contextmanager
def _named(url: str) -> Iterator[None]:
    """Turn the client's errors into those of a download, which name the URL."""
    try:
        yield
    except BrokenStreamError:
        raise BrokenTransferError from None
    except UnavailableError as error:
        raise failure(url, str(error)) from None
