"""What `-o`, `--verbatim` and a plot's settings write."""

import re
import struct
from datetime import datetime

import openpyxl
import pytest
from project import in_process

TEXTS = ["=1+1", "+49 30", "@x", "007", "<r><t>a</t></r>", "http://a.example", "{=A1}", "_x0041_"]


def test_in_a_workbook_text_stays_text(project, capfd):
    project.write("a.csv", "=k\n" + "".join(f"{text}\n" for text in TEXTS))
    status, _, said = in_process(capfd, "sql", "from 'a.csv'", "-o", "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active.iter_rows()]
    assert status == 0 and "apostrophe" not in said
    assert {cell.data_type for cell in cells} == {"s"} and not any(c.hyperlink for c in cells)
    assert [cell.value for cell in cells[:-1]] == ["=k", *TEXTS[:-1]]
    back = in_process(capfd, "sql", "from 'out.xlsx'", "--verbatim")[1]
    assert back == (project.path / "a.csv").read_text()


def test_in_a_workbook_no_value_loses_anything(project, capfd):
    values = {
        "12.50": 12.5,
        "123456789012345": 123456789012345,
        "1234567890123456789": "1234567890123456789",
        "1 / 3": 1 / 3,
        "true": True,
        "null": None,
        "date '2024-02-29'": datetime(2024, 2, 29),
        "date '1899-12-31'": "1899-12-31",
        "timestamp '2024-01-02 03:04:05'": datetime(2024, 1, 2, 3, 4, 5),
        "timestamp '2024-01-02 03:04:05.000001'": "2024-01-02T03:04:05.000001",
        "timestamptz '2024-01-02 03:04:05+00'": "2024-01-02T03:04:05+00:00",
    }
    for _ in range(2):  # the second replaces the first, which is ours
        assert in_process(capfd, "sql", f"select {', '.join(values)}", "-o", "out.xlsx")[0] == 0
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]] == [
        *values.values()
    ]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("from range(1048576)", "a sheet holds 1,048,575"),
        ("select repeat('x', 32768)", "a cell holds"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused(project, capfd, query, said):
    status, _, message = in_process(capfd, "sql", query, "-o", "out.xlsx")
    assert status == 1 and said in message and not (project.path / "out.xlsx").exists()


def test_guarded_cells_are_counted_or_left_as_they_are(project, capfd):
    project.write("a.csv", "k\n=a\n-5\n@b\n")
    _, printed, said = in_process(capfd, "count", "a.csv", "--by", "k")
    assert "'=a" in printed and "2 cells" in said and "`--verbatim`" in said
    _, printed, said = in_process(capfd, "count", "a.csv", "--by", "k", "--verbatim")
    assert printed == "k,rows\n-5,1\n=a,1\n@b,1\n" and "apostrophe" not in said


@pytest.mark.parametrize(
    "job", [{"kind": "rows"}, {"by": ["k"]}, {"kind": "sql", "query": "from d"}]
)
def test_a_job_is_rewritten_when_verbatim_changes(project, job):
    project.write("data/a.csv", "k\n=a\n")
    assert project.run({}, job).rows()[0][0] == "'=a" and "`verbatim: true`" in project.said
    assert project.run({}, job | {"verbatim": True}).rows()[0][0] == "=a" and not project.scanned


@pytest.mark.parametrize("job", [{"by": ["k"]}, {"every": "day"}])
def test_a_plot_as_pdf_with_a_size_and_a_log_scale(project, job):
    project.write("data/a.csv", "k,day,v\na,2024-01-01,1\nb,2024-01-02,100000\nc,2024-01-03,0\n")
    job = job | {"sum": ["v"]}
    project.run({"time": "day"}, job | {"plot": {"pdf": True, "size": [5, 3], "log": True}})
    assert re.search(rb"MediaBox \[ ?0 0 360 216 ?\]", project.result("plot.pdf").read_bytes())
    assert struct.unpack(">II", project.result("plot.png").read_bytes()[16:24]) == (1000, 600)
    drawing = project.text("plot.svg")
    assert ">1,000<" in drawing or ">100<" in drawing
    assert "1 value of zero or less" in drawing
    project.run({"time": "day"}, job | {"plot": True})
    assert not project.result("plot.pdf").exists() and project.result("plot.png").exists()


@pytest.mark.parametrize(
    "path", ["results/j/table.parquet", "results/j/table.p*", "results/j/table.csv"]
)
def test_a_command_reads_a_jobs_table_by_its_path(project, capfd, path):
    project.write("data/a.csv", "k\na\n")
    project.run({}, {"by": ["k"]})
    assert in_process(capfd, "sql", f"from '{path}'")[:2] == (0, "k,rows\na,1\n")
