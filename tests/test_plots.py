import math
from xml.etree import ElementTree

import pytest

from tallyflow.outputs.plots.series import read_drawing


def drawing(project):
    job = project.config().jobs["j"]
    covered = project.summary().get("coverage", {})
    return read_drawing(job, job.drawn(), project.result("table.parquet"), covered)


def texts(project):
    return [
        text.text for text in ElementTree.parse(project.result("plot.svg")).iterfind(".//{*}text")
    ]


def test_an_hour_without_a_file_is_a_gap_and_one_without_a_match_is_zero(project):
    for hour, title in {1: "Other", 2: "Wanted", 4: "Wanted", 5: "Other"}.items():
        project.write(f"data/pagecounts-20121029-0{hour}0000.gz", f"en {title} {hour} 9\n")
    plot = {
        "zoom": ["2012-10-29 06:00", "2012-10-29 09:00"],
        "mark": {"2012-10-29 07:30": "Landfall"},
    }
    job = {
        "where": {"title": "Wanted"},
        "every": "hour",
        "sum": ["hits"],
        "timezone": "Asia/Kolkata",
        "plot": plot,
    }
    project.run({"format": "pagecounts"}, job)
    ((_, values),) = drawing(project).lines.values()
    assert [None if math.isnan(value) else value for value in values] == [0, 2, None, 4, 0]
    assert all(
        texts(project).count(text) == 2
        for text in ("time (Asia/Kolkata)", "hits per hour", "Landfall")
    )


@pytest.mark.parametrize(
    "last", ["2012-10-26", "2012-10-30", "2012-11-07", "2013-01-20", "2014-01-01"]
)
def test_any_span_gets_readable_dates(project, last):
    project.write("data/a.csv", f"day\n2012-10-24\n{last}\n")
    project.run({"time": "day"}, {"every": "day", "plot": {}})
    assert 3 <= project.text("plot.svg").count('id="xtick_') <= 9


def test_only_the_largest_keys_are_drawn_and_data_stays_text(project):
    keys = ["$x^$", "_under", "<b>&", *"defg"]
    rows = (f"{key},{100 - n},2024-0{month}-01\n" for n, key in enumerate(keys) for month in (1, 3))
    project.write("data/a.csv", "k,v,day\n" + "".join(rows))
    job = {"by": ["k"], "sum": ["v"], "plot": {"top": 3}}
    project.run({"time": "day"}, job)
    assert drawing(project).bars == {"$x^$": [200], "_under": [198], "<b>&": [196]}
    assert {*keys[:3], "k (largest 3 of 7)"} <= set(texts(project))
    project.run({"time": "day"}, job | {"every": "month"})
    assert drawing(project).lines["_under"][1] == [99, 0, 99]
    assert set(keys[:3]) <= set(texts(project)) and "d" not in texts(project)


def test_several_columns_are_drawn(project):
    project.write("data/a.csv", "k,v,day\na,1,2024-03-01\na,9,2024-03-01\nb,5,2024-03-03\n")
    ranks = {"quantiles": {"v": [50, 95]}, "plot": {}}
    project.run({"time": "day"}, ranks | {"every": "day"})
    lines = {name: str(values) for name, (_, values) in drawing(project).lines.items()}
    assert lines == {"p50_v": "[1.0, nan, 5.0]", "p95_v": "[9.0, nan, 5.0]"}
    assert {"p50_v", "p95_v"} <= set(texts(project))
    query = {"kind": "sql", "query": "select k, p50_v, p95_v from t", "plot": True}
    project.run({}, jobs={"t": ranks | {"by": ["k"], "plot": {"y": ["rows", "p95_v"]}}, "j": query})
    assert drawing(project).bars == {"a": [1, 9], "b": [5, 5]}
    assert {"p50_v", "p95_v"} <= set(texts(project))


@pytest.mark.parametrize("job", [{"every": "hour"}, {"every": "hour_of_day"}, {"by": ["title"]}])
def test_a_table_without_rows_is_drawn_as_such(project, job):
    project.write("data/pagecounts-20121029-010000.gz", "en Other 1 9\n")
    project.run({"format": "pagecounts"}, {"where": {"title": "Wanted"}, "plot": {}, **job})
    assert "No rows" in texts(project)


@pytest.mark.parametrize(
    ("rows", "by"),
    [
        ('"a, b",c,1\na,"b, c",2\n', ["k", "m"]),
        ("(empty),x,1\n,x,2\n", ["k"]),
        ('"""a","b""",1\n"a, b",,2\n', ["k", "m"]),
    ],
)
def test_keys_that_read_alike_stay_apart(project, rows, by):
    project.write("data/a.csv", f"k,m,v\n{rows}")
    project.run({}, {"by": by, "sum": ["v"], "plot": True})
    assert sorted(drawing(project).bars.values()) == [[1], [2]]
