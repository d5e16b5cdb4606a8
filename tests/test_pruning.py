"""A condition on `file` or a path's column leaves files unopened, and a plain `limit` reads only the first."""

import gzip
import io

import pytest

import tallyflow
from tallyflow.errors import TallyError

DAMAGED = gzip.compress(b"k,v\nz,9\n")[:-9]


@pytest.fixture
def years(project):
    for year, month in [(2023, "03"), (2024, "03"), (2024, "11")]:
        project.write(f"data/year={year}/month={month}/a.csv", f"k,v\nx,{year}\ny,{int(month)}\n")
    project.write("data/year=999/month=01/a.csv.gz", DAMAGED, raw=True)
    return project


def states(project):
    return [row[6] for row in project.rows("files.csv")]


@pytest.mark.parametrize(
    ("dataset", "where", "total", "opened"),
    [
        ({}, {"year": 2024}, 4062, [1, 2]),
        ({}, "year > 1000 and v < 100", 17, [0, 1, 2]),
        ({}, "month = '11' or year = 2023", 4061, [0, 2]),
        ({}, "file like '%2023%' and k = 'y'", 3, [0]),
        ({"where": {"year": {"min": 2024}}}, {"month": "03"}, 2027, [1]),
        ({"derive": {"age": "2025 - year"}}, "age = 2", 2026, [0]),
    ],
)
def test_files_that_their_paths_rule_out_are_not_opened(years, dataset, where, total, opened):
    years.run(dataset, {"sum": ["v"], "where": where})
    assert years.rows()[0][1] == str(total)
    assert states(years) == ["ok" if n in opened else "pruned" for n in range(4)]
    files = years.summary()["files"]
    assert (files["read"], files["total"], files["pruned"]) == (
        len(opened),
        len(opened),
        4 - len(opened),
    )


@pytest.mark.parametrize("where", ["year = 2024 or v = 3", "v = year"])
def test_a_condition_that_needs_the_rows_prunes_nothing(years, where):
    assert "truncated" in years.fails({}, {"where": where})


def test_time_from_the_path_prunes_too(project):
    for day in (1, 2, 3):
        project.write(f"data/2024-03-0{day}.csv", f"v\n{day}\n")
    dataset = {"from_path": r"(?P<day>[\d-]{10})", "time": "day"}
    project.run(dataset, {"sum": ["v"], "where": {"time": {"min": "2024-03-02"}}})
    assert project.rows() == [["2", "5"]] and states(project) == ["pruned", "ok", "ok"]


def test_a_files_own_column_comes_before_its_paths(project):
    project.write("data/year=2023/a.csv", "year,v\n2024,1\n")
    project.write("data/year=2024/a.csv", "year,v\n2024,2\n")
    assert project.run({}, {"sum": ["v"], "where": {"year": 2024}}).rows() == [["2", "3"]]


def test_a_path_that_cannot_be_judged_is_a_reject_as_before(years):
    years.write("data/year=999/month=01/a.csv.gz", "k,v\nz,1\n")
    years.write("data/year=unknown/month=01/a.csv", "k,v\nz,2\n")
    assert "year 'unknown' is not a number" in years.fails({}, {"where": "year >= 2024"})


def test_the_types_are_kept_when_no_file_passes(years):
    query = "select sum(v) as v, count(*) as n from d where year = 1"
    assert years.run({}, {"kind": "sql", "query": query}).rows() == [["", "0"]]


def test_two_uses_of_a_dataset_prune_apart(years):
    query = "select k, b.v - a.v from d a join d b using (k) where a.year = 2023 and b.month = '11'"
    assert years.run({}, {"kind": "sql", "query": query}).rows() == [["x", "1"], ["y", "8"]]
    assert (
        states(years) == ["ok", "pruned", "ok", "pruned"] and years.summary()["rows"]["read"] == 4
    )


@pytest.mark.workflow
def test_the_workflow_prunes_and_then_rests(years):
    years.configure({}, {"sum": ["v"], "where": "year = 2024"}).snakemake()
    assert years.rows() == [["4", "4062"]] and "Nothing to be done" in years.snakemake()


@pytest.fixture
def long_files(project, monkeypatch):
    monkeypatch.setattr("tallyflow.stages.peek.FIRST_BYTES", 2000)
    for number in range(3):
        rows = "".join(f"{n},{n % 7}\n" for n in range(5000 * number, 5000 * number + 5000))
        project.write(f"data/{number}.csv.gz", f"id,k\n{rows}")
    project.write("data/9.csv.gz", DAMAGED, raw=True)
    return project


@pytest.mark.parametrize(
    ("query", "ids", "files"),
    [
        ("select id from t limit 3", [0, 1, 2], 1),
        ("select * from t limit 2 offset 4000", [4000, 4001], 1),
        ("select id + 0 as id from t where id >= 4999 and k = 1 limit 2", [4999, 5006], 2),
        ("select id from t where file like '%2.csv%' limit 1", [10_000], 1),
    ],
)
def test_a_peek_reads_only_what_it_needs_and_says_so(long_files, query, ids, files):
    result = tallyflow.sql(query, t="data")
    assert result.arrow["id"].to_pylist() == ids
    assert (
        result.summary["files"]["read"] == files
        and result.summary["rows"]["read"] < 5000 * files + 1
    )
    assert "The rest is unchecked." in " ".join(result.warnings)
    assert not long_files.partials()


@pytest.mark.parametrize(
    "query",
    [
        "select id from t order by id limit 3",
        "select distinct k from t limit 3",
        "select count(*) from t limit 1",
        "select id, sum(k) over () from t limit 1",
        "select id from t where k = (select max(k) from t) limit 1",
        "select id from t where id < 0 limit 1",
        "select id from t limit 1%",
    ],
)
def test_any_other_limit_reads_everything(long_files, query):
    with pytest.raises(TallyError, match="truncated"):
        tallyflow.sql(query, t="data", messages=io.StringIO())


def test_a_job_of_a_config_is_never_a_peek(long_files):
    assert "truncated" in long_files.fails({}, {"kind": "sql", "query": "from d limit 1"})


def test_a_peek_that_takes_all_the_input_is_a_whole_run(project):
    project.write("a.csv", "id\n1\n2\n")
    assert tallyflow.sql("from 'a.csv' limit 1").warnings == []
