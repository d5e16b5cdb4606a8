"""`every: minute`, `year` and `weekday`, and `min` and `max` of times, against Python's datetime."""

import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_coverage import PAGECOUNTS, drawn, write_hours

TIMED = {"time": "t"}
BERLIN = {"timezone": "Europe/Berlin"}


def moments(count, seed=0):
    rng = random.Random(seed)
    starts = [
        datetime(*day, tzinfo=UTC) for day in ((2023, 12, 31), (2024, 10, 27), (1969, 12, 31))
    ]
    offsets = [timezone(timedelta(minutes=each)) for each in (0, -480, 345)]
    found = (rng.choice(starts) + timedelta(seconds=rng.randrange(86400)) for _ in range(count))
    return [each.astimezone(rng.choice(offsets)) for each in found]


BUCKETS = {
    "minute": lambda at: at.replace(second=0).isoformat(),
    "year": lambda at: datetime(at.year, 1, 1, tzinfo=at.tzinfo).isoformat(),
    "weekday": lambda at: str(at.isoweekday()),
}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu"])
def test_periods(project, zone):
    times = moments(2000)
    project.write("data/a.csv", "t\n" + "".join(f"{each.isoformat()}\n" for each in times))
    jobs = {each: {"every": each, "timezone": zone, "distinct": ["t"]} for each in BUCKETS}
    project.run(TIMED, jobs=jobs)
    for period, bucket in BUCKETS.items():
        wanted = Counter(bucket(each.astimezone(ZoneInfo(zone))) for each in times)
        assert {key: int(rows) for key, rows, _ in project.rows(job=period)} == wanted
    assert project.text(job="weekday").startswith("weekday,rows")


def test_a_minute_in_the_repeated_hour_must_be_placed(project):
    project.write("data/a.csv", "t\n2024-10-27 02:30:10\n")
    job = {"every": "minute", **BERLIN}
    assert "repeated_hour" in project.fails(TIMED, job)
    project.run({"time": {"column": "t", "repeated_hour": "second"}}, job)
    assert project.rows() == [["2024-10-27T02:30:00+01:00", "1"]]


def within(**bounds):
    return {"where": {"time": bounds}}


@pytest.mark.parametrize(
    ("first", "second", "refusal"),
    [
        ("minute", {"every": "hour", "timezone": "Asia/Kathmandu"}, None),
        ("minute", within(min="2024-10-27 10:07", max="2024-10-27 15:08:59"), None),
        ("day", {"every": "weekday"}, None),
        ("month", {"every": "year"}, None),
        ("year", within(min="2023-01-01", max="2023-12-31"), None),
        ("minute", within(min="2024-10-27 10:07:30"), "inside one minute"),
        ("minute", within(max="2024-10-27 10:07"), "inside one minute"),
        ("hour", {"every": "minute"}, "does not fit"),
        ("week", {"every": "year"}, "does not fit"),
        ("month", {"every": "weekday"}, "does not fit"),
        ("year", within(min="2024-03-01"), "inside one year"),
        ("weekday", {"every": "day"}, "has no time"),
    ],
)
def test_a_table_as_a_dataset(project, first, second, refusal):
    project.write("data/a.csv", "t\n" + "".join(f"{each.isoformat()}\n" for each in moments(200)))
    again = {"dataset": "first", "sum": ["rows"], **second}
    jobs = {"first": {"every": first}, "direct": second, "j": again}
    if refusal:
        assert refusal in project.fails(TIMED, jobs=jobs)
    else:
        project.run(TIMED, jobs=jobs)
        assert [[*row[:-2], row[-1]] for row in project.rows()] == project.rows(job="direct")


def test_coverage_and_plots_of_wikipedia(project):
    write_hours(project, range(30))  # all of a Monday, and six hours of the Tuesday
    jobs = {each: {"every": each, "sum": ["hits"], "plot": True} for each in ("weekday", "year")}
    project.run(PAGECOUNTS, jobs=jobs)
    assert drawn(project, "weekday") == ([48, 12, *[None] * 5], [1])
    assert drawn(project, "year") == ([60], [0])
    partly = [project.summary(each)["coverage"]["partly_covered"] for each in jobs]
    assert [(each["hours"], each["of"]) for (each,) in partly] == [(6, 24), (30, 366 * 24)]
    assert "counts by the hour" in project.fails(PAGECOUNTS, {"every": "minute"})


def test_a_monthly_file_counts_by_utc_weekday(project):
    project.write("data/pageviews-202401-user", "en.wikipedia A 1 desktop 7 A1B2H4\n")
    dataset, job = {"format": "pageview_complete"}, {"every": "weekday", "sum": ["hits"]}
    assert project.run(dataset, job).rows() == [["1", "2", "5"], ["2", "1", "2"]]
    assert "Set `timezone: UTC`" in project.fails(dataset, job | BERLIN)


def test_a_long_sunday_leaves_no_weekday_partly_covered(project):
    write_hours(project, range(-170, -1))  # a week in Berlin, whose clocks went back on its Sunday
    project.run(PAGECOUNTS, {"every": "weekday", **BERLIN})
    assert [rows for _, rows in project.rows()] == [*["24"] * 6, "25"]
    assert project.summary()["coverage"]["partly_covered"] == []


def test_years_are_checked_and_times_are_not_drawn(project):
    project.write("data/a.csv", "t\n2023-03-01 10:00\n2024-03-01 10:00\n2024-03-01 10:05\n")
    job = {"every": "year", "max": ["time"]}
    project.write("control.csv", "time,rows\n2023,1\n2024,2\n")
    project.run(TIMED, job | {"expect": "control.csv", "plot": True})
    assert "rows per year" in project.text("plot.svg")
    project.write("control.csv", "time,max_time\n2023,1\n")
    assert "only numbers are checked" in project.fails(TIMED, job | {"expect": "control.csv"})
    assert "holds times" in project.fails(TIMED, {"max": ["time"], "plot": {"y": "max_time"}})


def test_extremes_across_offsets_as_a_file_grows(project):
    lines, seen = ["k,t,v\n"], defaultdict(list)
    job = {"by": ["k"], "min": ["time", "v"], "max": ["t"], **BERLIN}
    for step in range(3):
        for number, at in enumerate(moments(6000, step)):
            key = str(number % (500 + 100 * step))
            lines.append(f"{key},{at.isoformat()},{-step}\n")
            seen[key].append((at, -step))
        project.write("data/a.csv", "".join(lines))
        project.run(TIMED, job)
        wanted = {
            key: [
                str(len(rows)),
                min(rows)[0].astimezone(ZoneInfo("Europe/Berlin")).isoformat(),
                str(min(value for _, value in rows)),
                max(rows)[0].astimezone(ZoneInfo("Europe/Berlin")).isoformat(),
            ]
            for key, rows in seen.items()
        }
        assert {key: rest for key, *rest in project.rows()} == wanted


@pytest.mark.parametrize(
    ("dataset", "cells", "wanted", "kind"),
    [
        ({}, ["2024-03-02", "NA", "1960-01-31"], "1960-01-31|2024-03-02", pa.date32()),
        ({}, ["2024-03-02", "2024-03-01 10:00"], "2024-03-01T10:00:00|2024-03-02T00:00:00", pa.timestamp("us")),
        ({}, ["2024-03-01 10:30", "2024-03-01T10:00Z"], "2024-03-01T10:30:00+01:00|2024-03-01T11:00:00+01:00", pa.timestamp("us", "Europe/Berlin")),
        ({"types": {"x": {"date": "%d/%m/%Y"}}}, ["02/01/2024", "01/02/2024"], "2024-01-02|2024-02-01", pa.date32()),
        ({"derive": {"x": "x + 1"}}, ["2024-02-28", "2024-12-31"], "2024-02-29|2025-01-01", pa.date32()),
        ({}, ["20240301", "7"], "7|20240301", pa.int64()),
    ],
)  # fmt: skip
def test_extremes_have_their_columns_type(project, dataset, cells, wanted, kind):
    for number, cell in enumerate(cells):
        project.write(f"data/{number}.csv", f"k,x\na,{cell}\nb,\n")
    project.run(dataset, {"by": ["k"], "min": ["x"], "max": ["x"], "distinct": ["k"], **BERLIN})
    assert [row[2:4] for row in project.rows()] == [wanted.split("|"), ["", ""]]
    assert pq.read_schema(project.result("table.parquet")).field("max_x").type == kind


def test_extremes_of_parquet_dates(project):
    (project.path / "data").mkdir()
    pq.write_table(pa.table({"x": [date(2024, 3, 1), None]}), project.path / "data/a.parquet")
    assert project.run({"format": "parquet"}, {"max": ["x"]}).rows() == [["2", "2024-03-01"]]


def test_a_stray_value_in_a_later_file_is_never_passed_over(project):
    project.write("data/a.csv", "k,x\na,2024-03-01\n")
    assert project.run({}, {"max": ["x"]}).rows() == [["1", "2024-03-01"]]
    project.write("data/b.csv", "k,x\na,5\n")
    assert "not all of its column reads as dates" in project.fails({}, {"max": ["x"]})
    project.run({"types": {"x": "date"}, "max_rejects": 1}, {"max": ["x"]})
    assert project.rows() == [["1", "2024-03-01"]]


def test_count_takes_lists_and_measures(project):
    rows = "x,p,1,2024-03-01,u\nx,p,2,2024-03-05,u\n"
    project.write("a.csv", f'a,b,v,day,"City, State"\n{rows}')
    options = "--by", "a,b", "--by", "City, State", "--mean", "v", "--distinct", "v"
    assert project.cli("count", "a.csv", *options, "--min", "v,day", "--max", "day").stdout == (
        'a,b,"City, State",rows,min_v,min_day,max_day,mean_v,distinct_v\n'
        "x,p,u,2,1,2024-03-01,2024-03-05,1.5,2\n"
    )
