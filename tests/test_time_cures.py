"""A suggested time pattern works when it is pasted, and a list of patterns reads a value in one way."""

import re
import shlex

import pytest
import yaml

LATEST = {"kind": "sql", "query": 'select arg_max(n, "sold, on") as n from d'}
IN_1999 = {"kind": "sql", "query": 'select n from d where year("sold, on") = 1999'}
DATES = [
    ["10/13/98", "9/2/99"],
    ["13.10.98 14:05", "02.09.99 09:00"],
    ["10/13/98 2:05:09 PM", "9/2/99 11:00:00 AM"],
    ["13-10-98 14:05:09.25", "02-09-99 09:00:00"],
    ["10/13/1998 14:05:09 +0200", "09/02/1999 09:00:00 -0500"],
    ["10/13/98", "9/2/1999 10:00"],
    ["1998-10-14", "13/10/98", "02/09/99"],
]
NAMED_MONTHS = [["13-Oct-98", "2-Sep-99"], ["13/Oct/1998:14:05:09 +0000", "02/Sep/1999:09:00:00 +0000"]]  # fmt: skip


def write(project, dates):
    lines = (f"{date},{number}\n" for number, date in enumerate(dates, 1))
    project.write("data/a.csv", '"sold, on",n\n' + "".join(lines))


def suggested_types(message):
    return [yaml.safe_load(cure) for cure in re.findall(r"types: \{[^{}]*\{[^{}]*\}\}", message)]


@pytest.mark.parametrize(
    ("dates", "job"),
    [(dates, job) for dates in DATES for job in (LATEST, IN_1999)]
    + [(dates, LATEST) for dates in [*NAMED_MONTHS, ["98/10/13", "99/09/02"]]],
)
def test_the_suggested_type_reads_the_dates(project, dates, job):
    write(project, dates)
    (cure,) = suggested_types(project.fails({}, job))
    assert project.run(cure, job).rows() == [[str(len(dates))]]


@pytest.mark.parametrize("dates", DATES)
def test_the_suggested_type_reads_the_time_column(project, dates):
    write(project, dates)
    message = project.fails({"time": "sold, on"}, {"every": "month"})
    project.run({"time": "sold, on"} | suggested_types(message)[0], {"every": "month"})
    assert [row[0][:7] for row in project.rows()] == ["1998-10", "1999-09"]


@pytest.mark.workflow
def test_the_suggested_options_read_the_dates(project):
    write(project, DATES[5])
    command = "sql", LATEST["query"].replace("from d", "from 'data/a.csv'")
    options = re.search(r"`(--types .*?)`", project.cli(*command, status=1).stderr)[1]
    assert project.cli(*command, *shlex.split(options)).stdout == "n\n2\n"


def test_both_orders_are_offered_where_both_fit(project):
    write(project, ["01/02/99", "02/01/99"])
    cures = suggested_types(project.fails({}, LATEST))
    assert [project.run(cure, LATEST).rows() for cure in cures] == [[["1"]], [["2"]]]


def test_no_pattern_is_offered_where_none_fits(project):
    write(project, ["13/10/1998", "10/13/1998", "01/02/1999"])
    assert "%" not in project.fails({"time": "sold, on"}, {"every": "day"})


def days(project, values, patterns):
    project.write("data/a.csv", "t\n" + "\n".join(values))
    project.run({"time": {"column": "t", "format": patterns}}, {"every": "day"})
    return [row[0][:10] for row in project.rows()]


@pytest.mark.parametrize(
    ("unit", "count", "pattern", "date"),
    [
        ("unix", "1709294400", "%Y%m%d", "20231105"),
        ("%s", "1709294400", "%y%m%d", "231105"),
        ("unix", "1709294400", "%Y%m%d%H", "2023110510"),
        ("unix_ms", "1709294400000", "%Y%m%d%H%M%S", "20231105100000"),
    ],
)
def test_a_date_in_digits_is_not_taken_for_a_count(project, unit, count, pattern, date):
    project.write("data/a.csv", f"t\n{date}\n{count}\n")
    message = project.fails({"time": {"column": "t", "format": [unit, pattern]}}, {"every": "day"})
    patterns = yaml.safe_load(re.search(r"\[.*\]", message)[0])
    assert days(project, [date, count], patterns) == ["2023-11-05", "2024-03-01"]


@pytest.mark.parametrize("patterns", [["unix", "%Y%m%d%H"], ["%Y%m%d%H", "unix"]])
def test_a_count_is_not_taken_for_a_date_of_another_age(project, patterns):
    assert days(project, ["1701011010"], patterns) == ["2023-11-26"]
