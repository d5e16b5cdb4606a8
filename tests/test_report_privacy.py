"""report.html is handed on, so it shows results, and no other part of the input."""

import html

import pytest

from tallyflow.outputs.report_quotes import without_input

SECRET = "tok_078051120"
GOOD = "k,v,ssn\n" + "a,1,x\n" * 30
SUM = {"by": ["k"], "sum": ["v"]}
JSON = '{"k": "a", "v": 1}\n' * 30
LINES = {"format": "lines"}


def page(project):
    return html.unescape((project.path / "results/report.html").read_text())


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", GOOD + f"a,1,{SECRET},more\na,1,x\n", "4 fields, expected 3"),
        ("a.csv", GOOD + f"a,n/k,{SECRET}\na,1,x\n", "is not a number"),
        ("a.csv", GOOD + f"a,{SECRET},1\na,1,x\n", "is not a number"),
        ("a.csv", GOOD + f"a,it's {SECRET},1\na,1,x\n", "is not a number"),
        ("it's.csv", GOOD + f'a,"\' ""x"" \' {SECRET}",1\na,1,x\n', "is not a number"),
        ("a.jsonl", JSON + f'{{"token": "{SECRET}"\n' + JSON, "not a JSON object"),
    ],
    ids=["fields", "unused cell", "shifted cell", "apostrophe", "both quotes", "json"],
)
def test_a_reject_is_shown_by_its_place_and_reason(project, name, content, reason, allowed):
    project.write(f"data/{name}", content)
    reading = {"format": "jsonl"} if name.endswith(".jsonl") else {}
    if allowed:
        assert SECRET in project.run(reading | {"max_rejects": 1}, SUM).text("rejects.csv")
    else:
        assert SECRET in project.fails(reading | {"max_rejects": 0}, SUM)
    assert f"data/{name}" in page(project) and reason in page(project)
    assert SECRET not in page(project)


def test_a_damaged_files_line_is_withheld(project):
    project.write("data/pagecounts-20120101-010000", "en A 1 1\n")
    project.write("data/pagecounts-20120101-020000", f"{SECRET}\n" * 2000)
    project.run({"format": "pagecounts", "on_damaged": "skip"}, {})
    assert SECRET in project.summary()["damaged"]["data/pagecounts-20120101-020000"]
    assert "Damaged files" in page(project) and SECRET not in page(project)


@pytest.mark.parametrize(
    ("dataset", "jobs"),
    [
        (LINES, {"j": {"kind": "mapreduce", "map": "cat >&2; exit 3"}}),
        ({"derive": {"n": "cast(ssn as bigint)"}}, {"j": {"sum": ["n"]}}),
        ({"skip_rows": 1}, {"j": SUM}),
    ],
    ids=["command", "derive", "row as header"],
)
def test_a_failure_that_quotes_the_input_is_shown_without_it(project, dataset, jobs):
    project.write("data/a.csv", f"k,v,ssn\na,1,{SECRET}\n")
    assert SECRET in project.fails(dataset, jobs=jobs)
    assert "The last run failed" in page(project) and "data/a.csv" in page(project)
    assert SECRET not in page(project)


def test_a_commands_standard_error_is_noted_but_not_shown(project):
    project.write("data/a", f"{SECRET}\n")
    project.run(LINES, {"kind": "mapreduce", "map": "cat >&2; echo x"})
    assert SECRET in project.said and SECRET not in page(project)
    assert "map wrote to standard error" in page(project)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("j: no file has a column 'regoin'. Did you mean 'region'?", None),
        ("a stray quote (set `escape: '\\'` if so). See the dataset's `comment: '#'`", None),
        ("line 3 ('a `b` c') repeats the header", "line 3 ([withheld]) repeats the header"),
        ("a row: \"column 'x', it's cut sh...\nNext.", "a row: [withheld]\nNext."),
        ("v 'a\\' b' is bad: b'c d'.", "v [withheld] is bad: [withheld]."),
    ],
)
def test_names_and_cures_stay_in_a_message(message, shown):
    assert without_input(message) == (shown or message)


@pytest.mark.parametrize("name", ["payroll", "j"])
def test_another_configs_table_is_not_shown(project, name):
    project.write("data/a.csv", f"k,v,ssn\na,1,{SECRET}\n")
    project.run({}, jobs={name: {"by": ["ssn"]}})
    assert SECRET in page(project)
    project.fails({}, jobs={"j": {"by": ["nothing"]}, "good": SUM})
    assert SECRET not in page(project) and "payroll" not in page(project)


@pytest.mark.workflow
def test_the_page_is_that_of_the_config_that_ran_last(project):
    project.write("data/a.csv", f"k,v,ssn\na,1,{SECRET}\n")
    project.configure({}, SUM, name="public.yaml").snakemake(config="public.yaml")
    project.run({}, jobs={"payroll": {"by": ["ssn"]}})
    project.snakemake(config="public.yaml")
    assert 'id="job-j"' in page(project) and SECRET not in page(project)
    project.snakemake("purge", config="public.yaml")
    assert not (project.path / "results/report.html").exists()
