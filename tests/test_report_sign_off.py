"""What the report tells a reader who is to sign a delivery off."""

import html
import io
import re
import zipfile

import pytest
from project import ROOT

from tallyflow.config.load import read_config, validate
from tallyflow.outputs.report import report_page
from tallyflow.outputs.report_tables import Preview, rounded
from tallyflow.outputs.warnings import hour_spans
from tallyflow.stages.run import Run
from tallyflow.store.workspace import Workspace
from tallyflow.workflow.markers import Markers
from tallyflow.workflow.wants import ask_for_all

SUMS = {"by": ["k"], "sum": ["v"]}


@pytest.fixture(autouse=True)
def data(project):
    project.write("data/a.csv", "k,v\nnorth,1\nsouth,2\n")


def page(project):
    return html.unescape((project.path / "results/report.html").read_text())


def opening(project):
    """Return the text of the verdict's box."""
    box = re.search(r'<div id="verdict"(.*?)\n</div>', page(project), re.DOTALL)[1]
    return " ".join(re.sub(r"<.*?>", "", box).split())


def test_the_verdict_gives_its_reasons_and_failed_checks_come_first(project):
    right = SUMS | {"expect": {"north": "1", "south": "1"}}
    wrong = SUMS | {"expect": {"north": "1", "south": "5"}, "title": "Totals"}
    project.fails({}, jobs={"plain": {}, "right": right, "wrong": wrong})
    assert "Totals: Check failed: 1 difference. k 'south': rows expected 5, found 1" in opening(
        project
    )
    assert re.findall(r'id="job-(\w+)"', page(project)) == ["wrong", "plain", "right"]
    assert "The last run failed" not in page(project)
    project.run({}, jobs={"right": right})
    assert "right: 2 figures as expected." in opening(project)


def test_many_reasons_are_abridged(project):
    project.fails({}, jobs={f"j{n}": {"expect": {"rows": "9"}} for n in range(8)})
    assert opening(project).count("expected 9") == 5 and "3 more reasons" in opening(project)


def test_a_check_that_could_not_be_made_is_no_pass(project):
    project.write("control.csv", "k,rows\nnorth,many\n")
    project.fails({}, SUMS | {"expect": "control.csv"})
    assert all(t in opening(project) for t in ("Not finished", "Not checked", "is not a number"))


def test_another_configs_findings_are_not_among_the_reasons(project):
    project.fails({}, SUMS | {"expect": {"north": "7"}})
    project.fails({}, {"by": ["nothing"]})
    assert "Not finished" in opening(project) and "north" not in page(project)


def test_report_false_leaves_out_the_table_and_reruns_nothing(project):
    jobs = {"j": SUMS | {"plot": {}}, "total": {"kind": "sql", "query": "select sum(v) from j"}}
    project.run({}, jobs=jobs)
    assert "north" in page(project) and "<img" in page(project)
    files = sorted(project.path.glob("results/*/*"))
    times = [path.stat().st_mtime_ns for path in files]
    project.run({}, jobs=jobs | {"j": jobs["j"] | {"report": False}})
    assert not any(text in page(project) for text in ("north", "<img", 'id="job-j"'))
    assert [path.stat().st_mtime_ns for path in files] == times


def test_report_false_keeps_warnings_and_failed_checks(project):
    project.write("data/b.csv", "k,v\nwest,1\nwest,1,1\nwest,2\n")
    schema = {
        "fields": [{"name": "k"}, {"name": "v", "type": "integer", "constraints": {"maximum": 1}}]
    }
    jobs = {
        "j": SUMS | {"expect": {"north": "1", "south": "1", "west": "3"}},
        "valid": {"kind": "validate", "schema": schema},
        "look": {"kind": "profile"},
        "twins": {"kind": "collisions", "same": ["k"]},
        "words": {"kind": "mapreduce", "map": "cat"},
    }
    project.fails({"max_rejects": 1}, jobs={n: job | {"report": False} for n, job in jobs.items()})
    assert "1 reject" in opening(project) and "north" not in page(project)
    assert re.findall(r'<tr class="bad"><td>(\w+)', page(project)) == ["west", "v"]
    assert "Largest groups" not in page(project)


def test_long_fractions_are_rounded_on_the_page_only(project):
    query = "select k, v / 3 as share, '1.234567' as code from d order by k"
    project.write("data/b.csv", "k,v\n0.123456,10\n")
    jobs = {"j": {"kind": "sql", "query": query}, "t": {"by": ["k"], "where": {"v": "10"}}}
    project.run({}, jobs=jobs)
    cells = re.findall(r"<td.*?>(.*?)</td>", page(project))
    assert {"0.333", "0.667", "3.333", "1.234567"} <= set(cells) and cells.count("0.123456") == 2
    assert page(project).count("rounded here") == 1 and "0.3333333333" in project.text()


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (["1234.565000", "7", ""], ["1234.57", "7.00", ""]),
        (["0.0123456", "-0.5", "0.0"], ["0.0123", "-0.5000", "0.0000"]),
        (["0.000000012345", "12.345678", "NaN"], ["0.0000000123", "12.35", "NaN"]),
        (["1" * 40 + ".123456"], ["1" * 40 + ".12"]),
        (["0.1234", "2"], ["0.1234", "2"]),
    ],
)
def test_rounding_keeps_what_a_reader_needs(cells, shown):
    table = rounded(Preview(["x"], [[cell] for cell in cells]), [0])
    assert [cell for (cell,) in table.rows] == shown


def test_missing_hours_are_spans(project):
    for stamp in ("20120101-010000", "20120101-050000", "20120101-220000", "20120102-030000"):
        project.write(f"wiki/pagecounts-{stamp}", "en A 1 1\n")
    project.run({"files": "wiki", "format": "pagecounts"}, {})
    warning = (
        "No file for 23 hours: 2012-01-01 01:00 to 04:00 UTC, 2012-01-01 05:00 to 21:00 UTC, "
        "2012-01-01 22:00 to 2012-01-02 02:00 UTC."
    )
    assert warning in project.said and warning in opening(project)
    assert "05:00 to 21:00 UTC (16 hours)" in page(project) and "T05:00" not in page(project)
    assert sum(hour_spans(project.summary()["hours"]["missing"]).values()) == 23


def test_what_became_of_the_files(project):
    project.run({"duplicates": "skip"}, SUMS)
    assert "since the result before" not in page(project)
    project.write("data/copy.csv", "k,v\nnorth,1\nsouth,2\n")
    project.run()
    assert "Files: 2 (since the result before: 1 new)" in page(project)
    assert "data/copy.csv (in data/a.csv)" in opening(project)


def test_excluded_files_are_named_and_kept_current_without_a_merge(project):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("in/notes.csv", "k,v\nx,1\n")
        packed.writestr("b.csv", "k,v\nwest,1\n")
    project.write("data/b.zip", archive.getvalue())
    project.write("data/old/<b>.csv", "k,v\nx,1\n")
    first = project.run({"exclude": ["old", "in/*"]}, SUMS).summary()
    names = ["data/b.zip/in/notes.csv", "data/old/<b>.csv"]
    assert first["excluded"] == {"d": {"count": 2, "first": names}}
    assert "2 files of d: data/b.zip/in/notes.csv" in opening(project)
    assert "old/&lt;b&gt;.csv" in project.text("../report.html")

    for number in range(150):
        project.write(f"data/old/{number:03}.csv", "")
    summary = project.run().summary()
    assert (summary["excluded"]["d"]["count"], len(summary["excluded"]["d"]["first"])) == (152, 100)
    assert "data/old/098.csv\nand 52 more" in page(project) and summary["run"] == first["run"]

    assert "excluded" not in project.run({"files": "data/a.csv"}, SUMS).summary()
    assert "Excluded" not in page(project)


def test_a_path_that_is_not_there_is_not_named_as_excluded(project):
    project.write("parts/new/a.csv", "k\na\n")
    project.write("parts/old/b.csv", "k\nb\n")
    assert "excluded" not in project.run({"files": "parts/*/a.csv", "exclude": "old"}, {}).summary()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_results_of_earlier_releases_are_shown(release):
    folder = ROOT / f"tests/written_by_{release}"
    text = report_page(Workspace(folder), validate(read_config(folder / "config.yaml")), [])
    assert '<div id="verdict" class="good">' in text and "<td>NA</td>" in text


@pytest.mark.parametrize(
    ("change", "file", "asked"),
    [
        ({}, "", set()),
        ({}, "data/notes.txt", {"report"}),
        ({"report": False}, "", {"report"}),
        ({"tolerance": "1"}, "", {"report", "check"}),
    ],
)
def test_what_the_workflow_asks_for_after_a_change(project, change, file, asked):
    def wanted():
        run = Run(project.path, project.config())
        ask_for_all(run, Markers(run, imported=False), cores=1)
        return {(path.stem, path.read_text()) for path in project.path.rglob("*.wanted")}

    job = SUMS | {"expect": {"north": "1", "south": "1"}}
    project.run({"exclude": "*.txt"}, job)
    before = wanted()
    project.configure({"exclude": "*.txt"}, job | change)
    if file:
        project.write(file, "hello\n")
    assert {product for product, _ in wanted() - before} == asked


@pytest.mark.workflow
def test_under_snakemake_only_the_report_follows_exclusions_and_its_setting(project):
    project.configure({"exclude": "*.txt"}, SUMS).snakemake()
    published = project.path / ".tallyflow/workflow/jobs/j/published.json"
    made = published.stat().st_mtime_ns
    project.write("data/notes.txt", "hello\n")
    project.snakemake()
    assert "data/notes.txt" in opening(project) and "excluded" in project.summary()
    assert "Nothing to be done" in project.snakemake("--dry-run")
    project.configure({"exclude": "*.txt"}, SUMS | {"report": False}).snakemake()
    assert "north" not in page(project) and published.stat().st_mtime_ns == made
