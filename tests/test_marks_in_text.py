"""The warning that NA is a value in a column of text, where the file's numbers have it for none."""

import pytest
import yaml

import tallyflow

BIRDS = "kind,sex,mass,ring\nauk,male,3,None\nauk,NA,NA,red\ntern,female,5,red\ntern,NA,4,red\n"


def doubts(result):
    return [warning for warning in result.warnings if "is a value" in warning]


def tally(project, job, dataset=None):
    return doubts(project.run(dataset or {}, job).results["j"])


@pytest.mark.parametrize(
    "job",
    [
        {"by": ["sex"], "sum": ["mass"]},
        {"by": ["sex"]},
        {"distinct": ["sex"]},
        {"where": {"sex": {"not": "male"}}},
        {"kind": "rows"},
        {"kind": "sql", "query": "select sex, avg(mass) from d group by sex"},
        {"kind": "sql", "query": "select count(sex) from d"},
        {"kind": "sql", "query": "select count(*) from d where sex is null"},
        {"kind": "sql", "query": "from d"},
    ],
)
def test_it_names_the_column_and_a_cure_that_works(project, job):
    project.write("data/a.csv", BIRDS)
    (warning,) = tally(project, job)
    assert warning.startswith("In sex, 'NA' is a value")
    missing, types = map(yaml.safe_load, warning.split("`")[1::2])
    assert missing == {"missing": ["NA"]}
    assert not tally(project, job, missing) and not tally(project, job, types)


@pytest.mark.parametrize("mark", ["N/A", "null", "\\N", "#N/A"])
def test_other_marks(project, mark):
    project.write("data/a.csv", BIRDS.replace("NA", mark))
    (warning,) = tally(project, {"by": ["sex"]})
    assert not tally(project, {"by": ["sex"]}, yaml.safe_load(warning.split("`")[1]))
    assert project.rows() == [["", "2"], ["female", "1"], ["male", "1"]]


def test_marks_far_down_and_in_a_file_that_has_grown(project, tiny_heads):
    job, plain = {"by": ["sex"], "sum": ["mass"]}, "auk,male,3,red\n" * 500
    content = "kind,sex,mass,ring\n" + plain + "auk,male,NA,red\n" + plain
    project.write("data/a.csv", content)
    assert not tally(project, job)
    for more in ("auk,NA,3,red\n", plain):
        project.write("data/a.csv", content := content + more)
        assert tally(project, job)


def test_json_and_the_command_line(project):
    project.write("a.jsonl", '{"sex": "NA", "mass": 3}\n{"sex": "male", "mass": "NA"}\n')
    assert doubts(tallyflow.sql("select sex, sum(mass) from 'a.jsonl' group by sex"))
    project.write("a.csv", BIRDS)
    done = project.cli("sql", "select count(sex) as n from 'a.csv'", "--missing", "NA")
    assert done.stdout == "n\n2\n" and "is a value" not in done.stderr


@pytest.mark.parametrize(
    ("files", "job"),
    [
        (["region,n\nNA,1\nEMEA,\n"], {"by": ["region"], "sum": ["n"]}),
        (["region,n\nNA,1\nEMEA,2\n", "region,n\nEMEA,NA\nEMEA,3\n"], {"by": ["region"]}),
        ([BIRDS], {"by": ["ring"], "sum": ["mass"]}),
        ([BIRDS], {"by": ["kind"]}),
        ([BIRDS], {"kind": "sql", "query": "select max(mass) from d"}),
        (["a,b\nNA,1\nNA,NA\n", "a,b\n1,2\n"], {"kind": "sql", "query": "from d"}),
        (["a,b\nNA,1\nNA,NA\n"], {"sum": ["a"]}),
    ],
)
def test_no_false_alarm(project, files, job):
    for number, content in enumerate(files):
        project.write(f"data/{number}.csv", content)
    assert not tally(project, job)
