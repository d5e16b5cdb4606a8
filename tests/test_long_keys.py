"""Long keys that differ only at their ends, through every user of the keyed store."""

import pytest

KEYS = [f"{'x' * 10_000}{n:05}" for n in range(120)]
TWICE = KEYS[::10]


@pytest.fixture(autouse=True)
def files(project, tiny_limits):
    # The trial needs the first file to fit one part, as it does under the real limits.
    project.write("data/c.gz", "".join(f"{key}\n" for key in reversed(KEYS)))
    project.write("data/b.gz", "".join(f"{key}\n" for key in TWICE))


def run(project, job):
    return project.run({"format": "lines"}, job)


def test_tally(project):
    rows = run(project, {"by": ["line"]}).rows()
    assert rows == [[key, str(1 + (key in TWICE))] for key in KEYS]


def test_distinct(project):
    assert run(project, {"distinct": ["line"]}).rows() == [["132", "120"]]


def test_collisions(project):
    summary = run(project, {"kind": "collisions", "same": ["line"]}).summary()
    assert project.rows() == [["24", "12"]]
    assert summary["largest_groups"] == [{"line": key, "size": 2} for key in TWICE[:10]]


def test_map_reduce(project):
    (output,) = run(project, {"kind": "mapreduce", "map": "cat"}).outputs()
    assert output.decode().splitlines() == sorted(KEYS + TWICE)
