"""Stores that do not send an object as it is stored, and empty objects that mark a folder."""

import gzip
import random

import pytest
from s3_proxy import Reply
from test_fetch import TOTAL

pytestmark = pytest.mark.slow

ROWS = 3000
TEXT = b"id,v\n" + b"".join(b"x%x,2\n" % random.Random(n).getrandbits(32) for n in range(ROWS))
PACKED = gzip.compress(TEXT)
WHOLE = [[str(ROWS), str(2 * ROWS)]]
WAYS = pytest.mark.parametrize("way", ["files", "fetch"])

# The headers that a store sends with the inflated text, from the stored object's ETag.
INFLATED = {
    "google": lambda etag: {},
    "with a length": lambda etag: {"content-length": str(len(TEXT))},
    "with the etag": lambda etag: {"etag": etag},
    "with a weak etag": lambda etag: {"etag": f"W/{etag}", "content-length": str(len(TEXT))},
}


def inflating(headers_of, unless_asked_for_gzip):
    def rewrite(request, reply):
        wants_gzip = "gzip" in request.headers.get("Accept-Encoding", "")
        if not request.key or (wants_gzip and unless_asked_for_gzip):
            return reply
        dated = {"last-modified": reply.headers["last-modified"]}
        return Reply(200, dated | headers_of(reply.headers["etag"]), TEXT)

    return rewrite


@WAYS
@pytest.mark.parametrize("store", INFLATED)
def test_an_object_that_its_store_inflates_is_read_whole(project, bucket, proxy, way, store):
    proxy.rewrite = inflating(INFLATED[store], unless_asked_for_gzip=True)
    for listed, name in ((True, "a.csv"), (False, "b.csv.gz")):
        bucket.put(name, PACKED, ContentEncoding="gzip")
        url = f"{bucket.url}/{name}" + "*" * listed
        assert project.run({way: url}, TOTAL).rows() == WHOLE
    # Google's front end rewrites this header, which would break a signature that covers it.
    assert not any("accept-encoding" in r.headers["Authorization"] for r in proxy.requests)


@WAYS
@pytest.mark.parametrize("store", INFLATED)
def test_a_store_that_always_inflates_is_refused(project, bucket, proxy, way, store):
    bucket.put("a.csv", PACKED, ContentEncoding="gzip")
    bucket.put("b.csv", PACKED, ContentEncoding="gzip")
    proxy.rewrite = inflating(INFLATED[store], unless_asked_for_gzip=False)
    for url in (f"{bucket.url}/a*", f"{bucket.url}/b.csv"):
        said = project.fails({way: url, "on_damaged": "skip"}, TOTAL)
        assert ".csv: the store does not send it as it is stored" in said


def test_a_store_that_compresses_when_it_may_is_not_asked_to(project, bucket, proxy):
    bucket.put("a.csv", TEXT)
    assert project.run({"files": f"{bucket.url}/a.csv"}, TOTAL).rows() == WHOLE
    assert {request.headers["Accept-Encoding"] for request in proxy.requests} == {"identity"}


def test_a_range_that_is_longer_than_it_says_is_refused(project, bucket, proxy):
    def inflate_the_body(request, reply):
        headers = reply.headers | {"content-length": str(len(TEXT))}
        return reply._replace(headers=headers, body=TEXT) if request.key else reply

    bucket.put("a.csv", PACKED, ContentEncoding="gzip")
    proxy.rewrite = inflate_the_body
    assert "does not send it as it is stored" in project.fails({"files": bucket.url}, TOTAL)


def test_a_listing_without_etags_is_refused(project, bucket, proxy):
    def without_etags(request, reply):
        headers = {name: value for name, value in reply.headers.items() if name != "etag"}
        return reply._replace(headers=headers, body=reply.body.replace(b"ETag>", b"Else>"))

    bucket.put("a.csv", TEXT)
    proxy.rewrite = without_etags
    assert "with its size and ETag" in project.fails({"files": bucket.url}, TOTAL)


@WAYS
def test_a_store_that_ignores_if_match_is_found_out(project, bucket, proxy, way):
    def with_another_version(request, reply):
        return reply._replace(headers=reply.headers | {"etag": '"other"'})

    bucket.put("a.csv", TEXT)
    proxy.rewrite = with_another_version
    assert "a.csv: changed while it was read" in project.fails({way: bucket.url}, TOTAL)


def test_a_download_starts_over_where_the_store_ignores_ranges(project, bucket, proxy):
    def whole_after_a_break(request, reply):
        if not request.key:
            return reply
        headers = {"etag": reply.headers["etag"], "content-length": str(len(text))}
        if "Range" in request.headers:
            return Reply(200, headers, text)
        return Reply(206, headers | {"content-range": f"bytes 0-{len(text) - 1}/{len(text)}"}, text)

    bucket.put("a.csv", text := b"v\n" + b"1\n" * 100_000)
    proxy.rewrite, proxy.most_bytes = whole_after_a_break, 150_000
    assert project.run({"fetch": bucket.url}, TOTAL).rows() == [["100000", "100000"]]
    assert any("Range" in request.headers for request in proxy.requests)


@pytest.fixture
def marked(bucket, proxy):
    """A bucket with the empty objects `events` and `events/day=1` beside those folders.

    SeaweedFS keeps real folders, so the markers are stored under other names.
    """

    def name_markers(request, reply):
        if request.method == "HEAD" and request.key == "events":
            fields = {"etag": '"0"', "last-modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
            return Reply(200, fields | {"content-length": "0"}, b"")
        body = reply.body.replace(b"-mark</Key>", b"</Key>")
        return reply._replace(headers=reply.headers | {"content-length": str(len(body))}, body=body)

    for key in ("events-mark", "events/day=1-mark"):
        bucket.put(key, "")
    bucket.put("events/day=1/a", '{"v": 1}\n')
    bucket.put("events/day=2/a", '{"v": 2}\n')
    proxy.rewrite = name_markers
    return bucket


@pytest.mark.parametrize("pattern", ["events", "events/", "ev*", "events/day=*", "**"])
def test_an_empty_marker_neither_hides_its_folder_nor_is_a_file(project, marked, pattern):
    project.run({"files": f"{marked.url}/{pattern}", "format": "jsonl"}, TOTAL)
    assert project.rows() == [["2", "3"]] and project.summary()["files"]["total"] == 2


def test_an_empty_marker_is_not_fetched(project, marked):
    dataset = {"fetch": f"{marked.url}/events", "format": "jsonl"}
    assert "To fetch a folder, end its URL with /" in project.fails(dataset, TOTAL)
    assert project.run(dataset | {"fetch": f"{marked.url}/"}, TOTAL).rows() == [["2", "3"]]


def test_an_empty_object_without_a_folder_is_a_file(project, bucket):
    bucket.put("events", "")
    bucket.put("events2/a", '{"v": 1}\n')
    project.run({"files": f"{bucket.url}/events", "format": "jsonl"}, {})
    assert project.rows() == [] and project.summary()["files"]["total"] == 1
