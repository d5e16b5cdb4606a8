"""What a one-line command wrote is no input of a glob or a folder."""

import os
from pathlib import Path

import pytest

import tallyflow
from tallyflow.cli.deliver import deliver_file

SUM = "select k, sum(n) as n from '*.csv' group by k"


def deliver(project, name, content="k,n\na,3\n"):
    deliver_file(project.write(".draft", content), Path(name))


def test_the_next_command_leaves_an_output_out_and_says_so(project):
    project.write("a.csv", "k,n\na,1\na,2\n")
    project.cli("sql", SUM, "-o", "sum.csv")
    done = project.cli("count", "--sum", "n", "*.csv")
    assert done.stdout == "rows,n\n2,3\n"
    assert done.stderr.count("tallyflow wrote") == 1 and "sum.csv" in done.stderr


@pytest.mark.parametrize("files", ["data", "data/*.csv", "**/*.csv", "{root}/data", "link/*"])
@pytest.mark.parametrize("written_as", ["data/0.csv", "{root}/link/0.csv"])
def test_however_it_is_reached(project, files, written_as):
    project.write("data/a.csv", "k,n\na,1\na,2\n")
    os.symlink("data", "link")
    deliver(project, written_as.format(root=project.path))
    result = tallyflow.sql("select sum(n) as n from t", t=files.format(root=project.path))
    assert result.arrow.to_pylist() == [{"n": 3}]
    (warning,) = result.warnings
    assert "tallyflow wrote" in warning and "0.csv" in warning


def test_it_does_not_decide_the_format(project):
    project.write("data/b.jsonl", '{"n": 1}\n')
    deliver(project, "data/a.csv")
    assert tallyflow.sql("from 'data'").arrow.to_pylist() == [{"n": 1}]


def test_it_counts_if_it_is_named_or_edited_and_so_does_its_namesake(project):
    project.write("data/a.csv", "k,n\na,1\n")
    deliver(project, "data/sum.csv")
    assert project.run({}, {"sum": ["n"]}).rows() == [["1", "1"]]
    for files in (["data", "data/sum.csv"], ["data/sum.csv", "data"]):
        assert project.run({"files": files}, {"sum": ["n"]}).rows() == [["2", "4"]]
        assert not project.results["j"].warnings
    project.write("other/sum.csv", "k,n\na,3\n")
    assert project.run({"files": "other"}, {"sum": ["n"]}).rows() == [["1", "3"]]
    project.write("data/sum.csv", "k,n\na,5\n")
    assert project.run({}, {"sum": ["n"]}).rows() == [["2", "6"]]


def test_a_current_result_names_one_that_has_come_since(project):
    project.write("data/a.csv", "k,n\na,1\n")
    assert not project.run({}, {}).results["j"].warnings
    deliver(project, "data/sum.csv")
    assert "data/sum.csv" in project.run().results["j"].warnings[0] and not project.scanned
    os.unlink("data/sum.csv")
    assert not project.run().results["j"].warnings


def test_a_pattern_that_matches_only_outputs_reads_them(project):
    deliver(project, "data/sum.csv")
    assert not project.run({}, {}).results["j"].warnings
    assert project.summary()["files"]["read"] == 1


def test_it_is_named_when_the_command_also_leaves_out_its_config(project):
    project.write("data/a.csv", "k,n\na,1\n")
    deliver(project, "data/sum.csv")
    done = project.cli("count", "data", "--save", "data/job.yaml")
    assert done.stdout == "rows\n1\n" and "data/sum.csv" in done.stderr
