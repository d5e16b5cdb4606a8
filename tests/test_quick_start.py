"""A question loads only what it uses, an unchanged one loads no library, and many files get processes."""

import os
import sys
import time

import pytest
from project import BIN

from tallyflow.engines.dask import processes
from tallyflow.store.files import SETTLING_NS

QUERY = "select k, sum(n) as total from 'data/**/*.csv' group by k"
pytestmark = pytest.mark.workflow


def ask(project, query=QUERY, *options):
    """Return the answer, and the libraries that were loaded for it."""
    command = [sys.executable, "-X", "importtime", BIN / "tallyflow", "sql", query, *options]
    done = project.call(command)
    lines = (line for line in done.stderr.splitlines() if line.startswith("import time:"))
    return done.stdout, {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def settle():
    time.sleep(SETTLING_NS / 1e9 + 0.1)


def test_an_answer_is_kept_until_anything_that_was_looked_at_changes(project):
    first = project.write("data/old/a.csv", "k,n\nx,1\ny,2\n")
    (project.path / "data/empty").mkdir()
    answer, loaded = ask(project)
    assert answer == "k,total\nx,1\ny,2\n" and "duckdb" in loaded
    assert loaded.isdisjoint(["pandas", "polars", "jinja2", "matplotlib", "numba", "snakemake"])

    def replace_with_the_same_size_and_time():
        status = first.stat()
        first.write_text("k,n\nx,5\ny,2\n")
        os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))

    for change, changed in [
        (lambda: project.write("data/empty/b.csv", "k,n\nz,3\n"), "x,1\ny,2\nz,3\n"),
        (replace_with_the_same_size_and_time, "x,5\ny,2\nz,3\n"),
        (first.unlink, "z,3\n"),
    ]:
        settle()
        assert ask(project)[0] == answer
        again, loaded = ask(project)
        assert again == answer and loaded.isdisjoint(["duckdb", "numpy", "pyarrow", "pydantic"])
        change()
        assert (answer := ask(project)[0]) == "k,total\n" + changed


def test_no_answer_is_kept_that_has_a_warning_or_may_differ_and_clean_drops_the_others(project):
    project.write("data/a.csv", "k,n\nx,1\ny,2,3\nz,4\n")
    project.write("other/a.csv", "k,n\nx,1\n")
    project.configure({"files": "other"}).cli("run")
    settle()
    ask(project, "select count(*) from 'data'", "--max-rejects", "1")
    ask(project, "select k, random() from 'other'")
    ask(project, "select k, current_date from 'other'")
    assert not list(project.path.glob(".tallyflow/answers/*"))
    ask(project, "select k from 'other'")
    assert list(project.path.glob(".tallyflow/answers/*"))
    project.cli("run", "clean")
    assert not list(project.path.glob(".tallyflow/answers/*"))


@pytest.fixture
def helped(monkeypatch):
    """The files that helpers have scanned. This process waits for one, which it would otherwise outrun."""
    files, ask, scan = [], processes.Helper.ask, processes.scan_bundle

    def noting(helper, question):
        answer = ask(helper, question)
        files.extend(outcome.file.path for outcome in answer or ())
        return answer

    def slowly(site, bundle):
        time.sleep(0 if files else 0.3)
        scan(site, bundle)

    monkeypatch.setattr(processes.Helper, "ask", noting)
    monkeypatch.setattr(processes, "scan_bundle", slowly)
    monkeypatch.setattr("tallyflow.stages.reading.SECONDS_A_FILE", 1)
    return files


def write_files(project, count):
    for n in range(count):
        project.write(
            f"data/{n:03}.csv", "k,n\n" + "".join(f"k{n}.{row},{n}\n" for row in range(2000))
        )


def test_helpers_scan_beside_this_process(project, helped):
    write_files(project, 60)
    project.write("data/007.csv", "k,n\nk,0.5\n")
    project.run({}, {"kind": "sql", "query": "select count(distinct k), sum(n) from d"})
    assert project.rows() == [[str(59 * 2000 + 1), f"{2000 * (sum(range(60)) - 7)}.5"]]
    assert helped and project.summary()["files"]["read"] == 60 and not project.processes()
    assert project.run().scanned == 0


def test_a_helper_that_dies_costs_no_file(project, helped, monkeypatch):
    write_files(project, 60)
    ask = processes.Helper.ask

    def dying(helper, question):
        if helped:
            helper.process.kill()
        return ask(helper, question)

    monkeypatch.setattr(processes.Helper, "ask", dying)
    assert project.run({}, {"sum": ["n"]}).rows() == [["120000", str(2000 * sum(range(60)))]]
    assert 0 < len(helped) < 60
