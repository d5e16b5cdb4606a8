"""Makes the requests to S3, by the usual AWS settings, or anonymously without credentials.

boto3 is imported only by the first request. Messages leave the URL to the caller.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from tallyflow.errors import UnavailableError

SCHEME = "s3://"
CONNECTIONS = 64  # that are kept open; each reading thread needs one
NOT_THERE = ("404", "NoSuchKey")
DENIED = ("403", "AccessDenied")
CURES = {
    "NoSuchBucket": "Check the bucket's name, and AWS_ENDPOINT_URL.",
    "InvalidObjectState": "Restore it from its archive tier, or leave it out with exclude.",
    "ExpiredToken": "Renew your AWS credentials, and run again.",
}

_making_client = threading.Lock()


class S3Object(NamedTuple):
    """Names one version of an object."""

    url: str
    etag: str
    size: int
    mtime_ns: int = 0


class BrokenStreamError(UnavailableError):
    """An answer ended early, and another attempt may get further."""


class RefusedError(UnavailableError):
    """S3 answered with an error."""

    code = ""


def is_s3_url(path: str) -> bool:
    return path.startswith(SCHEME)


def bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url[len(SCHEME) :].partition("/")
    return bucket, key


def bare_etag(etag: str) -> str:
    """Return the form to compare. Some stores quote an ETag in a header, but not in a listing."""
    return etag.strip('"')


def list_objects(prefix: str, agent: str = "") -> list[S3Object]:
    """Return the objects whose URLs start with `prefix`."""
    bucket, key = bucket_and_key(prefix)
    with explained():
        pages = _client(agent).get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
        return [
            _described(f"{SCHEME}{bucket}/{each['Key']}", each["Size"], each)
            for page in pages
            for each in page.get("Contents", ())
        ]


def head_object(url: str, agent: str = "") -> S3Object | None:
    """Return the object as it is now, or None if there is none."""
    bucket, key = bucket_and_key(url)
    try:
        with explained():
            head = _client(agent).head_object(Bucket=bucket, Key=key)
    except RefusedError as error:
        if error.code in NOT_THERE:
            return None
        raise
    return _described(url, head["ContentLength"], head)


def get_object(url: str, etag: str, byte_range: str, agent: str = "") -> dict[str, Any]:
    """Ask for a range such as `0-99`, or for all, of that version only. Read the body under `explained`."""
    bucket, key = bucket_and_key(url)
    part = {"Range": f"bytes={byte_range}"} if byte_range else {}
    with explained():
        return dict(_client(agent).get_object(Bucket=bucket, Key=key, IfMatch=etag, **part))


def _described(url: str, size: int, fields: dict[str, Any]) -> S3Object:
    return S3Object(url, fields["ETag"], size, int(fields["LastModified"].timestamp()) * 10**9)


@contextmanager
def explained() -> Iterator[None]:
    """Turn boto3's errors into messages that hold no secret."""
    try:
        import boto3  # noqa: F401 (botocore may be there without it)
        import botocore.exceptions as faults
        from urllib3.exceptions import HTTPError
    except ModuleNotFoundError:
        raise UnavailableError("s3:// needs the extra s3. Run: pip install boto3") from None
    try:
        yield
    except (
        faults.IncompleteReadError,
        faults.ResponseStreamingError,
        faults.ReadTimeoutError,
        HTTPError,
    ):
        raise BrokenStreamError("S3 breaks off its answer. Run again later.") from None
    except faults.ClientError as error:  # its message may repeat a key or a signature
        code = error.response["Error"]["Code"]
        cure = CURES.get(code, "Check the URL and your AWS settings.")
        refusal = RefusedError(f"S3 answers {code}. {cure}")
        refusal.code = code
        raise refusal from None
    except faults.BotoCoreError as error:
        cause = f"S3 cannot be reached ({type(error).__name__})"
        raise UnavailableError(f"{cause}. Check the URL and your AWS settings.") from None


def _client(agent: str) -> Any:
    with _making_client:
        return _client_for(os.getpid(), _settings(), agent)


def _settings() -> tuple[object, ...]:
    """Return what changes when the user changes the AWS settings, as between a notebook's cells."""
    names = sorted(n for n in os.environ if n.startswith("AWS_") or n.lower().endswith("_proxy"))
    files = (
        os.path.expanduser(os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")),
        os.path.expanduser(os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")),
    )
    edited = (os.path.getmtime(path) for path in files if os.path.exists(path))
    return *((name, os.environ[name]) for name in names), *edited


@lru_cache(maxsize=4)
def _client_for(process: int, settings: tuple[object, ...], agent: str) -> Any:
    """Make a client. `process` and `settings` only tell the cache when a new one is due."""
    import boto3
    import botocore
    import botocore.config

    session = boto3.Session()
    unsigned = {} if session.get_credentials() else {"signature_version": botocore.UNSIGNED}
    config = botocore.config.Config(
        user_agent_extra=agent or None, max_pool_connections=CONNECTIONS, **unsigned
    )
    try:
        return session.client("s3", config=config)
    except ValueError:
        raise UnavailableError("the S3 endpoint is no URL. Mend AWS_ENDPOINT_URL.") from None
