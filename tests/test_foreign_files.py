"""A file or a folder that is no table of ours is named for what it is, and never counted by lines."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.io.sas.sas_constants import magic as sas_magic

TABLE = "<table>\n<tr><th>k</th></tr>\n<tr><td>a</td></tr>\n</table>\n"
FRAME = pd.DataFrame({"region": ["north", "south"], "amount": [10, 20]})


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("a.xls", f"<html>\n<body>\n{TABLE}</body>\n</html>\n", "HTML"),
        ("a.xls", FRAME.to_html(), "HTML"),
        ("a.csv", "\ufeff\r\n<!DOCTYPE html>\n<title>Sign in, please</title>\n", "HTML"),
        ("a.csv.gz", f"<!-- report -->\n<meta charset=utf-8>\n{TABLE}", "HTML"),
        ("a.xls", f"MIME-Version: 1.0\nContent-Type: multipart/related\n\n{TABLE}", "HTML"),
        ("a.xls", '<?xml version="1.0"?>\n<Workbook>\n<Row/>\n</Workbook>\n', "XML"),
        ("a.csv", '<rows>\n  <row k="a"/>\n  <row k="b"/>\n</rows>\n', "XML"),
    ],
)
def test_markup_is_not_read_as_csv(project, name, text, kind):
    project.write(f"data/{name}", text)
    assert f"data/{name}: {kind}, not CSV" in project.fails({}, {})
    assert f"{kind}, not CSV" in project.fails({}, {"by": ["k"]})
    assert int(project.run({"format": "lines"}, {}).rows()[0][0]) > 1


@pytest.mark.parametrize(
    ("text", "dataset"),
    [
        ("<TICKER>,<CLOSE>\nA,1\nB,2\n", {}),
        ("<DATE>\t<OPEN>\n2024.01.02\t1\n2024.01.03\t2\n", {}),
        ("<table>,<rows>\norders,1\nshops,2\n", {}),
        ("page,n\n<html><p>a</p></html>,1\n<html><p>b</p></html>,2\n", {}),
        ("<div><p>a</p></div>,1\n<div><p>b</p></div>,2\n", {"columns": ["page", "n"]}),
    ],
)
def test_angle_brackets_in_a_table_are_text(project, text, dataset):
    project.write("data/a.csv", text)
    assert project.run(dataset, {}).rows() == [["2"]]


def as_stata(version):
    FRAME.to_stata(saved := io.BytesIO(), version=version)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (as_stata(114), "Stata"),
        (as_stata(118), "Stata"),
        (sas_magic + bytes(300), "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!" + b"0" * 30 + b"  SAS     ", "SAS"),
        (b"$FL2@(#) IBM SPSS STATISTICS".ljust(64) + b"\2\0\0\0", "SPSS"),
        (b"$FL3@(#) SPSS DATA FILE".ljust(64) + b"\2\0\0\0", "SPSS"),
        (b"\xc1" * 40 + b"ASCII SPSS PORT FILE".ljust(40) + b"\r\n", "SPSS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_statistics_file_is_named(project, content, kind):
    project.write("data/survey", content)
    message = project.fails({}, {})
    assert f"{kind} file" in message and "encoding" not in message


@pytest.mark.parametrize("dataset", [{}, {"format": "jsonl"}, {"files": "data/*.parquet"}])
def test_a_delta_folder_is_named_whatever_the_format(project, dataset):
    project.write("data/_delta_log/0.json", '{"add": {"path": "part-0.snappy.parquet"}}\n')
    pq.write_table(pa.table({"k": [1]}), project.path / "data/part-0.snappy.parquet")
    assert "data is a table in Delta format" in project.fails(dataset, {})
    log = {"files": "data/_delta_log/*.json", "format": "jsonl"}
    assert project.run(log, {}).rows() == [["1"]]
