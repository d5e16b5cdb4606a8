import os
import random
import subprocess
import sys

import pytest

from tallyflow.kinds.mapreduce import merge, partial, reducer

LINES = {"format": "lines"}
WORDS = {
    "kind": "mapreduce",
    "map": 'tr "[:blank:]" "\\n"',
    "reduce": "uniq -c > out/%(RID)",
    "partitions": 2,
}


def counts(project, job="j"):
    return sorted(
        b" ".join(line.split()).decode()
        for out in project.outputs(job)
        for line in out.splitlines()
    )


@pytest.fixture
def two_files(project):
    project.write("data/a/part.txt", "foo bar baz\nfoo foo")
    project.write("data/b/part.txt", "bar")


def test_word_count_maps_only_what_is_new(project, two_files):
    assert counts(project.run(LINES, WORDS)) == ["1 baz", "2 bar", "3 foo"]
    assert "3 foo" in project.said
    project.write("data/c.txt.gz", "qux")
    assert counts(project.run()) == ["1 baz", "1 qux", "2 bar", "3 foo"]
    assert project.summary()["files"]["read"] == 1
    named = project.outputs()
    assert project.run(LINES, WORDS | {"reduce": "uniq -c"}).outputs() == named
    assert not project.plan.shards
    assert (
        project.run(LINES, WORDS | {"reduce": "echo %(RID)", "partitions": 12}).outputs()[11]
        == b"11\n"
    )
    assert (
        len(project.run(LINES, WORDS | {"partitions": 1}).outputs()) == 1
        and not project.plan.shards
    )


def test_alice(project, real_data):
    path = real_data / "text/alice-11-0.txt"
    project.run({"files": str(path), **LINES}, WORDS | {"partitions": 1})
    pipe = "tr '[:blank:]' '\\n' | LC_ALL=C sort | uniq -c"
    assert project.outputs() == [subprocess.check_output(pipe, shell=True, input=path.read_bytes())]
    assert "1543 the" in counts(project)


@pytest.mark.parametrize("seed", range(12))
def test_random_bytes_match_a_serial_map_sort_and_reduce(project, monkeypatch, seed):
    rng = random.Random(seed)
    for module, name in ((partial, "OUTPUT_CHUNK"), (partial, "HASHED_AT_ONCE"), (reducer, "WRITTEN_AT_ONCE"),
                         (merge, "BATCH_ROWS"), (partial.LineCounter, "batch_rows")):  # fmt: skip
        monkeypatch.setattr(module, name, rng.choice([30, 100_000]))
    lines = []
    for number in range(3):
        data = bytes(rng.choices(b'\n\n\n\t\tab \r\0\x01\xff\\"', k=rng.choice([0, 700])))
        project.write(f"data/{number}{rng.choice(['', '.gz'])}", data)
        lines += data.removesuffix(b"\n").split(b"\n") if data else []
    partitions = rng.randint(1, 7)
    project.run(
        LINES, {"kind": "mapreduce", "map": "cat", "reduce": "cat", "partitions": partitions}
    )
    outputs = [output.split(b"\n")[:-1] for output in project.outputs()]
    assert len(outputs) == partitions and sum(map(len, outputs)) == len(lines)
    for output in outputs:
        keys = {line.partition(b"\t")[0] for line in output}
        mine = (line for line in lines if line.partition(b"\t")[0] in keys)
        assert output == sorted(mine, key=lambda line: line.partition(b"\t"))


def test_keys_spread_evenly_and_keep_their_partitions(project):
    project.write("data/a", "".join(f"{n}\n" for n in range(8000)))
    project.run(LINES, {"kind": "mapreduce", "map": "cat", "reduce": "wc -l", "partitions": 4})
    sizes = [int(output) for output in project.outputs()]
    assert all(1800 < size < 2200 for size in sizes)
    assert sizes == [
        2075,
        1885,
        1996,
        2044,
    ]  # a change here would move users' keys between partitions


@pytest.mark.parametrize(
    "command",
    ["head -1", "cat | head -1", "yes | head -1", "grep nothing", "LC_ALL=C grep nothing | cat", "/bin/grep nothing",
     "grep -q nothing || echo none", "while read -r x; do echo $x; done | head -1", "if false; then cat; fi",
     f"{sys.executable} -c 'while True: print(1)' | head -1"],
)  # fmt: skip
def test_what_is_no_failure(project, command):
    project.write("data/a", "line\n" * 100_000)
    assert project.run(LINES, {"kind": "mapreduce", "map": command}).summary()["complete"]


@pytest.mark.parametrize(
    "command",
    ["false | cat", "cat | false | grep x", "false; cat", "(exit 3) | head -1", "grep x missing", "no_such_program",
     "cat | sh -c 'kill -9 $$' | cat", "yes | sh -c 'kill -9 $$' | head", "sh -c 'echo EPIPE >&2; exit 1' | sort",
     "false | cat && echo done", "exit 1", "tr '"],
)  # fmt: skip
@pytest.mark.parametrize("role", ["map", "reduce"])
def test_a_failure_anywhere_fails_the_job(project, command, role):
    project.write("data/a.txt", "line\n")
    message = project.fails(LINES, {"kind": "mapreduce", "map": "cat", role: command})
    assert f"command: {command}" in message and ("data/a.txt" in message) == (role == "map")


def test_a_failure_names_the_file_and_keeps_the_earlier_output(project, two_files):
    job = WORDS | {"map": 'awk \'/bad/ {print "no good" > "/dev/stderr"; exit 1} 1\''}
    before = project.run(LINES, job).outputs()
    project.write("data/$(touch x); bad.txt", "bad\n")
    message = project.fails()
    assert (
        "data/$(touch x); bad.txt: map failed with status 1" in message
        and "standard error: no good" in message
    )
    assert project.outputs() == before and project.summary()["stale"] and not os.path.exists("x")
    assert project.run(LINES, job | {"ok_status": [0, 1]}).summary()["files"]["total"] == 3
    assert "status 1" in project.fails(LINES, WORDS | {"map": "grep nothing", "ok_status": [0]})


def test_a_damaged_input_is_not_passed_off_as_whole(project):
    path = project.write("data/a.gz", "line\n" * 1000)
    path.write_bytes(path.read_bytes()[:-9])
    assert "data/a.gz: truncated" in project.fails(LINES, WORDS)


def test_editing_a_script_reruns_its_step(project, two_files):
    for name, content in {"map.sh": "cat prefix", "reduce.sh": "cat", "prefix": "a\n"}.items():
        project.write(name, content)
    job = {
        "kind": "mapreduce",
        "map": "sh map.sh 2>> noise | tee -a copy",
        "reduce": "sh reduce.sh",
        "uses": ["prefix"],
    }
    assert project.run(LINES, job).outputs() == [b"a\na\n"]
    project.write("reduce.sh", "uniq")
    assert project.run().outputs() == [b"a\n"] and not project.plan.shards
    project.write("prefix", "b\n")
    assert project.run().outputs() == [b"b\n"]
    project.write("map.sh", "echo c")
    assert project.run().outputs() == [b"c\n"]


def test_an_input_that_a_command_happens_to_name_is_still_read(project):
    for name in "ab":
        project.write(name, "a\n")
    project.run({"files": ["a", "b"], **LINES}, {"kind": "mapreduce", "map": "tr a b"})
    assert project.outputs() == [b"b\nb\n"]


def test_jobs_chain(project, two_files):
    jobs = {
        "top": {"kind": "mapreduce", "dataset": "j", "map": "cat", "reduce": "sort -rn | head -1"},
        "j": WORDS,
    }
    assert counts(project.run(LINES, jobs=jobs), "top") == ["3 foo"]
    assert not project.run().plan.shards
    project.write("data/c.txt", "bar bar")
    assert counts(project.run(), "top") == ["4 bar"]
