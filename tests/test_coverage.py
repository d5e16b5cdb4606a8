import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tallyflow.outputs.plots.series import read_drawing

PAGECOUNTS = {"format": "pagecounts"}
START = datetime(2012, 10, 29, tzinfo=UTC)
HOURLY = {"every": "hour", "sum": ["hits"]}


def write_hours(project, hours):
    for hour in hours:
        end = START + timedelta(hours=hour + 1)
        project.write(f"data/pagecounts-{end:%Y%m%d-%H}0000", "en A 2 9\n")


def drawn(project, name):
    job, table = project.config().jobs[name], project.result("table.parquet", name)
    drawing = read_drawing(job, job.drawn(), table, project.summary(name)["coverage"])
    ((places, values),) = drawing.lines.values()
    hollow = [n for n, at in enumerate(places) if at in drawing.partly_covered]
    return [None if math.isnan(value) else value for value in values], hollow


def sql(query):
    return {"kind": "sql", "query": query, "plot": True}


def test_a_gap_reaches_every_query_downstream(project):
    write_hours(project, [0, 1, 4])
    jobs = {
        "j": HOURLY,
        "half": sql("select time, hits / 2 as half from j"),
        "both": sql("select time, half + hits as both_ from half join j using (time)"),
    }
    project.run(PAGECOUNTS, jobs=jobs)
    assert drawn(project, "half") == ([1, 1, None, None, 1], [])
    assert drawn(project, "both") == ([3, 3, None, None, 3], [])
    assert "No input for 2 hours (grey)." in project.text("plot.svg", "both")
    page = (project.path / "results/report.html").read_text()
    assert page.count("From j: No file for 2 hours") == 2 and "badge good" not in page


def test_a_gap_passes_through_a_map_command(project):
    write_hours(project, [0, 2])
    jobs = {
        "m": {"kind": "mapreduce", "map": "cat", "reduce": "cat"},
        "j": {"dataset": "m", "plot": {}},
    }
    project.run(PAGECOUNTS, jobs=jobs)
    assert "No file for 1 hour" in project.summary()["upstream_warnings"]["m"][0]
    assert "No input for 1 hour." in project.text("plot.svg")


def test_a_gap_between_wikistats_files_is_listed(project):
    for hour in (10, 12):
        project.write(f"data/part-{hour}", f"20081104 {hour}0000 en A 1 9\n")
    project.run({"format": "wikistats"}, HOURLY)
    assert project.summary()["hours"]["missing"] == ["2008-11-04T11:00:00+00:00"]


def test_a_day_with_some_hours_is_marked_also_where_a_query_makes_the_days(project):
    write_hours(project, [*range(4, 28), 80])
    zone = {"timezone": "America/New_York"}
    jobs = {
        "j": HOURLY | zone,
        "days": HOURLY | zone | {"every": "day", "plot": {}},
        "dates": sql("select time::date as day, sum(hits) as hits from j group by 1"),
        "stamps": sql("select date_trunc('day', time) as day, sum(hits) as hits from j group by 1"),
    }
    project.run(PAGECOUNTS, jobs=jobs)
    for name in ("days", "dates", "stamps"):
        assert drawn(project, name) == ([48, None, None, 2], [3])
        assert project.summary(name)["coverage"]["partly_covered"] == [
            {"bucket": "2012-11-01T00:00:00-04:00", "hours": 1, "of": 24}
        ]
        assert 'id="partly-covered"' in project.text("plot.svg", name)
    assert "2012-11-01 (1 of 24 hours)" in (project.path / "results/report.html").read_text()


def test_hours_that_where_leaves_out_are_not_drawn_as_zero(project):
    write_hours(project, range(6))
    job = HOURLY | {"where": {"time": {"min": "2012-10-29 02:00", "max": "2012-10-29 03:30"}}}
    project.run(PAGECOUNTS, job | {"plot": {}})
    assert drawn(project, "j") == ([2, 2], [])


def test_an_hour_of_day_with_fewer_days_is_marked(project):
    write_hours(project, [hour for hour in range(48) if hour != 5])
    project.run(PAGECOUNTS, {"every": "hour_of_day", "plot": {}})
    assert drawn(project, "j") == ([2] * 5 + [1] + [2] * 18, [5])


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata"])
def test_partly_covered_buckets_match_a_count_of_their_hours(project, zone):
    rng = random.Random(zone)
    hours = set(range(100, 190)) - set(rng.sample(range(100, 140), 3))
    write_hours(project, hours)
    starts = {
        "day": lambda day: day,
        "week": lambda day: day - timedelta(days=day.weekday()),
        "month": lambda day: day.replace(day=1),
    }
    project.run(PAGECOUNTS, jobs={each: {"every": each, "timezone": zone} for each in starts})
    for period, start in starts.items():
        had, whole = (
            Counter(
                str(start((START + timedelta(hours=n)).astimezone(ZoneInfo(zone)).date()))
                for n in each
            )
            for each in (hours, range(-1000, 1000))
        )
        listed = project.summary(period)["coverage"]["partly_covered"]
        assert {each["bucket"][:10]: (each["hours"], each["of"]) for each in listed} == {
            day: (n, whole[day]) for day, n in had.items() if n < whole[day]
        }
