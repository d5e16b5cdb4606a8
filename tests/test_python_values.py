"""A config that is given as a dict takes Python's own values."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import tallyflow
from tallyflow.config.python_values import as_written

SALES = "month,day,paid,x\n1,2024-01-05,true,0.1\n2,2024-02-05,true,2.5\n3,2024-03-05,false,-999\n"
YAML = """
datasets: {d: {files: data, missing: -999, skip_footer: 0, ragged: true}}
jobs:
  j:
    kind: tally
    dataset: d
    where: {month: [1, 2, 10], paid: true, x: {min: 0.1, max: 2.50}, day: {min: 2024-01-01}}
    by: [month]
    top: 5
    expect: {1: 1, 2: 1}
    plot: false
"""


def tally(**settings):
    job = {"kind": "tally", "dataset": "d", "plot": False} | settings
    return {"datasets": {"d": {"files": "data"}}, "jobs": {"j": job}}


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (12, "12"), (0.1, "0.1"), (1e-7, "1e-07"), (True, "true"), (None, None),
        (Decimal("1.10"), "1.10"), (Decimal("1E+3"), "1000"), (Path("a/b"), "a/b"),
        (date(2024, 1, 5), "2024-01-05"), (datetime(2024, 1, 5), "2024-01-05 00:00:00"),
        (datetime(2024, 1, 5, 9, tzinfo=UTC), "2024-01-05 09:00:00+00:00"),
        (ZoneInfo("Europe/Berlin"), "Europe/Berlin"),
        ((1, "a"), ["1", "a"]), ({10, 2}, ["2", "10"]), ({"a", 1}, ["1", "a"]), (range(2), ["0", "1"]),
        ({"b": 1, "a": 2}.keys(), ["b", "a"]), ([{1: (2,)}], [{"1": ["2"]}]),
        (np.int64(3), "3"), (np.float64(0.1), "0.1"), (np.float32(0.1), "0.1"), (np.False_, "false"),
        (np.str_("nan"), "nan"), (np.datetime64("2024-01-05"), "2024-01-05"),
        (np.datetime64("2024-01-05T09:30", "ns"), "2024-01-05 09:30:00"),
        (pd.Timestamp("2024-01-05 09:30"), "2024-01-05 09:30:00"),
        (np.array([1, 2]), ["1", "2"]), (pd.Series([0.1], dtype="float32"), ["0.1"]),
        (pd.Series(["a"]).unique(), ["a"]), (pd.Index([1]), ["1"]), (pd.array([1], "Int64"), ["1"]),
    ],
)  # fmt: skip
def test_a_value_is_spelt_as_in_yaml(value, written):
    assert as_written({"key": value}) == {"key": written}


def test_the_dict_and_the_yaml_form_share_their_result(project):
    project.write("data/a.csv", SALES)
    project.write("config.yaml", YAML)
    first = project.run().results["j"]
    where = {
        "month": {10, 1, 2},
        "paid": True,
        "x": {"min": 0.1, "max": Decimal("2.50")},
        "day": {"min": date(2024, 1, 1)},
    }
    config = tally(where=where, by=("month",), top=np.int64(5), expect={np.int64(1): 1, 2: 1})
    dataset = {"files": Path("data"), "missing": -999, "skip_footer": 0, "ragged": True}
    second = tallyflow.run(config | {"datasets": {"d": dataset}})["j"]
    assert second.summary == first.summary and second.table.month.tolist() == [1, 2]


def test_values_from_a_table_can_be_given_back(project):
    project.write("data/a.csv", SALES)
    df = tallyflow.run(tally(by="day"))["j"].table
    expect = dict(zip(df.day[1:], df.rows[1:], strict=True))
    result = tallyflow.run(tally(by="day", where={"day": {"not": df.day.min()}}, expect=expect))
    assert result["j"].summary["check"]["passed"] and len(result["j"].table) == 2


def test_midnight_as_a_bound_is_not_its_whole_day(project):
    project.write("data/a.csv", "at\n2024-01-05 00:00:00\n2024-01-05 09:00:00\n")
    for bound, rows in ((pd.Timestamp("2024-01-05"), 1), (date(2024, 1, 5), 2)):
        assert tallyflow.run(tally(where={"at": {"max": bound}}))["j"].table.rows[0] == rows


def test_the_keywords_of_a_query_take_them_too(project):
    project.write("data/a.csv", SALES)
    early = {"files": Path("data"), "where": {"month": range(1, 3)}}
    query = "select (select count(*) from early) as a, (select count(*) from whole) as b"
    result = tallyflow.sql(query, early=early, whole=Path("data").glob("*.csv"))
    assert result.table.values.tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": {"x": float("nan")}}, 'jobs.j.where.x: nan is no value. Leave it out, or write ""'),
        ({"where": {"x": [1, None]}}, "jobs.j.where.x: None is no value"),
        ({"where": {"x": {"min": pd.NaT}}}, "jobs.j.where.x.min: NaT is no value"),
        ({"expect": {pd.NA: 1}}, "jobs.j.expect: <NA> is no value"),
        ({"expect": {1: 1, "1": 2}}, "jobs.j.expect: the key '1' is given twice"),
        ({"expect": {(1, 2): 1}}, "jobs.j.expect: (1, 2) is of type tuple"),
        ({"expect": pd.DataFrame({"k": [1]})}, "is of type DataFrame. Give text"),
        ({"every": timedelta(days=1)}, "is of type timedelta"),
        ({"by": b"k"}, "jobs.j.by: b'k' is of type bytes"),
    ],
)  # fmt: skip
def test_what_has_no_spelling_is_refused_by_its_place(project, settings, message):
    with pytest.raises(tallyflow.TallyError) as caught:
        tallyflow.run(tally(**settings))
    assert message in str(caught.value)
