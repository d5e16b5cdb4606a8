"""Control datasets, the breakdown of a wrong total, the dataset's notation, and allowed violations."""

import json

import pyarrow.parquet as pq
import pytest

MONTHLY = {"from_path": r"(?P<month>\d{4}-\d\d)/"}
DATASETS = {
    "d": {"files": "in/*/fees*.csv"} | MONTHLY,
    "control": {"files": "in/*/control.csv"} | MONTHLY,
}
TOTALS = {"by": ["month", "carrier"], "sum": ["amount"], "expect": "control"}
FIELDS = [
    {"name": "id", "type": "integer"},
    {"name": "day", "type": "date", "constraints": {"minimum": "2024-01-01"}},
    {"name": "amount", "type": "number", "constraints": {"maximum": 2000}},
]
RULES = {"kind": "validate", "schema": {"fields": FIELDS, "primaryKey": "id"}}


@pytest.fixture
def months(project):
    project.write("in/2024-01/fees1.csv", "carrier,amount\n007,1.125\nups,2\n")
    project.write("in/2024-01/fees2.csv", "carrier,amount\nups,3\n")
    project.write("in/2024-01/control.csv", "carrier,rows,amount\n007,1,1.125\nups,2,5\n")
    project.write("in/2024-02/fees1.csv", "carrier,amount\nups,7.5\n")
    project.write("in/2024-02/control.csv", "Carrier,Rows,Amount\nups,1,7.50\n")
    return project.configure(datasets=DATASETS, jobs={"j": TOTALS})


def page(project):
    return (project.path / "results/report.html").read_text()


def test_each_delivery_meets_its_own_control_file(months):
    assert months.run().summary()["check"] == {"passed": True, "compared": 6, "differences": 0, "first": []}  # fmt: skip
    table_run = months.summary()["run"]
    months.write("in/2024-01/control.csv", "carrier,rows,amount\n007,1,1.125\nups,2,6\n")
    message = months.fails()
    assert "amount expected 6.000, found 5" in message and "breakdown.csv" in message
    assert months.summary()["run"] == table_run
    assert months.rows("breakdown.csv") == [
        ["2024-01", "ups", "amount", "in/2024-01/fees1.csv", "2.000"],
        ["2024-01", "ups", "amount", "in/2024-01/fees2.csv", "3"],
    ]
    assert "in/2024-01/fees2.csv" in page(months)
    months.write("in/2024-01/fees3.csv", "carrier,amount\nups,1\nups,0\n")
    months.write("in/2024-01/control.csv", "carrier,rows,amount\n007,1,1.125\nups,4,6\n")
    assert not months.run().result("breakdown.csv").exists()


def test_a_control_file_that_cannot_be_read_leaves_no_pass_behind(months):
    months.run()
    months.write("in/2024-02/control.csv", "carrier,rows,amount\nups,1\n")
    assert "expect: control has no whole and current table" in months.fails()
    assert "check" not in months.summary()


def test_a_control_dataset_has_its_own_notation_and_a_query_takes_its_paths_columns(months):
    months.write("in/2024-01/control.csv", "carrier;amount\n007;1,125\nups;5\n")
    months.write("in/2024-02/control.csv", "carrier;amount\nups;7,5\n")
    query = "select month, carrier, sum(amount) as amount from d group by all"
    datasets = DATASETS | {"control": DATASETS["control"] | {"decimal": ","}}
    months.run(datasets=datasets, jobs={"j": {"kind": "sql", "query": query, "expect": "control"}})
    assert months.summary()["check"]["compared"] == 3


def test_expect_takes_a_job(months):
    jobs = {
        "j": {"sum": "amount", "expect": "stated"},
        "stated": {"kind": "sql", "query": "select sum(amount) as amount from control"},
    }
    assert months.run(datasets=DATASETS, jobs=jobs).summary()["check"]["passed"]
    months.write("in/2024-02/fees2.csv", "carrier,amount\nups,1\n")
    assert "expected 13.625, found 14.625" in months.fails()
    assert len(months.rows("breakdown.csv")) == 4


def test_the_datasets_notation_leaves_only_the_true_violations(project):
    project.write("data/1.csv", "id,day,amount\n1,2024-01-05,1.50\n")
    project.write(
        "data/2.csv",
        "id;day;amount\n2;06.02.2024;1.200,50\n1;07.02.2024;3,00\n3;31.12.2023;2.000,01\n4,5;08.02.2024;x\n5;;NA\n",
    )  # fmt: skip
    dataset = {"time": {"column": "day", "format": ["iso", "%d.%m.%Y"]}}
    assert "11 violations" in project.fails(dataset, RULES)
    project.fails(dataset, RULES | {"notation": "dataset"})
    assert [row[1:] for row in project.rows("violations.csv")] == [
        ["3", "id", "primaryKey", "1 (first in data/1.csv, line 2)"],
        ["4", "day", "minimum", "31.12.2023"],
        ["4", "amount", "maximum", "2.000,01"],
        ["5", "id", "type", "4,5"],
        ["5", "amount", "type", "x"],
    ]


def test_all_violations_are_listed_and_some_may_be_allowed(project, tiny_limits):
    rows = (f"{n % 9000},2024-01-05,{3000 if n % 4 == 0 else 1}\n" for n in range(10_000))
    project.write("data/a.csv", "id,day,amount\n" + "".join(rows))
    assert "3,500 violations" in project.fails({}, RULES | {"max_violations": 3499})
    listed = pq.read_table(project.result("violations.parquet")).to_pylist()
    assert [(row["line"], row["rule"]) for row in listed] == [
        (n + 2, rule) for n in range(10_000) for rule, is_broken in (("maximum", n % 4 == 0), ("primaryKey", n >= 9000)) if is_broken
    ]  # fmt: skip
    assert listed[-1] == {"file": "data/a.csv", "line": 10_001, "column": "id", "rule": "primaryKey", "value": "999"}  # fmt: skip
    table_run = project.summary()["run"]
    for allowance in (3500, "32.5%"):
        project.run({}, RULES | {"max_violations": allowance})
        assert "3,500 violations in 3,250 rows, within max_violations" in project.said
    assert "Passed, with notes" in page(project) and project.summary()["run"] == table_run
    project.fails({}, RULES | {"max_violations": "32.4%"})
    project.write("data/b.csv", "id,day\n10000,2024-01-05\n")
    assert "the file lacks this column" in project.fails({}, RULES | {"max_violations": "100%"})
    assert "neither a count nor a share" in project.fails({}, RULES | {"max_violations": "0.1"})


def test_the_report_leads_with_wrong_figures_and_shows_unexpected_rows_once(project):
    project.write("data/a.csv", "id,day,amount\n1,2024-01-05,3000\n")
    odd = {"kind": "sql", "query": "select 'un' || 'wanted' as what from d", "expect": "empty"}
    project.fails(
        jobs={"rules": RULES, "sums": {"sum": "amount", "expect": {"amount": "1"}}, "odd": odd}
    )
    text = page(project)
    assert text.index('<section id="job-sums"') < text.index('<section id="job-rules"')
    assert text.partition('<section id="job-odd"')[2].count("unwanted") == 1


@pytest.mark.workflow
def test_the_command_takes_the_notation_and_an_allowance(project):
    project.write("a.csv", "id;day;amount\n1;2024-01-05;1,50\n1;2024-01-05;2,50\n")
    project.write("schema.json", json.dumps(RULES["schema"]))
    options = "--notation", "dataset", "--max-violations", "1", "--violations", "all.parquet"
    done = project.cli("validate", "a.csv", "--schema", "schema.json", *options)
    assert "1 violation in 1 row, within max_violations" in done.stderr
    assert pq.read_table("all.parquet")["rule"].to_pylist() == ["primaryKey"]
