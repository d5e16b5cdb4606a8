"""Finds, describes and opens the files of a web server."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote

import requests

from tallyflow.config.fetch import TIME_FIELD
from tallyflow.errors import TallyError
from tallyflow.sources.fetch.content_encoding import encodings_in
from tallyflow.sources.fetch.http_client import CONNECTIONS, HttpClient
from tallyflow.sources.fetch.server import (
    CHUNK_BYTES,
    Body,
    BrokenTransferError,
    RemoteFile,
    failure,
)
from tallyflow.sources.fetch.urls import UrlPattern, bare_url
from tallyflow.sources.fetch.web_listing import MISSING, Listing, list_folder
from tallyflow.sources.table_folders import TableFolder, table_marked_by

PARTIAL, BAD_RANGE = 206, 416
NO_HEAD = (202, 204, 400, 403, 405, 501)  # a signed URL, for one, allows GET alone
CONTENT_RANGE = re.compile(r"bytes (?P<start>\d+)-\d+/(?P<size>\d+)")


class Web:
    """Finds, describes and opens files over HTTP and HTTPS, as a `Server`."""

    connections = CONNECTIONS

    def __init__(self, client: HttpClient) -> None:
        self.client, self.lock = client, threading.Lock()
        self.listings: dict[str, Listing] = {}

    def name_of(self, part: str) -> str:
        return unquote(part)

    def find(self, pattern: UrlPattern) -> list[RemoteFile]:
        if not pattern.needs_listing:
            return [RemoteFile(pattern.url)]
        folder, glob, query = _split(pattern.url)
        listing = self._listing(f"{folder}/{query}")
        family = TIME_FIELD.sub("*", bare_url(pattern.template)).rpartition("/")[2] or "*"
        # An error page with status 200 must not pass for a folder without files.
        if not listing.is_index and not listing.matching(family):
            raise failure(f"{folder}/", f"this page lists no file such as {family}. Check the URL.")
        return [
            RemoteFile(
                f"{folder}/{quote(name, safe='=', errors='surrogateescape')}{query}",
                link=listing.urls[name],
            )
            for name in listing.matching(glob or "*")
        ]

    def table_around(self, url: str) -> TableFolder | None:
        """Return the Delta, Iceberg or Hudi table that a file lies in, if one can be seen.

        The search starts in the file's folder, if that was listed, and goes up through folders that
        are named as partitions.
        """
        folder, _, query = _split(url)
        if f"{folder}/{query}" not in self.listings:
            return None
        while True:
            names = self._visible_names(f"{folder}/{query}")
            if "metadata/" in names:
                inner = self._visible_names(f"{folder}/metadata/{query}")
                names += [f"metadata/{name}" for name in inner]
            for name in names:
                if table := table_marked_by(f"{bare_url(folder)}/{name}"):
                    return table
            folder, _, last = folder.rpartition("/")
            if folder.endswith("/") or not (last == "data" or "=" in unquote(last)):
                return None

    def probe(self, remote: RemoteFile) -> RemoteFile | None:
        with self.client.request("HEAD", remote.location, (PARTIAL, *MISSING, *NO_HEAD)) as head:
            if head.status_code not in NO_HEAD:
                return _describe(remote, head) if head.ok else None
        with self.client.request("GET", remote.location, (PARTIAL, *MISSING)) as response:
            return _describe(remote, response) if response.ok else None

    @contextmanager
    def open(self, remote: RemoteFile, offset: int) -> Iterator[Body]:
        if offset and remote.if_range:
            rest = {"Range": f"bytes={offset}-", "If-Range": remote.if_range}
            with self.client.request(
                "GET", remote.location, (PARTIAL, BAD_RANGE), rest
            ) as response:
                if response.ok and not _start(response):
                    yield _body_from_start(remote, response)
                    return
                if response.ok and _continues(remote, response):
                    yield Body(remote, _start(response), _chunks(response))
                    return
        with self.client.request("GET", remote.location, (PARTIAL,)) as response:
            if _start(response):
                raise failure(remote.url, "the server sent another part than was asked for.")
            yield _body_from_start(remote, response)

    def _listing(self, url: str) -> Listing:
        with self.lock:
            if url not in self.listings:
                self.listings[url] = list_folder(self.client, url)
            return self.listings[url]

    def _visible_names(self, url: str) -> list[str]:
        """Return the names in a folder that the user did not ask for, and may not be let into."""
        try:
            return list(self._listing(url).urls)
        except TallyError:
            self.listings[url] = Listing({}, is_index=False)
            return []


def _split(url: str) -> tuple[str, str, str]:
    """Return a URL's folder, its last name, and its query with the question mark."""
    address, mark, query = url.partition("?")
    folder, _, name = address.rpartition("/")
    return folder, name, mark + query


def _chunks(response: requests.Response) -> Iterator[bytes]:
    """Return the body as it was sent, since sizes and ranges count the encoded bytes."""
    return response.raw.stream(CHUNK_BYTES, decode_content=False)


def _start(response: requests.Response) -> int:
    part = CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
    return int(part["start"]) if part and response.status_code == PARTIAL else 0


def _continues(remote: RemoteFile, response: requests.Response) -> bool:
    """Return whether a part is of the version asked for. Some servers ignore If-Range."""
    now = _describe(remote, response)
    stated = response.headers.get("ETag") or response.headers.get("Last-Modified")
    return now.size == remote.size and stated in (None, remote.if_range)


def _body_from_start(probed: RemoteFile, response: requests.Response) -> Body:
    """Return the body, held to the size that HEAD gave unless the file has changed since."""
    now = _describe(probed, response)
    changed = now.validator and probed.validator and now.validator != probed.validator
    if probed.size and not changed and now.encodings == probed.encodings:
        if now.size is None:
            now = probed if now.validator == probed.validator else now._replace(size=probed.size)
        elif now.size < probed.size:
            raise BrokenTransferError
    return Body(now, 0, _chunks(response))


def _describe(remote: RemoteFile, response: requests.Response) -> RemoteFile:
    """Return the file with the size and the version that a response states."""
    headers = response.headers
    length = headers.get("Content-Length", "")
    if response.status_code == PARTIAL:
        part = CONTENT_RANGE.match(headers.get("Content-Range", ""))
        if not part:
            cause = "the server sent a part of it, without the size of the whole. Run again later."
            raise failure(remote.url, cause)
        length = part["size"]
    size = int(length) if length.isdecimal() else None
    validator, if_range = _validators(response)
    encodings = encodings_in(remote.url, headers.get("Content-Encoding", ""))
    return remote._replace(
        size=size,
        version=" ".join([f"{validator} of {size}", *encodings]),
        validator=validator,
        if_range=if_range,
        encodings=encodings,
    )


def _validators(response: requests.Response) -> tuple[str, str]:
    """Return what changes when the file does, and the strong validator that If-Range needs.

    Either may be empty. The rules are those of RFC 9110, sections 8.8 and 13.1.5.
    """
    etag, modified = response.headers.get("ETag", ""), response.headers.get("Last-Modified", "")
    if etag and not etag.startswith("W/"):
        return etag, etag
    if modified and not _is_earlier(modified, response.headers.get("Date", "")):
        return "", ""  # the file may change again within the same second
    if etag:
        return f"{etag} {modified}".strip(), ""
    return modified, modified


def _is_earlier(first: str, second: str) -> bool:
    with suppress(ValueError, TypeError):
        return parsedate_to_datetime(first) < parsedate_to_datetime(second)
    return False
