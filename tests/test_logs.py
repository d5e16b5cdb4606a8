"""`access_log`, and `pattern` for any other log."""

import random
import re

import pytest

LOG = {"format": "access_log"}
START = "192.0.2.1 - ann [01/Mar/2024:23:30:00 -0800] "
WANTED = ["method", "path", "query", "protocol", "status", "bytes", "referer", "agent"]
LINE = re.compile(r'(\S+) \S+ (\S+) \[[^]]+\] "((?:\\.|[^"\\])*)" (\d+) (\d+|-)(?: "(?:\\.|[^"\\])*" "((?:\\.|[^"\\])*)".*)?')  # fmt: skip


@pytest.mark.parametrize(
    ("rest", "cells"),
    [
        ('"GET /a?b=1?c HTTP/1.1" 200 17', "GET|/a|b=1?c|HTTP/1.1|200|17||"),
        ('"GET /a b HTTP/2" 404 - "-" "x \\"y\\" \\\\"', 'GET|/a b||HTTP/2|404|||x "y" \\'),
        ('"GET /" 200 1 "http://r/" "\\x22" "10.0.0.1" rt=0.1', "GET|/|||200|1|http://r/|\\x22"),
        ('"-" 408 0 "" ""', "||||408|0||"),
        ('"\\x16\\x03 \\x01" 400 157 "-" "-"', "||||400|157||"),
    ],
)
def test_columns(project, rest, cells):
    project.write("data/a.log", f"{START}{rest}\r\n\n")
    project.run(LOG, {"kind": "rows", "select": ["client", "user", *WANTED]})
    assert project.rows() == [["192.0.2.1", "ann", *cells.split("|")]]


def test_random_lines_agree_with_a_regular_expression(project):
    rng, lines = random.Random(3), []
    for _ in range(2000):
        agent = "".join(rng.choices(["a", " ", '\\"', "\\\\", "é", "]", "-x"], k=rng.randint(1, 5)))
        line = f'{START}"GET /{agent} HTTP/1.0" {rng.choice([200, 404])} {rng.randrange(99)} "-" "{agent}"'
        lines.append(
            line if rng.random() < 0.9 else line[: rng.randrange(1, len(line))].rstrip("\\ ")
        )
    project.write("data/a.log.gz", "\n".join(lines))
    project.run(
        LOG | {"max_rejects": "unlimited"}, {"kind": "rows", "select": ["status", "bytes", "agent"]}
    )
    found = filter(None, map(LINE.fullmatch, lines))
    assert project.results["j"].table.fillna("").values.tolist() == [
        [each[4], each[5], re.sub(r"\\(.)", r"\1", each[6] or "")] for each in found
    ]


def test_time_has_its_offset_and_another_format_is_named(project):
    project.write("data/a.log", f'{START}"GET / HTTP/1.1" 200 17\n')
    assert project.run(LOG, {"every": "hour"}).rows() == [["2024-03-02T07:00:00+00:00", "1"]]
    project.write("data/b.log", f'site:443 {START}"GET / HTTP/1.1" 200 17\n')
    assert "b.log: 1 of 1 lines are not format access_log" in project.fails()


def test_pattern(project):
    project.write("data/a", "2024-03-01 WARN disk\n\n2024-03-02 INFO\n  at somewhere\n")
    dataset = {
        "format": "lines",
        "pattern": r"^(?P<day>\S+) (?P<Level>[A-Z]+)( (?P<what>.*))?$",
        "time": "day",
    }
    project.run(
        dataset, jobs={"j": {"kind": "rows"}, "daily": {"every": "day", "where": {"level": "WARN"}}}
    )
    assert project.text().splitlines() == [
        "day,Level,what,line",
        "2024-03-01,WARN,disk,2024-03-01 WARN disk",
        "2024-03-02,INFO,,2024-03-02 INFO",
    ]
    assert project.rows("rejects.csv") == [
        ["data/a", "4", "it does not match the pattern", "  at somewhere"]
    ]
    assert project.rows(job="daily") == [["2024-03-01T00:00:00+00:00", "1"]]
    assert "Check the dataset's pattern" in project.fails(
        {"format": "lines", "pattern": "(?P<a>nothing)"}, {}
    )
