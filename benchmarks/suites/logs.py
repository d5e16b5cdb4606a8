"""A month of a web server's logs, as cron finds them: at first, after a rotation, and an hour later."""

import os
import shutil

from harness import expected, require
from isal import igzip

from suites.queries import job

WEB = {"format": "access_log"}
ERRORS = job(
    "select strftime(date_trunc('minute', time), '%Y-%m-%d %H:%M') as key, count(*) as value"
    " from d where status >= 500 group by date_trunc('minute', time)"
)
OTHERS = {
    "paths": job("select path as key, count(*) as value from d group by 1 order by 2 desc, 1 limit 20"),
    "clients": job("select time::date as key, count(distinct client) as value from d group by 1"),
}  # fmt: skip


def rotated(bench):
    generated, live = bench.inputs("logs", 30, 1_000_000), bench.folder / "live"
    shutil.rmtree(live, ignore_errors=True)
    shutil.copytree(generated, live)
    data, bench.further_jobs = live / "data", OTHERS
    runs = {"first": bench.tallyflow("three questions", live, WEB, ERRORS)}
    bench.check("key", "value", expected(generated))
    rotate(data)
    runs["rotation"] = rerun(bench, "after a rotation", live, files_read=0)
    hour = (live / "hour.log").read_bytes()
    (data / "access.log").write_bytes(hour)
    runs["first hour"] = rerun(bench, "after the new log's first hour", live, files_read=1)
    # The worst hour is a day's last, since all the lines before it are hashed.
    (data / "access.log").write_bytes(b"")
    with (data / "access.log.1").open("ab") as log:
        log.write(hour)
    runs["last hour"] = rerun(bench, "after an hour added to a whole day", live, files_read=1)
    answers = (bench.table("key", "value", job=name) for name in ("job", *OTHERS))
    answer = {key: value for table in answers for key, value in table.items()}
    for peer in ("logs_duckdb", "logs_polars"):
        bench.peer(peer, live, answer, runs)
    lines = str(bench.summary()["rows"]["read"])
    bench.peer("logs_goaccess", live, {"lines": lines}, runs)
    bench.further_jobs = {}


def rerun(bench, label, live, files_read, dataset=WEB):
    bench.warm(live)
    run = bench.rerun(label, f"{live}/data", dataset, ERRORS)
    require(bench.summary()["files"]["read"] == files_read, "tallyflow read other files")
    return run


def rotate(data):
    """Do as logrotate does with `delaycompress` and `create`."""
    for age in range(len(os.listdir(data)) - 1, 1, -1):
        (data / f"access.log.{age}.gz").rename(data / f"access.log.{age + 1}.gz")
    (data / "access.log.2.gz").write_bytes(igzip.compress((data / "access.log.1").read_bytes(), 2))
    (data / "access.log").replace(data / "access.log.1")
    (data / "access.log").touch()
