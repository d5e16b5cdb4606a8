"""`files: s3://...`, read in place from a real S3 server on loopback."""

import gzip
import hashlib
import io
import json
import random
import sys
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from project import COMPRESS
from test_fetch import TOTAL
from test_fetch_listings import TABLE_MARKS, parquet_of

import tallyflow
from tallyflow.config.dataset import Dataset
from tallyflow.sources.inflate import BGZF_END
from tallyflow.sources.listing import OwnFiles, find_files
from tallyflow.sources.source import Source

pytestmark = pytest.mark.slow

LINES = 60_000  # of over 2 MB, so that they take more than one request


def long_csv(value=1):
    draw = random.Random(1).randbytes
    return ("id,v\n" + "".join(f"x{draw(40).hex()},{value}\n" for _ in range(LINES))).encode()


def wide_parquet(value=1):
    draw, rows = random.Random(1), 40_000
    columns = {
        "v": [value] * rows,
        "wide": [draw.randbytes(50).hex() for _ in range(rows)],
        "about": [{"n": draw.randrange(10**9)} for _ in range(rows)],
    }
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=rows // 2)
    return file.getvalue()


def listed(files, root=Path("/nowhere"), **settings):
    dataset = Dataset(files=[files], **settings)
    return find_files("d", dataset, root, OwnFiles(lambda _: False, []))


def keys_in(requests):
    return {each.key for each in requests if each.key}


def test_patterns_match_what_they_match_on_disk(project, bucket):
    names = """a.csv b.txt .hidden.csv _SUCCESS x/a.csv x/.git/a.csv x/y/a.csv x/_temporary/0/a.csv
    x2/a.csv x/_own.csv x/_logs/history/job odd[1].csv odd1.csv y[1]/a.csv é+%20.csv""".split()
    for name in names:
        bucket.put(f"data/{name}", "v\n1\n")
        project.write(f"data/{name}", "v\n1\n")
    bucket.put("data/empty/", "")
    patterns = """data data/ data/x data/* data/** data/*.csv data/**/*.csv data/**/y data/x*/a.csv
    data/?.* data/[ab].csv data/.*.csv data/odd[1].csv data/y[1] data/a.csv d*/x/**/a.csv
    data/x/_temporary data/*/y/""".split()
    for pattern in patterns:
        on_disk = [f"{bucket.url}/{file.path}" for file in listed(pattern, project.path)]
        assert [file.path for file in listed(f"{bucket.url}/{pattern}")] == on_disk, pattern
    for exclude in ("x", "a.csv", f"{bucket.url}/data/x/", f"{bucket.url}/**/a.csv"):
        paths = [file.path for file in listed(bucket.url, exclude=[exclude])]
        assert f"{bucket.url}/data/b.txt" in paths and f"{bucket.url}/data/x/a.csv" not in paths


def test_a_rerun_lists_once_and_reads_only_what_is_new(project, bucket, proxy):
    for number, (ending, compress) in enumerate({**COMPRESS, "": bytes}.items()):
        bucket.put(f"sales/region=a/{number}.csv{ending}", compress(b"v\n%d\n" % number))
    project.write("data/region=b/mine.csv", "v\n100\n")
    dataset = {"files": [f"{bucket.url}/sales/", "data"], "stage": True}
    project.run(dataset, TOTAL | {"by": ["region"]})
    assert project.rows() == [["a", "5", "10"], ["b", "1", "100"]]
    assert all("If-Match" in each.headers for each in proxy.requests if each.key)
    assert [each.key for each in proxy.taken()].count("") == 1
    assert project.run().scanned == 0 and [each.key for each in proxy.taken()] == [""]

    bucket.put("sales/region=a/4.csv", "v\n9\n")
    bucket.delete("sales/region=a/1.csv.bz2")
    assert project.run().rows()[0] == ["a", "4", "14"]
    assert keys_in(proxy.taken()) == {"sales/region=a/4.csv"}


@pytest.mark.parametrize(("setting", "parsed"), [({}, 1), ({"cache_columns": True}, 0)])
def test_the_columns_of_objects_are_cached_only_if_asked(project, bucket, setting, parsed):
    bucket.put("a.csv", "k,v\na,2\n")
    for job in ({"by": ["k"]}, {"by": ["v"]}, TOTAL):
        project.run({"files": bucket.url} | setting, job)
    assert project.rows() == [["1", "2"]] and project.summary()["files"]["read"] == parsed


def test_a_query_sees_the_new_columns_of_a_replaced_object(project, bucket):
    query = f"select * from '{bucket.url}/a.csv' a join '{bucket.url}/b*' b using (k)"
    bucket.put("b.jsonl", '{"k": 1, "w": 3}\n')
    for column in ("u", "v"):
        bucket.put("a.csv", f"k,{column}\n1,2\n")
        assert tallyflow.sql(query).arrow.to_pylist() == [{"k": 1, column: 2, "w": 3}]


def test_a_look_at_the_head_leaves_the_rest_on_the_server(bucket, proxy):
    bucket.put("a.csv", content := long_csv())
    with Source(listed(bucket.url)[0], Path(), "utf-8") as source:
        assert source.peek(1000) == content[:1000]
    assert sum(each.size for each in proxy.requests if each.key) == 1 << 20 < len(content) / 4


def test_a_broken_stream_goes_on_from_its_offset(project, bucket, proxy):
    bucket.put("a.csv.gz", gzip.compress(long_csv(), 1))
    proxy.most_bytes = 0
    assert "a.csv.gz: S3 breaks off its answer" in project.fails({"files": bucket.url}, TOTAL)
    proxy.most_bytes = 300_000
    assert project.run().rows() == [[str(LINES)] * 2]
    assert len({each.headers["Range"] for each in proxy.requests if each.key}) > 8


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_an_object_that_changes_is_never_spliced(project, bucket, proxy, change):
    def change_it(key, headers):
        if not headers["Range"].startswith("bytes=0-"):
            bucket.put(key, long_csv(2)) if change == "replaced" else bucket.delete(key)

    bucket.put("a.csv", long_csv(1))
    proxy.before = change_it
    assert "a.csv: changed while it was read" in project.fails({"files": bucket.url}, TOTAL)
    proxy.before = lambda key, headers: None
    bucket.put("a.csv", long_csv(2))
    assert project.run().rows() == [[str(LINES), str(2 * LINES)]]


def test_only_the_needed_columns_of_parquet_are_fetched(project, bucket, proxy):
    bucket.put("a.parquet", content := wide_parquet())
    project.run({"files": bucket.url, "format": "parquet"}, {"sum": ["v", "about.n"]})
    total = sum(each["n"] for each in pq.read_table(io.BytesIO(content))["about"].to_pylist())
    assert project.rows() == [["40000", "40000", str(total)]]
    query = f"select count(distinct wide) as n, sum(v) as v from '{bucket.url}'"
    assert tallyflow.sql(query).arrow.to_pylist() == [{"n": 40000, "v": 40000}]

    bucket.put("a.parquet", wide_parquet(2))
    proxy.taken()
    assert project.run().rows() == [["40000", "80000", str(total)]]
    sizes = [each.size for each in proxy.taken() if each.key]
    assert len(sizes) <= 6 and sum(sizes) < len(content) / 4, sizes


def test_parquet_that_is_replaced_after_its_footer_was_read(project, bucket, proxy):
    def replace(key, headers):
        if headers["Range"].startswith("bytes=4-"):
            bucket.put(key, other)

    bucket.put("a.parquet", wide_parquet())
    other, proxy.before = wide_parquet(2), replace
    dataset = {"files": bucket.url, "format": "parquet"}
    assert "a.parquet: changed while it was read" in project.fails(dataset, TOTAL)


def test_damaged_objects_are_named(project, bucket):
    whole = gzip.compress(b"v\n1\n")
    bucket.put("cut.csv.gz", whole[:-6])
    bucket.put("page.csv.gz", "<html>")
    bucket.put("blocks.csv.gz", BGZF_END + whole)
    said = project.fails({"files": bucket.url}, TOTAL)
    for words in ("cut.csv.gz: truncated", "blocks.csv.gz: truncated", "page.csv.gz: an HTML page"):
        assert words in said
    for content, words in ((parquet_of(1)[:-9], "truncated or corrupt"), (b"", "not a Parquet")):
        bucket.put("p/a", content)
        assert words in project.fails({"files": f"{bucket.url}/p", "format": "parquet"}, TOTAL)


def test_archives_are_read_in_place_and_listed_once(project, bucket, proxy):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("1.csv", "v\n1\n")
        archive.writestr("2.csv", long_csv(0))
    bucket.put("a.zip", packed.getvalue())
    for name, mode, value in (("b.tar", "w", b"1"), ("c.tgz", "w:gz", b"2")):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
            for zeros in (b"0", b"00"):
                info, text = tarfile.TarInfo(f"{len(zeros)}.csv"), b"v\n%b\n" % (value + zeros)
                info.size = len(text)
                archive.addfile(info, io.BytesIO(text))
        bucket.put(name, packed.getvalue())
    proxy.most_bytes = 0
    assert "a.zip: S3 breaks off" in project.fails({"files": bucket.url}, TOTAL)
    proxy.most_bytes = None
    assert project.run().rows() == [[str(LINES + 5), "331"]]
    proxy.taken()
    assert project.run().scanned == 0 and not keys_in(proxy.taken())


def test_a_workbook(project, bucket):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["v"])
    book.active.append([4])
    book.save(file := io.BytesIO())
    bucket.put("a.xlsx", file.getvalue())
    assert project.run({"files": bucket.url, "sheet": "Sheet"}, TOTAL).rows() == [["1", "4"]]


@pytest.mark.parametrize("kind", TABLE_MARKS)
def test_the_files_of_a_table_are_refused(project, bucket, kind):
    for key in ("t/day=1/a.parquet", "t2/a.parquet", "t2/metadata/notes.txt"):
        bucket.put(f"lake/{key}", parquet_of(1))
    bucket.put(f"lake/t/{TABLE_MARKS[kind]}", "{}")
    for path in ("t/", "t/day=1/*.parquet", "t/day=1/a.parquet", "**/*.parquet"):
        dataset = {"files": f"{bucket.url}/lake/{path}", "format": "parquet"}
        assert f"{bucket.url}/lake/t is a table in {kind} format" in project.fails(dataset, TOTAL)
    assert project.run(dataset | {"exclude": "t"}, TOTAL).rows() == [["1", "1"]]


def test_what_spark_has_not_committed_is_refused(project, bucket):
    old, new = "part-0-tid-1-a.csv", "part-0-tid-2-a.csv"
    for key in (f"job/{old}", f"job/{new}", "stream/d=1/part-a.csv", "stream/d=1/part-b.csv"):
        bucket.put(key, "v\n1\n")
    bucket.put("job/_committed_2", json.dumps({"added": [new], "removed": [old]}))
    bucket.put("stream/_spark_metadata/0", 'v1\n{"path":"s3a://b/stream/d=1/part-a.csv"}')
    for pattern, stray in (("job/part-*", f"job/{old}"), ("stream/d=1", "stream/d=1/part-b.csv")):
        said = project.fails({"files": f"{bucket.url}/{pattern}"}, TOTAL)
        assert f"Spark would not read {bucket.url}/{stray}:" in said


def test_duplicates_and_a_manifest(project, bucket):
    contents = {"a/x.csv": b"v\n1\n", "b/x.csv": b"v\n2\n"}
    for name, content in contents.items():
        bucket.put(f"in/{name}", content)
    lines = (f"{hashlib.sha256(text).hexdigest()}  {name}\n" for name, text in contents.items())
    project.write("SUMS", "".join(lines))
    project.run({"files": f"{bucket.url}/in", "manifest": "SUMS"}, TOTAL)
    assert project.summary()["check"]["passed"]
    bucket.put("in/b/x.csv", "v\n3\n")
    project.fails()
    assert project.summary()["manifest"]["altered"] == [f"{bucket.url}/in/b/x.csv"]
    bucket.put("in/copy.csv.gz", gzip.compress(b"v\r\n3\r\n"))
    assert f"has the same rows as {bucket.url}/in/b/x.csv" in project.fails()


def test_mistakes_name_their_cure(project, bucket, monkeypatch):
    bucket.put("sales/a.csv", "v\n1\n")
    for dataset, words in [
        ({"files": f"{bucket.url}/sales/*.cvs"}, "no file matches"),
        ({"files": f"{bucket.url}/sale"}, "S3 lists nothing that starts with"),
        ({"files": "s3://no-such-bucket/a/"}, "NoSuchBucket"),
        ({"files": "s3://*/a"}, "name one bucket"),
        ({"files": "s3://me:HUSH@bucket/a"}, "takes no credentials"),
        ({"files": "s3a://bucket/a"}, "Write s3://"),
        ({"files": "https://127.0.0.1/a.csv?HUSH"}, "Give the URL as fetch"),
        ({"files": bucket.url, "fetch": bucket.url}, "one folder for the downloads"),
        ({"files": bucket.url, "manifest": f"{bucket.url}/SUMS"}, "a file on disk"),
    ]:
        said = project.fails(dataset, TOTAL)
        assert words in said and "HUSH" not in said
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setenv("AWS_SDK_UA_APP_ID", "bare")  # no earlier client serves
    assert "needs the extra s3" in project.fails({"files": bucket.url}, TOTAL)


def test_requests_are_anonymous_without_credentials(project, bucket, proxy, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(project.path))
    assert "S3 answers AccessDenied" in project.fails({"files": bucket.url}, TOTAL)
    assert not any("Authorization" in each.headers for each in proxy.requests) and proxy.requests


def test_local_files_need_no_boto3(project):
    project.write("data/a.csv", "v\n1\n")
    project.configure({}, TOTAL)
    run = "import sys, tallyflow; tallyflow.run('config.yaml'); print('botocore' in sys.modules)"
    assert project.call([sys.executable, "-c", run]).stdout == "False\n"


@pytest.mark.workflow
def test_the_commands_and_the_workflow_keep_the_secret(project, bucket, monkeypatch):
    bucket.put("in/a.csv", "k,v\na,1\n")
    assert project.cli("count", f"{bucket.url}/in/*.csv", "--by", "k").stdout == "k,rows\na,1\n"
    project.cli("init", "--from", f"{bucket.url}/in/")
    said = project.snakemake()
    bucket.put("in/b.csv", "k,v\na,2\n")
    assert "A run would read 1 file" in project.cli("status").text
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "HUSH-wrong")
    said += project.cli("run", status=1).text
    assert "S3 answers SignatureDoesNotMatch" in said and "HUSH" not in said
    assert not [p for p in project.path.rglob("*") if p.is_file() and b"HUSH" in p.read_bytes()]


@pytest.mark.workflow
def test_a_quoted_url_is_a_table_with_columns_from_its_path(project, bucket):
    for day, value in (("01", 1), ("02", 2)):
        bucket.put(f"region=north/sales_{day}.csv", f"v\n{value}\n".encode())
    query = f"select region, day, v from '{bucket.url}/**/*.csv' order by v"
    done = project.cli("sql", query, "--from-path", r"_(?P<day>\d+)\.csv")
    assert done.stdout == "region,day,v\nnorth,01,1\nnorth,02,2\n"
