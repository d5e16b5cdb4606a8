"""`tallyflow.run`, as a script or a notebook uses it."""

import errno
import os
import pickle
import shutil
import signal
import sys
import tracemalloc
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars  # noqa: F401 (its first import sets a variable in the environment)
import pytest
from project import wait_for

import tallyflow

SUMS = {"kind": "tally", "dataset": "d", "by": ["k"], "sum": ["v"], "plot": False}
DATA = {"d": {"files": Path("data")}}


def test_tables_come_as_pandas_and_the_process_is_left_alone(project, tmp_path, monkeypatch):
    project.write("data/a.csv", "k,v\n01,1.50\n01,2\nb,9007199254740993\n")
    project.write("word.txt", "b\n")
    jobs = {
        "sums": SUMS | {"plot": {}, "expect": {"01": "2", "b": "1"}},
        "listed": SUMS | {"where": {"k": {"in_file": "word.txt"}}},
        "lines": {
            "kind": "mapreduce",
            "dataset": "d",
            "map": "cat word.txt",
            "reduce": "cat > out/%(RID)",
        },
        "most": {"kind": "sql", "query": "select max(rows) n from sums"},
    }
    monkeypatch.chdir(tmp_path)

    def process():
        handlers = [
            signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        ]
        return os.getcwd(), dict(os.environ), handlers, sorted(os.listdir())

    before = process()
    results = tallyflow.run({"datasets": DATA, "jobs": jobs}, directory=project.path, cores=2)
    assert process() == before
    project.write("data/b.csv", "k,v\nc,1\n")
    tallyflow.run({"datasets": DATA, "jobs": {"sums": SUMS}}, directory=project.path)
    table = results["sums"].table
    assert isinstance(table, pd.DataFrame) and table.values.tolist()[0] == ["01", 2, 3.5]
    assert results["sums"].arrow["v"].to_pylist() == [Decimal("3.50"), Decimal(9007199254740993)]
    assert results["sums"].summary["check"]["passed"] and len(results["listed"].table) == 1
    assert results["most"].table["n"].tolist() == [2] and project.outputs("lines") == [b"b\n"]


def test_a_fault_is_raised_after_the_other_jobs_are_done(project):
    project.write("data/a.csv", "k,v\na,1\n")
    jobs = {
        "bad": SUMS | {"by": ["kk"]},
        "after": {"kind": "sql", "query": "from bad"},
        "good": SUMS,
    }
    with pytest.raises(tallyflow.TallyError, match=r"bad: data/a.csv: has no column 'kk'"):
        tallyflow.run({"datasets": DATA, "jobs": jobs})
    assert project.rows(job="good") == [["a", "1", "1"]]
    for config, directory in (("missing.yaml", "."), ({"datasets": DATA, "jobs": jobs}, "nowhere")):
        with pytest.raises(tallyflow.TallyError, match="No such file"):
            tallyflow.run(config, directory=directory)


def test_an_error_carries_the_tables_that_were_finished(project):
    project.write("data/a.csv", "k,v\na,1\n")
    tallyflow.run({"datasets": DATA, "jobs": {"bad": SUMS}})
    jobs = {
        "off": SUMS | {"expect": {"a": 2}},
        "bad": SUMS | {"by": ["kk"]},
        "after": {"kind": "sql", "query": "from bad"},
        "good": SUMS,
    }
    with pytest.raises(tallyflow.TallyError, match="off: 1 difference") as caught:
        tallyflow.run({"datasets": DATA, "jobs": jobs})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    for error in (caught.value, copy):
        assert list(error.results) == ["off", "good"]
        assert error.results["off"].table.values.tolist() == [["a", 1, 1]]
        assert error.results["off"].warnings == ["Check failed: 1 difference."]
    with pytest.raises(tallyflow.TallyError) as caught:
        tallyflow.run({"jobs": {}})
    assert caught.value.results == {}


def test_a_query_on_a_job_whose_check_fails_still_has_its_answer(project):
    project.write("data/a.csv", "k,v\na,1\n")
    config = {"datasets": DATA, "jobs": {"off": SUMS | {"expect": {"a": 2}}}}
    with pytest.raises(tallyflow.TallyError, match="off: 1 difference") as caught:
        tallyflow.sql("select v + 1 as n from off", config=config)
    results = caught.value.results
    assert list(results) == ["off", "query"] and results["query"].table.n.tolist() == [2]
    assert results["off"].folder is None


def test_a_querys_error_keeps_the_users_text_that_looks_like_its_name_or_key(project):
    project.write("data/a.csv", "k,v\na,1\n")
    tallyflow.sql("select sum(v) from d", d="data")
    (state,) = project.path.glob(".tallyflow/jobs/*")
    for cell in (f"{state.name}: x", f"jobs.{state.name}.query", "query: jobs.query.query"):
        project.write("data/a.csv", f"k,v\na,1\nb,{cell}\nc,2\n")
        with pytest.raises(tallyflow.TallyError) as caught:
            tallyflow.sql("select sum(v) from d", d="data")
        assert str(caught.value).startswith(f"query: data/a.csv, line 3: v '{cell}' ")


def test_a_table_may_be_called_query(project):
    project.write("data/a.csv", "k,v\na,1\n")
    result = tallyflow.sql("select v from query", query="data")
    assert result.name == "query" and result.table.v.tolist() == [1]
    with pytest.raises(tallyflow.TallyError, match="unknown dataset or job 'query'"):
        tallyflow.sql("from query")


@pytest.mark.parametrize("mapped_from", [0, 1 << 20])
def test_a_result_outlives_its_files_and_can_be_pickled(project, monkeypatch, mapped_from):
    monkeypatch.setattr("tallyflow.outputs.result.MAPPED_FROM", mapped_from)
    project.write("data/a.csv", "k,v\n7,1\n")
    result = project.run({}, {"by": ["k"]}).results["j"]
    project.write("data/b.csv", "k,v\nx,1\n")
    project.run()
    shutil.rmtree("results")
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert each.table.values.tolist() == [[7, 1]] and each.arrow["k"].to_pylist() == ["7"]


@pytest.mark.workflow
def test_the_cache_is_shared_with_the_workflow(project):
    project.write("data/a.csv", "k,v\na,1\n")
    project.configure({}, {"by": ["k"]}).snakemake()
    assert not project.run().scanned
    project.write("data/b.csv", "k,v\nb,1\n")
    project.run({}, {"by": ["v"]}).run({}, {"by": ["k"]}).run({}, {"by": ["v"]})
    project.configure({}, {"by": ["k"]}).snakemake()
    assert len(project.rows()) == 2 and not project.summary()["files"]["read"]


@pytest.mark.workflow
def test_ctrl_c_ends_the_commands_and_frees_the_lock(project):
    project.write("data/a", "x\n")
    project.write("data/b", "wait\n")
    job = {"kind": "mapreduce", "map": "if grep -q wait; then touch started; sleep 600; fi"}
    project.configure({"format": "lines"}, job)
    script = "import tallyflow, time\ntry: tallyflow.run('config.yaml')\nexcept KeyboardInterrupt: open('back', 'w'); time.sleep(600)"
    notebook = project.start([sys.executable, "-c", script])
    wait_for(lambda: os.path.exists("started"))
    assert "Another run is at work" in project.fails()
    notebook.send_signal(signal.SIGINT)
    wait_for(lambda: os.path.exists("back") and len(project.processes()) == 1, 20)
    assert project.run({"format": "lines"}, job | {"map": "cat"}).outputs() == [b"wait\nx\n"]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_the_earlier_result_outlives_a_failure_in_publishing(project, monkeypatch, fault):
    project.write("data/a.csv", "k\na\n")
    earlier = project.run({}, {"by": ["k"]}).text()
    project.write("data/b.csv", "k\nb\n")
    link = os.link

    def failing(source, target):
        if source.name == "files.csv":
            raise fault
        link(source, target)

    with monkeypatch.context() as patch, pytest.raises((tallyflow.TallyError, KeyboardInterrupt)):
        patch.setattr(os, "link", failing)
        patch.setattr(shutil, "copyfile", failing)
        project.run()
    assert project.text() == earlier and project.summary()["stale"]
    assert len(project.run().rows()) == 2 and not project.scanned


def test_a_query_has_the_machines_memory_and_the_advice_works(project):
    query = {
        "kind": "sql",
        "query": "select len(list(repeat('x', 100) || i)) n from range(3000000) t(i)",
    }
    assert "memory_mb" in project.fails(datasets={}, jobs={"j": query}, memory_mb=200)
    assert project.run(datasets={}, jobs={"j": query}, memory_mb=4000).rows() == [["3000000"]]
    assert project.run(datasets={}, jobs={"again": query}).rows(job="again") == [["3000000"]]


@pytest.mark.slow
def test_a_merge_holds_neither_the_rejects_nor_the_rows_of_all_files(project):
    def peak(files):
        for number in range(files):
            rows = "".join(f"{number}-{n},1\n" for n in range(190))
            project.write(f"data/{number}.csv", "k,v\n" + rows + "a,1\nshort\n" * 1000)
        project.run({"max_rejects": "unlimited"}, {"by": ["k"]}).result("table.csv").unlink()
        tracemalloc.start()
        project.run()
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(project.rows("rejects.csv")) == 1000 * files
        return found

    assert peak(50) * 1.5 > peak(200)
