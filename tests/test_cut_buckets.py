"""A job that reads another's table gives what it would give on the rows, or is refused."""

import pytest

TIMES = [f"2024-03-{day:02}T{hour:02}:45Z" for day in (1, 3, 4, 20, 31) for hour in (0, 18, 23)]
KOLKATA = {"timezone": "Asia/Kolkata"}


def within(**bounds):
    return {"where": {"time": bounds}}


@pytest.fixture(autouse=True)
def times(project):
    project.write("data/a.csv", "t\n" + "\n".join(TIMES))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"every": "hour"}, {"every": "day", **KOLKATA}, "timezone: Asia/Kolkata"),
        ({"every": "hour", **KOLKATA}, {"every": "hour_of_day"}, "timezone: UTC"),
        ({"every": "hour"}, {"every": "hour", "timezone": "Australia/Lord_Howe"}, "Lord_Howe"),
        ({"every": "month"}, within(min="2024-03-15"), "2024-03-15 falls inside"),
        ({"every": "month"}, within(max="2024-03-01"), "counts by month"),
        ({"every": "week"}, within(min="2024-03-03"), "counts by week"),
        ({"every": "day"}, within(**{"not": {"max": "2024-03-03 12:00"}}), "counts by day"),
        ({"every": "day"}, within(min="2024-03-03") | KOLKATA, "counts by day in UTC"),
        ({"every": "hour"}, within(min="2024-03-03 18:30"), "counts by hour"),
    ],
)
@pytest.mark.parametrize("source", ["first", "copy"])
def test_a_cut_is_refused(project, first, second, message, source):
    copy = {"kind": "rows", "dataset": "first"}
    jobs = {"first": first, "copy": copy, "j": {"dataset": source, **second}}
    assert message in project.fails({"time": "t"}, jobs=jobs)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"every": "hour"}, {"every": "day", "timezone": "America/New_York"}),
        ({"every": "hour", "timezone": "Asia/Colombo"}, {"every": "day", "timezone": "Asia/Colombo"}),
        ({"every": "month"}, within(min="2024-03-01", max="2024-03-31")),
        ({"every": "month"}, within(min="2024-03-01", max="9999-12-31")),
        ({"every": "week"}, within(min="2024-03-04", max="2024-03-24")),
        ({"every": "day", **KOLKATA}, within(min="2024-03-03T18:30Z")),
        ({"every": "hour"}, within(min="2024-03-03 18:00", max="2024-03-04 18:59")),
    ],
)  # fmt: skip
def test_whole_buckets_give_what_the_rows_give(project, first, second):
    jobs = {"first": first, "direct": second, "j": {"dataset": "first", "sum": ["rows"], **second}}
    project.run({"time": "t"}, jobs=jobs)
    assert [[*row[:-2], row[-1]] for row in project.rows()] == project.rows(job="direct")
