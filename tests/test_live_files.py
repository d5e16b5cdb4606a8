"""Files that are written to, renamed and truncated while a run reads them."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import require
from project import wait_for

from tallyflow.scan.file_scan import FileScan

WEB, LINES = {"format": "access_log"}, {"format": "lines", "growing": True}
BYTES = {"sum": ["bytes"]}


def visits(first, count=1, end='200 10 "-" "a b"'):
    start = '192.0.2.1 - - [01/Mar/2024:10:00:00 +0000] "GET /{} HTTP/1.1"'
    return "".join(f"{start.format(n)} {end}\n" for n in range(first, first + count))


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen once, just before or after the scan reads its first file."""

    def arrange(action, method="work"):
        original, actions = getattr(FileScan, method), [action]

        def interrupted(scan):
            if actions and not scan.options.sample_size:
                actions.pop()()
            return original(scan)

        monkeypatch.setattr(FileScan, method, interrupted)

    return arrange


@pytest.mark.parametrize(
    ("dataset", "text", "rows"),
    [
        (WEB, visits(0) + visits(1, end="200 1")[:-1], 1),
        (WEB, visits(0) + visits(1)[:-3], 1),
        (WEB, visits(0) + visits(1)[:20], 1),
        (WEB, visits(0)[:30], 0),
        (WEB, visits(0, 2)[:-1], 2),
        (WEB, visits(0, 2, "200 10")[:-1], 2),
        (WEB | {"growing": True}, visits(0, 2)[:-1], 1),
        (LINES, "a\nb", 1),
        (LINES, "a\r\nb\r", 1),
        (LINES, "a\n" + "b" * 100_000, 1),
        ({"format": "lines"}, "a\nb", 2),
        ({"growing": True}, "k,v\na,1\nb,", 1),
        ({"growing": True}, "k,", 0),
        ({"growing": True, "format": "jsonl"}, '{"a": 1}\n{"a"', 1),
        (LINES | {"encoding": "utf-16"}, "a\nb".encode("utf-16"), 1),
        (LINES | {"encoding": "utf-16-be"}, "a\nb".encode("utf-16-be"), 1),
    ],
    ids=range(16),
)
def test_when_a_last_line_waits(project, dataset, text, rows):
    project.write("data/a.log", text)
    assert project.run(dataset, {}).summary()["rows"]["read"] == rows
    assert ("not yet counted" in project.said) == (rows < 2)


def test_a_waiting_line_counts_once_it_is_whole_or_can_grow_no_more(project):
    project.write("data/a.log", "one\ntw")
    project.write("data/b.log.gz", "three")
    jobs = {"j": {"kind": "rows"}, "m": {"kind": "mapreduce", "map": "cat"}}
    assert project.run(LINES, jobs=jobs).rows() == [["one"], ["three"]]
    assert project.outputs("m") == [b"one\nthree\n"]
    append("data/a.log", "o\n")
    assert project.run().rows() == [["one"], ["two"], ["three"]]


def test_setting_growing_takes_effect_on_files_that_were_read(project):
    project.write("data/a.log", "one\ntw")
    assert project.run({"format": "lines"}, {}).rows() == [["2"]]
    assert project.run(LINES, {}).rows() == [["1"]]


@pytest.mark.parametrize("method", ["work", "finish"])
@pytest.mark.parametrize("stage", [False, True])
def test_a_file_is_read_at_the_size_first_seen(project, meanwhile, method, stage):
    path = project.write("data/access.log", visits(0, 3))
    meanwhile(lambda: append(path, visits(3, 2)), method)
    assert project.run(WEB | {"stage": stage}, BYTES).rows() == [["3", "30"]]
    assert not project.summary()["stale"] and project.run().rows() == [["5", "50"]]


def test_growth_that_is_not_allowed_names_the_setting(project, meanwhile):
    path = project.write("data/a.csv", "k\na\n")
    meanwhile(lambda: append(path, "b\n"))
    assert "growing: true" in project.fails({}, {})


def rotate(count):
    os.rename("data/access.log.1", "data/access.log.2")
    os.rename("data/access.log", "data/access.log.1")
    append("data/access.log", visits(100, count))


def copy_and_truncate(count):
    os.rename("data/access.log.1", "data/access.log.2")
    shutil.copy("data/access.log", "data/access.log.1")
    os.truncate("data/access.log", 0)
    append("data/access.log", visits(100, count))


@pytest.mark.parametrize("method", ["work", "finish"])
@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("rotation", [rotate, copy_and_truncate])
def test_a_rotation_during_the_run_is_planned_again(project, meanwhile, rotation, count, method):
    project.write("data/access.log.1", visits(0, 4))
    project.write("data/access.log", visits(4, 3))
    meanwhile(lambda: rotation(count), method)
    project.run(WEB, jobs={"j": {"distinct": ["path"]}, "other": BYTES})
    assert project.rows() == [[str(7 + count)] * 2] and project.summary()["files"]["total"] == 3
    assert project.rows(job="other") == [[str(7 + count), str(70 + 10 * count)]]


def test_an_edit_hidden_by_growth_is_read_again(project, meanwhile):
    project.write("data/access.log", visits(0, 2))
    meanwhile(
        lambda: project.write("data/access.log", visits(0, 3).replace(" 10 ", " 20 ")), "finish"
    )
    assert project.run(WEB, BYTES).rows() == [["3", "60"]]


@pytest.mark.parametrize("hole", ["", "\0" * 200_000], ids=["plain", "after a hole"])
def test_the_copy_of_a_log_not_yet_truncated_counts_once(project, hole):
    project.write("data/access.log.1", hole + visits(0, 100) + visits(100)[:40])
    project.write("data/access.log", hole + visits(0, 110))
    assert project.run(WEB, {}).rows() == [["110"]]


WRITER = """
import os, signal, sys, time
def reopen(*_):
    global log
    log = open("data/access.log", "ab", buffering=0)
reopen()
signal.signal(signal.SIGHUP, reopen)
for number in range(10**9):
    log.write(sys.argv[1].replace("/0 ", f"/{number} ").encode())
    time.sleep(0.0005)
"""
ROTATOR = "until [ -e stop ]; do logrotate --force --state state rotation.conf; sleep {}; done"


class LiveLog:
    """A writer that never rests, and logrotate."""

    def __init__(self, project, mode, pause):
        require(shutil.which("logrotate"), "logrotate is missing: apt install logrotate")
        self.project, self.folder = project, project.path / "data"
        self.folder.mkdir()
        self.writer = project.start([sys.executable, "-c", WRITER, visits(0)])
        wait_for(lambda: any(path.stat().st_size for path in self.folder.iterdir()))
        tell = f"postrotate\nkill -HUP {self.writer.pid}\nendscript" if mode == "create" else ""
        options = f"{mode}\nrotate 1000\ncompress\ndelaycompress\n{tell}"
        project.write("rotation.conf", f"{self.folder}/access.log {{\n{options}\n}}\n")
        self.rotator = project.start(["sh", "-c", ROTATOR.format(pause)])

    def stop(self):
        """Return how many lines are on disk, by wc."""
        self.project.write("stop", "")
        self.rotator.wait()
        self.writer.kill()
        self.writer.wait()
        assert len(list(self.folder.glob("*.gz"))) > 2, self.project.background_log()
        return int(subprocess.check_output("zcat -f data/* | wc -l", shell=True))


def require_each_line_once(project, at_least):
    ((rows, distinct),) = project.rows()
    assert rows == distinct and int(rows) >= at_least and not project.summary()["stale"]
    return int(rows)


@pytest.mark.parametrize("keep", [None, "forever"])
@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_fifty_runs_beside_logrotate(project, mode, keep):
    project.configure(WEB | {"files": "data/access.log*", "keep": keep}, {"distinct": ["path"]})
    log, rows = LiveLog(project, mode, pause=0.7), 0
    for _ in range(50):
        rows = require_each_line_once(project.run(), rows)
    wait_for(lambda: len(list(log.folder.glob("*.gz"))) > 2)
    lines = log.stop()
    counted = require_each_line_once(project.run(), rows)
    # A run may keep a line between copytruncate's copy and its truncation, which loses that line.
    assert counted >= lines if keep and mode == "copytruncate" else counted == lines
    if keep:
        shutil.rmtree(log.folder)
        assert require_each_line_once(project.run(), counted) == counted


@pytest.mark.workflow
@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_snakemake_beside_logrotate(project, mode):
    jobs = {"j": {"distinct": ["path"]}, "twins": {"kind": "collisions", "same": ["path"], "by": ["status"]}}  # fmt: skip
    project.configure(WEB | {"files": "data/access.log*"}, jobs=jobs)
    log, rows = LiveLog(project, mode, pause=1.5), 0
    for _ in range(3):
        project.snakemake()
        rows = require_each_line_once(project, rows)
    wait_for(lambda: len(list(log.folder.glob("*.gz"))) > 2)
    lines = log.stop()
    project.snakemake()
    assert require_each_line_once(project, rows) == lines
