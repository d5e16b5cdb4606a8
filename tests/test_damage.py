import errno
import gzip
import os
import random
import tracemalloc
from pathlib import Path

import pytest
from project import COMPRESS

from tallyflow.reading.source import Source

LINES = {"format": "lines"}
TEXT = "".join(f"{random.Random(n).random()}\n" for n in range(5000)).encode()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


@pytest.mark.parametrize("ending", COMPRESS)
def test_every_stream_of_a_file_is_read(project, ending):
    project.write(f"data/a{ending}", COMPRESS[ending](TEXT) * 3, raw=True)
    project.write("data/no_ending", COMPRESS[ending](TEXT), raw=True)
    assert project.run(LINES, {}).rows() == [["20000"]]


@pytest.mark.parametrize("ending", COMPRESS)
def test_one_run_names_every_damaged_file_and_keeps_the_rest(project, ending):
    good = COMPRESS[ending](TEXT)
    damaged = {
        "half": good[: len(good) // 2],
        "tail": good[:-2],
        "nothing": b"",
        "html": b"<!DOCTYPE html>\n<html>Not found</html>",
        "second_stream": good + flipped(good, 1),
    }
    for name, content in (damaged | {"good": good}).items():
        project.write(f"data/{name}{ending}", content, raw=True)
    message = project.fails(LINES, {})
    assert (
        all(f"data/{name}{ending}: " in message for name in damaged) and "data/good" not in message
    )
    summary = project.run(LINES | {"on_damaged": "skip"}, {}).summary()
    assert project.rows() == [["5000"]]
    assert summary["files"] == {"total": 6, "read": 0, "reused": 6, "damaged": 5}
    assert summary["complete"] is False


def test_a_wrong_gzip_crc(project):
    project.write("data/a.gz", flipped(gzip.compress(TEXT), -6), raw=True)
    assert "data/a.gz: corrupt gz data" in project.fails(LINES, {})


def test_an_unreadable_file_is_tried_again(project):
    project.write("data/a", "x\n")
    os.symlink("gone", "data/b")
    assert "data/b: cannot be read" in project.fails(LINES, {})
    assert project.run(LINES | {"on_damaged": "skip"}, {}).summary()["complete"] is False
    assert project.run().plan.jobs["j"].unread_files == 1


def test_a_file_that_changes_while_read(project, monkeypatch):
    path, chunks = project.write("data/a", "x\n"), Source.chunks

    def appending(source):
        yield from chunks(source)
        if not source.sample_size:
            path.write_text("x\ny\n")

    with monkeypatch.context() as patch:
        patch.setattr(Source, "chunks", appending)
        assert "data/a: changed while it was read" in project.fails(LINES, {})
    assert project.run().rows() == [["2"]]


def test_a_full_disk_names_the_file_and_keeps_finished_work(project, monkeypatch):
    for name in "ab":
        project.write(f"data/{name}", "x\n")
    write = Path.write_bytes

    def filling(path, content):
        if "partials" in path.parts and project.partials():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        message = project.fails(LINES, {}, threads=1)
    assert ".tallyflow/jobs/j/partials" in message and "The disk is full" in message
    assert project.run().summary()["files"]["reused"] == 1


@pytest.mark.parametrize(
    ("dataset", "job"), [(LINES, {}), (LINES, {"where": {"line": "wanted"}}), ({}, {"by": ["a"]})]
)
@pytest.mark.parametrize("before", [b"a\n", b"a\n" * 300])
def test_a_line_over_16_mb_is_refused_in_bounded_memory(project, dataset, job, before):
    project.write("data/a.gz", gzip.compress(before) + gzip.compress(b"x" * 2**20) * 2000, raw=True)
    tracemalloc.start()
    message = project.fails(dataset, job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f"line {before.count(b'a') + 1} is longer than 16 MB" in message
    assert peak < 250e6


def test_a_line_just_under_the_limit_is_read(project):
    project.write("data/a.gz", b"a\n" + b"x" * (16 * 2**20 - 1) + b"\nb\n")
    assert project.run(LINES, {}).rows() == [["3"]]
