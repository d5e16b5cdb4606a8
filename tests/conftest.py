import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from lab import Lab
from project import ROOT, Project
from s3_proxy import proxy  # noqa: F401 (a fixture)
from s3_server import bucket, s3  # noqa: F401 (fixtures)
from web_server import WebServer

IN_CI = bool(os.environ.get("CI"))
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # no look for credentials may leave the machine


def require(condition, reason):
    """Skip, saying why; under CI nothing may be left out."""
    if not condition:
        (pytest.fail if IN_CI else pytest.skip)(reason)


@pytest.fixture(autouse=True, scope="session")
def no_split_differs():
    """A run would take the plain form and log it. Here it is a failure."""
    from tallyflow.stages import split_check

    check = split_check.split_difference

    @functools.wraps(check)
    def strict(*arguments):
        assert not (difference := check(*arguments)), difference
        return ""

    split_check.split_difference = strict


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder, scratch = tmp_path / "work", tmp_path / "tmp"
    folder.mkdir()
    scratch.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(scratch))
    project = Project(folder, scratch)
    yield project
    project.end_processes()


@pytest.fixture
def tiny_limits(monkeypatch):
    """So that a few rows take every path that large inputs take."""
    from tallyflow.finish import database, stored_parts, tally, tally_groups
    from tallyflow.scan import parts, sql_aggregator, top_rows
    from tallyflow.shuffle import entries, ordering, reader, writer

    for module, name, value in [
        (entries, "MOST_KEYS", 40), (writer, "PART_BYTES", 6000), (writer, "INLINE_BYTES", 100),
        (reader, "PIECE_BYTES", 700), (ordering, "RANGE_BYTES", 9000), (tally, "MANY_ROWS", 10),
        (parts, "HELD_BYTES", 3000), (parts, "INLINE_BYTES", 100), (stored_parts, "JOINED_AT_ONCE", 2),
        (database, "BATCH_ROWS", 50), (tally_groups, "SLOTS", 64),
        (sql_aggregator, "FEW_ROWS", 5), (sql_aggregator, "GATHERED_ROWS", 300), (top_rows, "HEAD_ROWS", 3),
    ]:  # fmt: skip
        monkeypatch.setattr(module, name, value)


@pytest.fixture
def tiny_heads(monkeypatch):
    """So that a file of a few rows is long enough to be parsed from where a run has stopped."""
    monkeypatch.setattr("tallyflow.formats.text_file.HEAD_BYTES", 300)
    monkeypatch.setattr("tallyflow.formats.text_file.HEAD_LINES", 3)
    monkeypatch.setattr("tallyflow.formats.row_text.OPENING_BYTES", 100)


@pytest.fixture
def parsed(monkeypatch):
    """The number of lines in each block that is given to a scan, but for samples."""
    from tallyflow.scan.row_sink import RowSink

    counts, take = [], RowSink.take

    def counting(sink, turn, batch):
        counts.extend([] if sink.sampled else [batch.read])
        take(sink, turn, batch)

    monkeypatch.setattr(RowSink, "take", counting)
    return counts


@pytest.fixture
def server(tmp_path, monkeypatch):
    """With fewer and quicker retries, in this process."""
    from tallyflow.sources.fetch import copies, http_client

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(http_client, "BACKOFF", 0)
    monkeypatch.setattr(copies, "ATTEMPTS", 2)
    (tmp_path / "served").mkdir()
    with WebServer(tmp_path / "served") as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TALLYFLOW_TEST_DATA", ROOT.parent / "shared" / "data"))
    require(folder.is_dir(), f"the public test data is not at {folder}; set TALLYFLOW_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def java():
    require(shutil.which("java"), "Java 17 is missing: apt install openjdk-17-jre-headless")


@pytest.fixture(scope="session")
def chromium():
    require(shutil.which("chromium"), "Chromium is missing: apt install chromium")
    return shutil.which("chromium")


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    require(
        os.geteuid() == 0, "the SLURM tests were left out: starting the test cluster needs root"
    )
    base = tmp_path_factory.getbasetemp()
    lab = Lab(base / "lab", [base, ROOT, sys.prefix])
    try:
        lab.up()
        yield lab
    finally:
        lab.call("down")


@pytest.fixture
def cluster(project, lab, monkeypatch):
    """A project that is run from the login node."""
    monkeypatch.delenv("TMPDIR")
    (project.path / "slurm").symlink_to(ROOT / "slurm")
    project.prefix = lab.login
    yield project
    lab.run("scancel", "--user=root")


@pytest.fixture
def tmpfs():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)
