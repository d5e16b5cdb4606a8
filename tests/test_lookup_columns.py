"""A lookup's `columns`, `decimal` and `types`."""

from decimal import Decimal

import pytest

CODES = "code;name;rate;since;zip\nN1;north;1.000,5;02/01/2024;10\nS1;south;1,250;01/02/2024;9\n"


def looked_up(**more):
    return {"lookup": {"file": "codes.csv", "on": "code", **more}}


@pytest.fixture(autouse=True)
def files(project):
    project.write("data/a.csv", "code,name,amount\nN1,x,1.5\nS1,y,2\nW1,z,4\n")
    project.write("codes.csv", CODES)


def test_only_the_listed_columns_join(project):
    project.run(looked_up(columns={"region": "name", "listed": "code"}), {"kind": "rows"})
    assert project.text() == (
        "code,name,amount,region,listed\nN1,x,1.5,north,N1\nS1,y,2,south,S1\nW1,z,4,,\n"
    )


def test_an_edit_reads_nothing_for_a_job_that_uses_none_of_them(project):
    project.run(looked_up(columns=["zip"]), {"by": ["name"]})
    project.write("codes.csv", CODES + "W1;west;1;;1\n")
    assert project.run().scanned == 0


@pytest.mark.parametrize("dataset", [{}, {"decimal": "."}])
def test_its_own_decimal_mark_holds_everywhere(project, dataset):
    dataset = (
        dataset | looked_up(columns=["rate"], decimal=",") | {"derive": {"due": "amount * rate"}}
    )
    jobs = {
        "j": {"sum": ["rate", "due"], "where": "rate > 1"},
        "keys": {"by": ["rate"]},
        "again": {"dataset": "keys", "sum": ["rate"]},
        "query": {"kind": "sql", "query": "select max(rate) from (select rate from d limit 9)"},
    }
    project.run(dataset, jobs=jobs)
    assert list(map(Decimal, project.rows()[0])) == [2, Decimal("1001.75"), Decimal("1503.25")]
    assert Decimal(project.rows(job="again")[0][1]) == Decimal("1001.75")
    assert Decimal(project.rows(job="query")[0][0]) == Decimal("1000.5")


def test_a_point_in_the_lookup_and_a_comma_in_the_dataset(project):
    project.write("data/a.csv", "code;amount\nN1;1,500\n")
    project.write("codes.csv", "code,rate\nN1,1.250\n")
    project.run({"decimal": ",", **looked_up(decimal=".")}, {"sum": ["amount", "rate"]})
    assert project.rows() == [["1", "1.50", "1.25"]]


def test_types(project):
    types = {"start": {"date": "%d/%m/%Y"}, "zip": "text"}
    jobs = {
        "j": {"min": ["start"], "max": ["start"]},
        "query": {"kind": "sql", "query": "select max(zip), max(month(start)) from d"},
    }
    project.run(looked_up(columns={"start": "since", "zip": "zip"}, types=types), jobs=jobs)
    assert project.rows() == [["3", "2024-01-02", "2024-02-01"]]
    assert project.rows(job="query") == [["9", "2"]]


@pytest.mark.parametrize(
    ("key", "listed", "kind", "found"),
    [
        ("1", "01", "integer", "one"),
        ("1", "01", "text", ""),
        ("2024-01-02", "02/01/2024", {"date": "%d/%m/%Y"}, "one"),
    ],
)
def test_the_type_of_its_key(project, key, listed, kind, found):
    project.write("data/a.csv", f"code,amount\n{key},5\n")
    project.write("codes.csv", f"code,label\n{listed},one\n")
    assert project.run(looked_up(types={"code": kind}), {"by": ["label"]}).rows() == [[found, "1"]]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"columns": {"zip": "zap"}}, "no column 'zap'"),
        ({"columns": {"code": "name"}}, "is the dataset's key"),
        ({"columns": {"zip": "name"}, "types": {"zip": "number"}}, "zip 'north' is not a number"),
        ({"types": {"zap": "text"}}, "Did you mean 'zip'?"),
        ({}, "with `lookup.columns`"),
    ],
)
def test_mistakes(project, more, message):
    assert message in project.fails(looked_up(**more), {"by": ["name", "zip"]})
