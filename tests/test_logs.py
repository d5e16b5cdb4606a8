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
        ('"GET /a b HTTP/2" 404 - "-" "x \\"y\\" \\\\"', 'GET|/a b||HTTP/2|404|0||x "y" \\'),
        ('"GET /" 200 1 "http://r/" "\\x22" "10.0.0.1" rt=0.1', 'GET|/|||200|1|http://r/|"'),
        (
            r'"GET /caf\xC3\xa9 HTTP/2" 200 1 "\x5Cx22" "\xFF\x0A"',
            r"GET|/café||HTTP/2|200|1|\x22|\xff\x0a",
        ),
        ('"GET /" 200 1 0.250', "GET|/|||200|1||"),
        ('"GET /" 200 1 rt=0.2 up="a b" tls="1.3"', "GET|/|||200|1||"),
        ('"GET /" 200 1 "site" 0.250', "GET|/|||200|1||"),
        ('"GET /" 200 1 4711 "r" "a" 5', "GET|/|||200|1|r|a"),
        ('"GET /" 200 1 "r" "a [FB/1]" [web-80] "x"', "GET|/|||200|1|r|a [FB/1]"),
        ('"-" 408 0 "" ""', "||||408|0||"),
        ('"\\x16\\x03 \\x01" 400 157 "-" "-"', "||||400|157||"),
    ],
)
def test_columns(project, rest, cells):
    project.write("data/a.log", f"{START}{rest}\r\n\n")
    project.run(LOG, {"kind": "rows", "select": ["client", "user", *WANTED]})
    assert project.rows() == [["192.0.2.1", "ann", *cells.split("|")]]


AFTER_USER = ' [01/Mar/2024:23:30:00 -0800] "GET /a HTTP/1.1" 200 17'
WHO = {
    "192.0.2.1 - -": "|192.0.2.1|",
    'host.example ident ""': '|host.example|""',
    "www.example.org:443 192.0.2.1 - -": "www.example.org:443|192.0.2.1|",
    "[::1]:80 2001:db8::1 - ann": "[::1]:80|2001:db8::1|ann",
    "localhost - - ann": "localhost||ann",
    "192.0.2.1, 198.51.100.7 - -": "|192.0.2.1|",
    "192.0.2.1,198.51.100.7 - -": "|192.0.2.1|",
    "192.0.2.1 - Ann van Dyk": "|192.0.2.1|Ann van Dyk",
    "192.0.2.1 - bot[1]": "|192.0.2.1|bot[1]",
    r"é.example 192.0.2.1, ::1, unknown - Zo\xC3\xAB B": "é.example|192.0.2.1|Zoë B",
}


def test_virtual_hosts_client_lists_and_users_with_spaces(project):
    project.write("data/a.log", "".join(f"{who}{AFTER_USER}\n" for who in WHO))
    project.run(LOG, {"kind": "rows", "select": ["vhost", "client", "user", "bytes"]})
    assert project.rows() == [[*cells.split("|"), "17"] for cells in WHO.values()]


@pytest.mark.parametrize(
    "who", ["web_1 | 192.0.2.1 - -", "192.0.2.1 198.51.100.7 - -", "192.0.2.1 - - -", "a b"]
)
def test_a_doubtful_client_is_a_reject(project, who):
    project.write("data/a.log", f"h - -{AFTER_USER}\n{who}{AFTER_USER}\n")
    assert "line 2" in project.fails(LOG | {"max_rejects": 0}, {})


@pytest.mark.parametrize("end", ["", " 0.25", ' "http://r/" "agent 1"', ' "-" "x" "-" 0.25'])
def test_a_line_that_runs_into_the_next_is_a_reject(project, end):
    line = f"192.0.2.1 - -{AFTER_USER}{end}"
    joined = [line[:cut] + line for cut in range(line.index("["), len(line) + 1)]
    project.write("data/a.log", "\n".join([line, *joined]))
    assert project.run(LOG | {"max_rejects": "unlimited"}, {}).rows() == [["1"]]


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
    assert project.results["j"].arrow.to_pandas().fillna("").astype(str).values.tolist() == [
        [each[4], each[5], re.sub(r"\\(.)", r"\1", each[6] or "")] for each in found
    ]


def test_time_has_its_offset_and_another_format_is_named(project):
    project.write("data/a.log", f'{START}"GET / HTTP/1.1" 200 17\n')
    assert project.run(LOG, {"every": "hour"}).rows() == [["2024-03-02T07:00:00+00:00", "1"]]
    project.write("data/b.log", f'Mar 1 host nginx: {START}"GET / HTTP/1.1" 200 17\n')
    assert "b.log: 1 of 1 lines are not format access_log" in project.fails()


def test_pattern(project):
    project.write("data/a", "2024-03-01 WARN disk\n\n2024-03-02 INFO\n  at somewhere\n")
    dataset = {
        "format": "lines",
        "pattern": r"^(?P<day>\S+) (?P<Level>[A-Z]+)( (?P<what>.*))?$",
        "time": "day",
        "max_rejects": 1,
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
