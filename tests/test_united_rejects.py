"""A query that uses a dataset several times reports each rejected line once."""

import random

import pytest

TYPED = {
    "types": {"x": "integer", "y": "integer"},
    "max_rejects": "unlimited",
    "duplicates": "count",
}
TWICE = {"kind": "sql", "query": "select (select sum(x) from d) as x, (select sum(y) from d) as y"}
BAD_LINES = {"x": "bad,1", "y": "1,bad", "both": "bad,worse", "malformed": "1,1,1"}


def write(project, name, faults, rows):
    """Write `rows` lines after the header, with the given sort of fault at each line number."""
    lines = (BAD_LINES.get(faults.get(number), "1,1") for number in range(2, rows + 2))
    project.write(f"data/{name}", "x,y\n" + "\n".join(lines) + "\n")


def listed(project):
    return [(file, int(line)) for file, line, *_ in project.rows("rejects.csv")]


@pytest.mark.parametrize("seed", range(4))
def test_the_rejects_are_those_of_all_uses(project, seed):
    rng, faults = random.Random(seed), {}
    for number, name in enumerate(["a.csv", "b.csv", "c.csv"]):
        lines = rng.sample(range(4, 60), rng.choice([0, 1, 5, 12]))
        faults[f"data/{name}"] = {line: rng.choice(list(BAD_LINES)) for line in sorted(lines)}
        write(project, name, faults[f"data/{name}"], 80 + number)
    project.run(TYPED, TWICE)
    expected = [(path, line) for path, lines in faults.items() for line in lines]
    assert listed(project) == expected
    assert project.summary()["rows"]["rejected"] == len(expected)
    assert [int(row[4]) for row in project.rows("files.csv")] == list(map(len, faults.values()))


def test_max_rejects_holds_for_all_uses_together(project):
    write(project, "a.csv", {3: "x", 5: "y", 7: "both"}, 10)
    message = project.fails(TYPED | {"max_rejects": 2}, TWICE)
    assert "3 rejects in 1 file, and max_rejects is 2" in message
    assert all(message.count(f"line {number}:") == 1 for number in (3, 5, 7))
    assert project.run(TYPED | {"max_rejects": 3}, TWICE).rows() == [["8", "8"]]


@pytest.mark.parametrize(
    ("faults", "is_exact"),
    [
        (dict.fromkeys(range(500, 1700), "malformed"), True),
        (dict.fromkeys(range(100, 900), "x") | dict.fromkeys(range(900, 1700), "y"), True),
        (dict.fromkeys(range(100, 1300), "x") | {50: "y", 200: "both"}, True),
        (dict.fromkeys(range(100, 1300), "x") | {1200: "both", 1400: "y"}, False),
        (dict.fromkeys(range(100, 1300), "x") | dict.fromkeys(range(1300, 2500), "y"), False),
    ],
)
def test_a_count_past_the_listed_rejects_is_exact_or_says_that_it_is_not(project, faults, is_exact):
    write(project, "a.csv", faults, 6000)
    summary = project.run(TYPED, TWICE).summary()
    assert listed(project) == [("data/a.csv", line) for line in sorted(faults)[:1000]]
    assert ("there may be more than" in project.said) != is_exact
    if is_exact:
        assert summary["rows"]["rejected"] == len(faults)
    else:
        assert 1200 <= summary["rows"]["rejected"] <= len(faults)
