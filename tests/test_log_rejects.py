"""How many rejects a log may have, and when it is damaged."""

import pytest

APP = {"format": "lines", "pattern": r"^\S+ (?P<level>[A-Z]+) "}
WEB = {"format": "access_log"}
VISIT = '192.0.2.1 - - [01/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 1\n'
TRACES = ("10:00 ERROR x\n" + "\tat frame\n" * 30 + "10:01 INFO y\n") * 10


def test_a_pattern_allows_no_reject_by_default(project):
    project.write("data/a", "10:00 INFO a\n" * 2000 + "10:01 error b\n")
    said = project.fails(APP, {"by": ["level"]})
    assert "line 2,001" in said and "max_rejects is 0" in said
    assert project.run(APP | {"max_rejects": 1}, {"by": ["level"]}).rows() == [["INFO", "2000"]]
    assert project.scanned == 0


def test_a_large_access_log_does_not_excuse_a_small_one(project):
    project.write("data/large", VISIT * 5000)
    project.write("data/small", VISIT * 40 + "junk\n" * 11)
    assert "data/small has 11 rejects in 51 lines" in project.fails(WEB, {})
    assert project.run(WEB | {"max_rejects": 11}, {}).rows() == [["5040"]]
    project.write("data/small", VISIT * 40 + "junk\n" * 10)
    assert project.run(WEB, {}).rows() == [["5040"]]


@pytest.mark.parametrize(
    ("content", "dataset", "job"),
    [
        ("a,b\n1,x y\n2,x z\n", {"time": "b", "max_rejects": "unlimited"}, {"every": "day"}),
        ("{\n[\n", {"format": "jsonl", "max_rejects": 5}, {}),
        (VISIT.replace("Mar", "Mär") * 2, WEB, {"every": "day"}),
        ("x\ny\n", {"format": "lines"}, {"sum": ["line"]}),
    ],
)
def test_a_job_of_nothing_but_rejects_fails(project, content, dataset, job):
    project.write("data/a", content)
    assert "every line is a reject" in project.fails(dataset, job)


@pytest.mark.parametrize("limit", ["unlimited", 300])
@pytest.mark.parametrize("on_damaged", ["fail", "skip"])
def test_stack_traces_are_no_damage_once_rejects_are_allowed(project, limit, on_damaged):
    project.write("data/a", TRACES)
    project.run(APP | {"max_rejects": limit, "on_damaged": on_damaged}, {"by": ["level"]})
    assert project.rows() == [["ERROR", "10"], ["INFO", "10"]]
    assert project.summary()["complete"]


def test_a_log_of_mostly_rejects_is_damaged_until_then(project):
    project.write("data/a", VISIT * 3)
    project.write("data/b", VISIT + "junk\n" * 200)
    said = project.fails(WEB, {})
    assert "data/b: 200 of 201 lines are not format access_log" in said and "max_rejects" in said
    assert project.run(WEB | {"on_damaged": "skip"}, {}).rows() == [["3"]]
    assert not project.summary()["complete"]
    assert project.run(WEB | {"max_rejects": 200}, {}).rows() == [["4"]]
    assert project.scanned == 0


LOGS = [
    ({"format": "lines"}, "ERROR a\n", {"where": {"line": {"starts_with": "ERROR"}}}),
    (APP | {"pattern": "^(?P<level>[A-Z]+) "}, "ERROR a\n", {}),
    (WEB, VISIT, {"where": {"client": "192.0.2.1"}}),
]


@pytest.mark.parametrize("hole", [4096, 17 << 20])
@pytest.mark.parametrize(("dataset", "line", "job"), LOGS)
def test_the_hole_that_copytruncate_leaves_is_passed_over(project, dataset, line, job, hole):
    project.write("data/a.log", "\0" * hole + line * 2)
    assert project.run(dataset, job).rows() == [["2"]]


@pytest.mark.parametrize(("dataset", "line", "job"), LOGS)
def test_nul_bytes_further_down_are_damage(project, dataset, line, job):
    project.write("data/a.log", line * 2000 + "\0" * 100 + "lost\n" + line)
    assert "line 2,001 holds NUL bytes" in project.fails(dataset, job)
    project.write("data/a.log", "\0" * 100)
    assert "NUL bytes" in project.fails(dataset, job)
