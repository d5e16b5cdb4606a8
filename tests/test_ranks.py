"""`top` and `quantiles`, against DuckDB."""

import random
from decimal import Decimal

import duckdb
import pytest

TIMED = {"time": "day"}


def write_random_files(project, rng):
    for number in range(3):
        rows = (
            f"2024-03-0{rng.randint(1, 3)}T{rng.randrange(24):02}:00,{rng.choice('abc')}{int(30 * rng.random() ** 2)},"
            f"{rng.choice(['', *[Decimal(rng.randint(-50, 200)).scaleb(-rng.randrange(3))] * 9])},{rng.randrange(4)}\n"
            for _ in range(rng.randint(50, 900))
        )
        project.write(f"data/{number}.csv", "day,k,v,n\n" + "".join(rows))


def duck(query):
    source = "read_csv('data/*', header=true, types={'day': 'varchar', 'v': 'decimal(9, 2)'})"
    return duckdb.sql(f"with t as (from {source}) {query}").fetchall()


def numbers(row):
    return tuple(Decimal(cell) if cell else None for cell in row)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("more", [{}, {"distinct": ["n"]}])
def test_top(project, tiny_limits, seed, more):
    write_random_files(project, rng := random.Random(seed))
    top = rng.choice([1, 5, 20])
    jobs = {"j": {"every": "day", "sum": ["v"]}, "rows": {}}
    project.run(
        TIMED, jobs={name: job | {"by": ["k"], "top": top} | more for name, job in jobs.items()}
    )
    assert [(row[0][:10], row[1], Decimal(row[3])) for row in project.rows()] == duck(
        "select day[:10] d, k, coalesce(sum(v), 0) s from t group by d, k "
        f"qualify row_number() over (partition by d order by s desc, k) <= {top} order by d, s desc, k"
    )
    wanted = duck(f"select k, count(*) c from t group by k order by c desc, k limit {top}")
    assert [(row[0], int(row[1])) for row in project.rows(job="rows")] == wanted


@pytest.mark.parametrize("seed", range(4))
def test_quantiles(project, tiny_limits, seed):
    write_random_files(project, random.Random(seed))
    wanted = {"v": [0, 25, 50, 87.5, 100], "n": [75]}
    jobs = {"j": {"every": "day", "by": ["k"], "distinct": ["n"]}, "all": {}}
    project.run(TIMED, jobs={name: job | {"quantiles": wanted} for name, job in jobs.items()})
    assert project.text().startswith(
        "time,k,rows,p0_v,p25_v,p50_v,p87.5_v,p100_v,p75_n,distinct_n\n"
    )
    ranks = ", ".join(f"quantile_disc({c}, {p / 100})" for c, each in wanted.items() for p in each)
    assert [(row[0][:10], row[1], *numbers(row[2:])) for row in project.rows()] == duck(
        f"select day[:10], k, count(*), {ranks}, count(distinct n) from t group by all order by all"
    )
    assert list(map(numbers, project.rows(job="all"))) == duck(f"select count(*), {ranks} from t")


def test_numbers_past_64_bits_and_ties_between_numeric_keys(project):
    big = 10**30
    project.write(
        "data/a.csv", f"k,v\n10,{big}\n10,-{big}\n10,0.5\n9,{big + 1}\n9,{big}\n9,-1\n2,1\n"
    )
    project.run({}, {"by": ["k"], "quantiles": {"v": [1, 50, 99]}, "top": 2})
    assert project.rows() == [
        ["9", "3", "-1", str(big), str(big + 1)],
        ["10", "3", f"{-big}.0", "0.5", f"{big}.0"],
    ]


def test_another_n_or_other_percentiles_read_nothing_and_a_new_file_only_itself(project):
    project.write("data/a.csv", "k,v\na,1\na,9\nb,2\n")
    job = {"by": ["k"], "top": 1, "quantiles": {"v": 50}}
    assert project.run({}, job).rows() == [["a", "2", "1"]]
    assert project.run({}, job | {"top": 5, "quantiles": {"v": [99]}}).scanned == 0
    assert project.rows() == [["a", "2", "9"], ["b", "1", "2"]]
    project.write("data/b.csv", "k,v\nb,3\nb,4\n")
    assert project.run().rows() == [["b", "3", "4"], ["a", "2", "9"]]
    assert project.summary()["files"]["read"] == 1
    assert project.run({}, job | {"where": {"k": "z"}}).text() == "k,rows,p50_v\n"


def test_on_the_command_line(project):
    project.write("a.csv", "k,v\na,1\na,9\nb,2\n")
    counted = project.cli("count", "--by", "k", "--top", "1", "--quantiles", "v=50,95", "a.csv")
    assert counted.stdout == "k,rows,p50_v,p95_v\na,2,1,9\n"
