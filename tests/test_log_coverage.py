"""A log starts and ends inside a time bucket, and the result says so."""

from datetime import UTC, datetime, timedelta

import pytest

from tallyflow.outputs.plots.series import read_drawing
from tallyflow.outputs.warnings import warnings

WEB, DAILY, HOURLY = {"format": "access_log"}, {"every": "day"}, {"every": "hour"}
START, END = datetime(2024, 3, 1, 10, 20, tzinfo=UTC), datetime(2024, 3, 3, 5, 44, 30, tzinfo=UTC)
DAYS = [("2024-03-01T00:00", 14, 24), ("2024-03-03T00:00", 6, 24)]


def times(start=START, end=END, count=500):
    return [start + (end - start) * n / (count - 1) for n in range(count)]


def visits(moments, status=200):
    return "".join(f'::1 - - [{at:%d/%b/%Y:%T %z}] "GET / HTTP/1.1" {status} 1\n' for at in moments)


def partly(project, unit="hours", job="j"):
    buckets = project.summary(job)["coverage"]["partly_covered"]
    return [(bucket["bucket"][:16], bucket[unit], bucket["of"]) for bucket in buckets]


@pytest.fixture
def rotated(project):
    project.write("data/access.log.1.gz", visits(times()[:200]))
    project.write("data/access.log", visits(times()[200:]))
    return project


@pytest.mark.parametrize(
    ("job", "unit", "wanted"),
    [
        (DAILY, "hours", DAYS),
        (DAILY | {"where": {"time": {"min": "2024-03-02"}}}, "hours", DAYS[1:]),
        (DAILY | {"timezone": "Asia/Kolkata"}, "hours", [("2024-03-01T00:00", 9, 24), ("2024-03-03T00:00", 12, 24)]),
        ({"every": "month"}, "hours", [("2024-03-01T00:00", 44, 744)]),
        (HOURLY, "minutes", [("2024-03-01T10:00", 40, 60), ("2024-03-03T05:00", 45, 60)]),
        (HOURLY | {"where": {"time": {"max": "2024-03-02"}}}, "minutes", [("2024-03-01T10:00", 40, 60)]),
        (HOURLY | {"timezone": "Asia/Kolkata"}, "minutes", [("2024-03-01T15:00", 10, 60), ("2024-03-03T11:00", 15, 60)]),
        ({"every": "minute"}, "seconds", [("2024-03-03T05:44", 31, 60)]),
        ({"kind": "sql", "query": "select time::date, count(*) from d group by 1"}, "hours", DAYS),
        ({"kind": "sql", "query": "select time::date from d where day(time) = 2"}, "hours", []),
        ({"kind": "sql", "query": "select date_trunc('hour', time) from d where day(time) = 1"}, "minutes", [("2024-03-01T10:00", 40, 60)]),
        ({"kind": "sql", "query": "select time, path from d"}, "minutes", []),
    ],
)  # fmt: skip
def test_the_first_and_last_bucket_are_marked(rotated, job, unit, wanted):
    rotated.run(WEB, job)
    assert partly(rotated, unit) == wanted
    said = " ".join(warnings(rotated.summary()))
    assert all(f"({count} of {whole} {unit})" in said for _, count, whole in wanted)


def test_rows_that_a_job_leaves_out_cover_their_time(project):
    project.write("data/a.log", visits(times()[:99]) + visits(times()[99:101], 404) + visits([END]))
    project.run(WEB, DAILY | {"where": {"status": 404}})
    assert partly(project) == DAYS


def test_lines_may_be_out_of_order_or_unreadable(project):
    unreadable = visits([START]).replace("Mar", "Foo")
    project.write("data/a.log", unreadable + visits(times()[333:] + times()[:333]))
    assert partly(project.run(WEB, DAILY)) == DAYS


def test_whole_days_are_not_marked(project):
    project.write("data/a.log", visits(times(START.replace(hour=0), END.replace(hour=23))))
    assert not warnings(project.run(WEB, DAILY).summary())


def test_a_grown_log_keeps_its_start(project):
    moments = times(count=6000)
    project.write("data/a.log", visits(moments[:4000]))
    project.run(WEB, DAILY)
    with (project.path / "data/a.log").open("a") as log:
        log.write(visits(moments[4000:]))
    assert partly(project.run()) == DAYS and project.summary()["files"]["grown"] == 1


def test_a_job_on_a_table_inherits_the_span(rotated):
    rotated.run(WEB, jobs={"hours": HOURLY, "j": DAILY | {"dataset": "hours"}})
    assert partly(rotated) == DAYS


@pytest.mark.parametrize(
    ("dataset", "line"),
    [
        (WEB | {"log_format": "$msec $status"}, lambda at: f"{at.timestamp():.3f} 200"),
        ({"format": "lines", "pattern": r"^(?P<at>\S+) ", "time": "at"}, "{:%FT%T} up".format),
    ],
)
def test_other_logs(project, dataset, line):
    project.write("data/a.log", "".join(f"{line(at)}\n" for at in times()))
    assert partly(project.run(dataset, DAILY)) == DAYS


def test_a_log_of_bare_dates_is_not_marked(project):
    project.write("data/a.log", "2024-03-01 up\n2024-03-02 down\n")
    dataset = {"format": "lines", "pattern": r"^(?P<at>\S+) ", "time": "at"}
    assert not warnings(project.run(dataset, DAILY).summary())


@pytest.mark.parametrize(
    ("job", "step"),
    [(HOURLY | {"timezone": "Asia/Kolkata"}, timedelta(hours=1)), ({"every": "minute"}, timedelta(minutes=1))],
)  # fmt: skip
def test_the_plot_has_hollow_ends_and_no_zeros_beyond_them(project, job, step):
    project.write("data/a.log", visits(times(START + timedelta(seconds=9), END, 50)))
    settings = project.run(WEB, job | {"plot": {}}).config().jobs["j"]
    table, covered = project.result("table.parquet"), project.summary()["coverage"]
    drawing = read_drawing(settings, settings.plot, table, covered)
    ((xs, ys),) = drawing.lines.values()
    assert ys[0] and ys[-1]
    assert xs == [xs[0] + n * step for n in range(len(xs))] and sum(ys) == 50
    assert drawing.partly_covered == {xs[0], xs[-1]}
