"""Columns from a file's path, and files that differ in theirs."""

import pytest

SUMS = {"by": ["region"], "sum": ["amount"]}


def test_file_and_folders_are_columns_only_where_named(project):
    project.write("data/region=a%2Fb/year=2024/p.csv", "amount\n1\n")
    project.write("data/region=__HIVE_DEFAULT_PARTITION__/year=2023/p.csv", "amount\n2\n")
    jobs = {
        "j": SUMS,
        "all": {"kind": "rows"},
        "named": {"kind": "rows", "select": ["file", "Year"], "where": {"year": {"min": 2024}}},
    }
    assert project.run({}, jobs=jobs).rows() == [["", "1", "2"], ["a/b", "1", "1"]]
    assert project.text(job="all") == "amount\n2\n1\n"
    assert project.rows(job="named") == [["data/region=a%2Fb/year=2024/p.csv", "2024"]]


@pytest.mark.parametrize(
    ("form", "text"),
    [("csv", "file,region\nx,y\n"), ("jsonl", '{"file": "x", "region": "y"}\n')],
)
def test_a_column_of_the_file_wins(project, form, text):
    project.write("data/region=z/a", text)
    assert project.run({"format": form}, {"by": ["file", "region"]}).rows() == [["x", "y", "1"]]


def test_a_cell_that_says_file_is_no_header(project):
    project.write("data/a.csv", "kind,size\nfolder,1\nfile,2\nlink,3\n")
    assert project.run({}, {"by": ["file"]}).rows() == [["data/a.csv", "3"]]


def test_a_format_with_fixed_columns_takes_them_too(project):
    project.write("data/site=x/a", "en A 3 0\n")
    assert project.run({"format": "pageviews"}, {"by": ["site"]}).rows() == [["x", "1"]]
    assert "has no column 'hit'. Did you mean 'hits'?" in project.fails(
        {"format": "pageviews"}, {"sum": ["hit"]}
    )


def test_a_path_column_can_be_the_time_and_feed_derive(project):
    for name in ("north_03-01-2024", "south_03-02-2024"):
        project.write(f"data/{name}.csv", "amount\n1\n2\n")
    dataset = {
        "from_path": r"(?<area>[a-z]+)_(?P<day>[\d-]+)\.csv$",
        "time": {"column": "day", "format": "%m-%d-%Y"},
        "derive": {"region": "upper(area)"},
    }
    project.run(dataset, SUMS | {"every": "day"})
    assert [[row[0][:10], *row[1:]] for row in project.rows()] == [
        ["2024-03-01", "NORTH", "2", "3"],
        ["2024-03-02", "SOUTH", "2", "3"],
    ]
    project.write("data/totals.csv", "amount\n6\n")
    assert "data/totals.csv: its path does not match from_path" in project.fails()


def test_aliases(project):
    project.write("data/a.csv", "Sales, March\n\nProvince/State,amount\nx,1\n")
    project.write("data/b.csv", "amount,PROVINCE_STATE\n2,x\n")
    project.write("data/c.csv", "region,amount\ny,3\n")
    dataset = {"aliases": {"region": ["Province/State", "Province_State"]}}
    assert project.run(dataset, SUMS).rows() == [["x", "2", "3"], ["y", "1", "3"]]
    assert "see `aliases`, or set `optional: [Province_State]`" in project.fails(
        {}, {"by": ["Province_State"]}
    )
    (project.path / "data/a.csv").unlink()
    assert project.run(dataset, {"kind": "rows"}).text() == "amount,region\n2,x\n3,y\n"
    project.write("data/d.csv", "region,Province_State,amount\ny,z,3\n")
    assert "d.csv: has two columns named 'region'" in project.fails(dataset, SUMS)


def test_an_optional_column_is_empty_where_it_lacks_but_some_file_must_have_it(project):
    project.write("data/a.csv", "region,amount\nx,1\n")
    project.write("data/b.csv", "region\nx\n")
    assert "b.csv: has no column 'amount'" in project.fails({}, SUMS)
    assert project.run({"optional": ["amount"]}, SUMS).rows() == [["x", "2", "1"]]
    assert "!" not in project.said
    message = project.fails({"optional": ["amont"]}, {"sum": ["amont"]})
    assert "no file has a column 'amont'. Did you mean 'amount'?" in message


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"from_path": "[0-9]+"}, "name a group"),
        ({"from_path": "(?P<a>["}, "not a valid regular expression"),
        ({"aliases": {"a": ["x"], "b": ["X"]}}, "names both a and b"),
        ({"aliases": {"a": ["x"]}, "format": "lines"}, "name their own columns"),
        ({"pattern": "(?P<a>.)"}, "needs `format: lines`"),
        ({"pattern": "(?P<a>[", "format": "lines"}, "pattern is not valid"),
    ],
)
def test_mistakes(project, dataset, message):
    project.write("data/a", "x\n")
    assert message in project.fails(dataset, {})
