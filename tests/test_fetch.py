"""`fetch`, against a web server on loopback."""

import gzip
import random
import shutil
import time
from collections import namedtuple
from datetime import UTC, datetime, timedelta

import pytest
from test_wikipedia import SANDY

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.sources.fetch.urls import expand_urls

HOURLY = "/pageviews-{time:%Y%m%d-%H}0000.gz"
TOTAL = {"sum": ["v"]}


def serve_hours(server, hours, day=datetime(2024, 4, 1)):
    for hour in hours:
        name = f"pageviews-{day + timedelta(hours=hour + 1):%Y%m%d-%H}0000.gz"
        (server.folder / name).write_bytes(gzip.compress(b"en A %d 0\n" % (hour + 1)))


def hourly(server, first, last, day="2024-04-01"):
    span = {"from": f"{day} {first:02}:00", "to": f"{day} {last:02}:00"}
    return {"format": "pageviews", "fetch": {"url": server.url + HOURLY, **span}}


def sandy(url):
    span = {"from": "2012-10-24 23:00", "to": "2012-11-07 22:00"}
    return {
        "format": "pagecounts",
        "fetch": {"url": f"{url}/pagecounts-{{time:%Y%m%d-%H}}*.gz", **span},
    }


def assert_sandy(project):
    assert sum(int(row[-1]) for row in project.rows()) == 1_699_721
    assert project.summary()["files"]["total"] == 310
    assert len(project.summary()["hours"]["missing"]) == 26


def visible(project):
    files = (path for path in (project.path / "data").rglob("[!.]*") if path.is_file())
    return sorted(path.name for path in files if path.parent.name != ".tallyflow-drafts")


@pytest.mark.workflow
def test_sandy_from_an_empty_folder_to_a_plot(project, real_data, server):
    server.folder = real_data / "wiki/pagecounts_sandy"
    server.faults["pagecounts-20121029-190000.gz"] = ["drop", 503, "drop"]
    server.faults["pagecounts-20121025-050001.gz"] = [429]
    project.configure(sandy(server.url), SANDY | {"every": "hour", "plot": {}})
    assert "fetch" in project.snakemake("-n")
    assert "yet to be fetched" in project.cli("status").stdout
    assert not server.requests and not (project.path / "data").exists()

    said = project.snakemake()
    assert "fetching 310 files (" in said and "No file for 26 hours" in said
    assert_sandy(project)
    assert project.result("plot.png").exists()
    assert server.most_connections == 2
    assert all(each["User-Agent"].startswith("tallyflow/") for each in server.requests)
    first, second = (
        r["at"]
        for r in server.requests
        if (r["method"], r["name"][-9:]) == ("GET", "050001.gz") and "1025" in r["name"]
    )
    assert second - first >= 1

    server.requests.clear()
    assert "Nothing to be done" in project.snakemake()
    project.snakemake("-F")
    project.snakemake("purge")
    assert not server.requests and len(visible(project)) == 310


@pytest.mark.parametrize(
    ("form", "first", "last"),
    [
        ("pageviews", "pageviews/2024/2024-04/pageviews-20240430-01*.gz", "pageviews/2024/2024-05/pageviews-20240501-00*.gz"),
        ("pagecounts", "pagecounts-raw/2024/2024-04/pagecounts-20240430-01*.gz", "pagecounts-raw/2024/2024-05/pagecounts-20240501-00*.gz"),
        ("pageview_complete", *["pageview_complete/2024/2024-04/pageviews-20240430-user.bz2"] * 2),
    ],
)  # fmt: skip
def test_the_dates_are_those_of_the_traffic(form, first, last):
    dataset = Dataset(files="x", format=form, fetch={"from": "2024-04-30", "to": "2024-04-30"})
    urls = [
        pattern.url.removeprefix("https://dumps.wikimedia.org/other/")
        for pattern in expand_urls(dataset)
    ]
    assert (urls[0], urls[-1]) == (first, last)


def test_a_longer_range_reads_what_is_new_and_a_shorter_counts_its_own(project, server):
    serve_hours(server, range(6))
    hits = {"sum": ["hits"]}
    assert project.run(hourly(server, 1, 2), hits).rows() == [["2", "5"]]
    assert len(server.downloads()) == 2
    assert project.run(hourly(server, 0, 3), hits).rows() == [["4", "10"]]
    assert len(server.downloads()) == project.scanned == 2
    assert project.run(hourly(server, 3, 3), hits).rows() == [["1", "4"]]
    assert not server.requests and not project.scanned and len(visible(project)) == 4
    (project.path / "data/pageviews-20240401-040000.gz").unlink()
    assert project.run().rows() == [["1", "4"]] and len(server.downloads()) == 1


def test_a_gap_is_reported_and_asked_for_again_only_while_recent(project, server):
    serve_hours(server, [1, 3])
    missing = project.run(hourly(server, 0, 4), {}).summary()["hours"]["missing"]
    assert [hour[11:13] for hour in missing] == ["00", "02", "04"]
    serve_hours(server, [2])
    server.requests.clear()
    assert project.run().rows() == [["2"]] and not server.requests

    day = datetime.now(UTC).replace(hour=0) - timedelta(days=2)
    serve_hours(server, [1], day)
    assert project.run(hourly(server, 0, 1, f"{day:%F}"), {}).rows() == [["1"]]
    serve_hours(server, [0], day)
    assert project.run().rows() == [["2"]] and not project.summary()["hours"]["missing"]


def test_a_range_without_any_file_fails_and_is_not_remembered(project, server):
    assert f"no file for this range, from {server.url}/pageviews-20240401-01" in project.fails(
        hourly(server, 0, 2), {}
    )
    serve_hours(server, [1])
    assert project.run().rows() == [["1"]]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [([503] * 9, "answers 503"), ([403], "answers 403"), ([404], "answers 404"), (["page"], "a web page"), (["hang up"] * 9, "keeps breaking")],
)  # fmt: skip
def test_any_other_failure_names_its_url_and_leaves_no_partial_file(project, server, faults, cause):
    serve_hours(server, range(3))
    project.run(hourly(server, 0, 1), {})
    server.faults[name := "pageviews-20240401-030000.gz"] = faults
    message = project.fails(hourly(server, 0, 2), {})
    assert f"d: {server.url}/{name}: " in message and cause in message
    assert name not in visible(project) and project.summary()["stale"]
    server.faults.clear()
    assert project.run().rows() == [["3"]]


def test_an_error_page_does_not_pass_for_an_empty_listing(project, server):
    serve_hours(server, range(2))
    server.faults[""] = ["page"]
    dataset = hourly(server, 0, 1)
    dataset["fetch"]["url"] = dataset["fetch"]["url"].replace("0000.gz", "*.gz")
    assert "this page lists no file" in project.fails(dataset, {})
    assert project.run().rows() == [["2"]]


def large_file(server):
    values = random.Random(1).choices(range(1000), k=200_000)
    (server.folder / "a.csv").write_text("v\n" + "".join(f"{value}\n" for value in values))
    return [[str(len(values)), str(sum(values))]]


@pytest.mark.parametrize(
    "faults", [["drop", "drop", "drop"], ["drop", "whole"], [405, None, "drop"]]
)
def test_a_broken_transfer_is_resumed(project, server, faults):
    table, server.faults["a.csv"] = large_file(server), faults
    assert project.run({"fetch": f"{server.url}/a.csv"}, TOTAL).rows() == table
    assert "Range" in server.requests[-1]


def test_a_later_run_resumes_but_never_joins_two_versions(project, server):
    table, server.faults["a.csv"] = large_file(server), ["drop", 403]
    project.fails({"fetch": f"{server.url}/a.csv"}, TOTAL)
    assert project.run().rows() == table and "Range" in server.requests[-1]
    shutil.rmtree(project.path / "data")
    server.faults["a.csv"] = ["drop", 403]
    project.fails()
    (server.folder / "a.csv").write_text("v\n" + "1\n" * 400_000)
    assert project.run().rows() == [["400000", "400000"]]


def test_a_folder_is_mirrored_and_only_our_own_files_are_touched(project, server):
    for name in ("a", "b c", "d"):
        (server.folder / f"{name}.csv").write_text("v\n1\n")
    (server.folder / "notes.txt").write_text("x")
    project.write("data/mine.csv", "v\n100\n")
    dataset = {"fetch": f"{server.url}/", "exclude": "*.txt", "duplicates": "count"}
    assert project.run(dataset, TOTAL).rows() == [["3", "3"]]
    assert server.downloads() == ["a.csv", "b c.csv", "d.csv"]
    time.sleep(0.01)
    (server.folder / "a.csv").write_text("v\n5\n")
    for name in ("b c", "d"):
        (server.folder / f"{name}.csv").unlink()
    project.write("data/d.csv", "v\n7\n")
    assert project.run().rows() == [["1", "5"]] and server.downloads() == ["a.csv"]
    assert visible(project) == ["a.csv", "d.csv", "mine.csv"]
    (server.folder / "mine.csv").write_text("v\n200\n")
    assert "data/mine.csv, is taken by a file that tallyflow did not fetch" in project.fails()
    assert (project.path / "data/mine.csv").read_text() == "v\n100\n"


def test_dumps_that_the_user_has_are_not_fetched_again(project, server):
    serve_hours(server, range(3))
    shutil.copytree(server.folder, project.path / "data")
    assert project.run(hourly(server, 0, 2), {}).rows() == [["3"]] and not server.downloads()


def test_two_urls_with_one_name_and_dated_folders(project, server):
    for day in (1, 2):
        (server.folder / f"day=2024-04-0{day}").mkdir()
        (server.folder / f"day=2024-04-0{day}/a.csv").write_text(f"v\n{day}\n")
    urls = [f"{server.url}/day=2024-04-0{day}/a.csv" for day in (1, 2)]
    assert project.run({"fetch": urls}, TOTAL).rows() == project.run().rows() == [["2", "3"]]
    fetch = {
        "url": server.url + "/day={time:%Y-%m-%d}/a.csv",
        "from": "2024-04-01",
        "to": "2024-04-03",
    }
    project.run({"fetch": fetch, "files": "dated"}, {"by": ["day"]})
    assert project.rows() == [["2024-04-01", "1"], ["2024-04-02", "1"]]
    assert "The server lacks 1 file: day=2024-04-03/a.csv" in project.said


def test_a_disk_that_is_too_small_is_told_first(project, server, monkeypatch):
    large_file(server)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    assert "has only 1.0 kB free" in project.fails({"fetch": f"{server.url}/a.csv"}, {})
    assert not server.downloads()


@pytest.mark.workflow
def test_no_secret_is_written_or_said(project, server):
    (server.folder / "a.csv").write_text("v\n1\n")
    url = server.url.replace("//", "//ann:HUSH1@") + "/a.csv?token=HUSH2"
    server.faults["a.csv"] = ["drop", 503, 403]
    project.configure({"fetch": {"url": url, "contact": "HUSH3@example.org"}}, TOTAL | {"plot": {}})
    said = (
        project.snakemake(status=1)
        + project.snakemake()
        + project.snakemake("--report", "all.html")
    )
    assert "Authorization" in server.requests[0] and project.rows() == [["1", "1"]]
    assert "HUSH3@example.org" in server.requests[0]["User-Agent"]
    written = [p for p in project.path.rglob("*") if p.is_file() and p.name != "config.yaml"]
    assert [path for path in written if b"HUSH" in path.read_bytes()] == []
    assert "HUSH" not in said


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"fetch": "ftp://host.invalid/a"}, "a URL starts with"),
        ({"fetch": "https://host.invalid/{time:%Y}"}, "go together"),
        ({"fetch": "https://host.invalid/*/a"}, "name only"),
        ({"fetch": "https://host.invalid/a", "files": "data/*.gz"}, "name one folder"),
        ({"fetch": {"from": "2024-01-01", "to": "2024-01-02"}}, "no default url"),
        ({"fetch": {"from": "2024-01-02", "to": "2024-01-01"}, "format": "pageviews"}, "must not come before"),
        ({"fetch": {"from": "2024-01-01 05:00", "to": "2024-01-01"}, "format": "pageview_complete"}, "inside a file"),
    ],
)  # fmt: skip
def test_mistakes(project, dataset, message):
    with pytest.raises(TallyError, match=message):
        project.configure(dataset, {}).config()
