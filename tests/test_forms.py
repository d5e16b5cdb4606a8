"""A split that fails its check gives way to the plain form, in every step and under each runner."""

import os
from decimal import Decimal

import pyarrow as pa
import pytest
import two_forms
from project import ROOT

from tallyflow.plan import aggregates
from tallyflow.stages import split_check

QUERY = "select (select {} from d) + (select count(*) from e) as total"


@pytest.fixture(params=["api", pytest.param("workflow", marks=pytest.mark.workflow)])
def run(request, project, tmp_path, monkeypatch):
    """A function that runs the query with this measure of `d`, and returns what was said."""
    project.write("d.csv", "v\n10\n20\n")
    project.write("e.csv", "w\n300\n")
    (tmp_path / "sitecustomize.py").write_text("import two_forms\ntwo_forms.install()\n")
    paths = [tmp_path, ROOT / "tests", ROOT / "src"]
    two_forms.install(monkeypatch.setattr)

    def run(measure):
        datasets = {name: {"files": f"{name}.csv"} for name in "de"}
        project.configure(datasets=datasets, job={"kind": "sql", "query": QUERY.format(measure)})
        if request.param == "api":
            return project.run().said
        return project.snakemake(env=os.environ | {"PYTHONPATH": ":".join(map(str, paths))})

    return run


def test_a_job_keeps_to_the_form_that_its_check_chose(project, run):
    def checks():
        return len((project.path / "checks.txt").read_text().split())

    assert "plain form" not in run("min(v)")
    assert (project.rows(), checks()) == ([["11"]], 1)

    # The split's scan of `e` stays as it was, and yet `e` must be read for the plain form.
    project.write("differs", "")
    assert (
        run("max(v)").count("j: running the query in its plain form, since the sums differ.") == 1
    )
    assert (project.rows(), checks(), project.summary()["files"]["read"]) == ([["21"]], 2, 2)

    project.write("e.csv", "w\n400\n500\n")
    run("max(v)")
    summary = project.summary()
    assert (project.rows(), checks(), summary["files"]["read"]) == ([["22"]], 2, 1)
    run("max(v)")
    assert project.summary()["run"] == summary["run"] and not summary["stale"]


def test_the_check_finds_a_split_that_gives_another_answer(project, monkeypatch):
    monkeypatch.setattr(split_check, "split_difference", split_check.split_difference.__wrapped__)
    monkeypatch.setitem(aggregates.AGGREGATES, "max", aggregates.Aggregation(("max",), "min(a)"))
    project.write("data/a.csv", "k,v\nx,10\n")
    project.write("data/b.csv", "k,v\nx,20\n")
    job = {"kind": "sql", "query": "select k, max(v) as most from d group by k"}
    project.configure(datasets={"d": {"files": "data"}}, job=job)
    assert "its split form gives other values in most on a sample of d" in project.run().said
    assert project.rows() == [["x", "20"]]


@pytest.mark.parametrize(
    ("plain", "split", "difference"),
    [
        ([0.1 + 0.2, 5.0], [5.0, 0.3], ""),
        ([Decimal("1.50")], [Decimal("1.5")], ""),
        ([0.3], [0.31], "other values in x"),
        ([Decimal("1.0000001")], [Decimal("1.0000002")], "other values in x"),
        (["a", None], ["a", ""], "other values in x"),
        ([1, 1], [1], "1 rows for 2"),
    ],
)
def test_forms_may_differ_only_by_the_rounding_of_doubles(plain, split, difference):
    tables = pa.table({"x": plain}), pa.table({"x": split})
    assert split_check.difference_between(*tables) == difference
