"""A message's cure is in the syntax in use, and pasting it gives the right table."""

import ast
import re
import shlex

import pytest
import yaml
from project import in_process

import tallyflow
from tallyflow import TallyError
from tallyflow.cli.app import COMMANDS
from tallyflow.cli.dataset_options import as_options, dataset_options, dataset_settings
from tallyflow.config.dataset import Dataset
from tallyflow.config.text_yaml import TextLoader

SUM = "select sum(v) as answer from {}"
CASES = {  # the key that cures it: the files, a query, and its answer
    "skip_footer": (["k,v\na,1\nb,2\nTotal,3\n"], SUM, "3"),
    "skip_rows_after_header": (["w,v\nm,kg\n5,1\n6,2\n7,3\n8,4\n"], "select count(*) as answer from {}", "4"),
    "columns": (["1,ann\n2,bo\n3,cy\n"], "select count(*) as answer from {}", "3"),
    "decimal": (["k;v\na;1.234\n"], SUM, "1.234"),
    "ragged": (["v,k,note\n1,a,x\n2,b\n3,c,y\n4,d,z\n"], SUM, "10"),
    "escape": (['v,k\n1,"a\\"b"\n2,c\n3,d\n'], SUM, "6"),
    "quote": (['v,k\n1,"a"b\n2,c\n3,d\n'], SUM, "6"),
    "encoding": (["k,v\nZoë,1\n".encode("cp1252")], SUM, "1"),
    "optional": (["k,v\na,1\n", "k,other\nb,x\n"], SUM, "1"),
    "duplicates": (["k,v\na,1\n", "k,v\na,1\n"], SUM, "1"),
    "max_rejects": (["k,v\na,1\nb,2,3\nc,4\nd,5\n"], SUM, "10"),
    "missing": (["k,v\na,9\nb,it's `late`\nc,100\nd,5\n"], "select max(v) as answer from {}", "100"),
    "types": (['k,"a=b, c"\na,01/02/2024\nb,03/01/2024\n'], 'select max("a=b, c") as answer from {}', "2024-02-01"),
    "where": (["k,shop,v\nnorth,a,10\nnorth,b,5\nnorth Total,,15\nsouth,c,1\nsouth,d,2\n"], SUM, "18"),
}  # fmt: skip


def written(project, key):
    files, query, answer = CASES[key]
    for number, content in enumerate(files):
        project.write(f"data/{number}.csv", content)
    return query, answer


def cure_in(message, pattern):
    cure = re.search(f"`({pattern})`(?![\\w'\"])", message)
    assert cure, message
    return cure[1]


def failure(query, **tables):
    with pytest.raises(TallyError) as caught:
        tallyflow.sql(query, **tables)
    return str(caught.value)


def answer_of(result):
    return str(result.arrow["answer"][0].as_py())


@pytest.mark.parametrize("key", CASES)
def test_as_an_option(project, capfd, key):
    query, answer = written(project, key)
    status, _, message = in_process(capfd, "sql", query.format("'data'"))
    assert status == 1 and "the dataset's `" not in message
    cure = shlex.split(cure_in(message, f"--{key.replace('_', '-')}\\b.*?"))
    assert in_process(capfd, "sql", query.format("'data'"), *cure)[:2] == (0, f"answer\n{answer}\n")


@pytest.mark.parametrize("key", CASES)
def test_as_a_keyword_of_read(project, key):
    query, answer = written(project, key)
    cure = cure_in(failure(query.format("'data'")), rf"read\('data', \"?{key}\"?=.*?\)")
    assert answer_of(tallyflow.sql(query.format(cure))) == answer


@pytest.mark.parametrize("key", CASES)
def test_as_an_item_of_a_dict(project, key):
    query, answer = written(project, key)
    cure = ast.literal_eval(
        "{" + cure_in(failure(query.format("t"), t="data"), f"'{key}': .*?") + "}"
    )
    assert answer_of(tallyflow.sql(query.format("t"), t={"files": "data", **cure})) == answer


@pytest.mark.parametrize("key", CASES)
def test_as_yaml(project, key):
    query, answer = written(project, key)
    job = {"kind": "sql", "query": query.format("d")}
    cure = yaml.load(cure_in(project.fails({}, job), f"{key}: .*?"), TextLoader)
    assert project.run(cure, job).rows() == [[answer]]


def test_of_several_tables_only_the_faulty_one_gets_the_cure(project, capfd):
    project.write("a.csv", "Report\nk,v\na,1\nb,2\nTotal,3\n")
    project.write("data.csv", "k,w\na,10\nb,20\n")
    query = "select sum(v * w) as answer from {} join 'data.csv' using (k)"
    message = in_process(capfd, "sql", query.format("read_csv('a.csv', skip=1)"))[2]
    cure = cure_in(message, r"read\(.*?skip_footer.*?\)")
    assert cure == "read('a.csv', format='csv', skip_rows=1, skip_footer=1)"
    assert in_process(capfd, "sql", query.format(cure))[1] == "answer\n50\n"


@pytest.mark.workflow
def test_the_workflow_behind_a_command_offers_options_too(project):
    written(project, "skip_footer")
    assert "`--skip-footer 1`" in project.cli("count", "data", "--verbose", status=1).stderr


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"run", "status", "explain", "cache"}))
def test_every_key_is_an_option_of_every_command(capfd, command):
    shown = in_process(capfd, command, "--help")[1]
    keys = Dataset.model_fields.keys() - {"files"}
    assert {f"--{key.replace('_', '-')}" for key in keys} <= set(re.findall(r"--[\w-]+", shown))
    assert "Globs of paths" in shown


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("columns", ["a b", "c,d", "e"]),
        ("missing", ["-", "a,b", "[x]"]),
        ("types", {"a": "text", "b": {"date": ["%d/%m/%Y", "iso"]}}),
        ("aliases", {"a=b": ["c"]}),
        ("derive", {"x": "a = '{b}'", "y": "[1, 2][a]"}),
        ("layout", {"a": "1-2", "b": {"at": "3-4", "places": "1"}}),
        ("lookup", {"file": "a.csv", "on": "id"}),
        ("where", {"a": {"not": ["x"]}}),
        ("separator", "\t"),
    ],
)
def test_a_setting_comes_back_from_its_options(key, value):
    texts = shlex.split(as_options(key, value))[1::2]
    given = texts[0] if dataset_options()[key].shape == "text" else texts
    assert dataset_settings({key: given})[key] == value


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["sql", "from 'a.csv'", "--columns", "id,name", "--missing", "NA", "--types", "id=text"], "id,name\n1,\n2,bo\n1,cy\n"),
        (["sql", "select name from 'a.csv'", "--columns", "id,name", "--key", "id", "--on-repeat", "last"], "name\nbo\ncy\n"),
        (["count", "a.csv", "--columns", "id,name", "--where", "(id > 1)"], "rows\n1\n"),
        (["count", "a.csv", "--layout", "id=1", "--derive", "twice=id * 2", "--sum", "twice"], "rows,twice\n3,8\n"),
        (["sql", "select count(*) as n from 'a.csv'", "--columns", "id,name", "--where", "name!=bo"], "n\n2\n"),
    ],
)  # fmt: skip
def test_options_reach_the_dataset(project, capfd, arguments, printed):
    project.write("a.csv", "1,NA\n2,bo\n1,cy\n")
    assert in_process(capfd, *arguments)[:2] == (0, printed)


def test_a_wrong_option_is_named_as_an_option(project, capfd):
    project.write("a.csv", "k\n1\n")
    assert "Error: --skip-rows: " in in_process(capfd, "count", "a.csv", "--skip-rows", "x")[2]
