"""The API and the workflow run one list of steps."""

import re
import shutil

import pytest

from tallyflow.stages.steps import STEPS

ONLY_FOR_SNAKEMAKE = {"all", "cache", "samples_hold", "table"}


@pytest.fixture
def with_every_step(project, server):
    (server.folder / "a.csv").write_text("k\na\na\n")
    project.write("totals.csv", "k,rows\na,2\n")
    dataset = {"files": "downloads", "fetch": {"url": f"{server.url}/a.csv"}, "stage": True}
    job = {"by": ["k"], "plot": {}, "expect": "totals.csv"}
    return project.configure(job=job, datasets={"d": dataset}, demo=True)


def test_the_api_runs_each_step_in_order(with_every_step, monkeypatch):
    ran = []

    def noted(step):
        def work(task):
            ran.append(step.name)
            step.work(task)

        work.__name__ = step.name
        return step._replace(work=work)

    for name, step in STEPS.items():
        monkeypatch.setitem(STEPS, name, noted(step))
    assert with_every_step.run().rows() == [["a", "2"]]
    assert ran == list(STEPS)


@pytest.mark.workflow
def test_the_rules_are_the_steps_in_their_order(with_every_step):
    graph = with_every_step.snakemake("--rulegraph")
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    assert set(rules.values()) - ONLY_FOR_SNAKEMAKE == set(STEPS)
    places = {number: list(STEPS).index(rule) for number, rule in rules.items() if rule in STEPS}
    edges = [edge for edge in re.findall(r"(\d+) -> (\d+)", graph) if set(edge) <= set(places)]
    assert len(edges) >= len(STEPS) - 1
    assert all(places[earlier] < places[later] for earlier, later in edges)


@pytest.mark.workflow
def test_both_account_for_the_same_steps(with_every_step):
    by_api = with_every_step.run().summary()
    shutil.rmtree(with_every_step.path / ".tallyflow")
    with_every_step.snakemake()
    by_workflow = with_every_step.summary()
    assert by_api["run"] != by_workflow["run"]
    for summary in (by_api, by_workflow):
        assert list(summary["timings"]) == ["sample", "stage", "scan", "aggregate"]
