"""A server writes a dash for a value that it lacks, and a dash may also part two fields."""

import random
from collections import Counter

import pytest
from test_log_format import log, read

DASHED = "$time_local-$status-$http_x_forwarded_for-$remote_addr-$request_method-$http_user_agent"


@pytest.mark.parametrize(
    ("log_format", "line", "wanted"),
    [
        ('"$uri$is_args$args" $status', '"/a-" 200', {"path": "/a", "query": ""}),
        ('"$uri$is_args$args" $status', '"/a--" 200', {"path": "/a-"}),
        ('"$uri$is_args$args" $status', '"/a-?b-" 200', {"path": "/a-", "query": "b-"}),
        ('"$uri$is_args$args" $status', '"--" 400', {"path": ""}),
        ("$uri$is_args${query_string} $status", "/a- 200", {"path": "/a"}),
        ("$host$uri$is_args$args $status", "h/a- 200", {"vhost": "h", "path": "/a"}),
        ("$host$uri$is_args$args $status", "h-- 400", {"vhost": "h", "path": ""}),
        ("$host$request_uri $status", "h- 400", {"vhost": "h", "path": ""}),
        ("$host$request_uri $status", "h/a- 200", {"path": "/a-"}),
        ("$request_uri $uri$is_args$args", "/b /a-", {"uri_with_query": "/a"}),
        ("escape=json '$uri$is_args$args $status'", "/a- 200", {"path": "/a-"}),
        ("%U%q %>s", "/a- 200", {"path": "/a-"}),
        ("%>s %b %O", "304 - -", {"bytes": "0", "bytes_sent": "0"}),
        ("$remote_addr-$remote_user [$status]", "::1-- [200]", {"client": "::1", "user": ""}),
        ("$remote_addr-$remote_user [$status]", "::1-a-b [200]", {"user": "a-b"}),
        ("$host-$status-$request_time", "my-shop-200-0.1", {"vhost": "my-shop", "status": "200"}),
        ("$time_iso8601-$status", "2024-03-01T10:00:00-08:00-200", {"status": "200"}),
        ("%h-%u-%>s-%b", "h---304--", {"user": "", "status": "304", "bytes": "0"}),
        ("%{%a %b %e %T %Y}t %{User-Agent}i", "Fri Mar  1 10:00:00 2024 curl", {"agent": "curl"}),
        ("%{%e %b %Y %k:%M}t %>s", " 1 Mar 2024  9:05 200", {"status": "200"}),
    ],
)
def test_fields(project, log_format, line, wanted):
    (row,) = read(project, log_format, line)
    assert {name: row[name] for name in wanted} == wanted


def test_a_reply_without_a_body_counts_in_the_mean(project):
    line = '::1 - - [01/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" {}\n'.format
    project.write("data/a.log", line("200 100") + line("304 -"))
    project.run({"format": "access_log"}, {"min": ["bytes"], "mean": ["bytes"]})
    assert list(map(float, project.rows()[0])) == [2, 0, 50]


def test_drawn_lines_with_dashes_between_their_fields_come_back(project):
    draw, lines, wanted = random.Random(1), [], Counter()
    for _ in range(300):
        cells = [
            draw.choice(["200", "404"]),
            draw.choice(["", "198.51.100.7", "198.51.100.7, ::1"]),
            draw.choice(["192.0.2.1", "::1"]),
            draw.choice(["GET", ""]),
            draw.choice(["", "curl/8.5", "python-requests/2 (a-b)"]),
        ]
        time = "01/Mar/2024:10:00:00 " + draw.choice(["+0000", "-0800"])
        lines.append("-".join([time, *(cell or "-" for cell in cells)]) + "\n")
        wanted[tuple(cells)] += 1
    project.write("data/a.log", "".join(lines))
    job = {"by": ["status", "http_x_forwarded_for", "client", "method", "agent"]}
    project.run(log(DASHED, max_rejects=0), job)
    assert {tuple(key): int(rows) for *key, rows in project.rows()} == wanted


def test_a_line_that_splits_in_two_ways_is_a_reject(project):
    rows = read(project, "$request_uri-$http_user_agent", "/a-curl\n/my-page-curl")
    assert [row["path"] for row in rows] == ["/a"]
    ((_, line, reason, _),) = project.rows("rejects.csv")
    assert line == "2" and "two ways" in reason
