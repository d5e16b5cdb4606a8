"""A Dask cluster that spills, cannot read an object, or goes away."""

import signal

import dask
import pytest
from dask_cluster import dask_cluster
from distributed import Client, as_completed
from project import BIN, wait_for
from s3_proxy import proxy_to, refusal
from test_dask_cluster import patched, sales
from test_fetch import TOTAL

import tallyflow
from tallyflow.engines.dask.cluster import ClusterScan
from tallyflow.errors import TallyError

pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("dask")]

IMPATIENT = {"distributed.comm.timeouts.connect": "1s"}
COUNT = "select count(*) from 'data'"


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), ["w"]) as cluster:
        yield cluster


def test_a_spilled_result_keeps_its_parts_until_it_is_released(project, cluster, monkeypatch):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return list(dask_worker.data.slow)

    spilled, bring_home = [], ClusterScan._bring_home

    def after_a_spill(scan, delivery):
        (keys,) = cluster.client.run(spill).values()
        spilled.extend(key for key in keys if key.startswith("tallyflow-scan"))
        return bring_home(scan, delivery)

    monkeypatch.setattr(ClusterScan, "_bring_home", after_a_spill)
    project.write("data/a.csv", sales(0, 3000))
    with patched(cluster, sent_at_once=0):
        project.run({}, {"by": ["id"]}, dask={"scheduler": cluster.address})
    assert len(project.rows()) == 3000 and len(spilled) == 1
    wait_for(lambda: not list(cluster.folder.glob("w/**/tallyflow-*")), 20)


@pytest.fixture
def workers_proxy(cluster, s3):
    """A proxy that only the worker's requests pass."""
    upstream = s3.meta.endpoint_url
    set_endpoint = "import os; os.environ['AWS_ENDPOINT_URL'] = {!r}".format
    with proxy_to(upstream) as proxy:
        cluster.run_on("w", set_endpoint(proxy.url))
        yield proxy
        cluster.run_on("w", set_endpoint(upstream))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: refusal("AccessDenied"), "S3 answers AccessDenied"),
        (lambda _: refusal("NoSuchKey", 404), "changed while it was read"),
        (lambda usual: usual._replace(headers=usual.headers | {"etag": "other"}), "changed"),
    ],
)
def test_an_object_that_only_a_worker_cannot_read_is_no_damage(
    project, cluster, bucket, workers_proxy, reply, cause
):
    bucket.put("a.csv", "v\n1\n")
    bucket.put("b.csv", "v\n2\n")
    workers_proxy.rewrite = lambda request, usual: reply(usual) if request.key == "b.csv" else usual
    dataset = {"files": bucket.url, "on_damaged": "skip"}
    said = project.fails(dataset, TOTAL, dask={"scheduler": cluster.address})
    assert f"a Dask worker cannot read {bucket.url}/b.csv" in said and cause in said
    workers_proxy.rewrite = lambda request, usual: usual
    assert project.run().rows() == [["2", "3"]]


def test_an_object_that_nobody_can_read_is_still_damaged(
    project, cluster, bucket, workers_proxy, proxy
):
    bucket.put("a.csv", "v\n1\n")
    bucket.put("archived.csv", "v\n2\n")
    bucket.put("cut.csv.gz", b"\x1f\x8b")
    proxy.rewrite = workers_proxy.rewrite = lambda request, usual: (
        refusal("InvalidObjectState") if request.key == "archived.csv" else usual
    )
    dataset = {"files": bucket.url, "on_damaged": "skip"}
    assert project.run(dataset, TOTAL, dask={"scheduler": cluster.address}).rows() == [["1", "1"]]


def before_call(monkeypatch, method, action):
    """Do `action` whenever the scan is about to call that method of its own, or to wait."""
    if method == "waiting":
        monkeypatch.setattr(as_completed, "__iter__", lambda waiting: (action(), waiting)[1])
        return
    plain = getattr(ClusterScan, method)

    def after_the_action(*arguments):
        action()
        return plain(*arguments)

    monkeypatch.setattr(ClusterScan, method, after_the_action)


MOMENTS = ["run", "_round", "waiting", "_result", "_bring_home"]


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_closed_client_is_named(project, cluster, monkeypatch, moment):
    for part in range(2):
        project.write(f"data/{part}.csv", sales(part))
    with Client(cluster.address, set_as_default=False) as client, monkeypatch.context() as patch:
        before_call(patch, moment, client.close)
        with pytest.raises(TallyError, match="the Dask client is closed"):
            tallyflow.sql(COUNT, client=client)
    assert tallyflow.sql(COUNT, client=cluster.client).arrow[0][0].as_py() == 1200


@pytest.mark.parametrize(
    ("moment", "ending", "is_ours"),
    [
        ("run", signal.SIGKILL, True),
        ("_round", signal.SIGKILL, False),
        ("waiting", signal.SIGKILL, False),
        ("waiting", signal.SIGTERM, True),
        ("waiting", signal.SIGINT, True),
    ],
)
def test_a_dead_scheduler_is_named(project, tmp_path, monkeypatch, moment, ending, is_ours):
    project.write("data/a.csv", sales(0))
    with dask_cluster(tmp_path / "dask", []) as doomed, dask.config.set(IMPATIENT):
        scheduler = doomed.processes["scheduler"]
        doomed.client.close()
        before_call(monkeypatch, moment, lambda: (scheduler.send_signal(ending), scheduler.wait()))
        if is_ours:
            assert "scheduler was lost" in project.fails({}, {}, dask={"scheduler": doomed.address})
            return
        with Client(doomed.address, set_as_default=False) as client:
            for _ in range(2):  # while the client tries to connect again, and after that
                with pytest.raises(TallyError, match="scheduler was lost"):
                    tallyflow.sql(COUNT, client=client)
                wait_for(lambda: client.status == "closed")


def test_the_command_shows_no_traceback_when_its_scheduler_dies(project, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
    project.write("data/a.csv", sales(0))
    with dask_cluster(tmp_path / "dask", []) as doomed:
        doomed.client.close()
        project.configure({}, {}, dask={"scheduler": doomed.address})
        process = project.start([BIN / "tallyflow", "run", "config.yaml"])
        wait_for(lambda: "no worker yet" in project.background_log())
        doomed.processes["scheduler"].kill()
        assert process.wait(90) == 1
    said = project.background_log()
    assert "scheduler was lost" in said and "Traceback" not in said, said
