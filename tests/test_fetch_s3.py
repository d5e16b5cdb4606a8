"""`fetch`, against a real S3 server on loopback: SeaweedFS."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_fetch import TOTAL, visible
from test_fetch_listings import TABLE_MARKS, parquet_of

pytestmark = pytest.mark.slow


def test_changed_objects_are_fetched_again_and_removed_ones_go(project, bucket):
    for key in ("region=a/1.csv", "region=a/2.csv", "region=b/1.csv", "_SUCCESS"):
        bucket.put(f"sales/{key}", "v\n1\n")
    bucket.put("other.csv", "v\n100\n")
    project.write("data/mine.csv", "v\n100\n")
    project.run(
        {"fetch": f"{bucket.url}/sales/", "duplicates": "count"}, TOTAL | {"by": ["region"]}
    )
    assert project.rows() == [["a", "2", "2"], ["b", "1", "1"]]
    assert project.run().scanned == 0 and "fetching" not in project.said

    bucket.put("sales/region=b/1.csv", "v\n5\n")
    bucket.delete("sales/region=a/2.csv")
    assert project.run().rows() == [["a", "1", "1"], ["b", "1", "5"]] and project.scanned == 1
    assert visible(project) == ["1.csv", "1.csv", "mine.csv"]

    for key in ("region=a/1.csv", "region=b/1.csv"):
        bucket.delete(f"sales/{key}")
    assert f"{bucket.url}/sales/: the server lists no such file" in project.fails()
    assert len(visible(project)) == 3 and project.summary()["stale"]


def test_a_listing_of_several_pages(project, bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: bucket.put(f"{number:04}.csv", "v\n1\n"), range(1010)))
    dataset = {"fetch": f"{bucket.url}/*.csv", "exclude": "0*", "duplicates": "count"}
    assert project.run(dataset, TOTAL).rows() == [["10", "10"]]


def test_a_range_of_days_and_a_single_object(project, bucket):
    for day in (1, 3, 4):
        bucket.put(f"logs/2024-04-0{day}/a.csv", f"v\n{day}\n")
    fetch = {
        "url": bucket.url + "/logs/{time:%Y-%m-%d}/*.csv",
        "from": "2024-04-01",
        "to": "2024-04-03",
    }
    assert project.run({"fetch": fetch}, TOTAL).rows() == [["2", "4"]]
    assert project.summary()["not_on_server"] == ["2024-04-02/*.csv"]
    assert project.run({"fetch": f"{bucket.url}/logs/2024-04-04/a.csv"}, TOTAL).rows() == [
        ["1", "4"]
    ]
    assert "no such file" in project.fails({"fetch": f"{bucket.url}/logs/none.csv"}, {})


@pytest.mark.parametrize("kind", TABLE_MARKS)
def test_the_files_of_a_table_are_refused(project, bucket, kind):
    for key in ("t/day=1/a.parquet", "t2/a.parquet", "t2/metadata/notes.txt"):
        bucket.put(f"lake/{key}", parquet_of(1))
    bucket.put(f"lake/t/{TABLE_MARKS[kind]}", "{}")
    for path in ("t/**/*.parquet", "t/", "t/day=1/*.parquet", "t/day=1/a.parquet", "**/*.parquet"):
        dataset = {"fetch": f"{bucket.url}/lake/{path}", "format": "parquet"}
        assert f"{bucket.url}/lake/t is a table in {kind} format" in project.fails(dataset, TOTAL)
    assert not visible(project)
    assert project.run(dataset | {"exclude": "data/t/*"}, TOTAL).rows() == [["1", "1"]]


def test_content_encoding_is_undone(project, bucket):
    bucket.put("a.parquet", gzip.compress(parquet_of(1, 2)), ContentEncoding="gzip")
    assert project.run({"fetch": bucket.url, "format": "parquet"}, TOTAL).rows() == [["2", "3"]]
    assert project.run().scanned == 0 and "fetching" not in project.said


@pytest.mark.workflow
def test_the_workflow_sees_a_change_and_keeps_the_secret(project, bucket, monkeypatch):
    bucket.put("a.csv", "v\n1\n")
    project.configure({"fetch": bucket.url}, TOTAL)
    said = project.snakemake()
    bucket.put("a.csv", "v\n2\n")
    said += project.snakemake()
    assert project.rows() == [["1", "2"]]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "HUSH-wrong")
    said += project.snakemake(status=1)
    assert "S3 answers SignatureDoesNotMatch" in said and visible(project) == ["a.csv"]
    assert "HUSH" not in said
    assert not [p for p in project.path.rglob("*") if p.is_file() and b"HUSH" in p.read_bytes()]
