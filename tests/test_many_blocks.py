"""Queries on files of many blocks, which threads share, against DuckDB on one typed table."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest

import tallyflow
from tallyflow.stages.explain import explain
from tallyflow.stages.run import Run

TYPES = "id bigint, shop text, note text, day date, seen timestamp, price decimal(18, 2), rate decimal(18, 3), n bigint"
QUERIES = {
    "products": "select shop, sum(price * (1 - rate) * (1 + rate)), count(n) filter (price > 0) from t where day < '2024-02-20' or n > 2 group by 1",
    "ranges": "select shop, count(*), sum(id) from t where day >= date '2024-01-11' and '2024-03-01' > day and price > -0.005 and rate between 0.02 and 0.5 and n < 3.5 group by 1",
    "ranges at their ends": "select id from t where day = '2024-01-21' and n > 1 and n <= 3 and rate < 0.04 and price < 100000000000000000000000",
    "a range of dates on timestamps": "select count(*) from t where seen <= date '2024-02-01' and n >= 1",
    "keys of dates and text": "select date_trunc('month', day), upper(left(shop, 1)), n, sum(price), count(distinct note), median(n) from t group by all",
    "keys of text that never repeats": "select right(note, 1), max(price * n), min(seen) from t group by 1",
    "keys of timestamps": "select hour(seen), avg(rate * 2), bool_or(n > 3) from t group by 1",
    "keys that never repeat": "select id, count(*), sum(price * n), count_if(n > 1), count(rate) filter (n > 1), var_pop(n), avg(price), max(note) from t group by 1",
    "spreads": "select shop, stddev(price), var_samp(n), var_pop(rate) filter (n > 1), stddev_pop(price + 1000000000) from t group by 1",
    "spreads of one row and of none": "select id % 500 = 0, variance(n) filter (id = 500), var_pop(n) filter (id < 0), stddev(7 + 0 * n) from t group by 1",
    "picks": "select shop, first(note), last(price), any_value(n), arg_max(id, n), min_by(note, day), sum(n) from t group by 1",
    "picks by a computed key": "select month(day), last(id) filter (n = 2), max_by(price * 2, n + 1), first(n) from t where id % 3 > 0 group by 1",
    "picks without a key": "select arg_min(note, price), first(id), last(id), any_value(rate) filter (id < 0) from t",
    "largest": "select id, note, price from t order by price desc, id limit 7",
    "ties, by place": "select n, id from t where shop <> 'west' order by 1, 2 limit 5 offset 40",
    "nulls first, by an alias": "select rate as price, id from t order by price nulls first, id desc limit 9",
    "latest": "select * from t order by seen desc, id limit 3",
}


def drawn_rows(rng, count):
    def seldom_null(value):
        return None if rng.random() < 0.1 else value

    start = datetime(2024, 1, 1)
    return [
        (
            n,
            rng.choice(["north", "south", "west", "Nord, Ost"]),
            seldom_null(rng.choice([f"note {n}x", f'said "{n}"', f"two\nlines {n}y"])),
            seldom_null(date(2024, 1, 1) + timedelta(rng.randrange(9) * 10)),
            start + timedelta(seconds=rng.randrange(10**7)),
            seldom_null(Decimal(rng.randint(-(10 ** rng.randint(2, 7)), 10**7)).scaleb(-2)),
            seldom_null(Decimal(rng.randrange(100)).scaleb(rng.choice([-2, -3]))),
            seldom_null(rng.randrange(5)),
        )
        for n in range(1, count + 1)
    ]


def line_of(row):
    cells = ("" if value is None else str(value) for value in row)
    quoted = ('"' + c.replace('"', '""') + '"' if set(c) & set('",\n') else c for c in cells)
    return ",".join(quoted) + "\n"


@pytest.fixture
def small_blocks(tiny_limits, monkeypatch):
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", 3000)
    monkeypatch.setattr("tallyflow.engines.dask.graph.SHARED_FROM", 0)


def comparable(rows, is_ordered):
    def cell(value):
        return float(f"{value:.7g}") if isinstance(value, float) else value

    rows = [tuple(map(cell, row)) for row in rows]
    return rows if is_ordered else sorted(rows, key=lambda row: [(v is None, v) for v in row])


@pytest.mark.parametrize("files", [1, 3])
@pytest.mark.parametrize("name", QUERIES)
def test_an_answer_does_not_depend_on_blocks_threads_or_files(project, small_blocks, name, files):
    rows, query = drawn_rows(random.Random(name), 1500), QUERIES[name]
    header = ",".join(column.split()[0] for column in TYPES.replace("18, ", "").split(", "))
    for n in range(files):
        share = rows[n * len(rows) // files : (n + 1) * len(rows) // files]
        project.write(f"data/{n}.csv", header + "\n" + "".join(map(line_of, share)))
    database = duckdb.connect(config={"threads": 1})
    database.execute(f"create table t ({TYPES})")
    database.execute(
        f"insert into t from read_csv('{project.path}/data/*.csv', all_varchar = true)"
    )
    ours = tallyflow.sql(query, t="data", cores=2).arrow.to_pydict().values()
    is_ordered = "order by" in query
    assert comparable(zip(*ours, strict=True), is_ordered) == comparable(
        database.sql(query).fetchall(), is_ordered
    )


def job(query):
    return {"kind": "sql", "query": query}


@pytest.mark.parametrize(
    ("query", "stored"),
    [
        ("select k from d order by x desc limit 5 offset 2", "k, x, of the 7 largest by x"),
        ("select x as k from d order by k limit 1", "x, of the 1 smallest by x"),
        ("select k || x from d order by x limit 5", "project: k, x\n"),
        ("select distinct * from d order by x limit 5", "project: *\n"),
        ("select k from d order by x limit 5%", "project: k, x\n"),
        ("select k, arg_max(y, x) from d group by 1", "p0 = the row of arg_max(y, x)"),
        ("select stddev(x) from d", "s1 = avg(x), s2 = count(x), s3 = var_pop(x)"),
    ],
)
def test_the_plan_says_what_each_file_keeps(project, query, stored):
    project.write("data/a.csv", "k,x,y\na,1,2\nb,3,4\n")
    project.configure({}, job(query))
    assert stored in "\n".join(explain(Run(project.path, project.config())))


def test_only_the_top_rows_of_each_block_are_stored(project):
    project.write(
        "data/a.csv", "id,x\n" + "".join(f"{n},{n * 7919 % 50_021}\n" for n in range(50_000))
    )
    project.run({}, job("select id, x from d order by x desc limit 2"))
    assert [x for _, x in project.rows()] == ["50020", "50019"]
    parts = [path for path in project.partials() if path.suffix == ".part"]
    assert sum(pq.read_metadata(path).num_rows for path in parts) < 1100
    assert project.summary()["rows"]["matched"] == 50_000


def test_picks_and_spreads_go_on_where_a_file_has_grown(project, tiny_heads, parsed):
    query = "select k, first(v), last(v), arg_max(v, x), var_pop(x) from d group by 1 order by 1"
    lines = [f"{'ab'[n % 2]},v{n},{n // 2 % 10}\n" for n in range(120)]
    project.write("data/a.csv", "k,v,x\n" + "".join(lines[:100]))
    project.run({"growing": True}, job(query))
    with (project.path / "data/a.csv").open("a") as file:
        file.writelines(lines[100:])
    parsed.clear()
    rows = project.run().rows()
    assert [row[:4] for row in rows] == [["a", "v0", "v118", "v18"], ["b", "v1", "v119", "v19"]]
    assert [float(row[4]) for row in rows] == pytest.approx([8.25, 8.25]) and sum(parsed) == 20
