"""A split that fails its check gives way to the plain form, in every step and under each runner."""

import os

import pytest
import two_forms
from project import ROOT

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
    assert (project.rows(), checks(), project.summary()["files"]["read"]) == ([["330"]], 2, 2)

    project.write("e.csv", "w\n400\n")
    run("max(v)")
    summary = project.summary()
    assert (project.rows(), checks(), summary["files"]["read"]) == ([["430"]], 2, 1)
    run("max(v)")
    assert project.summary()["run"] == summary["run"] and not summary["stale"]
