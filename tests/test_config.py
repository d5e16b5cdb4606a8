import pytest
from project import ROOT

from tallyflow.config.load import read_config, validate
from tallyflow.config.reference import generated_files
from tallyflow.stages.run import Run

WIKI = {"format": "pagecounts"}
MISTAKES = [
    ({"formt": "csv"}, {}, "datasets.d.formt: unknown key. Did you mean 'format'?"),
    ({"format": "pagecount"}, {}, "datasets.d.format: 'pagecount' is not allowed. Did you mean 'pagecounts'?"),
    ({}, {"kind": "taly"}, "jobs.j.kind: unknown kind 'taly'. Did you mean 'tally'?"),
    ({}, {"dataset": "dd"}, "jobs.j.dataset: unknown dataset 'dd'. Did you mean 'd'?"),
    (WIKI, {"sum": ["hit"]}, "j: data/a.csv: has no column 'hit'. Did you mean 'hits'?"),
    (WIKI, {"where": {"title": {"contain": "x"}}}, "jobs.j.where.title.contain: unknown key. Did you mean 'contains'?"),
    (WIKI, {"where": {"hits": {"min": "lots"}}}, "jobs.j.where.hits.min: 'lots' is neither"),
    (WIKI, {"where": {"time": "2008"}}, "time takes min and max"),
    (WIKI, {"timezone": "new york"}, "Did you mean 'America/New_York'?"),
    (WIKI, {"every": "hourly"}, "jobs.j.every: 'hourly' is not allowed. Did you mean 'hour'?"),
    (WIKI, {"by": ["time"]}, "groups by time with `every`"),
    (WIKI, {"by": ["hits"], "sum": ["hits"]}, "two columns 'hits'"),
    (WIKI, {"every": "day", "plot": {"zoom": ["2008-11-05", "2008-11-03"]}}, "jobs.j.plot.zoom: the start"),
    (WIKI, {"plot": {"y": "row"}}, "Did you mean 'rows'?"),
    ({}, {"every": "day"}, "has no time"),
    ({"format": "lines", "separator": ";"}, {}, "applies to format csv only"),
    ({"encoding": "utf-9"}, {}, "unknown encoding"),
    ({"max_rejects": "all"}, {}, "neither a count nor 'unlimited'"),
    ({}, {"by": ["a", "b"], "expect": {"x": 1}}, "Use a CSV file"),
    ({}, {"where": {"a": {"in_file": "none.txt"}}}, "there is no file 'none.txt'"),
    ({}, {"where": {"a": {"regex": "("}}}, "where.a.regex is not valid"),
    ({"derive": {"x": "left(a,"}}, {"by": ["x"]}, "derive.x: syntax error"),
    ({"derive": {"x": "max(a)"}}, {"by": ["x"]}, "one value from one row"),
    ({"derive": {"x": "lefty(a, 1)"}}, {"by": ["x"]}, "no function lefty. Did you mean 'left'?"),
    ({"types": {"a": "numbr"}}, {}, "number"),
]  # fmt: skip


@pytest.mark.parametrize(("dataset", "job", "message"), MISTAKES)
def test_a_mistake_gives_its_place_and_cure_before_any_work(project, dataset, job, message):
    project.write("data/a.csv", "a,b\nx,y\n")
    assert message in project.fails(dataset, job)
    assert not project.partials()


def test_scalars_stay_text(project):
    project.write("data/a.csv", "v\nno\n01234\n1.10\n23:00\nnull\nfalse\n668\n1.1\n")
    project.write(
        "config.yaml",
        "datasets: {d: {files: data, quote: null, count_total_row: true}}\n"
        "jobs: {j: {kind: rows, dataset: d, where: {v: [no, 01234, 1.10, 23:00, null]}}}",
    )
    assert project.run().text() == "v\nno\n01234\n1.10\n23:00\nnull\n"


def test_a_key_given_twice_is_an_error(project):
    project.write("config.yaml", "jobs:\n  j: {kind: sql, query: select 1}\n  j: {}\n")
    assert "'j' is given twice" in project.fails()


def test_a_job_name_cannot_leave_the_results_folder(project):
    assert "use only letters" in project.fails(jobs={"../x": {}})


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/**/*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_are_valid(path):
    assert Run(ROOT, validate(read_config(path))).upstream


def test_schema_and_reference_are_current():
    for name, content in generated_files().items():
        assert (ROOT / "config" / name).read_text() == content, "run `make reference`"
