import re

import pytest
import yaml

SUMS = {"by": ["region"], "sum": ["amount"]}
SUMMED = [["north", "2", "15"], ["south", "1", "20"]]
HEAD = "note,region,amount\n"
NOTES = {"by": ["note"], "sum": ["amount"]}


def test_a_quote_inside_an_unquoted_cell_is_text(project):
    project.write("data/a.csv", HEAD + 'pipe 3",north,10\n"nut, hex",south,20\nrod 2",north,5\n')
    rows = project.run({}, NOTES).rows()
    assert rows == [["nut, hex", "1", "20"], ['pipe 3"', "1", "10"], ['rod 2"', "1", "5"]]


@pytest.mark.parametrize("plain_rows", [2, 30_000])
@pytest.mark.parametrize(
    ("line", "key", "note"),
    [
        ('"a \\"b\\", c",7,north', "escape", 'a "b", c'),
        ("Hill\\, East,7,north", "escape", "Hill, East"),
        ("short,7", "ragged", "short"),
        ("#part 2\nafter,7,north", "comment", "after"),
        ("// part 2\nafter,7,north", "comment", "after"),
        ('"open,7,north', "quote", '"open'),
    ],
)
def test_the_message_names_the_setting_that_works(project, plain_rows, line, key, note):
    plain = "z,1,south\n" * plain_rows
    project.write("data/a.csv", f"note,amount,region\n{plain}{line}\n{plain}")
    message = project.fails({}, NOTES)
    setting = yaml.safe_load(re.search(rf"`({key}: .*?)`", message)[1])
    assert "data/a.csv" in message
    total = str(2 * plain_rows)
    assert project.run(setting, NOTES).rows() == [[note, "1", "7"], ["z", total, total]]


def test_a_comment_mark_inside_a_cell_is_text(project):
    project.write("data/a.csv", "#top\n" * 300 + HEAD + '"a\n#b",north,1\n#"\nc#,north,2\n')
    assert project.run({"comment": "#"}, NOTES).rows() == [["a\n#b", "1", "1"], ["c#", "1", "2"]]


def test_ragged_does_not_allow_a_long_row(project):
    project.write("data/a.csv", HEAD + "a,north,1\nb,north,2,3\nc,north,4\n")
    assert "4 fields, expected 3" in project.fails({"ragged": True}, SUMS)


@pytest.mark.parametrize("separator", ["::", "§", "|~|", ", ", "\x01", " "])
def test_any_separator(project, separator):
    text = HEAD + 'a:©|,north,10\n"b,c",south,20\nd,"north",5\n'
    project.write("data/a.csv", text.replace(",", separator))
    assert project.run({"separator": separator}, SUMS).rows() == SUMMED


def test_missing_values_are_counted_and_their_rows_kept(project):
    marks = ["NA", "N/A", "NaN", "NULL", "null", "\\N"]
    project.write("data/a.csv", HEAD + "a,NA,10\na,NA,20\n" + "".join(f"a,NA,{m}\n" for m in marks))
    project.write("data/b.csv", HEAD + "a,NA,NA\na,NA,30\n")
    project.run({}, SUMS | {"mean": ["amount"]})
    assert project.rows() == [["NA", "10", "60", "20"]]
    assert project.summary()["missing_values"] == {"amount": 7}


def test_a_missing_time_is_counted(project):
    project.write("data/a.csv", "t,n\n2024-03-01,1\nNA,2\n2024-03-01,4\n")
    project.run({"time": "t"}, {"every": "day", "sum": ["n"]})
    assert {time[:10]: n for time, _, n in project.rows()} == {"2024-03-01": "5", "": "2"}
    assert project.summary()["missing_values"] == {"t": 1}


def test_one_currency_over_all_the_files(project):
    project.write("data/a.csv", HEAD + 'a,north,£10.00\nb,south,"£1,020.50"\n')
    project.write("data/b.csv", HEAD + "c,north,-£5.00\nd,north,1\n")
    assert project.run({}, {"sum": ["amount"]}).rows() == [["4", "1026.50"]]
    project.write("data/c.csv", HEAD + "e,north,$3\n")
    message = project.fails()
    assert all(part in message for part in ("two currencies", "£", "$3", "data/c.csv"))


def test_several_time_patterns(project):
    project.write("data/a.csv", "t\n3/1/24 17:00\n2024-03-01T10:00:00\n02.03.2024\n")
    time = {"column": "t", "format": ["%m/%d/%y %H:%M", "iso", "%d.%m.%Y"]}
    rows = project.run({"time": time}, {"every": "day"}).rows()
    assert [(day[:10], count) for day, count in rows] == [("2024-03-01", "2"), ("2024-03-02", "1")]


@pytest.mark.parametrize(
    "patterns",
    [["%d/%m/%Y", "%m/%d/%Y"], ["%d/%m/%y", "iso", "%-m/%-d/%Y"], ["unix", "unix_ms"]],
)
def test_patterns_that_read_one_value_in_two_ways_are_refused(project, patterns):
    project.write("data/a.csv", "t\n03/04/2024\n")
    time = {"column": "t", "format": patterns}
    assert "in two ways" in project.fails({"time": time}, {"every": "day"})
