"""Dates that only one pattern fits need no setting. All others stay text."""

import random
from datetime import date, datetime, timedelta

import pytest

LATEST = {"kind": "sql", "query": "select max(day) as last, typeof(max(day)) as type from d"}
TYPE = {"kind": "sql", "query": "select distinct typeof(day) from d"}


def write(project, *files):
    for number, days in enumerate(files):
        rows = "".join(f"{day},{number}.{n}\n" for n, day in enumerate(days))
        project.write(f"data/{number}.csv", f"day,n\n{rows}")


@pytest.mark.parametrize(
    ("files", "last"),
    [
        ([["30.05.2024", "02.06.2024"]], "2024-06-02"),
        ([["NA", "5/30/2024", "", "6/2/2024"], ["1/13/2023"]], "2024-06-02"),
        ([["30-05-2024"], []], "2024-05-30"),
        ([["30.05.2024 9:05", "01.06.2024"]], "2024-06-01T00:00:00"),
        ([["5/30/2024 1:05:07 PM"]], "2024-05-30T13:05:07"),
    ],
)
def test_they_are_dates_and_the_run_says_so(project, files, last):
    write(project, *files)
    assert project.run({}, LATEST).rows()[0][0] == last
    assert "the only pattern that fits" in project.said


@pytest.mark.parametrize(
    "files",
    [
        [["01.05.2024", "02.06.2024"]],
        [["30.05.2024"], ["02.06.2024"]],
        [["30/05/2024"], ["05/30/2024"]],
        [["30/05/2024", "05/30/2024"]],
        [["30.05.2024", "01/02/2024"]],
        [["30.05.2024"], ["2024-06-02"]],
        [["30.05.24", "31.05.24"]],
        [["30.05.2024", "soon"]],
        [["30.05.2024", "31.02.2024"]],
    ],
)
def test_all_others_are_text(project, files):
    write(project, *files)
    assert project.run({}, TYPE).rows() == [["VARCHAR"]]
    assert "date_patterns" not in project.summary()


def test_the_type_follows_the_files(project, tiny_heads):
    doubtful = ["01.02.2024"] * 50
    for files, expected in [
        ([doubtful], "VARCHAR"),
        ([[*doubtful, "13.02.2024"]], "DATE"),
        ([[*doubtful, "13.02.2024"], ["01.03.2024"]], "VARCHAR"),
        ([[*doubtful, "13.02.2024"], ["01.03.2024", "31.03.2024"]], "DATE"),
    ]:
        write(project, *files)
        assert project.run({}, TYPE).rows() == [[expected]]


DAYS = ["02.06.2024", "30.05.2024", "01.06.2024"]


@pytest.mark.parametrize(
    ("dataset", "job", "expected"),
    [
        ({"time": "day"}, {"every": "month"}, [["2024-05", "1"], ["2024-06", "2"]]),
        ({}, {"where": {"day": {"min": "2024-06-01"}}}, [["2"]]),
        ({}, {"where": "day >= '2024-06-02'"}, [["1"]]),
        ({}, {"where": {"day": "30.05.2024"}}, [["1"]]),
        ({}, {"min": ["day"]}, [["3", "2024-05-30"]]),
        ({"types": {"day": "date"}}, {"max": ["day"]}, [["3", "2024-06-02"]]),
        ({"derive": {"m": "month(day)"}}, {"by": ["m"]}, [["5", "1"], ["6", "2"]]),
        ({"where": "day < date '2024-06-02'"}, {"max": ["day"]}, [["2", "2024-06-01"]]),
        ({"derive": {"d": "strptime(day, '%d.%m.%Y')::date"}}, {"min": ["d"]}, [["3", "2024-05-30"]]),
        ({}, {"kind": "rows", "select": ["day"]}, [[day] for day in DAYS]),
        ({}, {"kind": "sql", "query": "select left(day, 2), month(day) from d order by n limit 1"}, [["02", "6"]]),
        ({}, {"kind": "sql", "query": "select day, row_number() over (order by day) from d order by 2 limit 1"}, [["2024-05-30", "1"]]),
    ],
)  # fmt: skip
def test_every_use_reads_them_alike(project, dataset, job, expected):
    write(project, DAYS)
    rows = project.run(dataset, job).rows()
    assert (
        [[row[0][:7], *row[1:]] for row in rows] == expected if "every" in job else rows == expected
    )


@pytest.mark.parametrize("first", [{"kind": "rows"}, {"by": ["day"]}])
def test_a_jobs_table_hands_the_pattern_on(project, first):
    write(project, DAYS)
    later = {"kind": "sql", "query": "select max(day) from first"}
    project.run(jobs={"first": first, "j": later, "k": {"dataset": "first", "max": ["day"]}})
    assert project.rows() == [["2024-06-02"]] and project.rows(job="k") == [["3", "2024-06-02"]]
    assert project.results["first"].table["day"].max() == datetime(2024, 6, 2)


def test_a_diff_compares_them_with_iso_dates(project):
    project.write("old.csv", "id,day\n1,30.05.2024\n2,01.06.2024\n")
    project.write("new.csv", "id,day\n1,2024-05-30\n2,2024-06-02\n")
    datasets = {"old": {"files": "old.csv"}, "new": {"files": "new.csv"}}
    project.run(datasets=datasets, job={"kind": "diff", "old": "old", "new": "new", "key": "id"})
    assert [row[:3] for row in project.rows()] == [["2", "changed", "day"]]


@pytest.mark.parametrize(
    "use", ["month(day)", "date_trunc('month', day)", "strftime(day, '%Y')", "day::date"]
)
@pytest.mark.parametrize(
    ("cell", "cure"),
    [
        ("45442", "date '1899-12-30' + x::integer"),
        ("45442.25", "date '1899-12-30' + x::integer"),
        ("1717070400", "to_timestamp(x)"),
        ("20240530", "strptime(x::varchar, '%Y%m%d')"),
    ],
)
def test_a_number_used_as_a_time_is_told_how_to_become_one(project, use, cell, cure):
    project.write("data/a.csv", f"day,n\n{cell},1\n")
    assert cure in project.fails({}, {"kind": "sql", "query": f"select {use} from d"})
    cured = f"select strftime({cure}, '%Y-%m-%d') from (select day as x from d)"
    assert project.run({}, {"kind": "sql", "query": cured}).rows() == [["2024-05-30"]]


def test_time_is_refused_while_one_file_is_in_doubt(project):
    write(project, DAYS, ["03.06.2024"])
    assert "may have its day or its month first" in project.fails({"time": "day"}, {"every": "day"})


@pytest.mark.parametrize("seed", range(4))
def test_long_sorted_files_give_the_same_whichever_block_tells(project, seed):
    draw = random.Random(seed)
    pattern, start = draw.choice(["%d.%m.%Y", "%m/%d/%Y", "%-d-%-m-%Y"]), date(2024, 3, 1)
    days = [start + timedelta(days=n // 25_000) for n in range(13 * 25_000)]
    days = days[::-1] if seed % 2 else days
    rows = "".join(f"{day:{pattern}},{n:020}\n" for n, day in enumerate(days))
    project.write("data/a.csv", f"day,n\n{rows}")
    jobs = {"j": LATEST, "k": {"every": "day"}, "m": {"where": "month(day) = 3"}}
    project.run({"time": "day", "cache_columns": seed > 1}, jobs=jobs)
    assert project.rows() == [["2024-03-13", "DATE"]]
    assert [row[1] for row in project.rows(job="k")] == ["25000"] * 13
    assert project.rows(job="m") == [["325000"]]
