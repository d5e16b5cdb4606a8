"""A job's table as another job's dataset."""

import pytest

TRAFFIC = {"format": "pagecounts"}


@pytest.fixture
def traffic(project):
    for hour in (1, 2, 23):
        project.write(
            f"data/pagecounts-20240301-{hour:02}0000",
            f"en Obama {hour} 9\nde Obama 1 9\nen Cat 5 9\n",
        )


@pytest.mark.parametrize("through", ["api", pytest.param("snakemake", marks=pytest.mark.workflow)])
def test_a_second_question_starts_from_an_extract(project, traffic, through):
    daily = {"by": ["language"], "every": "day", "timezone": "Asia/Tokyo", "sum": ["hits"]}
    jobs = {
        "extract": {"kind": "rows", "where": {"title": "Obama"}},
        "j": daily | {"dataset": "extract"},
        "direct": daily | {"where": {"title": "Obama"}},
        "total": {"dataset": "j", "sum": ["rows", "hits"]},
        "query": {"kind": "sql", "query": "select time, hits * 2 twice from j"},
        "monthly": {
            "dataset": "query",
            "every": "month",
            "sum": ["twice"],
            "timezone": "Asia/Tokyo",
        },
    }
    project.configure(TRAFFIC, jobs=jobs)
    run = project.run if through == "api" else project.snakemake
    run()
    assert project.text() == project.text(job="direct") and len(project.rows()) == 4
    assert project.text(job="total") == "rows,sum_rows,hits\n4,6,29\n"
    assert project.rows(job="monthly") == [["2024-03-01T00:00:00+09:00", "4", "58"]]
    assert "No file for 20 hours" in str(project.summary()["upstream_warnings"])
    project.write("data/pagecounts-20240301-030000", "en Obama 100 9\n")
    run()
    assert project.rows(job="total") == [["4", "7", "129"]]


def test_an_extract_is_read_as_its_files_were(project):
    project.write("data/a.csv", "day;amount\n03.04.2024;1.234\n04.04.2024;0,5\n")
    dataset = {"decimal": ",", "time": {"column": "day", "format": "%d.%m.%Y"}}
    monthly = {"every": "month", "sum": ["amount"]}
    jobs = {"all": {"kind": "rows"}, "some": {"kind": "rows", "select": ["time", "amount"]}}
    project.run(
        dataset, jobs=jobs | {"j": monthly | {"dataset": "all"}, "k": monthly | {"dataset": "some"}}
    )
    assert project.rows() == project.rows(job="k") == [["2024-04-01T00:00:00+00:00", "2", "1234.5"]]


def test_an_empty_extract_gives_an_empty_table(project):
    project.write("data/a.csv", "k,v\na,1\n")
    jobs = {"none": {"kind": "rows", "where": {"k": "b"}}, "j": {"dataset": "none", "by": ["v"]}}
    assert project.run({}, jobs=jobs).text() == "v,rows\n"


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"every": "hour"}, "counts by day, which does not fit"),
        ({"every": "month"}, "counts by day in Asia/Tokyo"),
        ({"dataset": "j"}, "in a cycle: j -> j"),
    ],
)
def test_buckets_are_never_cut(project, traffic, job, message):
    jobs = {"daily": {"every": "day", "timezone": "Asia/Tokyo"}, "j": {"dataset": "daily", **job}}
    assert message in project.fails(TRAFFIC, jobs=jobs)


def test_sql_reads_the_lines_of_a_map_reduce_job(project):
    project.write("data/a", b"b\t2\na\t1\tx\nbare\n\xff\t3\n")
    jobs = {
        "lines": {"kind": "mapreduce", "map": "cat", "partitions": 3},
        "j": {"kind": "sql", "query": "select key, value from lines order by key"},
    }
    project.run({"format": "lines"}, jobs=jobs)
    assert project.rows() == [["\\xff", "3"], ["a", "1\tx"], ["b", "2"], ["bare", ""]]
