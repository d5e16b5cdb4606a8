import os

import pytest


def with_query(query, **more):
    return {"totals": {"by": ["k"], "sum": ["v"]}, "j": {"kind": "sql", "query": query, **more}}


@pytest.fixture(autouse=True)
def table(project):
    project.write("data/a.csv", "k,v,at\n01,1.50,2024-01-01T03:00Z\n=b,7,2024-01-02T03:00Z\n")


def test_a_query_keeps_its_order_and_follows_its_tables(project):
    query = "with t as (select * from Totals) select k, v, v::double * 1e20 big, [rows] l from t order by v desc;"
    project.run(jobs=with_query(query, plot={"y": "v"}))
    assert (
        project.text()
        == "k,v,big,l\n'=b,7.00,700000000000000000000,[1]\n01,1.50,150000000000000000000,[1]\n"
    )
    assert project.result("plot.svg").exists()
    project.write("data/b.csv", "k,v\nc,9\n")
    assert project.run().rows()[0][0] == "c"


def test_times_keep_the_zone_of_their_table(project):
    daily = {"every": "day", "timezone": "America/New_York"}
    project.run(
        {"time": "at"},
        jobs={
            "daily": daily,
            "j": {"kind": "sql", "query": "select time, day(time) d from daily", "plot": True},
        },
    )
    assert project.rows()[0] == ["2023-12-31T00:00:00-05:00", "31"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from total", "unknown dataset or job 'total'. Did you mean 'totals'?"),
        ("select * from j", "cycle"),
        ("selec 1", "syntax error"),
        ("select nope from totals", "nope"),
        ("select k::date from totals", "query failed"),
        ("select 'infinity'::timestamptz t", "infinite time"),
        ("select 1; select 2", "exactly one SELECT"),
        ("copy totals to 'leak.csv'", "exactly one SELECT"),
        ("install httpfs", "exactly one SELECT"),
        ("select * from 'data/a.csv'", "unknown dataset or job"),
        ("select * from read_csv('data/a.csv')", "not files"),
        ("select * from read_text('config.yaml')", "not files"),
        ("select * from glob('*')", "not files"),
        ("select st_point(1, 2)", "has no function st_point"),
    ],
)
def test_what_a_query_may_not_do(project, query, message):
    assert message in project.fails(jobs=with_query(query))
    assert not os.path.exists("leak.csv")


def test_a_query_keeps_to_its_cores(project):
    project.run(jobs=with_query("select current_setting('threads') t"), threads=1)
    assert project.rows() == [["1"]]
