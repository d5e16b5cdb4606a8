"""What `fetch` makes of a web server's validators, statuses, sizes and encodings."""

import gzip
import io
import os
import zlib
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import polars as pl
import pytest
from test_fetch import TOTAL, hourly, serve_hours, visible
from xopen import zstd

from tallyflow.errors import TallyError

OLD, NEWER = "Mon, 01 Apr 2024 10:00:00 GMT", "Tue, 02 Apr 2024 10:00:00 GMT"
NOT_YET_OVER = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)
ONES, TWOS = b"v\n" + b"1\n" * 1000, b"v\n" + b"2\n" * 1000


def serve(server, content=ONES, name="a.csv"):
    (server.folder / name).write_bytes(content)
    return {"fetch": f"{server.url}/{name}"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"ETag": None}, {}),
        ({"ETag": None, "Content-Length": None}, {}),
        ({"ETag": None, "Last-Modified": NOT_YET_OVER}, {}),
        ({"ETag": 'W/"1"'}, {"ETag": 'W/"2"'}),
        ({"ETag": 'W/"1"', "Last-Modified": OLD}, {"ETag": 'W/"2"'}),
        ({"ETag": 'W/"1"', "Last-Modified": OLD}, {"Last-Modified": NEWER}),
    ],
)
def test_a_change_that_keeps_the_length_is_fetched(project, server, before, after):
    server.headers = before
    assert project.run(serve(server), TOTAL).rows() == [["1000", "1000"]]
    server.headers = before | after
    assert project.run(serve(server, TWOS), TOTAL).rows() == [["1000", "2000"]]


@pytest.mark.parametrize(
    ("headers", "downloads"),
    [({"ETag": None}, ["a.csv"]), ({"ETag": 'W/"1"'}, []), ({"ETag": None, "Last-Modified": OLD}, [])],
)  # fmt: skip
def test_an_unchanged_file_is_not_read_again(project, server, headers, downloads):
    server.headers = headers
    project.run(serve(server), TOTAL)
    server.requests.clear()
    assert project.run().scanned == 0 and server.downloads() == downloads


def test_a_file_for_a_stated_time_is_final_without_a_validator(project, server):
    server.headers = {"ETag": None}
    serve_hours(server, [0])
    project.run(hourly(server, 0, 0), {})
    server.requests.clear()
    assert project.run().rows() == [["1"]] and not server.requests


@pytest.mark.parametrize(
    ("headers", "ignores_if_range"),
    [({"ETag": None}, False), ({"ETag": 'W/"1"'}, False), ({}, True)],
)
def test_two_versions_are_never_spliced(project, server, headers, ignores_if_range):
    def change():
        serve(server, TWOS)
        os.utime(server.folder / "a.csv", (1, 1))

    server.headers, server.ignores_if_range = headers, ignores_if_range
    server.faults["a.csv"] = [change]
    assert project.run(serve(server), TOTAL).rows() == [["1000", "2000"]]


def test_a_transfer_is_resumed_by_its_date(project, server):
    server.headers, server.faults["a.csv"] = {"ETag": None, "Last-Modified": OLD}, ["drop"]
    assert project.run(serve(server), TOTAL).rows() == [["1000", "1000"]]
    assert server.requests[-1]["If-Range"] == OLD


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((202, b"v\n7\n"), "still preparing"),
        ((204, b""), "answers 204"),
        ((300, b"v\n7\n"), "answers 300"),
        ((206, ONES[:10]), "without the size of the whole"),
        ((206, ONES[:10], {"Content-Range": "bytes 0-9/2002"}), "keeps breaking"),
        ((200, ONES[:10]), "keeps breaking"),
        ((200, ONES[:10], {"Content-Length": None}), "keeps breaking"),
    ],
)
def test_less_than_the_whole_file_is_never_kept(project, server, answer, cause):
    server.faults["a.csv"] = [answer] * 9
    assert cause in project.fails(serve(server), TOTAL) and not visible(project)
    server.faults.clear()
    assert project.run().rows() == [["1000", "1000"]]


def test_a_file_that_comes_in_parts_is_put_together(project, server):
    server.headers = {"ETag": '"1"'}
    server.faults["a.csv"] = [(206, ONES[:10], {"Content-Range": "bytes 0-9/2002", "ETag": '"1"'})]
    assert project.run(serve(server), TOTAL).rows() == [["1000", "1000"]]
    assert server.requests[-1]["Range"] == "bytes=10-"


def test_a_file_may_shrink_between_head_and_get(project, server):
    server.faults["a.csv"] = [(200, b"v\n7\n", {"ETag": '"new"'})]
    assert project.run(serve(server), TOTAL).rows() == [["1", "7"]]


GZIPPED = gzip.compress(ONES)


@pytest.mark.parametrize(
    ("name", "encoding", "sent", "kept"),
    [
        ("a.csv", "gzip", GZIPPED, ONES),
        ("a.csv", "deflate", zlib.compress(ONES), ONES),
        ("a.csv", "zstd", zstd.compress(ONES), ONES),
        ("a.csv", "deflate, X-GZIP", gzip.compress(zlib.compress(ONES)), ONES),
        ("a.csv", "UTF-8", ONES, ONES),
        ("a.csv.gz", "gzip", GZIPPED, GZIPPED),
        ("a.csv.gz", "gzip", gzip.compress(GZIPPED), GZIPPED),
    ],
    ids=["gzip", "deflate", "zstd", "two", "no encoding", "its own", "twice"],
)
def test_content_encoding_is_undone(project, server, name, encoding, sent, kept):
    server.headers, server.faults[name] = {"Content-Encoding": encoding}, ["drop"]
    assert project.run(serve(server, sent, name), TOTAL).rows() == [["1000", "1000"]]
    assert (project.path / "data" / name).read_bytes() == kept
    server.requests.clear()
    assert project.run().scanned == 0 and not server.downloads()


@pytest.mark.parametrize(
    ("encoding", "sent", "cause"),
    [
        ("br", b"\x0b\x01\x80v\n1\x03", "Content-Encoding: br"),
        ("gzip", GZIPPED[:-9], "cut short"),
        ("deflate", zlib.compress(ONES)[:-5], "cut short"),
        ("gzip", gzip.compress(b"<html>Please log in"), "a web page"),
    ],
    ids=["brotli", "short gzip", "short deflate", "page"],
)
def test_an_encoded_body_that_is_not_the_file_is_refused(project, server, encoding, sent, cause):
    server.headers = {"Content-Encoding": encoding}
    assert cause in project.fails(serve(server, sent), TOTAL) and not visible(project)


def test_a_wait_is_announced_and_a_long_one_ends_the_run(project, server):
    server.faults["a.csv"] = [429]
    assert "429 Too Many Requests. Waiting 1 s" in project.run(serve(server), TOTAL).said
    for when, wait in (("7200", "2.0 h"), (NOT_YET_OVER, " h")):
        server.faults["a.csv"] = [(503, b"", {"Retry-After": when})]
        assert f"{wait}. Run again then" in project.fails(serve(server, TWOS), TOTAL)


def test_contact_is_the_cure_for_a_403_from_wikimedia(project, server, monkeypatch):
    server.faults["a.csv"] = [403, 403]
    assert "contact" not in project.fails(serve(server), TOTAL)
    monkeypatch.setattr("tallyflow.sources.fetch.http_client.WIKIMEDIA", "127.0.0.1")
    assert "Set fetch.contact" in project.fails()
    fetch = {"url": f"{server.url}/a.csv", "contact": "ann@example.org"}
    assert project.run({"fetch": fetch}, TOTAL).rows() == [["1000", "1000"]]
    assert server.requests[-1]["User-Agent"].endswith("; ann@example.org)")
    results = (path for path in (project.path / "results").rglob("*") if path.is_file())
    assert not [path for path in results if b"ann@" in path.read_bytes()]
    assert "on one line" in project.fails({"fetch": fetch | {"contact": "a\nb"}}, TOTAL)


@pytest.mark.parametrize(
    ("first", "last", "total"),
    [("10:00", "10:00", ["3", "7"]), ("10:05", "10:58", ["1", "2"]), ("10:59", "11:01", ["2", "12"])],
)  # fmt: skip
def test_a_field_of_minutes_fetches_every_minute(project, server, first, last, total):
    for stamp, value in {"0959": 100, "1000": 1, "1005": 2, "1059": 4, "1100": 8}.items():
        serve(server, b"v\n%d\n" % value, f"20240401-{stamp}.csv")
    url = server.url + "/{time:%Y%m%d-%H%M}.csv"
    fetch = {"url": url, "from": f"2024-04-01 {first}", "to": f"2024-04-01 {last}"}
    assert project.run({"fetch": fetch}, TOTAL).rows() == [total]


@pytest.mark.parametrize(
    ("field", "last", "message"),
    [("%F-%H%M%S", "2024-04-01", "second by second"), ("%FT%T", "2024-04-01", "second by second"), ("%F-%R", "2025-04-01", "92 days at most")],
)  # fmt: skip
def test_too_many_moments_are_refused(project, server, field, last, message):
    fetch = {"url": f"{server.url}/{{time:{field}}}.csv", "from": "2024-04-01", "to": last}
    with pytest.raises(TallyError, match=message):
        project.configure({"fetch": fetch}, {}).config()


def test_an_hourly_format_is_asked_for_once_an_hour(project, server):
    serve_hours(server, range(2))
    dataset = hourly(server, 0, 1)
    dataset["fetch"]["url"] = server.url + "/pageviews-{time:%Y%m%d-%H%M%S}.gz"
    assert project.run(dataset, {}).rows() == [["2"]] and len(server.requests) == 4


def test_an_encoded_parquet_file_is_read(project, server):
    pl.DataFrame({"v": [1, 2]}).write_parquet(parquet := io.BytesIO())
    server.headers = {"Content-Encoding": "gzip"}
    dataset = serve(server, gzip.compress(parquet.getvalue()), "a.parquet") | {"format": "parquet"}
    assert project.run(dataset, TOTAL).rows() == [["2", "3"]]


# As version 0.2.0 wrote them, but for the server's address.
RECORDS = {
    ".tallyflow-listings": r"""
["SERVER/*.csv", [["a.csv", "b c.csv"], 0]]
["SERVER/2024-04-01.log", [["2024-04-01.log"], 1712620800.0]]""",
    ".tallyflow-gaps": r"""
["SERVER/2024-04-02.log", [[], 1712707200.0]]""",
    ".tallyflow-copies": r"""
["a.csv", ["SERVER/a.csv", "\"1000000000000000000\" of 4", 1141852966, null]]
["b c.csv", ["SERVER/b%20c.csv", "\"1000000000000000000\" of 4", 1864505573, null]]
["2024-04-01.log", ["SERVER/2024-04-01.log", "\"1000000000000000000\" of 4", 964214627, null]]""",
}


def test_the_records_of_version_0_2_0_open_whole(project, server):
    for name, text in RECORDS.items():
        project.write(f"data/{name}", text.replace("SERVER", server.url))
    for name, content in {
        "a.csv": "v\n1\n",
        "b c.csv": "v\n2\n",
        "2024-04-01.log": "v\n4\n",
    }.items():
        project.write(f"data/{name}", content)
        serve(server, content.encode(), name)
        os.utime(server.folder / name, ns=(10**18, 10**18))
    days = {"url": server.url + "/{time:%Y-%m-%d}.log", "from": "2024-04-01", "to": "2024-04-02"}
    assert project.run({"fetch": days}, TOTAL).rows() == [["1", "4"]] and not server.requests
    assert project.summary()["not_on_server"] == ["2024-04-02.log"]
    assert project.run({"fetch": f"{server.url}/*.csv"}, TOTAL).rows() == [["2", "3"]]
    assert not server.downloads()

    serve(server, b"v\n9\n")
    (server.folder / "b c.csv").unlink()
    assert project.run().rows() == [["1", "9"]] and visible(project) == ["2024-04-01.log", "a.csv"]
