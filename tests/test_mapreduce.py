import codecs
import os
import random
import subprocess
import sys

import pytest

from tallyflow.jobs.mapreduce import partial, shuffle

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


def test_word_count_maps_only_what_is_new(project, two_files, monkeypatch):
    monkeypatch.setattr("tallyflow.stages.trial.WORTH_A_FORECAST", 0)
    assert counts(project.run(LINES, WORDS)) == ["1 baz", "2 bar", "3 foo"]
    assert "3 foo" in project.said
    project.write("data/c.txt.gz", "qux")
    assert counts(project.run()) == ["1 baz", "1 qux", "2 bar", "3 foo"]
    assert project.summary()["files"]["read"] == 1
    named = project.outputs()
    assert project.run(LINES, WORDS | {"reduce": "uniq -c"}).outputs() == named
    assert not project.scanned
    assert (
        project.run(LINES, WORDS | {"reduce": "echo %(RID)", "partitions": 12}).outputs()[11]
        == b"11\n"
    )
    assert len(project.run(LINES, WORDS | {"partitions": 1}).outputs()) == 1 and not project.scanned


def test_alice(project, real_data):
    path = real_data / "text/alice-11-0.txt"
    project.run({"files": str(path), **LINES}, WORDS | {"partitions": 1})
    pipe = "tr '[:blank:]' '\\n' | LC_ALL=C sort | uniq -c"
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    assert project.outputs() == [subprocess.check_output(pipe, shell=True, input=text)]
    assert "1543 the" in counts(project)


@pytest.mark.parametrize("seed", range(12))
def test_random_bytes_match_a_serial_map_sort_and_reduce(project, monkeypatch, request, seed):
    rng = random.Random(seed)
    for module, name in ((partial, "OUTPUT_CHUNK"), (shuffle, "WRITTEN_AT_ONCE")):
        monkeypatch.setattr(module, name, rng.choice([30, 100_000]))
    if seed % 2:
        request.getfixturevalue("tiny_limits")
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
    assert project.run().outputs() == [b"a\n"] and not project.scanned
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
    assert not project.run().scanned
    project.write("data/c.txt", "bar bar")
    assert counts(project.run(), "top") == ["4 bar"]


def command(role, text, **more):
    return {"kind": "mapreduce", "map": "cat", role: text, **more}


@pytest.mark.parametrize("role", ["map", "reduce"])
@pytest.mark.parametrize(
    "text", ['grep "$WORD"', 'grep "${WORD:-x}"', "awk '$0 ~ ENVIRON[\"WORD\"]'", "sh find.sh"]
)
def test_a_changed_variable_reruns_its_step_and_is_not_stored(project, monkeypatch, role, text):
    project.write("data/a", "one\ntwo\n")
    project.write("find.sh", 'grep "$WORD"')
    for word in ("one", "two"):
        monkeypatch.setenv("WORD", word + r"\(s3cret\)*" * ("awk" not in text))
        assert project.run(LINES, command(role, text)).outputs() == [f"{word}\n".encode()]
    stored = (path.read_bytes() for path in project.path.rglob("*") if path.is_file())
    assert not any(b"s3cret" in content for content in stored)


def test_other_variables_rerun_nothing(project, two_files, monkeypatch):
    project.run(LINES, command("map", 'cat; : "$SLURM_JOB_ID" "$TMPDIR"'))
    for name in ("SLURM_JOB_ID", "TMPDIR", "UNNAMED"):
        monkeypatch.setenv(name, str(project.path))
    assert project.summary()["run"] == project.run().summary()["run"]


@pytest.mark.parametrize("role", ["map", "reduce"])
@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("python bin/main.py", {"bin/main.py": "import near", "bin/near.py": "import far", "bin/far.py": "print('WORD')"}),
        ("python bin/main.py", {"bin/main.py": "from lib import a", "bin/lib/a.py": "from . import b",
                                "bin/lib/b.py": "print('WORD')"}),
        ("python -m lib.main", {"lib/main.py": "import lib.words", "lib/words.py": "print('WORD')"}),
        ("python -c 'import words'", {"words.py": "print('WORD')"}),
        ("bash bin/main.sh", {"bin/main.sh": '. "$(dirname "$0")/lib.sh"', "bin/lib.sh": "echo WORD"}),
        ("sh -c 'cat | sh words.sh'", {"words.sh": "echo WORD"}),
    ],
)  # fmt: skip
def test_editing_code_that_a_script_loads_reruns_its_step(project, role, text, files):
    project.write("data/a", "x\n")
    job = command(role, text.replace("python", sys.executable))
    for word in ("old", "newer"):
        for name, code in files.items():
            project.write(name, code.replace("WORD", word))
        assert project.run(LINES, job).outputs() == [f"{word}\n".encode()]
    project.write("bin/unused.py", "pass")
    assert project.summary()["run"] == project.run().summary()["run"]


@pytest.mark.parametrize("role", ["map", "reduce"])
@pytest.mark.parametrize("undo", ["", "; echo 'echo old' > word.sh"])
def test_a_script_edited_during_a_run_leaves_nothing_current(project, role, undo):
    for name in "abc":
        project.write(f"data/{name}", f"{name}\n")
    project.write("word.sh", "echo old\n")
    # The command stands in for a user with an editor, who acts once the trial is over.
    edit = f"echo 'echo new' > word.sh; sh word.sh{undo}"
    project.write("main.sh", f"if grep -q b && mkdir once; then {edit}; else sh word.sh; fi")
    job = command(role, "sh main.sh")
    assert "word.sh changed during the run" in project.fails(LINES, job, threads=1)
    project.write("word.sh", "echo old\n")
    assert set(project.run().outputs()[0].split()) == {b"old"}


@pytest.mark.parametrize("role", ["map", "reduce"])
@pytest.mark.parametrize("more", [{}, {"ok_status": [0, 1]}])
def test_grep_reads_past_a_nul(project, role, more):
    project.write("data/a", b"ERROR a\n" + b"ok\n" * 70_000 + b"\0\nERROR b\nERROR \xff\n")
    project.run(LINES, command(role, "grep ERROR", **more))
    assert project.outputs() == [b"ERROR a\nERROR b\nERROR \xff\n"]
    assert "grep -a" in project.fails(LINES, command(role, "sh -c 'grep ERROR'", **more))


def test_standard_error_is_shown_after_success(project):
    project.write("data/a", "x\n")
    job = command("map", "cat; echo odd line >&2", reduce="cat; seq 9999 >&2")
    summary = project.run(LINES, job).summary()
    assert summary["notes"] == ["data/a: map wrote to standard error: odd line"]
    (note,) = summary["command_notes"]
    assert note.startswith("reduce 0 wrote to standard error: 1 2 3") and len(note) < 400


def test_map_gets_utf8_without_a_mark(project):
    project.write("data/a", b"\x80\n")
    for encoding, text in (("cp1252", "€\n"), ("cp437", "Ç\n")):
        project.run(LINES | {"encoding": encoding}, command("map", "cat"))
        assert project.outputs() == [text.encode()]
    project.write("data/a", "\ufeffERROR\n")
    assert project.run(LINES, command("map", "grep -c ^ERROR")).outputs() == [b"1\n"]
