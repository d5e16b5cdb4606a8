import os
import random
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest

from tallyflow.config.moments import zone_rules

NEW_YORK = "America/New_York"


def timed(project, values, pattern=None):
    project.write("data/a.csv", "t\n" + "".join(f"{value}\n" for value in values))
    return {"time": {"column": "t", "format": pattern} if pattern else "t"}


@pytest.mark.parametrize(
    ("value", "pattern", "zone", "day"),
    [
        ("2016-12-31T23:59:60Z", None, "UTC", "2016-12-31"),
        ("2016-12-31 23:59:60.60", None, "UTC", "2016-12-31"),
        ("20161231235960", "%Y%m%d%H%M%S", "UTC", "2016-12-31"),
        ("1960-01-01 00:00:00.60", None, "UTC", "1960-01-01"),
        ("2024-02-29T24:00:00", None, "UTC", "2024-03-01"),
        ("29/02/2024 24:00", "%d/%m/%Y %H:%M", "UTC", "2024-03-01"),
        ("9999-12-31", None, NEW_YORK, "9999-12-31"),
        ("9999-12-31 23:59:59", None, "Asia/Tokyo", "9999-12-31"),
        ("2024-03-02 01:30 GMT", "%Y-%m-%d %H:%M %Z", NEW_YORK, "2024-03-01"),
        ("2024-03-01 23:30 -0800 PST", "%Y-%m-%d %H:%M %z %Z", "UTC", "2024-03-02"),
        ("2024-03-02T01:30:00Z", "%Y-%m-%dT%H:%M:%SZ", NEW_YORK, "2024-03-01"),
        ("1709343000.5", "%s%.f", NEW_YORK, "2024-03-01"),
        ('"2024-03-01 23:59:59,999"', None, "UTC", "2024-03-01"),
        ('"2024-03-02T00:30:00,5+01:00"', None, "UTC", "2024-03-01"),
        ("20240302T013000Z", None, NEW_YORK, "2024-03-01"),
        ("2024-03-01T23", None, "UTC", "2024-03-01"),
        ("2026-12-15T07:30Z", None, "America/Vancouver", "2026-12-15"),
    ],
)
def test_the_day_of_a_time(project, value, pattern, zone, day):
    job = {"every": "day", "timezone": zone, "where": {"time": {"min": day, "max": day}}}
    project.run(timed(project, [value], pattern), job | {"expect": {day: "1"}})
    midnight = datetime.fromisoformat(day).replace(tzinfo=zone_rules(zone))
    assert project.rows() == [[midnight.isoformat(), "1"]]


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("2024-03-01 10:00:00.25", "%Y-%m-%d %H:%M:%S.%f"),
        ('"2024-03-01 10:00:00,25"', "%Y-%m-%d %H:%M:%S,%f"),
        ("2024-03-01 10:00:00:250", "%Y-%m-%d %H:%M:%S:%f"),
        ("20240301100000250000", "%Y%m%d%H%M%S%f"),
        ("2024-03-01 11:00:00.250 +0100", "%Y-%m-%d %H:%M:%S.%f %z"),
        ("1709287200.25", "%s.%f"),
    ],
)
def test_percent_f_is_a_fraction_of_a_second(project, value, pattern):
    moment = "2024-03-01 10:00:00.25"
    job = {"where": {"time": {"min": moment, "max": moment}}}
    assert project.run(timed(project, [value], pattern), job).rows() == [["1"]]


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("2024-03-01 18", "%Y-%m-%d %H"),
        ("2024030118", "%Y%m%d%H"),
        ("3/1/2024 6 PM", "%m/%d/%Y %I %p"),
        ("2024-03-01 19 +0100", "%F %H %z"),
    ],
)
def test_an_hour_needs_no_minute(project, value, pattern):
    project.run(timed(project, [value], pattern), {"every": "hour"})
    assert project.rows() == [["2024-03-01T18:00:00+00:00", "1"]]


@pytest.mark.parametrize(
    ("value", "pattern"), [("Feb 11 20:44:26", "%b %d %H:%M:%S"), ("0211", "%m%d")]
)
def test_a_missing_year_is_named_with_its_cure(project, value, pattern):
    assert "has no year" in project.fails(timed(project, [value], pattern), {"every": "day"})
    cured = {"derive": {"at": "'2024 ' || t"}, "time": {"column": "at", "format": f"%Y {pattern}"}}
    assert project.run(cured, {"every": "day"}).rows() == [["2024-02-11T00:00:00+00:00", "1"]]


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("1709294400", "unix_ms"),
        ("1709294400.5", "unix_ms"),
        ("1709294400", "unix_us"),
        ("1709294400000", "unix_us"),
        ("1709294400000", "unix"),
    ],
)
def test_a_count_in_another_unit_is_a_reject(project, value, pattern):
    said = project.fails(timed(project, [0, value], pattern), {"every": "day"})
    assert f"line 3: t '{value}' does not fit {pattern}" in said and "another unit" in said


def test_milliseconds_around_1970_are_read(project):
    dataset = timed(project, [-86_400_000, 0, 86_400_000 * 100], "unix_ms")
    days = [day[:10] for day, _ in project.run(dataset, {"every": "day"}).rows()]
    assert days == ["1969-12-31", "1970-01-01", "1970-04-11"]


@pytest.mark.parametrize("every", ["hour", "day", "week", "month"])
@pytest.mark.parametrize("far", ["9999-12-31", "1000-01-01"])
def test_a_far_date_is_counted_and_drawn(project, every, far):
    project.run(timed(project, ["2024-03-01", far]), {"every": every, "plot": {}})
    assert [rows for _, rows in project.rows()] == ["1", "1"]
    assert ("Not drawn: 1 point" in project.text("plot.svg")) == (far == "9999-12-31")


def test_a_zone_name_is_not_guessed(project):
    dataset = timed(project, ["2024-03-01 23:30 CST"], "%Y-%m-%d %H:%M %Z")
    assert "%Z cannot place '2024-03-01 23:30 CST'" in project.fails(dataset, {"every": "day"})


@pytest.mark.parametrize(
    ("bound", "count"),
    [
        ({"min": "2024-03-10 03:00"}, 3),
        ({"min": "2024-03-10T07:00Z"}, 3),
        ({"min": "2024-03-10 02:45"}, 3),
        ({"max": "2024-03-10 02:59"}, 1),
        ({"max": "2024-03-10 03:00"}, 3),
    ],
)
def test_bounds_move_a_skipped_time_as_buckets_do(project, bound, count):
    values = ["2024-03-10 01:59", "2024-03-10 02:30", "2024-03-10 03:00", "2024-03-10T07:10Z"]
    job = {"timezone": NEW_YORK, "where": {"time": bound}}
    assert project.run(timed(project, values), job).rows() == [[str(count)]]


def test_a_date_includes_its_repeated_last_hour(project):
    job = {"timezone": "America/Sao_Paulo", "where": {"time": {"max": "2018-02-17"}}}
    values = ["2018-02-17T23:30-02:00", "2018-02-17T23:30-03:00", "2018-02-18T00:00-03:00"]
    assert project.run(timed(project, values), job).rows() == [["2"]]


@pytest.mark.parametrize("zone", ["America/Vancouver", "Africa/Casablanca", "Asia/Kathmandu"])
def test_hours_match_the_tzdata_package(project, zone):
    draw, start = random.Random(7), datetime(2025, 1, 1, tzinfo=UTC)
    instants = [start + timedelta(minutes=draw.randrange(1_600_000)) for _ in range(20_000)]
    hours = Counter(t.astimezone(zone_rules(zone)).replace(minute=0).isoformat() for t in instants)
    project.run(
        timed(project, map(datetime.isoformat, instants)), {"every": "hour", "timezone": zone}
    )
    assert {hour: int(count) for hour, count in project.rows()} == hours


def local_hour_jobs(source):
    query = {
        "hours": "select hour(time) from hours",
        "texts": f"select hour(t::timestamptz at time zone '{NEW_YORK}') from texts",
    }[source]
    table = {"hours": {"every": "hour", "timezone": NEW_YORK}, "texts": {"kind": "rows"}}[source]
    return {source: table, "j": {"kind": "sql", "query": query}}


@pytest.mark.parametrize("source", ["hours", "texts"])
def test_a_query_knows_the_local_hour(project, source):
    dataset = timed(project, ["2024-03-10T07:30:00Z"])
    assert project.run(dataset, jobs=local_hour_jobs(source)).rows() == [["3"]]


@pytest.mark.parametrize("source", ["hours", "texts"])
def test_a_query_is_refused_where_duckdb_has_other_rules(project, tmp_path, source):
    package = shutil.copytree(files("tzdata"), tmp_path / "newer/tzdata")
    shutil.copy(package / "zoneinfo/Asia/Tokyo", package / "zoneinfo" / NEW_YORK)
    path = os.pathsep.join(filter(None, [str(package.parent), os.environ.get("PYTHONPATH")]))
    project.configure(timed(project, ["2024-03-10T07:30:00Z"]), jobs=local_hour_jobs(source))
    said = project.snakemake(status=1, env=os.environ | {"PYTHONPATH": path})
    assert f"disagree about the clocks of {NEW_YORK}" in said
    if source == "hours":
        assert project.rows(job="hours") == [["2024-03-10T16:00:00+09:00", "1"]]


@pytest.mark.parametrize("last", ["NA", "03.02.2024"])
def test_jobs_that_share_a_reading_of_the_times_count_their_own_rows(project, last):
    project.write("data/a.csv", f"k,day\na,01.02.2024\nb,02.02.2024\nb,never\nb,{last}\n")
    dataset = {"time": {"column": "day", "format": "%d.%m.%Y"}, "max_rejects": 1}
    jobs = {name: {"max": "time", "where": {"k": list(name)}} for name in ("ab", "a", "b")}
    project.run(dataset, jobs=jobs)
    latest = "2024-02-02" if last == "NA" else "2024-02-03"
    assert [project.rows(job=name) for name in jobs] == [[["3", latest]], [["1", "2024-02-01"]], [["2", latest]]]  # fmt: skip
    assert [project.summary(name)["rows"]["rejected"] for name in jobs] == [1, 0, 1]
    missing = [project.summary(name)["missing_values"].get("day", 0) for name in jobs]
    assert missing == [last == "NA", 0, last == "NA"]
