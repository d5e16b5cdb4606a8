"""Credentials that are refused, expire or are missing: never damage, and never a traceback."""

import gzip
import hashlib
import io
import json
import zipfile
from itertools import count

import openpyxl
import pytest
from s3_proxy import Reply, refusal
from s3_server import KEYS
from test_fetch import TOTAL
from test_fetch_listings import parquet_of

from tallyflow.errors import TallyError

pytestmark = pytest.mark.slow


def refusing(key, reply):
    return lambda request, usual: reply if request.key == key else usual


@pytest.fixture
def two_objects(bucket):
    bucket.put("a.csv", "v\n1\n")
    bucket.put("b.csv", "v\n2\n")
    return {"files": bucket.url, "on_damaged": "skip"}


@pytest.mark.parametrize(
    ("code", "status"),
    [("ExpiredToken", 400), ("AccessDenied", 403), ("InvalidAccessKeyId", 403), ("SlowDown", 503)],
)
def test_a_refusal_is_no_damage(project, proxy, two_objects, monkeypatch, code, status):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    proxy.rewrite = refusing("b.csv", refusal(code, status))
    said = project.fails(two_objects, TOTAL)
    assert f"b.csv: S3 answers {code}" in said and "on_damaged" not in said and "HUSH" not in said
    proxy.rewrite = lambda request, reply: reply
    assert project.run().rows() == [["2", "3"]] and project.summary()["files"]["read"] == 1


def test_an_object_in_an_archive_tier_can_be_skipped(project, proxy, two_objects):
    proxy.rewrite = refusing("b.csv", refusal("InvalidObjectState"))
    assert project.run(two_objects, TOTAL).rows() == [["1", "1"]]
    assert not project.summary()["complete"]


def zipped(value):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", f"v\n{value}\n")
    return packed.getvalue()


def workbook(value):
    book = openpyxl.Workbook()
    book.active.append(["v"])
    book.active.append([value])
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "csv.gz": (lambda value: gzip.compress(b"v\n%d\n" % value), {}),
    "zip": (zipped, {}),
    "xlsx": (workbook, {}),
    "json": (lambda value: b'[{"v": %d}]' % value, {"format": "json"}),
    "parquet": (parquet_of, {"format": "parquet"}),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_credentials_may_expire_at_any_request(project, bucket, proxy, ending):
    write, settings = WRITERS[ending]
    dataset = {"files": bucket.url, "on_damaged": "skip", **settings}
    bucket.put(f"a.{ending}", write(1))
    for allowed in count():
        numbers = count()
        proxy.rewrite = lambda request, reply, numbers=numbers, allowed=allowed: (
            refusal("ExpiredToken", 400)
            if request.key == f"b.{ending}" and next(numbers) >= allowed
            else reply
        )
        bucket.put(f"b.{ending}", write(allowed + 2))
        try:
            assert project.run(dataset, TOTAL).rows() == [["2", str(allowed + 3)]]
            break
        except TallyError as error:
            assert "S3 answers ExpiredToken" in str(error)
    assert allowed


def test_a_checksum_that_is_refused_does_not_pass_the_manifest(project, bucket, proxy):
    bucket.put("a.csv", "v\n1\n")
    dataset = {"files": bucket.url, "on_damaged": "skip"}
    project.write("SUMS", f"{hashlib.sha256(b'other').hexdigest()}  a.csv\n")
    project.fails(dataset | {"manifest": "SUMS"}, TOTAL)
    bucket.put("a.csv", "v\n2\n")
    numbers = count()
    proxy.rewrite = lambda request, reply: (
        refusal("ExpiredToken", 400) if request.key and next(numbers) else reply
    )
    assert "a.csv: S3 answers ExpiredToken" in project.fails()


@pytest.fixture
def provider(project, s3, monkeypatch):
    """The file whose content a `credential_process` prints. There are no other credentials."""
    for name in KEYS:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(project.path))
    project.write(".aws/config", f"[default]\ncredential_process = cat {project.path}/keys\n")
    return project.path / "keys"


def keys_until(moment):
    keys = dict(zip(["AccessKeyId", "SecretAccessKey"], KEYS.values(), strict=True))
    return json.dumps({"Version": 1, "Expiration": moment, **keys})


@pytest.mark.parametrize("printed", [None, "HUSH", keys_until("2001-01-01T00:00:00Z")])
def test_credentials_that_cannot_be_had_are_named(project, two_objects, provider, printed):
    if printed:
        provider.write_text(printed)
    said = project.fails(two_objects, TOTAL)
    assert "AWS credentials" in said and "HUSH" not in said
    provider.write_text(keys_until("2201-01-01T00:00:00Z"))
    assert project.run().rows() == [["2", "3"]]


@pytest.mark.parametrize("way", ["files", "fetch"])
def test_an_anonymous_request_says_so_and_later_credentials_are_used(
    project, two_objects, bucket, monkeypatch, way
):
    # As when an instance's metadata service is slow: no setting changes in between.
    with monkeypatch.context() as patch:
        patch.setattr("boto3.Session.get_credentials", lambda session: None)
        monkeypatch.setenv("AWS_SDK_UA_APP_ID", way)  # no earlier client serves
        for url in (bucket.url, f"{bucket.url}/a.csv"):
            assert "asked anonymously" in project.fails({way: url}, TOTAL)
    assert project.run().rows() == [["1", "1"]]


def test_a_public_object_takes_one_look_for_credentials(project, bucket, proxy, monkeypatch):
    def public_but_unlisted(request, _):
        if not request.key:
            return refusal("AccessDenied")
        fields = {"etag": '"1"', "last-modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        return Reply(200, fields | {"content-length": str(len(content))}, content)

    content, looks, proxy.rewrite = parquet_of(1), [], public_but_unlisted
    monkeypatch.setattr("boto3.Session.get_credentials", lambda session: looks.append(session))
    project.run({"files": f"{bucket.url}/a/b/c.parquet", "format": "parquet"}, TOTAL)
    assert project.rows() == [["1", "1"]] and len(looks) == 1


@pytest.mark.workflow
def test_the_workflow_goes_on_once_credentials_are_renewed(project, proxy, two_objects):
    expired = refusal("ExpiredToken", 400)
    proxy.rewrite = lambda request, reply: expired if request.key else reply
    project.configure(two_objects, TOTAL)
    assert "Renew your AWS credentials" in project.snakemake(status=1)
    proxy.rewrite = lambda request, reply: reply
    project.snakemake()
    assert project.rows() == [["2", "3"]]
