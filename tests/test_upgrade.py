"""Goes on from a project as 0.1.0 or 0.2.0 left it, moved and without its cache."""

import json
import shutil
from collections import Counter

import pytest
from project import ROOT
from test_one_line import COLLISIONS, words_in

import tallyflow

pytestmark = pytest.mark.workflow


@pytest.fixture
def old(project):
    shutil.copytree(ROOT / "tests/written_by_0.1.0", project.path, dirs_exist_ok=True)
    return project


@pytest.fixture
def of_0_2_0(project):
    """The files are as 0.2.0 wrote them, but for the host's name, which is replaced by `node`."""
    shutil.copytree(ROOT / "tests/written_by_0.2.0", project.path, dirs_exist_ok=True)
    return project


def test_results(old):
    assert old.cli("status").stdout.startswith("j: stale")
    old.write("sales2.csv", "id,region,amount\n4,EU,5\n")
    old.cli("run")
    assert old.rows() == [["EU", "2", "7"], ["NA", "2", "4.30"]]
    (config,) = old.path.glob("tallyflow-collisions-*.yaml")
    old.write("people.csv", "A,B,1,90000\nA,B,2,91000\n")
    old.cli("run", config)
    assert old.text("output.csv", "collisions_dad5db51") == "9,2\n"


def test_output_csv(old):
    old.write("more.csv", "Ota,Vlk,4,21000\n")
    assert "Move it" in old.cli(*COLLISIONS, "people.csv", "more.csv", status=1).stderr
    assert (old.path / "output.csv").read_text() == "1,2\n"
    old.cli(*COLLISIONS, "people.csv")
    old.cli(*COLLISIONS, "people.csv", "more.csv")
    assert (old.path / "output.csv").read_text() == "1,2\n2,2\n"


def test_a_map_reduce_folder(old):
    old.write("b.txt", "bar qux\n")
    assert "Read 1 of 2 files" in old.cli("mapreduce", "--update", "words", "b.txt").stderr
    words = (old.path / "a.txt").read_text().split()
    assert words_in(old.path / "words/out") == Counter([*words, "bar", "qux"])
    assert len(list(old.path.glob("words/*.yaml"))) == 1


def test_an_edited_map_reduce_output_is_kept(old):
    edited = old.write("words/out/0", "mine")
    assert "Move it" in old.cli("mapreduce", "--update", "words", status=1).stderr
    assert edited.read_text() == "mine"


def tables_in(project):
    """Return the content of each table in results/, by its path."""
    patterns = ("*/*.csv", "*/schema.json", "*/out/*")
    paths = (path for each in patterns for path in (project.path / "results").glob(each))
    return {path: path.read_bytes() for path in paths}


def test_every_kind_of_result_of_0_2_0_is_made_again_as_it_was(of_0_2_0):
    project, stored = of_0_2_0, tables_in(of_0_2_0)
    summaries = list(project.path.glob("results/*/summary.json"))
    kinds = {json.loads(path.read_text())["settings"]["job"]["kind"] for path in summaries}
    assert kinds == {"tally", "rows", "profile", "validate", "collisions", "mapreduce", "sql"}
    runs = {path: json.loads(path.read_text())["run"] for path in summaries}
    listed = [line.partition(":")[0] for line in project.cli("status").stdout.splitlines()]
    assert {"j", "large", "look", "valid", "total"} <= set(listed)
    for config in ("config.yaml", "namesakes.yaml", "counted.yaml"):
        tallyflow.run(project.path / config, directory=project.path)
    assert all(json.loads(path.read_text())["run"] != run for path, run in runs.items())
    assert stored.items() <= tables_in(project).items()


def test_results_of_0_2_0_outlive_a_failed_run_and_reach_its_report(of_0_2_0):
    project, stored = of_0_2_0, tables_in(of_0_2_0)
    (project.path / "sales.csv").unlink()
    assert "sales*.csv" in project.fails()
    assert tables_in(project) == stored
    for job in ("j", "large", "look", "valid", "total"):
        assert project.summary(job)["stale"]
    report = (project.path / "results/report.html").read_text()
    assert "Not finished" in report and 'id="job-look"' in report


def test_results_of_0_2_0_take_in_new_files(of_0_2_0):
    project = of_0_2_0
    project.write("sales2.csv", "id,region,amount\n4,EU,5\n")
    project.cli("run")
    assert project.rows() == [["EU", "2", "7", "700.00"], ["NA", "2", "4.30", "430.00"]]
    assert project.rows(job="large") == [["2", "2"], ["3", "3.20"], ["4", "5"]]
    assert project.rows(job="total") == [["11.30"]]


def test_a_map_reduce_folder_of_0_2_0(of_0_2_0):
    project = of_0_2_0
    project.write("b.txt", "bar qux\n")
    project.cli("mapreduce", "--update", "words", "b.txt")
    assert words_in(project.path / "words/out") == {"foo": 3, "bar": 2, "baz": 1, "qux": 1}
    assert len(list(project.path.glob("words/*.yaml"))) == 1


def test_an_edited_map_reduce_output_of_0_2_0_is_kept(of_0_2_0):
    edited = of_0_2_0.write("words/out/0", "mine")
    assert "Move it" in of_0_2_0.cli("mapreduce", "--update", "words", status=1).stderr
    assert edited.read_text() == "mine"
