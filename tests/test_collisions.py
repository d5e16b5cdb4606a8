import os
import random
import re
import socket
import time
import unicodedata
from collections import Counter

import psutil
import pyarrow.parquet as pq
import pyspark
import pytest
from project import BIN, wait_for

from tallyflow.jobs.collisions import count, merge
from tallyflow.scan import file_scan

PEOPLE = {"columns": ["first", "last", "phone", "zip"], "derive": {"region": "left(zip, 1)"}}
NAMESAKES = {"kind": "collisions", "same": ["first", "last"], "by": ["region"], "engine": "local"}
EXAMPLE = """Eva,Malá,600100200,14000
Eva,Malá,600100201,18600
Petr,Král,600100202,11000
Eva,Malá,600100203,10100
Petr,Král,600100204,19800
Eva,Malá,600100205,25101
Ota,Vlk,600100206,27201
Eva,Malá,600100207,28002
Ota,Vlk,600100208,30100
"""
FILES = ("table.csv", "table.parquet", "output.csv", "groups.parquet")


def groups(project, job="j"):
    return sorted(
        tuple(row.values())
        for row in pq.read_table(project.result("groups.parquet", job)).to_pylist()
    )


def test_the_example(project):
    project.write("data/people.csv", EXAMPLE)
    project.run(PEOPLE, NAMESAKES | {"expect": {1: 5, 2: 2}})
    assert project.text("output.csv") == "1,5\n2,2\n"
    assert project.text() == "region,people,groups\n1,5,2\n2,2,1\n"
    assert groups(project) == [
        ("1", "Eva", "Malá", 3),
        ("1", "Petr", "Král", 2),
        ("2", "Eva", "Malá", 2),
    ]


def test_values_are_compared_exactly(project):
    rows = ["Null,NA,1,01234", " Null\u00a0,NA ,1, 09999", "Ann a,Lee,1,10000", "Ann,a Lee,1,10000",
            "Mal\u00e1,X,1,20000", "Mala\u0301,X,1,20000", "STRASSE,y,1,30000", "Straße,Y,1,30000",
            ",Z,1,40000", " ,Z,1,40000", "A,B,1,", "A,B,1,"]  # fmt: skip
    project.write("data/people.csv", "\n".join(rows))
    assert project.run(PEOPLE, NAMESAKES).text("output.csv") == "0,2\n2,2\n"
    assert project.summary()["rows"]["unkeyed"] == 4
    assert (
        project.run(PEOPLE, NAMESAKES | {"ignore_case": True}).text("output.csv")
        == "0,2\n2,2\n3,2\n"
    )


def test_numeric_keys_no_key_and_no_collision(project):
    project.write("data/a.csv", "k,v\n10,a\n10,a\n9,a\n9,a\n")
    job = {"kind": "collisions", "same": ["v"], "engine": "local"}
    assert project.run({}, job | {"by": ["k"]}).text("output.csv") == "9,2\n10,2\n"
    assert project.run({}, job).rows() == [["4", "1"]]
    assert project.run({}, job | {"where": {"k": "none"}}).text("output.csv") == ""
    assert groups(project) == []


def random_people(project, rng, name):
    firsts, lasts = (
        ["Eva", " Eva", "eva", "Z\u00e9", "Ze\u0301", "NA", ""],
        [f"Quite a long name {n}" for n in range(40)],
    )
    rows = [
        (rng.choice(firsts), rng.choice(lasts), "1", f"{rng.randrange(40_000):05}")
        for _ in range(250)
    ]
    project.write(name, "".join(",".join(row) + "\n" for row in rows))
    return [(z[0], unicodedata.normalize("NFC", f.strip()), last) for f, last, _, z in rows if f]


def assert_matches_counter(project, files):
    shared = {
        key: n
        for key, n in Counter(row for rows in files.values() for row in rows).items()
        if n > 1
    }
    assert groups(project) == sorted((*key, n) for key, n in shared.items())
    people = Counter()
    for (region, _, _), n in shared.items():
        people[region] += n
    assert project.text("output.csv") == "".join(f"{k},{n}\n" for k, n in sorted(people.items()))


@pytest.mark.parametrize(
    ("engine", "seed"),
    [*(("local", seed) for seed in range(5)), pytest.param("spark", 0, marks=pytest.mark.workflow)],
)
def test_random_people_match_a_counter_as_files_come_and_go(
    project, request, monkeypatch, tiny_limits, engine, seed
):
    monkeypatch.setattr(file_scan, "CHUNK", 2000)
    monkeypatch.setattr(
        count, "MOST_HELD", 100 if seed > 2 else 1 << 23
    )  # buckets take several passes
    rng, run = random.Random(seed), project.run
    if engine == "spark":
        request.getfixturevalue("java")
        run = project.snakemake
    project.configure(PEOPLE, NAMESAKES | {"engine": engine})
    files = {name: random_people(project, rng, name) for name in ("data/a.csv", "data/b.csv.gz")}
    run()
    assert_matches_counter(project, files)
    files["data/c.csv"] = random_people(project, rng, "data/c.csv")
    os.unlink("data/a.csv")
    del files["data/a.csv"]
    run()
    assert_matches_counter(project, files)
    assert project.summary()["files"]["read"] == 1


@pytest.mark.workflow
def test_engines_give_identical_files_and_spark_stays_private(project, java):
    project.write("data/people.csv", EXAMPLE)
    project.run(PEOPLE, NAMESAKES)
    local = [project.result(name).read_bytes() for name in FILES]
    project.configure(PEOPLE, NAMESAKES | {"engine": "auto"}, spark={})
    run, addresses = project.start(project.snakemake_command()), set()
    while run.poll() is None:
        pids = {process.pid for process in project.processes()}
        addresses |= {
            c.laddr.ip for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"
        }
        time.sleep(0.3)
    assert run.returncode == 0, project.background_log()
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert (project.summary()["engine"], project.summary()["files"]["read"]) == ("spark", 0)
    assert [project.result(name).read_bytes() for name in FILES] == local
    assert "JAVA_TOOL_OPTIONS" in (project.path / "logs/tallyflow/j/collide.log").read_text()
    assert not list(project.scratch.iterdir())


def test_without_java(project, monkeypatch):
    project.write("data/people.csv", EXAMPLE)
    monkeypatch.setenv("JAVA_HOME", "no such folder")
    assert "openjdk-17-jre-headless" in project.fails(PEOPLE, NAMESAKES | {"engine": "spark"})
    assert "local engine" in project.run(PEOPLE, NAMESAKES | {"engine": "auto"}, spark={}).said


def test_a_spark_home_that_does_not_fit(project, monkeypatch, java):
    project.write("data/people.csv", EXAMPLE)
    project.write("site/jars/spark-core_2.12-3.5.1.jar", "")
    monkeypatch.setenv("SPARK_HOME", "site")
    assert "is Spark 3.5.1, which does not fit" in project.fails(
        PEOPLE, NAMESAKES | {"engine": "spark"}
    )


@pytest.mark.workflow
def test_an_existing_cluster_and_a_sites_own_spark(project, java, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    site, master = project.path.parent / "site-spark", f"spark://127.0.0.1:{port}"
    site.symlink_to(pyspark.__path__[0])
    monkeypatch.setenv("SPARK_HOME", str(site))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_MASTER_OPTS", "-Dspark.master.rest.enabled=false")
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    work = project.path.parent / "worker"
    daemon = [site / "bin/spark-class"]
    common = ["--host", "127.0.0.1", "--webui-port", "0"]
    project.start([*daemon, "org.apache.spark.deploy.master.Master", *common, "--port", str(port)])
    wait_for(lambda: any(c.laddr.port == port for c in psutil.net_connections()))
    project.start(
        [*daemon, "org.apache.spark.deploy.worker.Worker", *common, "-c", "1", "-d", work, master]
    )
    project.write("data/people.csv", EXAMPLE)
    spark = {
        "master": master,
        "conf": {"spark.driver.host": "127.0.0.1", "spark.executor.memory": "600m"},
    }
    project.configure(
        PEOPLE, NAMESAKES | {"engine": "spark", "ignore_case": True}, spark=spark
    ).snakemake()
    assert project.text("output.csv") == "1,5\n2,2\n"
    executor_log = next(work.glob("app-*/0/stderr")).read_text()
    assert "-Xmx600M" in executor_log and "Finished task" in executor_log


def test_auto_counts_small_data_locally(project, java):
    project.write("data/people.csv", EXAMPLE)
    project.run(PEOPLE, NAMESAKES | {"engine": "auto"})
    assert project.summary()["engine"] == "local" and "Spark" not in project.said


@pytest.mark.workflow
def test_auto_takes_spark_for_data_too_large_for_a_node(project, java, monkeypatch):
    monkeypatch.setattr(merge, "TOO_LARGE_FOR_A_NODE", 10)
    project.write("data/people.csv", EXAMPLE)
    project.run(PEOPLE, NAMESAKES | {"engine": "auto"})
    assert (project.summary()["engine"], project.rows()) == (
        "spark",
        [["1", "5", "2"], ["2", "2", "1"]],
    )


@pytest.mark.workflow
def test_the_largest_groups_are_in_the_summary_and_the_report(project):
    names = [f"<b>{size}" for size in range(1, 15) for _ in range(size)]
    project.write("data/a.csv", "name\n" + "\n".join(names))
    project.configure({}, {"kind": "collisions", "same": ["name"]}).snakemake()
    largest = [{"name": f"<b>{size}", "size": size} for size in range(14, 4, -1)]
    assert project.summary()["largest_groups"] == largest
    page = (project.path / "results/report.html").read_text().partition("Largest groups")[2]
    assert re.findall(r"&lt;b&gt;(\d+)", page)[:11] == [str(size) for size in range(14, 4, -1)]
