import errno
import gzip
import io
import lzma
import os
import random
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from project import COMPRESS

from tallyflow.sources.source import Source

LINES = {"format": "lines"}
TEXT = "".join(f"{random.Random(n).random()}\n" for n in range(5000)).encode()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


@pytest.mark.parametrize("ending", COMPRESS)
def test_every_stream_of_a_file_is_read(project, ending):
    project.write(f"data/a{ending}", COMPRESS[ending](TEXT) * 3, raw=True)
    project.write("data/no_ending", COMPRESS[ending](TEXT), raw=True)
    assert project.run(LINES | {"duplicates": "count"}, {}).rows() == [["20000"]]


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
    assert summary["files"].items() >= {"total": 6, "read": 0, "reused": 6, "damaged": 5}.items()
    assert summary["complete"] is False


def test_a_wrong_gzip_crc(project):
    project.write("data/a.gz", flipped(gzip.compress(TEXT), -6), raw=True)
    assert "data/a.gz: corrupt gz data" in project.fails(LINES, {})


def test_an_unreadable_file_is_tried_again(project):
    project.write("data/a", "x\n")
    os.symlink("gone", "data/b")
    assert "data/b: cannot be read" in project.fails(LINES, {})
    assert project.run(LINES | {"on_damaged": "skip"}, {}).summary()["complete"] is False
    assert project.run().scanned == 1


def test_a_file_that_changes_while_read(project, monkeypatch):
    path, read_into = project.write("data/a", "x\n"), Source.read_into

    def appending(source, target):
        if not source.sample_size:
            path.write_text("x\ny\n")
        return read_into(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Source, "read_into", appending)
        assert "data/a: changed while it was read" in project.fails(LINES, {})
    assert project.run().rows() == [["2"]]


def test_a_full_disk_names_the_file_and_keeps_finished_work(project, monkeypatch):
    for name in "ab":
        project.write(f"data/{name}", f"{name}\n")
    replace = os.replace

    def filling(path, target):
        if "partials" in Path(path).parts and project.partials():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", filling)
        message = project.fails(LINES, {}, threads=1)
    assert ".tallyflow/partials" in message and "The disk is full" in message
    assert project.run().summary()["files"]["reused"] == 1


@pytest.mark.parametrize(
    ("dataset", "job"), [(LINES, {}), (LINES, {"where": {"line": "wanted"}}), ({}, {"by": ["a"]})]
)
@pytest.mark.parametrize("before", [b"a\n", b"a\n" + b"ab\n" * 299])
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


READERS = [({}, {}), (LINES, {}), (LINES, {"kind": "mapreduce", "map": "cat"})]


def zipped():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", TEXT)
    return out.getvalue()


def tarred():
    member = tarfile.TarInfo("a.csv")
    member.size = len(TEXT)
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(TEXT))
    return out.getvalue()


@pytest.mark.parametrize(("dataset", "job"), READERS)
def test_bytes_that_are_not_the_data_are_refused(project, dataset, job):
    foreign = {
        "zip": (zipped(), "an archive"),
        "misnamed.gz": (zipped(), "an archive"),
        "tar": (tarred(), "an archive"),
        "packed_tar": (gzip.compress(tarred()), "an archive"),
        "empty.tar": (bytes(10240), "an archive without a data file"),
        "a.7z": (b"x", "by its name, an archive"),
        "a.br": (b"\x0b\x01\x80a\n\x03", "by its name, compressed"),
        "twice.gz": (gzip.compress(gzip.compress(TEXT)), "compressed twice"),
        "old_lzma": (lzma.compress(TEXT, lzma.FORMAT_ALONE), "compressed in a way"),
        "parquet": (b"PAR1\x15\x04\x15\n", "a Parquet file"),
        "avro": (b"Obj\x01", "a binary table"),
        "pointer": (b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "a Git LFS pointer"),
    }
    project.write("data/a", b"name\n" + TEXT)
    for name, (content, _) in foreign.items():
        project.write(f"data/{name}", content, raw=True)
    message = project.fails(dataset, job)
    for name, (_, cause) in foreign.items():
        assert f"data/{name}: {cause}" in message


@pytest.mark.parametrize(
    "start", ["BZh9", "PK", "PAR1", "SEQ", "ORC\t", "x" * 257 + "ustar", "070701"]
)
def test_text_that_starts_like_a_signature_is_read(project, start):
    project.write("data/a", f"{start}\n".encode() + TEXT)
    assert project.run(LINES, {}).rows() == [["5001"]]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("word", ["ERROR", "Ошибка"])
def test_wide_text_needs_its_encoding(project, encoding, word):
    project.write("data/a", f"{word}\r\nдругое\r\n{word}\r\n".encode(encoding))
    jobs = {"j": {"where": {"line": word}}, "m": {"kind": "mapreduce", "map": f"grep -c ^{word}"}}
    for wrong in ("utf-8", "latin-1"):
        for job in jobs.values():
            assert f"looks like {encoding}" in project.fails(LINES | {"encoding": wrong}, job)
    project.run(LINES | {"encoding": encoding}, jobs=jobs)
    assert project.rows() == [["2"]] and project.outputs("m") == [b"2\n"]


def test_narrow_text_is_not_read_as_wide(project):
    project.write("data/a", "a\nb\n")
    assert "not utf-16-le text" in project.fails(LINES | {"encoding": "utf-16-le"}, {})


def test_lines_joined_with_their_marks(project):
    project.write("data/a", "\ufeffERROR\nok\n" * 3)
    assert project.run(LINES, {"where": {"line": "ERROR"}}).rows() == [["3"]]


@pytest.mark.parametrize("name", ["a", "a.zst"])
def test_zstd_that_opens_with_a_skippable_frame(project, name):
    project.write(
        f"data/{name}", b"\x50\x2a\x4d\x18\4\0\0\0\n\n\n\n" + COMPRESS[".zst"](TEXT), raw=True
    )
    assert project.run(LINES, {}).rows() == [["5000"]]


@pytest.mark.parametrize("padding", [4, 200_000])
def test_xz_streams_may_be_padded(project, padding):
    project.write("data/a.xz", (lzma.compress(TEXT) + bytes(padding)) * 2, raw=True)
    assert project.run(LINES, {}).rows() == [["10000"]]
    project.write("data/a.xz", lzma.compress(TEXT) + bytes(padding + 1), raw=True)
    assert "corrupt xz data" in project.fails()


def test_bgzf_needs_its_end_block(project):
    def block(text):
        body = gzip.compress(text)[10:]
        size = (len(body) + 17).to_bytes(2, "little")
        return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + size + body

    project.write("data/a.gz", block(b"a\n") * 2, raw=True)
    assert "data/a.gz: truncated" in project.fails(LINES, {})
    project.write("data/a.gz", block(b"a\n") * 2 + block(b""), raw=True)
    assert project.run().rows() == [["2"]]
