"""`expect` for sql and rows jobs, and `expect: empty`."""

import pytest

import tallyflow

TOTALS = {"by": ["k"], "sum": ["v"], "every": "day", "timezone": "Asia/Tokyo"}


@pytest.fixture(autouse=True)
def data(project):
    project.write("data/a.csv", "k,v,day\na,1,2024-03-01\na,1,2024-03-01\nb,2.50,2024-03-02\n")


def outcome(project, job, expect):
    if isinstance(expect, str) and "\n" in expect:
        expect = project.write("control.csv", expect).name
    project.configure({"time": "day"}, jobs={"t": TOTALS, "j": job | {"expect": expect}})
    try:
        return project.run().summary()["check"]["passed"]
    except tallyflow.TallyError as error:
        assert project.summary()["check"]["passed"] is False, error
        return False


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("select k, v from t", "K;v\nb;2,5\na;2\n", "k,v\na,2\n"),
        ("select k, v from t", {"a": "2", "b": "2.5"}, {"a": "2", "b": "2.4"}),
        ("select sum(v) total, count(*) n from t", {"total": "4.5"}, {"total": "4.5", "n": "3"}),
        ("select k from t", {"rows": "2"}, {"rows": "3"}),
        ("select time, v from t", "time,v\n2024-03-01,2\n2024-03-02 00:00,2.5\n", "time,v\n2024-03-01,2\n2024-03-03,2.5\n"),
        ("select time::date d, v from t", "d,v\n2024/03/01,2\n2024/03/02,2.5\n", "d,v\n2024-03-01,2.5\n2024-03-02,2\n"),
        ("select day(time) d, v / 3 third from t", "d,third\n01,0.67\n2,0.833\n", "d,third\n1,0.66\n2,0.833\n"),
        ("select 'x' k, v from t", "k,v\nx,2.5\nx,2\n", "k,v\nx,2\nx,2\n"),
        ("select k from t where v > 2", "k\nb\n", "empty"),
        ("select k from t where v > 3", "empty", {"rows": "1"}),
    ],
)  # fmt: skip
def test_a_query(project, query, right, wrong):
    assert outcome(project, {"kind": "sql", "query": query}, right)
    assert not outcome(project, {"kind": "sql", "query": query}, wrong)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("k,v\nb,2.50\na,1\na,1\n", "k,v\nb,2.50\na,1\n"), ("k,rows\na,2\nb,1\n", "k,rows\na,2\n"), ({"rows": "3"}, "empty")],
)  # fmt: skip
def test_rows(project, right, wrong):
    assert outcome(project, {"kind": "rows"}, right)
    assert not outcome(project, {"kind": "rows"}, wrong) and project.scanned == 0


def test_empty_names_the_rows_that_are_there(project):
    twins = {
        "kind": "collisions",
        "same": ["k"],
        "by": ["day"],
        "engine": "local",
        "expect": "empty",
    }
    message = project.fails({}, twins)
    assert "1 row, where none was expected" in message and "day '2024-03-01', people '2'" in message
    assert project.rows("check.csv") == [
        ["2024-03-01", "2", "1", "rows", "0", "1", "1", "unexpected"]
    ]


@pytest.mark.parametrize("job", [{"by": ["k"]}, {"kind": "sql", "query": "select k, rows from t"}])
@pytest.mark.parametrize("figure", ["999", '"1,234.50"', "-3 €", "USD 12", "1e6"])
def test_a_control_figure_that_cannot_be_checked_is_an_error(project, job, figure):
    project.write("control.csv", f"k,rows,revenue\na,2,n/a\nb,1,{figure}\n")
    project.configure({"time": "day"}, jobs={"t": TOTALS, "j": job | {"expect": "control.csv"}})
    assert "control.csv: the table has no column 'revenue'" in project.fails()
    assert "check" not in project.summary()


def test_a_control_file_may_have_remarks(project):
    assert outcome(project, {"by": ["k"]}, "k,rows,remark\na,2,sent 2024-03-01\nb,1,\n")
    assert "no column 'remark', so it is not checked" in project.said
