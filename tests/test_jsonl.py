"""JSON Lines."""

import pytest

JSONL = {"format": "jsonl"}


def test_nested_values_in_any_order_and_exact_numbers(project):
    project.write(
        "data/a.jsonl.gz",
        '\ufeff{"up": {"s": 502}, "s": 200, "v": 0.1}\r\n\n'
        '{"v": 9007199254740993, "up": {"s": "502", "list": [{"s": 1}]}}\n'
        '{"up": null, "v": NaN}\n{"UP": {"S": 502}, "v": 1e2}',
    )
    project.run(JSONL, {"by": ["up.s"], "sum": ["v"]})
    assert project.rows() == [["", "1", "0"], ["502", "3", "9007199254741093.1"]]
    assert project.summary()["rows"]["empty"] == project.summary()["missing_values"]["v"] == 1


def test_all_columns_include_those_of_late_lines(project):
    first = '{"a": "\\u00e9\\n\\ud83d\\ude00", "o": {"x": true}, "l": [1, "\\""]}\n'
    project.write("data/a", first + '{"o": null}\n' * 60_000 + '{"late": 1.50}\n')
    rows = project.run(JSONL, {"kind": "rows"}).rows()
    assert project.text().startswith("a,o.x,l,late\n")
    assert (rows[0], rows[-1]) == (["é\n😀", "true", '[1, "\\""]', ""], ["", "", "", "1.50"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"a": 1', "not a JSON object (expecting ',' delimiter at character 8)"),
        ('{"a": 1}{"a": 2}', "extra data"),
        ('[{"a": 1}]', "format: json"),
        ("5", "another JSON value"),
        ('{"a":' * 300 + "1" + "}" * 300, "nested more than 200 deep"),
    ],
)
def test_a_line_that_is_no_object_is_a_reject_and_none_is_allowed(project, line, reason):
    project.write("data/a", f'{{"a": 1}}\n{line}\n')
    message = project.fails(JSONL, {})
    assert "data/a, line 2: " in message and reason in message
    assert project.run(JSONL | {"max_rejects": 1}, {"sum": ["a"]}).rows() == [["1", "1"]]


def test_a_column_that_no_row_has(project):
    project.write("data/a", '{"user": {"name": "x"}}\n')
    project.write("data/b", '{"other": 1}\n')
    message = project.fails(JSONL, {"by": ["user.nme"]})
    assert "no file has a column 'user.nme'. Did you mean 'user.name'?" in message
    assert project.run(JSONL, {"by": ["user.name"]}).rows() == [["", "1"], ["x", "1"]]
    assert "No row of 1 file has user.name" in project.said
    aliased = JSONL | {"aliases": {"who": ["user.name", "other"]}}
    assert project.run(aliased, {"by": ["who"]}).rows() == [["1", "1"], ["x", "1"]]


def test_two_keys_for_one_column(project):
    project.write("data/a", '{"e": "trade", "E": 17}\n')
    jobs = {"j": {"by": ["e"]}, "upper": {"by": ["E"]}}
    assert project.run(JSONL, jobs=jobs).rows() == [["trade", "1"]]
    assert project.rows(job="upper") == [["17", "1"]]
    assert "the keys 'e' and 'E'" in project.fails(JSONL, {"kind": "rows"})
    project.write("data/a", '{"e": 1}\n{"e": 1, "e": 2}\n')
    assert "line 2 has two keys for the column 'e'" in project.fails(JSONL, {"by": ["e"]})


def test_text_that_is_not_utf_8(project):
    project.write("data/a", '{"a": "é"}\n'.encode("cp1252"))
    assert "not utf-8 text" in project.fails(JSONL, {})
    assert project.run(JSONL | {"encoding": "cp1252"}, {"by": ["a"]}).rows() == [["é", "1"]]
