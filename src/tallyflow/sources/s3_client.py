"""Lists, describes and gets objects, and accepts a reply only if it proves their size and version."""

import re
from typing import Any, NamedTuple

from tallyflow.errors import MovedError, StoreError
from tallyflow.sources.s3_session import NOT_THERE, OTHER_VERSION, RefusedError, send

SCHEME = "s3://"
CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
# Google's store inflates a gzip-encoded object unless gzip is accepted. Others would then compress.
ACCEPTS_GZIP = (False, True)
MOVED = "changed while it was read. Run again once it is whole."
NOT_AS_STORED = (
    "the store does not send it as it is stored, with its size and ETag, so nothing shows that it "
    "is whole. Store it without a Content-Encoding, or download it with the store's own tool."
)


class S3Object(NamedTuple):
    """Names one version of an object."""

    url: str
    etag: str
    size: int
    mtime_ns: int = 0
    wanted_end: int | None = None  # no byte from there on is asked for

    @property
    def end(self) -> int:
        return self.size if self.wanted_end is None else min(self.wanted_end, self.size)

    def up_to(self, end: int) -> "S3Object":
        return self._replace(wanted_end=end)


class ObjectReply(NamedTuple):
    """Holds stored bytes of the version that was asked for. Read the body under `explained`."""

    body: Any
    start: int  # 0 if the store has ignored the range
    content_encoding: str


def is_s3_url(path: str) -> bool:
    return path.startswith(SCHEME)


def bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url[len(SCHEME) :].partition("/")
    return bucket, key


def bare_etag(etag: str) -> str:
    """Return an ETag without quotes. Some stores quote it in a header, but not in a listing."""
    return etag.strip('"')


def list_objects(prefix: str, agent: str = "", is_optional: bool = False) -> list[S3Object]:
    """Return the objects whose URLs start with `prefix`."""
    bucket, key = bucket_and_key(prefix)

    def list_all(client: Any) -> list[S3Object]:
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
        return [
            _described(f"{SCHEME}{bucket}/{entry['Key']}", entry["Size"], entry)
            for page in pages
            for entry in page.get("Contents", ())
        ]

    return send(list_all, agent, is_optional=is_optional)


def head_object(url: str, agent: str = "") -> S3Object | None:
    """Return the object as it is stored now, or None if there is none."""
    bucket, key = bucket_and_key(url)
    for accepts_gzip in ACCEPTS_GZIP:
        try:
            head = send(lambda s3: s3.head_object(Bucket=bucket, Key=key), agent, accepts_gzip)
        except RefusedError as error:
            if error.code in NOT_THERE:
                return None
            raise
        if _strong_etag(head) and "ContentLength" in head:
            return _described(url, head["ContentLength"], head)
    raise StoreError(NOT_AS_STORED)


def get_object(stored: S3Object, byte_range: str, agent: str = "") -> ObjectReply:
    """Get a range such as `0-99`, or else all bytes, of exactly the `stored` version."""
    bucket, key = bucket_and_key(stored.url)
    fields = {"Bucket": bucket, "Key": key, "IfMatch": stored.etag}
    fields |= {"Range": f"bytes={byte_range}"} if byte_range else {}
    for accepts_gzip in ACCEPTS_GZIP:
        try:
            reply = send(lambda s3: s3.get_object(**fields), agent, accepts_gzip)
        except RefusedError as error:
            if error.code in (*NOT_THERE, *OTHER_VERSION):
                raise MovedError(MOVED) from None
            raise
        etag, start = _strong_etag(reply), _proven_start(reply, stored.size)
        if etag and etag == bare_etag(stored.etag) and start is not None:
            return ObjectReply(reply["Body"], start, reply.get("ContentEncoding", ""))
        reply["Body"].close()
        if etag and bare_etag(stored.etag) not in ("", etag):  # some stores ignore If-Match
            raise MovedError(MOVED)
    raise StoreError(NOT_AS_STORED)


def _strong_etag(reply: dict[str, Any]) -> str:
    """Return the reply's bare ETag, or nothing if it has none that vouches for its very bytes."""
    etag: str = reply.get("ETag", "")
    return "" if etag.startswith("W/") else bare_etag(etag)


def _proven_start(reply: dict[str, Any], size: int) -> int | None:
    """Return where a reply's bytes start, or None unless it shows the object to have that size."""
    length = reply.get("ContentLength")
    if not (part := CONTENT_RANGE.fullmatch(reply.get("ContentRange", ""))):
        return 0 if length == size else None
    first, last, total = map(int, part.groups())
    return first if total == size and length in (None, last - first + 1) else None


def _described(url: str, size: int, fields: dict[str, Any]) -> S3Object:
    modified = int(fields["LastModified"].timestamp()) * 10**9
    return S3Object(url, fields.get("ETag", ""), size, modified)
