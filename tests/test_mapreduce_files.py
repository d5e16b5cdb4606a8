"""The data files that a map or reduce command names."""

import sys

import pytest

LINES = {"format": "lines"}
SHOW = "print(open('w.txt').read(), end='')"


def job(role, text):
    return {"kind": "mapreduce", "map": "cat", role: text.replace("python", sys.executable)}


@pytest.fixture(autouse=True)
def data(project):
    project.write("data/a", "x\n")


@pytest.mark.parametrize(
    ("role", "text", "name", "scripts"),
    [
        ("map", f'python -c "{SHOW}"', "w.txt", {}),
        ("reduce", f'python -c "{SHOW}"', "w.txt", {}),
        ("map", """python -c 'print(open("my w").read(), end="")'""", "my w", {}),
        ("map", """awk 'BEGIN { getline w < "w.txt"; print w }'""", "w.txt", {}),
        ("map", "cat w/*.txt", "w/a.txt", {}),
        ("reduce", "cat word?", "words", {}),
        ("map", "cat w/{a,b}.txt 2> /dev/null || true", "w/b.txt", {}),
        ("map", "sh -c 'cat w/*'", "w/a", {}),
        ("map", "sed -n 'r w.txt'", "w.txt", {}),
        ("map", "echo `cat wörter`", "wörter", {}),
        ("map", "python m.py", "w.txt", {"m.py": SHOW}),
        ("map", "sh bin/m.sh", "bin/w", {"bin/m.sh": 'cat "$(dirname "$0")/w"'}),
        ("map", "awk -f m.awk", "w.txt", {"m.awk": 'BEGIN { getline w < "w.txt"; print w }'}),
    ],
)
def test_an_edit_to_a_named_file_reruns_its_step(project, role, text, name, scripts):
    for path, code in scripts.items():
        project.write(path, code)
    for word in ("old\n", "newer\n"):
        project.write(name, word)
        assert project.run(LINES, job(role, text)).outputs() == [word.encode()]


def test_a_file_that_joins_or_leaves_a_glob_reruns_its_step(project):
    first = project.write("w/a.txt", "a\n")
    assert project.run(LINES, job("map", "cat w/*.txt")).outputs() == [b"a\n"]
    project.write("w/b.txt", "b\n")
    assert project.run().outputs() == [b"a\nb\n"]
    first.unlink()
    assert project.run().outputs() == [b"b\n"]


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("""awk '{ print >> "seen.log"; print }'""", ""),
        ("""python -c "open('seen.log', 'a').write('x')" """, ""),
        ("python m.py", "LOG = 'seen.log'\nopen(LOG, mode='a').write('x')"),
        ("python m.py", "import pathlib\npathlib.Path('seen.log').write_text('x')"),
        ("python m.py", "import logging\nlogging.basicConfig(level=1, filename='seen.log')\nlogging.info('x')"),
        (": >> seen.log; python m.py", "for name in ['seen.log']: open(name, 'a').write('x')"),
        ("sh -c 'tee -a seen.log'", ""),
        ("cat /proc/uptime *.log 2>> seen.log || true", ""),
        ("grep 'seen.*' | awk '{ print 2 * 3 }'; echo $(( 2 * 3 ))", ""),
        ("python m.py", "# see 'seen.log'\nseen = print"),
    ],
)  # fmt: skip
def test_a_file_that_is_not_read_reruns_nothing(project, text, script):
    project.write("m.py", script)
    project.write("seen.log", "before\n")
    first = project.run(LINES, job("map", text)).summary()["run"]
    project.write("seen.log", "after\n")
    assert project.run().summary()["run"] == first
