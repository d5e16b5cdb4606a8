"""Finds and opens objects on S3, by the usual AWS settings, or anonymously without credentials."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import boto3
import botocore
import botocore.config
import botocore.exceptions as faults
import urllib3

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
from tallyflow.sources.table_folders import LOG_FOLDERS, TableFolder, table_marked_by

BROKEN = (
    faults.IncompleteReadError,
    faults.ResponseStreamingError,
    faults.ReadTimeoutError,
    urllib3.exceptions.HTTPError,
)


class S3:
    """The `Server` for `s3://` URLs."""

    connections = 8

    def __init__(self, url: str, contact: str | None) -> None:
        self.listed_prefixes: set[str] = set()  # as URLs
        self.tables: dict[str, TableFolder | None] = {}  # by a folder's URL
        with _explained(url):
            session = boto3.Session()
            unsigned = {} if session.get_credentials() else {"signature_version": botocore.UNSIGNED}
            config = botocore.config.Config(user_agent_extra=user_agent(contact), **unsigned)
            self.client = session.client("s3", config=config)

    def name_of(self, part: str) -> str:
        return part

    def find(self, pattern: UrlPattern) -> list[RemoteFile]:
        if not pattern.needs_listing:
            return [RemoteFile(pattern.url)]
        bucket, glob = _bucket_and_key(pattern.url)
        parts = re.split(r"(\*\*/?|\*)", glob + "**" * pattern.url.endswith("/"))
        meanings = {"*": "[^/]*", "**": ".*", "**/": "(?:.*/)?"}
        wanted = re.compile("".join(meanings.get(part) or re.escape(part) for part in parts))
        found = []
        with _explained(pattern.url):
            for each in self._objects(bucket, parts[0]):
                url = f"s3://{bucket}/{each['Key']}"
                if table := table_marked_by(url):
                    self.tables[table.folder] = table
                if wanted.fullmatch(each["Key"]) and not url.endswith("/"):
                    found.append(_describe(url, each["Size"], each["ETag"]))
        self.listed_prefixes.add(f"s3://{bucket}/{parts[0]}")
        return found

    def table_around(self, url: str) -> TableFolder | None:
        bucket, key = _bucket_and_key(url)
        names = [f"s3://{bucket}", *key.split("/")]
        for depth in range(1, len(names)):
            folder = "/".join(names[:depth])
            if folder not in self.tables:
                self.tables[folder] = self._table_at(folder)
            if table := self.tables[folder]:
                return table
        return None

    def _table_at(self, folder: str) -> TableFolder | None:
        """Ask whether a folder holds a table's log, unless a listing would have shown it."""
        inside = f"{folder}/"
        if any(inside[:end] in self.listed_prefixes for end in range(len(inside) + 1)):
            return None
        bucket, prefix = _bucket_and_key(inside)
        with _explained(folder):
            try:
                for log_folder in LOG_FOLDERS:
                    for each in self._objects(bucket, f"{prefix}{log_folder}/"):
                        table = table_marked_by(f"s3://{bucket}/{each['Key']}")
                        if table and table.folder == folder:
                            return table
            except faults.ClientError as error:  # a user may be allowed one prefix only
                if error.response["Error"]["Code"] != "AccessDenied":
                    raise
        return None

    def _objects(self, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
        paginator = self.client.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=bucket, Prefix=prefix):
            yield from page.get("Contents", ())

    def probe(self, remote: RemoteFile) -> RemoteFile | None:
        url = remote.url
        bucket, key = _bucket_and_key(url)
        with _explained(url):
            try:
                head = self.client.head_object(Bucket=bucket, Key=key)
            except faults.ClientError as error:
                if error.response["Error"]["Code"] == "404":
                    return None
                raise
        return _describe(url, head["ContentLength"], head["ETag"])

    @contextmanager
    def open(self, remote: RemoteFile, offset: int) -> Iterator[Body]:
        bucket, key = _bucket_and_key(remote.url)
        rest = {"Range": f"bytes={offset}-"} if offset else {}
        with _explained(remote.url):
            got = self.client.get_object(Bucket=bucket, Key=key, IfMatch=remote.version, **rest)
            with closing(got["Body"]) as stream:
                encodings = encodings_in(remote.url, got.get("ContentEncoding", ""))
                now = remote._replace(encodings=encodings)
                yield Body(now, offset, stream.iter_chunks(CHUNK_BYTES))


def _describe(url: str, size: int, etag: str) -> RemoteFile:
    return RemoteFile(url, size, version=etag, validator=etag, if_range=etag)


def _bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url[len("s3://") :].partition("/")
    return bucket, key


@contextmanager
def _explained(url: str) -> Iterator[None]:
    """Turn boto3's errors into messages that hold no secret."""
    try:
        yield
    except BROKEN:
        raise BrokenTransferError from None
    except faults.ClientError as error:  # its message may repeat a key or a signature
        code = error.response["Error"]["Code"]
        if code == "PreconditionFailed":
            raise failure(url, "it changed while it was fetched. Run again.") from None
        raise failure(url, f"S3 answers {code}. Check the URL and your AWS settings.") from None
    except faults.BotoCoreError as error:
        cause = f"S3 cannot be reached ({type(error).__name__}). Check your AWS settings."
        raise failure(url, cause) from None
