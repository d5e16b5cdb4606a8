"""Sends requests to S3 by the usual AWS settings, or anonymously, and explains their failures.

boto3 is imported only by the first request. Messages leave the URL to the caller.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from tallyflow.errors import StoreError, UnavailableError

T = TypeVar("T")

CONNECTIONS = 64  # that are kept open; each reading thread needs one
NOT_THERE = ("404", "NoSuchKey")
DENIED = ("403", "AccessDenied")
OTHER_VERSION = ("PreconditionFailed", "InvalidRange")
RENEW = "Renew your AWS credentials, and run again."
CURES = {
    "NoSuchBucket": "Check the bucket's name, and AWS_ENDPOINT_URL.",
    "ExpiredToken": RENEW,
    "InvalidToken": RENEW,
    "TokenRefreshRequired": RENEW,
    "400": "Check your AWS settings, and that your credentials have not expired.",  # to a HEAD
    "SlowDown": "Run again later.",
}
ANONYMOUS = (
    "No AWS credentials were found, so tallyflow asked anonymously. "
    "Unless the bucket is public, set AWS_PROFILE or your access keys."
)

_connecting = threading.Lock()


class BrokenStreamError(UnavailableError):
    """Says that an answer of S3 ended early. Another attempt may get further."""


class RefusedError(StoreError):
    """Says that S3 answered with an error, whose name is in `code`."""

    code = ""


class Connection(NamedTuple):
    """Holds a boto3 client, and the credentials that it signs with."""

    client: Any
    credentials: Any  # None if it asks anonymously


def send(
    request: Callable[[Any], T], agent: str, accepts_gzip: bool = False, is_optional: bool = False
) -> T:
    """Call `request` with a client. If an anonymous one is refused, look for credentials again.

    The first look may have missed them, since an instance's metadata service gets only a second.
    An optional request, whose refusal fails nothing, is not worth that wait.
    """
    connection = _connection(agent, accepts_gzip)
    try:
        return _send_by(connection, request)
    except RefusedError as refused:
        if connection.credentials or is_optional or refused.code in (*NOT_THERE, *OTHER_VERSION):
            raise
        connection = _connection(agent, accepts_gzip, in_place_of=connection)
        if not connection.credentials:
            raise _refusal(refused.code, is_anonymous=True) from None
    return _send_by(connection, request)


def _send_by(connection: Connection, request: Callable[[Any], T]) -> T:
    if connection.credentials:
        with _credentials_explained():  # else they are renewed within the request, and fail as it
            connection.credentials.get_frozen_credentials()
    with explained():
        return request(connection.client)


@contextmanager
def explained() -> Iterator[None]:
    """Turn boto3's errors into messages that hold no secret."""
    import botocore.exceptions as faults
    from urllib3.exceptions import HTTPError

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
        if code == "InvalidObjectState":
            cure = "Restore it from its archive tier, or leave it out with `exclude`."
            raise UnavailableError(f"S3 answers {code}. {cure}") from None
        raise _refusal(code) from None
    except faults.BotoCoreError as error:
        cause = f"S3 cannot be reached ({type(error).__name__})"
        raise StoreError(f"{cause}. Check the URL and your AWS settings.") from None


def _refusal(code: str, is_anonymous: bool = False) -> RefusedError:
    cure = CURES.get(code, "Check the URL and your AWS settings.")
    if is_anonymous:
        cure = f"{CURES.get(code, '')} {ANONYMOUS}".lstrip()
    refusal = RefusedError(f"S3 answers {code}. {cure}")
    refusal.code = code
    return refusal


@contextmanager
def _credentials_explained() -> Iterator[None]:
    """Name a failure to get credentials by its type alone, since its text may hold a secret."""
    try:
        yield
    except Exception as error:  # a provider may run any program, and parses what that prints
        raise StoreError(
            f"your AWS credentials cannot be loaded or renewed ({type(error).__name__}). "
            "Log in again, or check your AWS settings."
        ) from None


def _connection(
    agent: str, accepts_gzip: bool, in_place_of: Connection | None = None
) -> Connection:
    with _connecting:
        key = os.getpid(), _settings(), agent, accepts_gzip
        if _connect(*key) is in_place_of:  # else another thread has replaced it
            _connect.cache_clear()
        return _connect(*key)


def _settings() -> tuple[object, ...]:
    """Return what changes when the user changes the AWS settings, as between a notebook's cells."""
    names = sorted(n for n in os.environ if n.startswith("AWS_") or n.lower().endswith("_proxy"))
    files = (
        os.path.expanduser(os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")),
        os.path.expanduser(os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")),
    )
    edited = (os.path.getmtime(path) for path in files if os.path.exists(path))
    return *((name, os.environ[name]) for name in names), *edited


@lru_cache(maxsize=8)
def _connect(
    process: int, settings: tuple[object, ...], agent: str, accepts_gzip: bool
) -> Connection:
    """Make a client. `process` and `settings` only tell the cache when a new one is due."""
    try:
        import boto3
        import botocore.config
    except ModuleNotFoundError:
        raise StoreError("s3:// needs the extra s3. Run: pip install boto3") from None

    with _credentials_explained():
        session = boto3.Session()
        credentials = session.get_credentials()
    unsigned = {} if credentials else {"signature_version": botocore.UNSIGNED}
    config = botocore.config.Config(
        user_agent_extra=agent or None, max_pool_connections=CONNECTIONS, **unsigned
    )
    try:
        with explained():
            client = session.client("s3", config=config)
    except ValueError:
        raise StoreError("the S3 endpoint is no URL. Mend AWS_ENDPOINT_URL.") from None
    if accepts_gzip:  # added after signing, since a front end may rewrite this header
        client.meta.events.register("before-send.s3", _accept_gzip)
    return Connection(client, credentials)


def _accept_gzip(request: Any, **_: object) -> None:
    request.headers["Accept-Encoding"] = "gzip"
