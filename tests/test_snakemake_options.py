"""Snakemake's options mean here what they mean in any workflow."""

import os
import sys

import pytest
from project import ROOT
from test_workflow import BY_KEY, results_of, rules_run

pytestmark = pytest.mark.workflow
DRAWN = BY_KEY | {"plot": {}}
RULE_GRAPH = """
import sys
from pathlib import Path
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, DAGSettings, ResourceSettings

with SnakemakeApi() as api:
    api.workflow(
        ResourceSettings(cores=1),
        ConfigSettings(configfiles=[Path("config.yaml")]),
        snakefile=Path(sys.argv[1]),
    ).dag(DAGSettings(print_dag_as="dot")).printrulegraph()
"""


def pending(summary):
    rows = (line.split("\t") for line in summary.splitlines() if "\t" in line)
    return {row[0] for row in rows if row[-1] == "update pending"}


def test_looking_changes_no_result(project):
    project.write("data/a.csv", "k\na\n")
    project.configure({}, DRAWN).snakemake()
    summary = project.snakemake("--summary")
    assert "results/j/table.csv" in summary and not pending(summary)
    project.snakemake("--report", "made.html")
    assert "plot.png" in (project.path / "made.html").read_text()
    project.write("data/b.csv", "k\nb\n")
    before = results_of(project)
    assert {"results/j/table.csv", "results/j/plot.png"} <= pending(project.snakemake("--summary"))
    assert 'label = "scan' in project.snakemake("--dag")
    assert "scan" in rules_run(project.snakemake("--executor", "dryrun"))
    assert "scan" in rules_run(project.snakemake("-n", "-F"))
    graph = project.call([sys.executable, "-c", RULE_GRAPH, ROOT / "Snakefile"]).text
    assert 'label = "publish"' in graph
    assert results_of(project) == before
    project.snakemake()
    assert project.rows() == [["a", "1"], ["b", "1"]] and project.summary()["files"]["read"] == 1


def test_forcing_redoes_what_is_named_and_what_follows(project):
    project.write("data/a.csv", "k\na\n")
    project.configure(jobs={"j": DRAWN, "other": DRAWN}).snakemake()
    made = {job: project.summary(job) for job in ("j", "other")}
    assert rules_run(project.snakemake("-R", "plot")) == {"plot", "report", "cleanup", "all"}
    assert rules_run(project.snakemake("-f", "results/j/plot.png")) == {"plot"}
    assert {job: project.summary(job) for job in made} == made
    assert "scan" not in rules_run(project.snakemake("-R", "aggregate"))
    assert project.summary()["run"] != made["j"]["run"] and project.summary()["files"]["read"] == 0
    for flags in (["-R", "scan"], ["-F"]):
        earlier = project.summary()["run"]
        project.snakemake(*flags)
        assert project.summary()["run"] != earlier and project.summary()["files"]["read"] == 1
    assert project.rows() == [["a", "1"]] and project.result("plot.png").exists()
    assert "Nothing to be done" in project.snakemake()


def test_until_stops_and_the_next_run_goes_on(project):
    project.write("data/a.csv", "k\na\n")
    said = project.configure({}, BY_KEY).snakemake("--until", "scan")
    assert project.partials() and not project.result("table.csv").exists(), said
    assert "scan" not in rules_run(project.snakemake("--report-after-run", "--report", "made.html"))
    assert project.rows() == [["a", "1"]] and os.path.exists("made.html")


def test_touch_runs_nothing_and_spoils_nothing(project):
    project.write("data/a.csv", "k\na\n")
    project.configure({}, BY_KEY).snakemake()
    project.write("data/b.csv", "k\nb\n")
    before, stored = results_of(project), project.partials()
    project.snakemake("--touch")
    assert results_of(project) == before and project.partials() == stored
    assert "Nothing to be done" in project.snakemake()
    project.write("data/c.csv", "k\nc\n")
    project.snakemake()
    assert project.rows() == [["a", "1"], ["b", "1"], ["c", "1"]]


def test_one_jobs_failed_trial_does_not_stop_the_others(project):
    project.write("data/a.csv", "k\na\n")
    project.configure(jobs={"bad": {"by": ["absent"]}, "j": BY_KEY})
    for _ in range(2):
        said = project.snakemake("--keep-going", status=1)
        assert said.count("no column 'absent'") == 1, said
        assert project.rows() == [["a", "1"]] and not project.summary()["stale"]
    project.snakemake("results/j/table.csv")


def test_a_kinds_own_files_are_targets(project):
    project.write("data/a", "x\n")
    project.configure({"format": "lines"}, {"kind": "mapreduce", "map": "cat"})
    project.snakemake("results/j/out/0")
    project.write("data/b", "y\n")
    project.snakemake("results/j/out/0")
    assert project.outputs() == [b"x\ny\n"]
    project.write("people/a.csv", "a,b\n1,2\n1,2\n")
    same = {"kind": "collisions", "same": ["b"], "by": ["a"], "engine": "local"}
    project.configure({"files": "people"}, jobs={"same": same}).snakemake("results/same/output.csv")
    assert project.text("output.csv", "same") == "1,2\n"


def test_the_advice_for_too_little_memory_works(project):
    project.write("data/a.csv", "k\na\n")
    query = "select len(list(i::varchar)) as n from j, range(6000000) as t(i)"
    jobs = {"j": BY_KEY, "q": {"kind": "sql", "query": query}}
    said = project.configure(jobs=jobs, memory_mb=100).snakemake(status=1)
    assert "It had 100 MB: set memory_mb to more" in said
    project.configure(jobs=jobs, memory_mb=4000).snakemake()
    assert project.rows(job="q") == [["6000000"]]
