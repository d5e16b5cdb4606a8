"""Scans on an existing Dask cluster."""

import gzip
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import dask
import distributed
import psutil
import pytest
from dask_cluster import dask_cluster
from project import BIN, wait_for
from s3_server import KEYS, free_ports

import tallyflow
from tallyflow.scan.file_scan import FileScan

pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("dask")]

SCHEMA = {"fields": [{"name": "id"}, {"name": "shop"}, {"name": "amount"}], "primaryKey": ["id"]}
JOBS = {
    "j": {"by": ["town"], "sum": ["amount"], "where": {"shop": {"in_file": "open.txt"}}},
    "listed": {"kind": "rows", "select": ["id", "file"]},
    "twins": {"kind": "collisions", "same": ["amount"], "by": ["shop"]},
    "look": {"kind": "profile"},
    "valid": {"kind": "validate", "schema": SCHEMA},
    "joined": {"kind": "sql", "query": "select count(*), max(a.id) from d a join d b on a.id = b.amount"},
    "again": {"dataset": "listed", "by": ["file"]},
}  # fmt: skip
PATCH = """
import os, signal, time
from tallyflow.engines.dask import worker
from tallyflow.scan.file_scan import FileScan
work = FileScan.plain_work = getattr(FileScan, "plain_work", FileScan.work)
def changed(scan):
    {}
    work(scan)
FileScan.work = changed
worker.SENT_AT_ONCE = {}
"""


def sales(part, rows=600):
    lines = (f"{part * 10**6 + n},s{n % 5},{n % 50}\n" for n in range(rows))
    return "id,shop,amount\n" + "".join(lines)


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@contextmanager
def patched(cluster, before_each_file="pass", sent_at_once=1 << 20):
    cluster.client.run(exec, PATCH.format(before_each_file, sent_at_once), {})
    try:
        yield
    finally:
        cluster.client.run(exec, PATCH.format("pass", 1 << 20), {})


@pytest.fixture
def read_here(monkeypatch):
    """The paths that this process scans, but for samples and other jobs' tables."""
    paths, work = [], FileScan.work

    def noting(scan):
        if not scan.options.sample_size and not scan.file.path.startswith("results"):
            paths.append(scan.file.path)
        work(scan)

    monkeypatch.setattr(FileScan, "work", noting)
    return paths


def tables(project):
    return {job: project.text(job=job) for job in JOBS}


def test_a_killed_worker_costs_only_time_and_a_rerun_reads_one_object(
    project, cluster, bucket, read_here
):
    for part in range(8):
        bucket.put(f"in/{part}.csv.gz", gzip.compress(sales(part).encode()))
    towns = project.write("towns.csv", "shop,town\ns1,Linz\ns2,Graz\n")
    project.write("open.txt", "s1\ns2\ns3\n")
    dataset = {"files": f"{bucket.url}/in/*.gz", "lookup": {"file": str(towns), "on": "shop"}}
    local = tables(project.run(dataset, jobs=JOBS))
    for folder in (".tallyflow", "results"):
        shutil.rmtree(project.path / folder)
    read_here.clear()
    watch = f"""import sys
sys.seen = []
sys.addaudithook(lambda event, given: event == "open" and {str(project.path)!r} in str(given[0]) and sys.seen.append(given[0]))"""
    cluster.run_on("w2", watch)
    with patched(cluster, sent_at_once=3000):
        cluster.run_on("w1", PATCH.format("os.kill(os.getpid(), signal.SIGKILL)", 0))
        project.run(dataset, jobs=JOBS, dask={"scheduler": cluster.address})
    assert cluster.processes["w1"].wait(10) == -signal.SIGKILL
    cluster.add_worker("w3")
    assert tables(project) == local and not read_here
    cluster.run_on("w2", "import sys; assert not sys.seen, sys.seen")
    bucket.put("in/8.csv.gz", gzip.compress(sales(8).encode()))
    project.snakemake()
    assert project.summary()["files"].items() >= {"total": 9, "read": 1, "new": 1}.items()
    assert project.rows(job="again")[-1] == [f"{bucket.url}/in/8.csv.gz", "600"]
    wait_for(lambda: not list(cluster.folder.glob("w2/**/tallyflow-*")))
    secret = KEYS["AWS_SECRET_ACCESS_KEY"].encode()
    assert not any(
        secret in each.read_bytes() for each in project.path.rglob("*") if each.is_file()
    )
    cluster.client.wait_for_workers(2, timeout=120)


def test_a_client_scans_what_is_new_and_stays_open(project, cluster, read_here):
    def total():
        query = "select sum(amount), count(*) from 'data'"
        result = tallyflow.sql(query, client=cluster.client)
        return result.arrow.columns[1][0].as_py(), result.summary["files"]["read"]

    for part in range(3):
        project.write(f"data/{part}.csv", sales(part, 20_000))
    assert total() == (60_000, 3) and not read_here
    os.rename("data/0.csv", "data/a.csv")
    with open("data/1.csv", "a") as grown:
        grown.write("1,s1,1\n")
    project.write("data/2.csv", sales(2, 19_000) + "2,s2,2\n")
    assert total() == (59_002, 2) and set(read_here) == {"data/a.csv", "data/1.csv"}
    assert cluster.client.submit(abs, -1).result() == 1


def test_a_map_command_runs_in_this_folder(project, cluster, read_here):
    project.write("data/a", "x\n")
    project.run({}, {"kind": "mapreduce", "map": "cat; pwd"}, dask={"scheduler": cluster.address})
    assert project.outputs() == [f"{project.path}\nx\n".encode()] and read_here == ["data/a"]


def test_parts_that_a_worker_has_lost_are_made_again(project, cluster, monkeypatch):
    from tallyflow.engines.dask.cluster import ClusterScan

    losses, bring_home = [1], ClusterScan._bring_home

    def losing(scan, delivery):
        if losses and losses.pop():
            shutil.rmtree(delivery.folder)
        return bring_home(scan, delivery)

    monkeypatch.setattr(ClusterScan, "_bring_home", losing)
    project.write("data/a.csv", sales(0, 3000))
    with patched(cluster, sent_at_once=0):
        project.run({}, {"by": ["id"]}, dask={"scheduler": cluster.address})
    assert len(project.rows()) == 3000 and not losses


def test_a_worker_with_another_version_is_refused_by_name(project, cluster):
    project.write("data/a.csv", sales(0))
    other = "import tallyflow.about as a, tallyflow.plan.versions as v; a.__version__, v.ours, v.all_code = '0.0.9', v.all_code, str"
    cluster.run_on("w2", other)
    try:
        message = project.fails({}, {}, dask={"scheduler": cluster.address})
    finally:
        cluster.run_on("w2", "import tallyflow.plan.versions as v; v.all_code = v.ours")
    assert "worker w2" in message and "tallyflow 0.0.9" in message and not project.partials()


def test_a_worker_that_cannot_see_a_file_does_not_make_it_damaged(project, cluster):
    project.write("data/a.csv", sales(0))
    with patched(cluster, "scan.source.location = scan.source.location.with_name('unmounted')"):
        message = project.fails({"on_damaged": "skip"}, {}, dask={"scheduler": cluster.address})
    assert "a Dask worker does not see" in message


def test_ctrl_c_cancels_our_tasks_and_no_others_and_keeps_what_is_finished(project, cluster):
    for part in range(6):
        project.write(f"data/{part}.csv", sales(part, 100 + part))
    project.configure({}, {}, dask={"scheduler": cluster.address})
    client, release = cluster.client, distributed.Event("release", client=cluster.client)
    stall = "while scan.file.path < 'data/4' and not scan.aborted: time.sleep(0.02), scan.options.advance(0)"
    with patched(cluster, stall):
        process = project.start([BIN / "tallyflow", "run", "config.yaml"])
        wait_for(project.partials)
        theirs = client.submit(release.wait)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60)
        keys = lambda dask_scheduler: list(map(str, dask_scheduler.tasks))  # noqa: E731
        wait_for(lambda: not any("tallyflow" in key for key in client.run_on_scheduler(keys)))
        release.set()
        assert theirs.result(60)
    assert 0 < project.run().summary()["files"]["reused"] < 6 and project.rows() == [["615"]]


def test_dasks_tls_settings_are_honoured(project, tmp_path, monkeypatch):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    create = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*create, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = {"distributed.comm.require-encryption": True, "distributed.comm.tls.ca-file": certificate}  # fmt: skip
    for role in ("client", "scheduler", "worker"):
        settings[f"distributed.comm.tls.{role}.key"] = key
        settings[f"distributed.comm.tls.{role}.cert"] = certificate
    for name, value in settings.items():
        monkeypatch.setenv("DASK_" + name.upper().replace(".", "__").replace("-", "_"), str(value))
    project.write("data/a.csv", sales(0))
    with dask.config.set(settings), dask_cluster(tmp_path / "dask", ["w"], "tls") as secured:
        assert project.run({}, {}, dask={"scheduler": secured.address}).rows() == [["600"]]


def test_an_absent_scheduler_is_named(project):
    project.write("data/a.csv", sales(0))
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        assert f"{address} cannot be reached" in project.fails({}, {}, dask={"scheduler": address})


@pytest.mark.parametrize("address", ["", "my cluster", "8786"])
def test_what_is_no_address_is_refused_before_any_connection(project, address):
    project.write("data/a.csv", sales(0))
    assert "such as tcp://host:8786" in project.fails({}, {}, dask={"scheduler": address})


def test_the_default_opens_no_port(project, monkeypatch):
    def listening():
        return {
            each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"
        }

    before, seen, work = listening(), set(), FileScan.work
    monkeypatch.setattr(FileScan, "work", lambda scan: seen.update(listening()) or work(scan))
    for part in range(3):
        project.write(f"data/{part}.csv", sales(part, 5000))
    assert project.run({}, {}).rows() == [["15000"]] and seen <= before


def test_workers_leave_out_the_replaced_rows(project, cluster, read_here):
    project.write("data/1.csv", sales(1))
    project.write("data/2.csv", "id,shop,amount\n1000001,s1,1000\n")
    project.configure({"key": "id", "on_repeat": "last"}, {"sum": "amount"})
    tallyflow.run("config.yaml", client=cluster.client)
    assert project.rows() == [["600", str(sum(n % 50 for n in range(600)) + 999)]]
    assert not read_here
