"""Zip and tar files, whose members are inputs."""

import bz2
import gzip
import hashlib
import io
import struct
import tarfile
import zipfile
import zlib

import pytest

from tallyflow.sources import archives, members

SUMS = {"by": ["k"], "sum": ["v"]}
MEMBERS = {"a.csv": "k,v\nx,1\n", "sub/b.csv": "k,v\nx,2\ny,3\n"}
TABLE = [["x", "2", "3"], ["y", "1", "3"]]


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(contents, links=()):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
        for name, kind, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return out.getvalue()


def pack(project, name, contents):
    return project.write(f"data/{name}", (zipped if name.endswith(".zip") else tarred)(contents))


FORMS = ["a.zip", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.tar.zst"]


@pytest.mark.parametrize("stage", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_members_are_inputs(project, name, stage):
    inner = {"c.csv.gz": gzip.compress(b"k,v\nz,4\n"), "d.csv.bz2": bz2.compress(b"k,v\nz,5\n")}
    ignored = {"__MACOSX/._a.csv": "\0", ".DS_Store": "\0", "_SUCCESS": "", "sub/notes.txt": "?"}
    pack(project, name, MEMBERS | inner | ignored)
    project.run({"exclude": "sub/notes.txt", "stage": stage}, SUMS)
    assert project.rows() == [*TABLE, ["z", "2", "9"]]
    listed = [row[0].removeprefix(f"data/{name}/") for row in project.rows("files.csv")]
    assert listed == ["a.csv", "c.csv.gz", "d.csv.bz2", "sub/b.csv"]
    assert not list(project.scratch.iterdir())
    pack(project, "new.zip", {"e.csv": "k,v\ny,1\n"})
    assert project.run().scanned == 1


@pytest.mark.parametrize("method", members.METHODS)
def test_each_method_of_zip_is_read_and_checked(project, method):
    text = "k,v\n" + "".join(f"x,{n * n}\n" for n in range(3000))
    whole = zipped({"a.csv": text}, method)
    project.write("data/a.zip", whole)
    assert project.run({}, {}).rows() == [["3000"]]
    crc = struct.pack("<I", zipfile.crc32(text.encode()))
    project.write("data/a.zip", whole.replace(crc, bytes(4)))
    assert "data/a.zip/a.csv: corrupt" in project.fails()


def test_messages_name_the_member_and_on_damaged_leaves_it_out(project):
    pack(project, "a.zip", MEMBERS | {"bad.csv": "k,v\nx,1,2\n"})
    assert "data/a.zip/bad.csv, line 2: 3 fields" in project.fails({}, SUMS)
    pack(project, "a.zip", MEMBERS | {"bad.csv.gz": b"\x1f\x8b"})
    project.write("data/cut.zip", zipped(MEMBERS)[:-30])
    assert project.run({"on_damaged": "skip"}, SUMS).rows() == TABLE
    assert list(project.summary()["damaged"]) == ["data/a.zip/bad.csv.gz", "data/cut.zip"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: whole[:1024],  # between two members
        lambda whole: whole[:1540],
        lambda whole: whole[:1030] + b"?" + whole[1031:],  # in the second header
        lambda whole: whole + whole,
    ],
)
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_tar_never_ends_early_in_silence(project, name, spoil):
    project.write(f"data/{name}", spoil(tarred(MEMBERS)))
    message = project.fails({}, SUMS)
    assert f"data/{name}: " in message and "truncated" in message


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_absolute_and_climbing_names_harm_nothing(project, tmp_path, name):
    pack(
        project,
        name,
        {f"{tmp_path}/evil.csv": MEMBERS["a.csv"], "../../evil.csv": MEMBERS["sub/b.csv"]},
    )
    assert project.run({"stage": True}, SUMS).rows() == TABLE
    assert not list(tmp_path.rglob("evil*"))


def test_a_million_members_are_refused_at_once(project, monkeypatch):
    one = zipped({"a.csv": "k\nx\n"})
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    directory = one[start:end] * 1_000_000
    ending = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 0xFFFF, 0xFFFF, len(directory), start, 0)
    project.write("data/a.zip", one[:start] + directory + ending)
    assert "more than 100,000 members" in project.fails({}, {})
    (project.path / "data/a.zip").unlink()
    monkeypatch.setattr(archives, "MOST_MEMBERS", 5)
    pack(project, "a.tar.gz", {f"{n}.csv": "k\nx\n" for n in range(6)})
    assert "members, the limit" in project.fails()


@pytest.mark.parametrize("twin", ["a.csv", "a.csv.gz", "a/a.csv", "sub/b.csv"])
def test_a_member_that_is_also_there_unpacked_is_an_error(project, twin):
    pack(project, "a.zip", MEMBERS)
    project.write(f"data/{twin}", "k,v\nx,1\n")
    assert "look like one file in two forms" in project.fails({}, {})


def test_two_archives_may_hold_one_name_but_one_may_not(project):
    pack(project, "jan.zip", {"a.csv": "k\nx\n", "jan/a.csv": "k\nz\n"})
    pack(project, "feb.tar", {"a.csv": "k\ny\n"})
    assert project.run({}, {}).rows() == [["3"]]
    pack(project, "feb.tar", {"a.csv": "k\ny\n", "./a.csv": "k\nz\n"})
    assert "two members of this name" in project.fails()


def test_links_in_a_tar(project):
    project.write("data/a.tar.gz", tarred(MEMBERS, [("c.csv", tarfile.LNKTYPE, "a.csv")]))
    assert project.run({"duplicates": "count"}, {}).rows() == [["4"]]
    project.write("data/a.tar.gz", tarred(MEMBERS, [("c.csv", tarfile.SYMTYPE, "/etc/passwd")]))
    assert "a.tar.gz/c.csv: a link" in project.fails()


@pytest.mark.parametrize("name", ["a.zip", "a.csv"])
def test_a_workbook_under_another_name_is_refused(project, name):
    project.write(
        f"data/{name}", zipped({"[Content_Types].xml": "<a/>", "xl/workbook.xml": "<a/>"})
    )
    assert f"data/{name}: " in (message := project.fails({}, {})) and "a workbook" in message


def test_a_compressed_tar_is_inflated_a_fixed_number_of_times(project, monkeypatch):
    pack(project, "a.tar.gz", {f"{n * 37 % 200}.csv": f"k,v\nx,{n}\n" for n in range(200)})
    opened, inflated = [], members.open_inflated
    monkeypatch.setattr(
        members, "open_inflated", lambda *given: opened.append(1) or inflated(*given)
    )
    assert project.run({}, SUMS).rows() == [["x", "200", "19900"]]
    assert len(opened) <= 8
    opened.clear()
    assert project.run().scanned == len(opened) == 0


def test_a_manifest_lists_the_archive(project):
    checksum = hashlib.sha256(pack(project, "a.zip", MEMBERS).read_bytes()).hexdigest()
    project.write("SUMS", f"{checksum}  data/a.zip\n")
    assert project.run({"manifest": "SUMS", "stage": True}, SUMS).summary()["check"]["passed"]
    pack(project, "a.zip", MEMBERS | {"c.csv": "k,v\nz,1\n"})
    assert "data/a.zip is altered" in project.fails()


@pytest.mark.workflow
def test_the_workflow_lists_a_compressed_tar_in_its_plan(project):
    pack(project, "a.tar.gz", MEMBERS)
    project.configure({}, jobs={"j": SUMS, "lines": {"kind": "mapreduce", "map": "tail -n +2"}})
    project.snakemake("-n")
    assert not (project.path / ".tallyflow/archives").exists()
    project.snakemake()
    assert project.rows() == TABLE and project.outputs("lines") == [b"x,1\nx,2\ny,3\n"]
    assert "Nothing to be done" in project.snakemake()


def zipped_without_the_utf8_flag(name, extra=b""):
    info = zipfile.ZipInfo("#" * len(name) + "/a.csv")
    info.extra = extra
    return zipped({info: "v\n1\n"}).replace(b"#" * len(name) + b"/", name + b"/")


def unicode_path(name, stored):
    field = struct.pack("<BI", 1, zlib.crc32(stored + b"/a.csv")) + f"{name}/a.csv".encode()
    return struct.pack("<HHB", 0x5455, 1, 0) + struct.pack("<HH", 0x7075, len(field)) + field


@pytest.mark.parametrize(
    ("city", "stored", "extra"),
    [
        ("Zürich", "Zürich".encode(), b""),
        ("東京", "東京".encode(), b""),
        ("Zürich", "Zürich".encode("cp437"), b""),
        ("Омск", "Омск".encode("cp866"), unicode_path("Омск", "Омск".encode("cp866"))),
        ("Bern", b"Bern", unicode_path("Renamed", b"Other")),
    ],
)
def test_a_name_without_the_utf8_flag(project, city, stored, extra):
    project.write("data/a.zip", zipped_without_the_utf8_flag(stored, extra))
    project.run({"from_path": r"zip/(?P<city>[^/]+)/"}, {"by": ["city"]})
    assert project.rows() == [[city, "1"]]
