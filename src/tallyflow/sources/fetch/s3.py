"""S3, by the usual AWS settings. Without credentials it asks as anyone, as public buckets allow."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

import boto3
import botocore
import botocore.config
import botocore.exceptions as faults
import urllib3

from tallyflow.sources.fetch.server import (
    CHUNK_BYTES,
    USER_AGENT,
    Body,
    BrokenTransferError,
    RemoteFile,
    failure,
)
from tallyflow.sources.fetch.urls import UrlPattern

BROKEN = (
    faults.IncompleteReadError,
    faults.ResponseStreamingError,
    faults.ReadTimeoutError,
    urllib3.exceptions.HTTPError,
)


class S3:
    connections = 8

    def __init__(self, url: str) -> None:
        with _explained(url):
            session = boto3.Session()
            unsigned = {} if session.get_credentials() else {"signature_version": botocore.UNSIGNED}
            config = botocore.config.Config(user_agent_extra=USER_AGENT, **unsigned)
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
        with _explained(pattern.url):
            pages = self.client.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=parts[0]
            )
            return [
                RemoteFile(f"s3://{bucket}/{each['Key']}", each["Size"], each["ETag"])
                for page in pages
                for each in page.get("Contents", ())
                if wanted.fullmatch(each["Key"]) and not each["Key"].endswith("/")
            ]

    def probe(self, url: str) -> RemoteFile | None:
        bucket, key = _bucket_and_key(url)
        with _explained(url):
            try:
                head = self.client.head_object(Bucket=bucket, Key=key)
            except faults.ClientError as error:
                if error.response["Error"]["Code"] == "404":
                    return None
                raise
        return RemoteFile(url, head["ContentLength"], head["ETag"])

    @contextmanager
    def open(self, remote: RemoteFile, offset: int) -> Iterator[Body]:
        bucket, key = _bucket_and_key(remote.url)
        rest = {"Range": f"bytes={offset}-"} if offset else {}
        with _explained(remote.url):
            got = self.client.get_object(Bucket=bucket, Key=key, IfMatch=remote.version, **rest)
            with closing(got["Body"]) as stream:
                yield Body(remote, offset, stream.iter_chunks(CHUNK_BYTES))


def _bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url[len("s3://") :].partition("/")
    return bucket, key


@contextmanager
def _explained(url: str) -> Iterator[None]:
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
