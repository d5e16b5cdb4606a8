"""`format: fixed` reads columns by their characters, under the rules of CSV."""

import random
from decimal import Decimal

import pandas as pd
import pytest

LAYOUT = {"region": "1-6", "amount": {"at": "7-12", "places": 2}}
FIXED = {"format": "fixed", "layout": LAYOUT}
SUMS = {"by": ["region"], "sum": ["amount"]}
LINES = "north 001050\nsouth 002050\nnorth 000025\n"
TOTALS = [["north", "2", "10.75"], ["south", "1", "20.50"]]


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        LINES.rstrip(),
        "\ufeff" + LINES + "\x1a",
        "REGIONAMOUNT\n" + LINES,
        LINES.replace("\n", "\n\n"),
        LINES.replace("\n", " filler\n"),
        "north  10.50\nsouth +02050\nnorth     25\n",
    ],
)
def test_lines_as_people_save_them(project, content):
    project.write("data/a.dat.gz", content)
    assert project.run(FIXED, SUMS).rows() == TOTALS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("seed", range(3))
def test_drawn_files_equal_pandas(project, seed, encoding):
    draw = random.Random(seed)
    words = ["Zoë", "a,b", '5"', "=1", "né ü", "plain", "€"]
    rows = [
        (f"{n:06}", draw.choice(words), draw.choice([draw.randint(-9999, 99999), 0]))
        for n in range(draw.choice([5, 40_000]))
    ]
    lines = "".join(f"{code}{word:<7}{cents:07}\n" for code, word, cents in rows)
    path = project.write("data/a.dat", lines.encode(encoding))
    layout = {"code": "1-6", "word": "7-13", "price": {"at": "14-20", "places": 2}}
    dataset = {"format": "fixed", "layout": layout, "encoding": encoding, "cache_columns": True}
    theirs = pd.read_fwf(path, widths=[6, 7, 7], header=None, dtype=str, encoding=encoding)
    expected = [(code, word, Decimal(cents) / 100) for code, word, cents in theirs.values]
    for query in ("from d", "from d where code >= '0'"):  # the second is answered from the cache
        table = project.run(dataset, {"kind": "sql", "query": query}).results["j"].arrow
        assert [tuple(row.values()) for row in table.to_pylist()] == expected


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("south 0020", "it has fewer than 12 characters"),
        ("south 00205}", "amount '00205}' is not a number"),
    ],
)
def test_a_bad_line_is_a_reject_as_it_was_written(project, line, reason):
    project.write("data/a.dat", f"{line}\n".join([LINES, LINES]))
    message = project.fails(FIXED, SUMS)
    assert f"a.dat, line 4: {reason}" in message and repr(line) in message


def test_a_number_that_is_cut_is_a_reject_even_among_ragged_lines(project):
    project.write("data/a.dat", LINES + "west\nsouth 0020\n" + LINES)
    project.run(FIXED | {"ragged": True, "max_rejects": 1}, SUMS)
    assert project.rows()[2][:2] == ["west", "1"]
    assert [row[1:3] for row in project.rows("rejects.csv")] == [
        ["5", "it ends inside the number in amount"]
    ]


def test_the_last_column_needs_no_padding(project):
    project.write("data/a.dat", "01ab\n02abcd\n03a\n")
    project.run({"format": "fixed", "layout": {"id": "1-2", "name": "3-20"}}, {"kind": "rows"})
    assert project.rows() == [["01", "ab"], ["02", "abcd"], ["03", "a"]]


def test_a_total_line_and_a_title_are_no_rows(project):
    project.write("data/a.dat", f"Sales of May\n{LINES}Total 003125\n")
    assert "skip_rows" in project.fails(FIXED, SUMS)
    message = project.fails(FIXED | {"skip_rows": 1}, SUMS)
    assert "line 5" in message and "'Total 003125'" in message and "`skip_footer: 1`" in message
    assert project.run(FIXED | {"skip_rows": 1, "skip_footer": 1}, SUMS).rows() == TOTALS


def test_a_layout_file_is_no_data_and_its_change_is_seen(project):
    project.write("data/a.dat", LINES)
    dataset = {"format": "fixed", "layout": "data/layout.csv"}
    project.write("data/layout.csv", "Name;Start;Width;Places\nregion;1;6;\namount;7;6;2\n")
    assert project.run(dataset, SUMS).rows() == TOTALS
    project.write("data/layout.csv", "name,start,width,places\nregion,1,1,\namount,7,6,0\n")
    assert project.run(dataset, SUMS).rows() == [["n", "2", "1075"], ["s", "1", "2050"]]


def test_a_file_that_grows_is_parsed_from_where_it_ended(project, tiny_heads, parsed):
    project.write("data/a.dat", LINES * 100)
    project.run(FIXED, SUMS)
    parsed.clear()
    project.write("data/a.dat", LINES * 101)
    assert project.run().rows() == [["north", "202", "1085.75"], ["south", "101", "2070.50"]]
    assert sum(parsed) == 3


@pytest.mark.parametrize(
    ("dataset", "said"),
    [
        ({"format": "fixed"}, "layout: format fixed needs it"),
        ({"layout": LAYOUT}, "applies to format fixed only"),
        ({"format": "fixed", "layout": {"a": "0-3"}}, "layout.a.at: '0-3' is no range"),
        ({"format": "fixed", "layout": {"a": "5-3"}}, "is no range"),
        ({"format": "fixed", "layout": {"a": "1", "A": "2"}}, "listed twice"),
        ({"format": "fixed", "layout": "none.csv"}, "none.csv cannot be read"),
        ({"format": "fixed", "layout": "data/a.dat"}, "must have the header name,start,width"),
    ],
)
def test_a_wrong_layout_is_named(project, dataset, said):
    project.write("data/a.dat", LINES)
    assert said in project.fails(dataset, {})
