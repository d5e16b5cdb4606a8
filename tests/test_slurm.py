"""The workflow on a real SLURM."""

import os
import re
import shutil
import signal
import stat
import sys
from pathlib import Path

import psutil
import pytest
from lab import NODES
from project import BIN, ROOT, signal_another_thread, wait_for
from test_collisions import EXAMPLE, NAMESAKES, PEOPLE
from test_fetch import assert_sandy, sandy
from test_mapreduce import WORDS, counts
from test_wikipedia import SANDY

from tallyflow.system import janitor

pytestmark = [pytest.mark.workflow, pytest.mark.slurm, pytest.mark.xdist_group("slurm")]
PROFILE = (
    "--profile",
    "slurm",
    "--slurm-init-seconds-before-status-checks",
    "2",
    "--seconds-between-status-checks",
    "2",
)
# On a node, the file that says "wait" holds the scan, or eats memory, as `wait_order` says.
# It reads the order before it gives its sign, since the test then writes the next one.
OBEYING = {
    "kind": "mapreduce",
    "map": 'read -r x; if [ "$x" = wait -a -n "$SLURM_JOB_ID" ]; then order=$(cat ${x}_order); touch ${x}ing; eval "$order"; fi; echo "$x"',
}


def people(number):
    return f"Ann,Lee,{number},10001\n{EXAMPLE}"


def assert_nothing_left(lab):
    wait_for(lab.is_idle)
    assert not lab.on_disk()
    wait_for(lambda: not any(lab.processes(node) for node in NODES), 5)


def test_the_same_tables_as_locally_within_polite_requests(cluster, lab):
    for number in range(6):
        cluster.write(f"data/{number}.csv.gz", people(number))
    jobs = {"j": {"by": ["last"], "sum": ["phone"]}, "rows": {"kind": "rows"}, "same": NAMESAKES}
    cluster.configure(PEOPLE, jobs=jobs, cluster={"min_shard_mb": 0.00001, "max_cores": 12})
    wanted = [cluster.run().text(job=job) for job in jobs]
    cluster.snakemake("purge")
    assert "staged" in cluster.snakemake(*PROFILE)
    assert [cluster.text(job=job) for job in jobs] == wanted
    scans = [usage for usage in cluster.summary()["resources"] if usage["rule"] == "scan"]
    assert {usage["host"] for usage in scans} == set(NODES)
    submitted = {job["JobId"]: job for job in lab.jobs(cluster.path)}
    assert len(submitted) == len(scans) + 1 == 4
    for usage in scans:
        job = submitted[usage["slurm_job"]]
        assert (job["NumCPUs"], job["MinMemoryNode"]) == ("4", f"{usage['asked']['mem_mb']}M")
        assert re.fullmatch(r"00:1\d:00", job["TimeLimit"]) and job["MinTmpDiskNode"] == "1M"
        assert 0 < usage["used"]["mem_mb"] < usage["asked"]["mem_mb"]
    assert_nothing_left(lab)
    assert "Nothing to be done" in cluster.snakemake(*PROFILE)
    cluster.configure(PEOPLE, jobs={"j": jobs["j"]})
    cluster.write("data/new.csv", people(9))
    cluster.cli("run", *PROFILE)
    assert len(lab.jobs(cluster.path)) == 5 and cluster.summary()["files"]["read"] == 1


GENERIC = (
    *("--executor", "cluster-generic", "--jobs", "4", "--cores", "16"),
    *("--seconds-between-status-checks", "1", "--cluster-generic-submit-cmd"),
    "sbatch --parsable -c {threads} --mem {resources.mem_mb} -t {resources.runtime} -o /dev/null",
)


@pytest.mark.parametrize("executor", [PROFILE, GENERIC], ids=["slurm", "cluster-generic"])
def test_every_kind_gives_its_local_answer(cluster, lab, executor):
    for number in range(2):
        cluster.write(f"data/{number}.csv.gz", people(number))
    fields = [{"name": name} for name in PEOPLE["columns"]]
    jobs = {
        "j": {"by": ["last"], "top": 2, "quantiles": {"phone": [50]}},
        "rows": {"kind": "rows"},
        "same": NAMESAKES,
        "lines": {"kind": "mapreduce", "map": "cut -d, -f2", "reduce": "uniq -c"},
        "look": {"kind": "profile"},
        "valid": {"kind": "validate", "schema": {"fields": fields}},
        "query": {"kind": "sql", "query": "select sum(rows) as total from j"},
    }
    cluster.run(PEOPLE, jobs=jobs)
    wanted, lines = [cluster.text(job=job) for job in jobs], cluster.outputs("lines")
    cluster.snakemake("purge")
    assert "staged" in cluster.snakemake(*executor)
    assert [cluster.text(job=job) for job in jobs] == wanted and cluster.outputs("lines") == lines
    assert {each["host"] for each in cluster.summary()["resources"]} & set(NODES)
    assert_nothing_left(lab)


def test_a_query_with_a_join_and_a_wrong_guess_of_a_type(cluster, lab):
    for number in range(6):
        code = "A1" if number == 1 else "1"  # in a file that the trial passes over
        cluster.write(f"data/{number}.csv.gz", f"code,amount\n{code},{number}.5\n2,1\n")
    cluster.write("names.csv", "code,name\n1,one\n2,two\n")
    query = "select name, sum(amount) as total from d left join names using (code) group by all"
    cluster.configure(
        datasets={"d": {"files": "data"}, "names": {"files": "names.csv"}},
        jobs={"j": {"kind": "sql", "query": query}},
        cluster={"min_shard_mb": 0.00001, "max_cores": 8},
    ).snakemake(*PROFILE)
    assert cluster.rows() == [["one", "16.5"], ["two", "6.0"], ["", "1.5"]]
    scans = [each for each in cluster.summary()["resources"] if each["rule"] == "scan"]
    assert len(scans) > 1
    assert_nothing_left(lab)


def test_nodes_store_the_columns_and_later_read_them(cluster, lab):
    for number in range(4):
        cluster.write(f"data/{number}.csv.gz", f"k,v\na,{number}\nb,10\n")
    shards = {"min_shard_mb": 0.00001, "max_cores": 8}
    cluster.configure({"cache_columns": True}, {"by": ["k"]}, cluster=shards).snakemake(*PROFILE)
    cluster.configure({}, {"by": ["k"], "sum": ["v"]}, cluster=shards).snakemake(*PROFILE)
    assert cluster.rows() == [["a", "4", "6"], ["b", "4", "40"]]
    assert cluster.summary()["files"]["read"] == 0
    assert {each["host"] for each in cluster.summary()["resources"]} & set(NODES)


def test_nodes_read_kept_files_and_leave_out_replaced_rows_for_an_export(cluster, lab):
    for number in range(4):
        cluster.write(f"data/{number}.csv", f"id,v\n{number},1\n{number + 1},100\n")
    dataset = {"key": "id", "on_repeat": "last", "keep": "forever"}
    jobs = {"j": {"sum": "v"}, "load": {"kind": "export", "to": "out", "requires": "j"}}
    cluster.run(dataset, {"by": "id"})
    (cluster.path / "data/0.csv").unlink()
    cluster.write("data/4.csv", "id,v\n1,7\n")
    cluster.configure(dataset, jobs=jobs, cluster={"min_shard_mb": 0.00001}).snakemake(*PROFILE)
    assert cluster.rows() == [["5", "110"]]
    assert cluster.summary("load")["export"]["rows"] == 5
    assert_nothing_left(lab)


def test_sandy_is_fetched_on_the_login_node(cluster, lab, real_data, monkeypatch):
    """The server is on the login node's loopback, which no compute node can reach."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = shutil.copytree(real_data / "wiki/pagecounts_sandy", cluster.path.parent / "served")
    cluster.start([sys.executable, ROOT / "tests/web_server.py", served, "8123"])
    cluster.configure(sandy("http://127.0.0.1:8123"), SANDY | {"every": "hour"})
    assert "staged" in cluster.snakemake(*PROFILE)
    assert_sandy(cluster)
    assert_nothing_left(lab)


def test_the_cap_on_cores_holds(cluster, lab):
    for number in range(5):
        cluster.write(f"data/{number}", str(number) * 800_000)
    cluster.configure({"format": "lines"}, {}, scratch={"budget_mb": 1})
    extra = ["--default-resources", "slurm_extra='--nice=5'"]
    run, held = cluster.start(cluster.snakemake_command(*PROFILE, *extra)), set()
    while run.poll() is None:
        held.add(sum(map(int, lab.run("squeue", "--noheader", "--format=%C").split())))
    assert run.returncode == 0, cluster.background_log()
    assert max(held) == 16
    assert [job["Nice"] for job in lab.jobs(cluster.path)] == ["5"] * 5


def test_word_count_and_a_fault_that_is_not_retried(cluster, lab):
    cluster.write("data/a", "foo bar baz\nfoo foo")
    cluster.write("data/b", "bar")
    cluster.write("data/c.gz", "<html>", raw=True)
    cluster.configure({"format": "lines"}, WORDS)
    assert "data/c.gz: an HTML page" in cluster.snakemake(*PROFILE, status=1)
    assert len(lab.jobs(cluster.path)) == 1
    assert_nothing_left(lab)
    cluster.write("data/c.gz", "qux")
    cluster.snakemake(*PROFILE)
    assert counts(cluster) == ["1 baz", "1 qux", "2 bar", "3 foo"]
    assert cluster.summary()["files"]["read"] == 1
    cluster.configure({"format": "lines"}, WORDS | {"reduce": '[ -z "$SLURM_JOB_ID" ]'})
    assert "failed with status 1" in cluster.snakemake(*PROFILE, status=1)
    assert len(lab.jobs(cluster.path)) == 4


def start_held(cluster, lab, order="sleep 600", flags=(), prefix=()):
    cluster.write("data/a", "first of the files\n")
    cluster.write("data/z", "wait\nsince small files are read by size, this one comes second\n")
    cluster.write("wait_order", order)
    cluster.configure({"format": "lines"}, OBEYING)
    run = cluster.start([*prefix, *cluster.snakemake_command(*PROFILE, *flags)])
    wait_for(
        lambda: (
            os.path.exists("waiting") and any(p.suffix in ("", ".once") for p in cluster.partials())
        )
    )
    cluster.write("wait_order", "true")
    return run


def assert_finished(cluster, lab):
    assert cluster.outputs() == [b"first of the files\nwait\n"]
    assert_nothing_left(lab)


@pytest.mark.parametrize("death", ["scancel", "time limit", "memory", "kill -9", "kill -9 of map"])
def test_a_killed_scan_leaves_nothing_and_is_retried_with_more(cluster, lab, death):
    hog = f"sleep 4; {sys.executable} -c 'import time; x = b\"x\" * 3 * 10**9; time.sleep(600)'"
    run = start_held(cluster, lab, hog if death == "memory" else "sleep 600")
    (job,) = lab.running()
    (staged,) = (path for path in lab.on_disk() if path.name.startswith("tallyflow-"))
    assert stat.S_IMODE(staged.stat().st_mode) == 0o700 and len(list(staged.iterdir())) == 3
    finished = {path: path.stat().st_mtime_ns for path in cluster.partials()}
    if death == "scancel":
        lab.run("scancel", job)
    elif death == "time limit":
        lab.run_out_of_time(job)
    elif death == "kill -9":
        mine = (process for node in NODES for process in lab.processes(node))
        next(p for p in mine if str(ROOT / "scripts/scan.py") in p.info["cmdline"]).kill()
    elif death == "kill -9 of map":  # as a cgroup's memory limit kills the largest process alone
        sleeping = ["sleep", "600"]
        wait_for(lambda: [p for p in cluster.processes() if p.info["cmdline"] == sleeping])[
            0
        ].kill()
    assert run.wait(300) == 0, cluster.background_log()
    first, second = lab.jobs(cluster.path)[:2]
    assert first["JobState"] != "COMPLETED"
    assert int(second["MinMemoryNode"][:-1]) == 2 * int(first["MinMemoryNode"][:-1])
    assert all(path.stat().st_mtime_ns == then for path, then in finished.items())
    assert_finished(cluster, lab)


def test_ctrl_c_and_the_sweep_after_a_node_crash(cluster, lab):
    run = start_held(cluster, lab)
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(60) != 0
    assert_nothing_left(lab)
    for node in NODES:  # what a crash leaves: a marked folder that nobody holds
        dead = lab.folder / node / "tmp" / f"{janitor.prefix()}crashed"
        dead.mkdir()
        (dead / janitor.MARKER).write_text(node)
    cluster.snakemake(*PROFILE)
    (host,) = (usage["host"] for usage in cluster.summary()["resources"] if usage["rule"] == "scan")
    (other,) = lab.on_disk()
    assert other.parts[-3] != host and cluster.summary()["files"]["reused"] == 1
    janitor.remove(str(other))
    assert_finished(cluster, lab)


def test_ctrl_c_cancels_the_jobs_whichever_thread_gets_it(cluster, lab):
    run = start_held(cluster, lab)
    signal_another_thread(run, signal.SIGINT)
    assert run.wait(60) == 130 and "Stopped." in cluster.background_log()
    assert_nothing_left(lab)


def test_an_allocation_of_the_users_own(cluster, lab):
    cluster.write("data/a", "x\n")
    cluster.configure({"format": "lines"}, {})
    path = f"PATH={BIN}:{os.environ['PATH']}"
    cluster.call(
        [
            "env",
            path,
            "sbatch",
            "--wait",
            "--cpus-per-task=1",
            ROOT / "config/examples/one_node.sbatch",
        ]
    )
    usages = {usage["rule"]: usage for usage in cluster.summary()["resources"]}
    assert usages["scan"]["asked"]["cores"] == 1 and usages["stage"]["host"] in NODES
    assert_nothing_left(lab)


def spark_master(lab):
    for node in NODES:
        for process in lab.processes(node):
            line = " ".join(process.info["cmdline"])
            if (
                process.info["name"] == "java"
                and "deploy.worker.Worker" in line
                and "launcher" not in line
            ):
                return line.split()[-1]
    return None


def start_spark(cluster, lab):
    people = (f"A,B{n // 2},1,1\n" for n in range(2000))
    cluster.write("data/people.csv", "".join(people))
    cluster.configure(
        PEOPLE, NAMESAKES | {"engine": "spark"}, spark={"nodes": 2}, cluster={"cores_per_job": 1}
    )
    run = cluster.start(cluster.snakemake_command(*PROFILE))
    return run, wait_for(lambda: spark_master(lab), 180)


def test_spark_over_two_nodes_is_private(cluster, lab, java):
    run, master = start_spark(cluster, lab)
    (conf,) = Path(".tallyflow").rglob("spark-defaults.conf")
    assert stat.S_IMODE(conf.stat().st_mode) == 0o600
    secret = re.search(r"authenticate.secret (\w+)", conf.read_text())[1]
    chosen = dict(line.split() for line in conf.read_text().splitlines())
    crypto = [
        chosen[f"spark.network.crypto.{key}"]
        for key in ("cipher", "authEngineVersion", "saslFallback")
    ]
    assert crypto == ["AES/GCM/NoPadding", "2", "false"]
    # While the driver is paused, the cluster stays up for the stranger.
    wait_for(
        lambda: all(
            any("CoarseGrained" in " ".join(p.info["cmdline"]) for p in lab.processes(n))
            for n in NODES
        ),
        180,
    )
    driver = next(
        p
        for n in NODES
        for p in lab.processes(n)
        if "engines.spark.driver" in " ".join(p.info["cmdline"])
    )
    driver.suspend()
    assert not any(
        secret in " ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])
    )
    for node in NODES:
        ports = re.findall(r"(\S+):(\d+) +\S+:\* .*java", lab.call("on", node, "ss", "-ltnp"))
        assert ports and "6066" not in {port for _, port in ports}
        for port in (port for address, port in ports if "127.0.0.1" not in address):
            page = f"import urllib.request as u; u.build_opener(u.ProxyHandler({{}})).open('http://{node}:{port}', timeout=3)"
            answer = cluster.call(
                [
                    sys.executable,
                    "-c",
                    f"try: exec({page!r})\nexcept Exception as e: print(type(e).__name__)",
                ]
            )
            assert answer.stdout.strip() not in ("", "HTTPError")
    launcher = Path(sys.modules["pyspark"].__path__[0]) / "bin/spark-class"
    stranger = [launcher, "org.apache.spark.deploy.Client", "kill", master, "driver-0"]
    refusal = cluster.call(["bash", "-c", 'timeout 60 "$@"; true', "-", *stranger]).text
    driver.resume()
    assert re.search("Unknown challenge message", refusal), refusal
    assert run.wait(400) == 0, cluster.background_log()
    assert cluster.text("output.csv") == "1,2000\n" and cluster.summary()["spark_hosts"] == list(
        NODES
    )
    assert lab.jobs(cluster.path)[-1]["NumNodes"] == "2"
    assert not any(
        secret.encode() in path.read_bytes() for path in cluster.path.rglob("*") if path.is_file()
    )
    assert_nothing_left(lab)


def test_cancelled_spark_leaves_nothing(cluster, lab, java):
    run, _ = start_spark(cluster, lab)
    wait_for(lambda: any(list(path.glob("work/app-*")) for path in lab.on_disk()), 180)
    os.killpg(run.pid, signal.SIGINT)
    run.wait(60)
    assert_nothing_left(lab)
