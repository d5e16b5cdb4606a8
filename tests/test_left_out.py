"""Files that `exclude` or a writer's commit log leaves out."""

import json

import pytest
from test_archives import zipped

ROW = "k\nx\n"


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("*_Draft.csv", " Did you mean 'b_draft.csv'?"),
        ("archiv", " Did you mean 'archive'?"),
        ("data/archive/c.cvs", " Did you mean 'data/archive/c.csv'?"),
        ("*.tmp", ""),
    ],
)
def test_an_exclude_that_matches_nothing_is_a_warning(project, pattern, hint):
    for name in ("a.csv", "b_draft.csv", "archive/c.csv"):
        project.write(f"data/{name}", f"k\n{name}\n")
    assert project.run({"exclude": ["a.csv", pattern]}, {}).rows() == [["2"]]
    warnings = [line for line in project.said.splitlines() if "exclude" in line]
    assert warnings == [f"d: exclude {pattern!r} matches no file.{hint}"]


def test_an_exclude_that_matches_is_no_warning(project):
    project.write("data/old/a.csv", ROW)
    project.write("data/b.zip", zipped({"in/b.csv": ROW, "c.csv": ROW}))
    assert project.run({"exclude": ["old", "a.csv", "in/*"]}, {}).rows() == [["1"]]
    assert "exclude" not in project.said


def test_the_warning_is_shown_under_snakemake(project):
    project.write("data/a.csv", ROW)
    project.configure({"exclude": ["A.csv"]}, {})
    assert project.snakemake().count("exclude 'A.csv' matches no file") == 1


def commit(added, removed=()):
    return json.dumps({"added": added, "removed": removed})


def batch(*names):
    entries = ({"path": f"s3a://bucket/out/day=1/{name}", "action": "add"} for name in names)
    return "\n".join(["v1", *map(json.dumps, entries)])


KEPT, STRAY = "part-0-tid-2-a-c000.csv", "part-0-tid-1-b-c000.csv"
RETRIED = "part-0-tid-2-b-c000.csv"


@pytest.mark.parametrize("files", ["data", "data/*/*.csv"])
@pytest.mark.parametrize(
    ("stray", "logs", "named"),
    [
        (STRAY, {"day=1/_committed_1": commit([STRAY]), "day=1/_committed_2": commit([KEPT], [STRAY])}, "_committed_2"),
        (STRAY, {"day=1/_started_1": "", "day=1/_started_2": "", "day=1/_committed_2": commit([KEPT])}, "_started_1"),
        (STRAY, {"day=1/_started_1": "", "day=1/_committed_1": '{"added":["pa'}, "_started_1"),
        (RETRIED, {"day=1/_committed_2": commit([KEPT])}, "_committed_2"),
        (STRAY, {"_spark_metadata/9.compact": batch(KEPT), "_spark_metadata/10": batch()}, "_spark_metadata"),
    ],
)  # fmt: skip
def test_a_file_that_spark_would_not_read_is_refused(project, files, stray, logs, named):
    for name, content in {f"day=1/{KEPT}": ROW, f"day=1/{stray}": ROW + "y\n", **logs}.items():
        project.write(f"data/{name}", content)
    message = project.fails({"files": files}, {})
    assert f"data/day=1/{stray}" in message and named in message and KEPT not in message
    assert project.run({"files": files, "exclude": [stray]}, {}).rows() == [["1"]]


def test_appended_files_and_those_whose_log_was_vacuumed_are_read(project):
    for name, content in {
        KEPT: ROW,
        STRAY: "k\ny\n",
        "_committed_2": commit([KEPT], ["gone"]),
    }.items():
        project.write(f"data/{name}", content)
    project.write("data/_started_2", "")
    assert project.run({}, {}).rows() == [["2"]]
