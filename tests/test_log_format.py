"""`log_format`: lines are written from known values, which must come back."""

import csv
import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import yaml

from tallyflow.config.log_layout import log_layout
from tallyflow.formats.logs.log_fields import is_whole_line

COMBINED = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"'
TIMED = COMBINED + " $request_time"
LINE = '192.0.2.1 - - [01/Mar/2024:10:00:00 +0000] "GET /a?b=1 HTTP/1.1" 200 17 "-" "x y" 0.250'
MAIN = """log_format  main  '$remote_addr - $remote_user [$time_local] "$request" '  # who and what
                  '$status $body_bytes_sent "$http_referer" '
                  "\\"$http_user_agent\\" ${request_time}";
"""
APACHE = r"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\" %T"


def log(log_format, **more):
    return {"format": "access_log", "log_format": log_format, **more}


def read(project, log_format, text, **more):
    project.write("data/a.log", text + "\n")
    project.run(log(log_format, **more), {"kind": "rows"})
    return list(csv.DictReader(project.text().splitlines()))


@pytest.mark.parametrize(
    "spelling",
    [
        TIMED,
        TIMED + "\n",
        MAIN,
        f"'{TIMED}';",
        f"main escape=default '{TIMED}'",
        APACHE,
        APACHE.replace("\\", ""),
        f'"{APACHE}" timed',
        f'LogFormat "{APACHE[:9]}\\\n{APACHE[9:]}" timed',
        f'CustomLog logs/access_log "{APACHE}"',
    ],
)
def test_each_way_to_paste_a_format(project, spelling):
    (row,) = read(project, spelling, LINE)
    row.pop("ident", None)
    assert "|".join(row) == (
        "client|user|time|method|path|query|protocol|status|bytes|referer|agent|request_time"
    )
    assert "|".join(row.values()) == (
        "192.0.2.1||01/Mar/2024:10:00:00 +0000|GET|/a|b=1|HTTP/1.1|200|17||x y|0.250"
    )


@pytest.mark.parametrize(
    ("log_format", "line", "wanted"),
    [
        ('"$request" "$host"', '"GET /a HTTP/2" "h"', {"path": "/a", "vhost": "h"}),
        ("$request_method $request_uri $uri", "GET /a%20b?c /a b", {"path": "/a%20b", "query": "c", "uri": "/a b"}),
        ("$uri$is_args$args $status", "/a?b 200", {"path": "/a", "query": "b"}),
        ("$scheme://$host$request_uri", "https://h.example/a/b?c", {"scheme": "https", "vhost": "h.example", "path": "/a/b", "query": "c"}),
        ("$remote_addr:$remote_port $status", "2001:db8::1:5000 200", {"client": "2001:db8::1", "remote_port": "5000"}),
        ("$request $status $http_user_agent", "GET /a HTTP/1.1 200 curl (a; b)", {"protocol": "HTTP/1.1", "agent": "curl (a; b)"}),
        ("$request $status $http_user_agent", "- 400 -", {"method": "", "status": "400"}),
        ("$upstream_addr $upstream_status $http_user_agent", "a:1, b:2 502 : 200 x y", {"upstream_addr": "a:1, b:2", "upstream_status": "502 : 200", "agent": "x y"}),
        (r"$status\t$http_x_note\t$args\t$bytes_sent", "200\ta b\t\t9", {"http_x_note": "a b", "query": "", "bytes": "9"}),
        ("$bytes_sent $body_bytes_sent $status $status $bytes", "9 5 200 200 x", {"bytes": "5", "bytes_sent": "9", "bytes_2": "x"}),
        ("log_format a escape=none '\"$http_user_agent\" $status';", r'"say "hi" \x41" 200', {"agent": r'say "hi" \x41'}),
        ("%v:%p %h %u %U%q %D %O", 'h.example:443 ::1 "" /a?b 1500 9', {"vhost": "h.example", "server_port": "443", "path": "/a", "query": "b", "request_time_us": "1500", "bytes": "9"}),
        ("%s %>s %{X-Forwarded-For}i %!200{Id}C 100%%", "302 200 a, b - 100%", {"original_status": "302", "status": "200", "http_x_forwarded_for": "a, b", "cookie_id": ""}),
    ],
)  # fmt: skip
def test_fields(project, log_format, line, wanted):
    (row,) = read(project, log_format, line)
    assert {name: row[name] for name in wanted} == wanted


@pytest.mark.parametrize(
    ("log_format", "written", "fraction"),
    [
        ("$time_local $status", "01/Mar/2024:02:00:07 -0800", ""),
        ("$time_iso8601 $status", "2024-03-01T11:00:07+01:00", ""),
        ("$msec $status", "1709287207.250", ".250"),
        ("%{%Y-%m-%d %T %z}t %s", "2024-03-01 10:00:07 +0000", ""),
        ("[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %s", "[01/Mar/2024 10:00:07.250 +0000]", ".250"),
        ("%{end:usec}t %s", "1709287207250000", ".250"),
        ("%{sec}t.%{msec_frac}t %s", "1709287207.250", ".250"),
    ],
)
def test_times(project, log_format, written, fraction):
    project.write("data/a.log", f"{written} 200\n")
    project.run(log(log_format), {"max": ["time"]})
    assert project.rows() == [["1", f"2024-03-01T10:00:07{fraction}+00:00"]]


def nginx_escaped(text):
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02X}" for b in text.encode())
    return "".join(plain)


@pytest.mark.parametrize("escape", ["default", "json"])
def test_drawn_lines_come_back(project, escape):
    rng, start = random.Random(1), datetime(2024, 3, 1, tzinfo=UTC)
    escaped = nginx_escaped if escape == "default" else lambda text: json.dumps(text)[1:-1]
    text = '[$time_local] $remote_user [$upstream_response_time] "$http_user_agent" $upstream_addr $request_time'
    lines, counts, sums = [], Counter(), Counter()
    for _ in range(30_000):
        at = start + timedelta(seconds=rng.randrange(3 * 86400))
        user = rng.choice(["ann", "Ann van Dyk", "bot[1]"])
        agent = rng.choice(["curl/8", 'say "hi" \\', "Zoë 😀", '" 5 "'])
        tried, took = rng.choice(["a:1", "a:1, b:2"]), Decimal(rng.randrange(9000)) / 1000
        lines.append(f'[{at:%d/%b/%Y:%T %z}] {user} [-] "{escaped(agent)}" {tried} {took}\r\n')
        key = str(at.isoweekday()), user, agent, tried
        counts[key] += 1
        sums[key] += took
    project.write("data/a.log.gz", "".join(lines))
    job = {"every": "weekday", "by": ["user", "agent", "upstream_addr"], "sum": ["request_time"]}
    project.run(log(f"log_format x escape={escape} '{text}';", max_rejects=0), job)
    found = {tuple(key): (int(rows), Decimal(total)) for *key, rows, total in project.rows()}
    assert found == {key: (counts[key], sums[key]) for key in counts}


def test_a_json_layout(project):
    text = (
        '{"at":"$time_iso8601","status":$status,"agent":"$http_user_agent","user":"$remote_user"}'
    )
    record = {"at": "2024-03-01T10:00:00+00:00", "status": 200, "agent": '","a\n', "user": ""}
    (row,) = read(project, f"escape=json '{text}'", json.dumps(record, separators=(",", ":")))
    assert list(row.values()) == [record["at"], "200", '","a\\x0a', ""]


@pytest.mark.parametrize("escape", ["default", "none"])
def test_cut_and_joined_lines_are_rejects_with_their_numbers(project, escape):
    bad = [LINE[:cut] + LINE for cut in (12, 20, 50, 68, 79, len(LINE))]
    bad += [LINE[:60], LINE + " more", LINE.replace(" 200 ", " OK ")]
    project.write("data/a.log", "\n".join([LINE, "", *bad, LINE]) + "\n")
    project.run(log(f"escape={escape} '{TIMED}'"), {"by": ["line_number"]})
    assert project.rows() == [["1", "1"], [str(len(bad) + 3), "1"]]
    assert [int(row[1]) for row in project.rows("rejects.csv")] == list(range(3, len(bad) + 3))


def test_another_layout_is_named(project):
    project.write("data/a.log", LINE + "\n")
    assert "Check the dataset's log_format" in project.fails(log(COMBINED), {})


def test_a_line_is_whole_once_its_last_field_has_begun():
    whole = [
        n for n in range(1, len(LINE) + 1) if is_whole_line(LINE[:n].encode(), log_layout(TIMED))
    ]
    assert whole == list(range(LINE.index("0.250") + 1, len(LINE) + 1))


@pytest.mark.parametrize("before", [0, 1])
def test_a_last_line_waits_only_while_it_lacks_fields(project, before):
    dataset, earlier = log("$status|$request_time|$bytes_sent"), "200|0.5|7\n" * before
    for last, rows in (("200|0.", before), ("200|0.5|7", before + 1)):
        project.write("data/a.log", earlier + last)
        project.run(dataset, {"sum": ["bytes"]})
        assert project.rows() == ([[str(rows), str(7 * rows)]] if rows else [])
        assert not project.rows("rejects.csv")


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (log("combined"), "has no field"),
        (log("log_format main '$status"), "never closed"),
        (log("log_format main escape=xml '$status';"), "unknown escape=xml"),
        (log("log_format a '$status'; log_format b '$host';"), "only the one"),
        (log("$status$request_time"), "between $status and $request_time"),
        (log("%h %J"), "unknown directive '%J'"),
        (log("$host\n$status"), "line break"),
        ({"log_format": TIMED}, "access_log only"),
    ],
)
def test_mistakes(project, dataset, message):
    said = project.fails(dataset, {})
    assert "datasets.d.log_format" in said
    assert message in said


def test_the_commands_take_it(project):
    project.write("a.log", f"{LINE}\n{LINE}\n")
    option = "--log-format", TIMED
    asked = project.cli("sql", "select sum(request_time) as s from 'a.log'", *option)
    assert Decimal(asked.stdout.split()[1]) == Decimal("0.5")
    assert (
        "request_time,number"
        in project.cli("profile", "a.log", "--schema", "s.json", *option).stdout
    )
    project.cli("validate", "a.log", "--schema", "s.json", *option)
    project.cli("init", "--from", "a.log", "--log-format", MAIN)
    config = yaml.safe_load((project.path / "config.yaml").read_text())
    assert config["datasets"]["data"] == log(MAIN, files="a.log")
    config["jobs"]["totals"]["plot"] = False
    assert project.run(**config).rows(job="totals") == [
        ["2024-03-01T00:00:00+00:00", "200", "2", "34"]
    ]
