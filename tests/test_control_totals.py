"""A control file's own Total row, and `tolerance`."""

import pytest

from tallyflow.formats.csv.labels import DOUBTFUL_WORDS, JOINED_WORDS, TOTAL_WORDS

SUMS = {"by": ["region"], "sum": ["amount"]}
BODY = "region,amount\nnorth,15.10\nsouth,20\n"


@pytest.fixture(autouse=True)
def data(project):
    project.write(
        "data/a.csv",
        "id,region,day,amount\n1,north,2024-03-01,10\n2,north,2024-03-01,5.10\n3,south,2024-04-02,20\n",
    )


def checked(project, job, control):
    project.write("control.csv", control)
    return project.configure({"time": "day"}, job | {"expect": "control.csv"})


def test_every_label_is_a_total(project):
    labels = [
        *TOTAL_WORDS,
        *JOINED_WORDS,
        *DOUBTFUL_WORDS,
        "Grand Total",
        "TOTAL:",
        "Total for May",
    ]
    labels = [label for label in labels if '"' not in label]
    checked(project, SUMS, BODY + "".join(f"{label},35.10\n" for label in labels)).run()
    assert project.rows("check.csv")[2:] == [
        [label, "amount", "35.10", "35.10", "0.00", "ok"] for label in labels
    ]


@pytest.mark.parametrize(
    ("job", "control"),
    [
        (SUMS, BODY + "Total,{}\n"),
        (SUMS, "region,rows,amount\nTotal,3,{}\nnorth,2,15.1\nsouth,1,20\n"),
        ({"by": ["id"], "sum": ["amount"]}, "id,amount\n1,10\n2,5.1\n3,20\nSumme,{}\n"),
        (SUMS | {"every": "month"}, "time,region,amount\n2024-03,north,15.1\n2024-04,south,20\nTotal,,{}\n"),
        (SUMS | {"every": "month"}, "time,region,amount\n2024-03,north,15.1\n2024-04,south,20\n-,Total,{}\n"),
        ({"kind": "sql", "query": "select region, sum(amount) amount from d group by all"}, BODY + "Total,{}\n"),
        ({"kind": "rows"}, "region,amount\nnorth,10\nnorth,5.10\nsouth,20\nTotal,{}\n"),
        ({"kind": "rows"}, "id,region,amount\n1,north,10\n2,north,5.10\n3,south,20\nTotal,,{}\n"),
    ],
    ids=["last", "first", "numbers", "months", "second key", "query", "rows", "under an id"],
)  # fmt: skip
def test_a_total_is_checked(project, job, control):
    assert checked(project, job, control.format("35.1")).run().summary()["check"]["passed"]
    assert (
        "amount expected 35.2, found 35.10" in checked(project, job, control.format("35.2")).fails()
    )
    assert project.summary()["check"]["differences"] == 1


def test_a_total_of_counted_rows(project):
    control = "region,rows\nnorth,2\nsouth,1\nTotal,4\n"
    assert "rows expected 4, found 3" in checked(project, {"kind": "rows"}, control).fails()
    project.run({}, {"by": ["region"], "expect": {"north": "2", "south": "1", "Total": "3"}})
    assert project.summary()["check"]["compared"] == 3


def test_what_does_not_add_up_is_listed_as_not_checked(project):
    job = SUMS | {"mean": ["amount"], "distinct": ["day"]}
    control = "region,rows,mean_amount,distinct_day\nnorth,2,7.55,1\nsouth,1,20,1\nTotal,3,11.7,-\n"
    checked(project, job, control).run()
    assert project.rows("check.csv")[6:] == [
        ["Total", "rows", "3", "3", "0", "ok"],
        ["Total", "mean_amount", "11.7", "", "", "not checked"],
    ]


def test_a_real_key_named_total(project):
    project.write("data/a.csv", "region,day,amount\nTotal,2024-03-01,4\nShell,2024-03-01,6\n")
    body = "region,amount\nShell,6\nTotal,4\n"
    for control, is_right in [
        (body, True),
        (body + "Total,10\n", True),
        (body + "Grand total,10\n", True),
        (body + "Total,11\n", False),
        ("region,amount\nShell,6\nTotal,10\n", False),
    ]:
        project.write("control.csv", control)
        project.configure({"count_total_row": True}, SUMS | {"expect": "control.csv"})
        project.run() if is_right else project.fails()
        assert project.summary()["check"]["passed"] is is_right


@pytest.mark.parametrize("name", ["Total Recall", "Average"])
def test_another_name_is_a_missing_key(project, name):
    checked(project, SUMS, f"{BODY}{name},35.10\n").fails()
    assert project.rows("check.csv")[-1][-1] == "missing"


def test_a_total_alone_does_not_stand_for_the_keys(project):
    checked(project, SUMS, "region,amount\nTotal,35.10\n").fails()
    assert [row[-1] for row in project.rows("check.csv")] == ["unexpected", "unexpected", "ok"]


def test_tolerance_is_exact_and_reruns_only_the_check(project):
    control = "region,amount\nnorth,15.40\nsouth,19.70\nTotal,35.10\n"
    checked(project, SUMS, control).fails()
    table = project.summary()["run"]
    check = checked(project, SUMS | {"tolerance": 0.3}, control).run().summary()["check"]
    assert (check["tolerance"], check["tolerated"]) == ("0.3", 2)
    assert project.rows("check.csv")[0] == ["north", "amount", "15.40", "15.10", "-0.30", "ok"]
    assert "2 of them only within the tolerance of 0.3" in project.text("../report.html")
    checked(project, SUMS | {"tolerance": "0.29999999999999999999999999999999"}, control).fails()
    assert project.summary()["check"]["differences"] == 2 and project.summary()["run"] == table


def test_tolerance_excuses_no_key_and_no_row(project):
    checked(project, SUMS | {"tolerance": "100"}, "region,amount\nnorth,15\nwest,1\n").fails()
    assert [row[-1] for row in project.rows("check.csv")] == ["ok", "unexpected", "missing"]
    twice = "region\nnorth\nsouth\nsouth\n"
    assert "2 differences" in checked(project, {"kind": "rows", "tolerance": "5"}, twice).fails()


def test_a_mean_is_not_rounded_out_of_its_tolerance(project):
    job = {"mean": ["amount"], "expect": {"mean_amount": "11"}}
    assert project.run({}, job | {"tolerance": "0.7"}).summary()["check"]["passed"]
    assert "found 11.7" in project.fails({}, job | {"tolerance": "0.69"})


@pytest.mark.parametrize(
    "job", [{"tolerance": "-1"}, {"tolerance": "1%"}, {"tolerance": "nan"}, {"kind": "profile", "tolerance": "1"}]
)  # fmt: skip
def test_a_faulty_tolerance(project, job):
    assert "jobs.j.tolerance: " in project.fails({}, job)
