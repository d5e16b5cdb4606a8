"""`Result.table`: the types of its columns, for every job kind."""

import pandas as pd
import pytest

import tallyflow

SALES = """month,zip,day,paid,x,name
1,01234,2024-01-05,true,1.50,ann
1,01234,2024-01-06,false,2.25,ann
2,20095,2024-02-05,true,10,bo
10,20095,2024-10-05,true,NA,cy
"""
KEYS = ["month", "zip", "day", "paid"]
JOBS = {
    "tally": {"by": KEYS, "sum": "x", "mean": "x", "max": "x", "quantiles": {"x": 50}},
    "timed": {"every": "day", "timezone": "Europe/Berlin", "by": "month", "mean": "x"},
    "rows": {"kind": "rows"},
    "none": {"kind": "rows", "where": {"name": "nobody"}},
    "collisions": {"kind": "collisions", "same": "name", "by": ["month", "zip"], "engine": "local"},
}


def test_a_table_has_the_types_that_a_query_on_it_gives(project):
    project.write("data/a.csv", SALES)
    queries = {f"from_{name}": {"kind": "sql", "query": f"from {name}"} for name in JOBS}
    results = project.run({"time": "day"}, jobs=JOBS | queries).results
    for name in JOBS:
        pd.testing.assert_frame_equal(results[name].table, results[f"from_{name}"].table)
    df = results["tally"].table
    assert [df[key].dtype.kind for key in KEYS] == ["i", "O", "M", "b"]
    assert df[df.month == 1].zip.tolist() == ["01234", "01234"]
    assert (df.mean_x * 1.5).tolist()[:3] == [2.25, 3.375, 15]
    assert df.nlargest(1, "x").day.tolist() == [pd.Timestamp("2024-02-05")]
    assert results["timed"].table.time[0].isoformat() == "2024-01-05T00:00:00+01:00"
    assert results["rows"].table.x.isna().tolist() == [False, False, False, True]
    assert results["rows"].arrow["x"].to_pylist() == [1.5, 2.25, 10, None]
    assert results["collisions"].table.values.tolist() == [[1, "01234", 2, 1]]


def test_the_tables_of_the_other_kinds_have_numbers(project):
    project.write("data/a.csv", SALES)
    schema = {"fields": [{"name": "month", "type": "integer"}], "fieldsMatch": "subset"}
    jobs = {
        "profile": {"kind": "profile"},
        "capped": {"kind": "profile", "max_distinct": 2},
        "validate": {"kind": "validate", "schema": schema},
        "mapreduce": {"kind": "mapreduce", "map": "cat"},
    }
    tables = {name: each.table for name, each in project.run(jobs=jobs).results.items()}
    profile = tables["profile"].set_index("column")
    assert profile["mean"]["month"] * 2 == 7 and profile.distinct["zip"] == 2
    assert tables["capped"].distinct[0] == "more than 2"
    assert tables["validate"].violations.sum() == 0
    assert tables["mapreduce"].nlargest(1, "lines_in").lines_in.tolist() == [5]


def test_cells_are_read_in_their_datasets_notation(project):
    project.write("data/a.csv", "price;sold;code\n1.234,5;03/04/2024;1,10\n1.000;04/04/2024;1,1\n")
    dataset = {"decimal": ",", "types": {"sold": {"date": "%d/%m/%Y"}, "code": "text"}}
    assert project.run(dataset, {"kind": "rows"}).results["j"].table.values.tolist() == [
        [1234.5, pd.Timestamp("2024-04-03"), "1,10"],
        [1000, pd.Timestamp("2024-04-04"), "1,1"],
    ]


@pytest.mark.parametrize(
    ("first", "kind"), [(1234567890123456789, int), (89490200001234567890, str)]
)
def test_long_ids_stay_apart(project, first, kind):
    project.write("data/a.csv", f"id\n{first}\n{first + 1}\n")
    table = project.run({}, {"by": "id"}).results["j"].table
    assert table.id.tolist() == [kind(first), kind(first + 1)]


def test_odd_names_are_kept(project):
    project.write("data/a.csv", ',a.b,a,"x ""y""",^a$\n0,1,2,3,4\n')
    result = project.run({}, {"kind": "rows"}).results["j"]
    assert list(result.table) == result.arrow.column_names
    assert result.table.values.tolist() == [[0, 1, 2, 3, 4]]
    assert "<td>4</td>" in result._repr_html_()


def test_a_query_gives_the_same_class(project):
    result = tallyflow.sql("select 1.5 as x")
    assert type(result) is tallyflow.Result and result.table.x.dtype == "float64"
    assert repr(result) == "Result of query: 1 row\n  x\n1.5"
