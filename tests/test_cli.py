import os
import pty
import re
import signal
import subprocess
import sys

import pytest
import yaml
from project import BIN, ROOT, wait_for
from test_workflow import GATED

from tallyflow import __version__

pytestmark = pytest.mark.workflow
SALES = "id,region,amount\n1,NA,1.10\n2,=EU,2\n3,NA,3.20\n"


def test_help_version_and_usage(project):
    assert project.cli("--version").stdout == f"tallyflow {__version__}\n"
    assert all(name in project.cli("--help").stdout for name in ("init", "run", "count", "status"))
    assert "--map" in project.cli("mapreduce", "job", "file", status=2).stderr


@pytest.mark.parametrize(
    ("name", "content", "table"),
    [
        ("{}.csv.gz", SALES, "region,rows,amount\n'=EU,2,4\nNA,4,8.60\n"),
        ("{}.csv", "1;NA\n2;NA\n", "column_2,rows\nNA,4\n"),
        (
            "pagecounts-20121029-0{}0000.gz",
            "en A 5 9\nen B 1 9\n",
            "time,rows,hits\n2012-10-29T00:00:00+00:00,2,6\n",
        ),
        ("{}.txt", "Call me Ishmael.\nSome years ago\n", "rows\n4\n"),
    ],
)
def test_init_fits_a_config_to_files(project, name, content, table):
    *top, last_but_one, last = content.splitlines(keepends=True)
    contents = {1: content, 2: "".join([*top, last, last_but_one])}
    files = [
        project.write(f"data/{name.format(n)}", each).relative_to(project.path)
        for n, each in contents.items()
    ]
    project.cli("init", "study", "--from", *files)
    config = yaml.safe_load((project.path / "study/config.yaml").read_text())
    assert config["datasets"]["data"]["files"] == "../data/*" + name[name.index(".") :]
    project.cli("run", "--directory", "study")
    assert (project.path / "study/results/totals/table.csv").read_text().startswith(table)


def test_the_advice_of_init_works_once_its_comment_mark_is_off(project):
    project.write("data/1.csv", "day,Province/State,n\n01/02/2024,a,1\n")
    project.write("data/2.csv", "day,Province_State,n\n03/02/2024,a,2\n")
    project.cli("init", "--from", "data/1.csv", "data/2.csv")
    text = (project.path / "config.yaml").read_text()
    advice = re.findall(r"# (aliases: .*|time: .*%d/%m.*)", text)
    assert len(advice) == 2, text
    dataset = yaml.safe_load("\n".join(advice))
    project.run(dataset, {"by": ["Province_State"], "every": "month", "sum": ["n"]})
    assert project.rows() == [["2024-02-01T00:00:00+00:00", "a", "2", "3"]]


def test_init_overwrites_nothing_and_status_says_why(project):
    project.cli("init")
    project.write("data/a.csv", SALES)
    assert "it has not run yet" in project.cli("status").stdout
    project.cli("run")
    assert project.cli("status").stdout == "totals: current\n"
    project.write("data/b.csv", SALES.replace("NA", "SA"))
    assert (
        "its input changed (files: 1 new). A run would read 1 file" in project.cli("status").stdout
    )
    project.write("config.yaml", "mine")
    assert "Kept config.yaml" in project.cli("init").stderr
    assert (project.path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize("terminal", [True, False])
def test_progress(project, terminal):
    for number in range(10):
        project.write(f"data/{number}", "x\n" * 1000)
    project.configure({"format": "lines"}, {"kind": "mapreduce", "map": "sleep 1"})
    reader, writer = pty.openpty() if terminal else os.pipe()
    subprocess.run([BIN / "tallyflow", "run", "--cores", "2"], stderr=writer, check=True)
    shown = os.read(reader, 100_000).decode()
    assert "/10 files" in shown and "B/s" in shown and " left" in shown
    assert ("\r\x1b[Kscan" in shown) == terminal


def test_ctrl_c_then_a_second_run_then_resuming(project):
    project.write("data/a", "one\n")
    project.write("data/z", "wait\n")
    project.configure({"format": "lines", "stage": True}, GATED)
    run = project.start([BIN / "tallyflow", "run"])
    wait_for(lambda: os.path.exists("waiting") and project.partials())
    assert "Wait for it, or stop it" in project.cli("run", status=1).stderr
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(60) == 130
    assert (
        "run the same command" in project.background_log()
        and "Traceback" not in project.background_log()
    )
    wait_for(lambda: not list(project.scratch.iterdir()) and not project.processes())
    project.write("waited", "")
    project.cli("run")
    assert project.outputs() == [b"one\nwait\n"]


GOOD = "datasets: {d: {files: a.csv}}\njobs: {j: {kind: tally, dataset: d, by: [region]}}\n"
MISTAKES = {
    "a misspelt key": (GOOD.replace("by:", "bye:"), [], "Did you mean 'by'?"),
    "a misspelt column": (GOOD.replace("region", "regoin"), [], "Did you mean 'region'?"),
    "a misspelt kind": (GOOD.replace("tally", "taly"), [], "Did you mean 'tally'?"),
    "a misspelt dataset": (GOOD.replace("dataset: d", "dataset: dd"), [], "Did you mean 'd'?"),
    "a wrong path": (GOOD.replace("a.csv", "aa.csv"), [], "Did you mean 'a.csv'?"),
    "a wrong format": (GOOD.replace("a.csv", "a.csv, format: pageviews").replace("region", "title"), [], "Check the dataset's format"),
    "a wrong separator": (GOOD.replace("a.csv", "a.csv, separator: ';'"), [], "has no column 'region'"),
    "a cut workbook": (GOOD.replace("a.csv", "a.xlsx"), [], "truncated or corrupt workbook"),
    "a sum of text": (GOOD.replace("by:", "sum:"), [], "is not a number"),
    "a wrong zone": (GOOD.replace("by:", "timezone: Prague, by:"), [], "Europe/Prague"),
    "broken YAML": (GOOD.replace("}}", "}", 1), [], "is not valid YAML"),
    "bad indentation": ("datasets:\n  d:\n  files: a.csv\njobs:\n  j: {kind: rows, dataset: d}", [], "Check the indentation"),
    "an empty config": ("", [], "must hold the keys datasets and jobs"),
    "a missing config": (GOOD, ["other.yaml"], "tallyflow init"),
    "a missing control file": (GOOD.replace("by:", "expect: c.csv, by:"), [], "there is no file 'c.csv'"),
    "a mistyped command": (GOOD.replace("tally", "mapreduce").replace("by: [region]", "map: awwk"), [], "awwk: command not found"),
    "a mistyped flag": (GOOD, ["--corse", "2"], "--corse"),
    "a foreign results folder": (GOOD.replace("{j:", "{mine:"), [], "Move it, or rename the job"),
}  # fmt: skip


@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_everyday_mistake_gets_a_short_message_with_the_cure(project, mistake):
    config, flags, cure = MISTAKES[mistake]
    project.write("a.csv", SALES + "4,NA,1\n" * 200)
    project.write("a.xlsx", b"PK\3\4\x14\0")
    project.write("results/mine/notes.txt", "mine")
    project.write("config.yaml", config)
    message = project.cli("run", *flags, status=1).stderr
    assert cure in message and len(message.splitlines()) <= 8


def test_a_read_only_folder(project):
    project.configure({}, {})
    project.path.chmod(0o555)
    # Root may write anywhere, unless it gives up the right to.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    done = project.call([*unprivileged, BIN / "tallyflow", "run"], status=1)
    assert "Permission denied" in done.stderr and "a folder that you can write" in done.stderr


def test_the_wheel_holds_the_workflow(project, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    project.write("a.csv", SALES)
    said = project.cli("count", "--verbose", "--by", "region", "a.csv", env=environment)
    assert said.stdout.endswith("NA,2\n")
    project.cli("init", env=environment)
    assert f"{tmp_path}/site/tallyflow/share" in (project.path / "config.yaml").read_text()


def test_an_ascii_locale_and_an_unwritable_home(project):
    project.write("data/žluť.csv", "město,n\nPlzeň,1\nBrno,2\n")
    project.configure({}, {"by": ["město"], "plot": {}})
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MPL"))}
    environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment["HOME"] = str(project.write("a-file", "") / "home")
    count = ["count", "--by", "město", "--where", "město=Plzeň", "data"]
    assert project.cli(*count, env=environment).stdout == "město,rows\nPlzeň,1\n"
    project.cli("run", env=environment)
    assert project.rows() == [["Brno", "1"], ["Plzeň", "1"]]
    assert project.cli("status", env=environment).stdout == "j: current\n"
    assert not list(project.scratch.iterdir())


def test_rows_of_a_private_input_reach_no_file_that_others_can_read(project):
    project.write("data/a.csv", "k,v\nSECRET,1\n").chmod(0o600)
    project.configure({}, {"sum": ["v"]})
    assert "SECRET" in project.cli("run", "trial").stderr
    assert not any(b"SECRET" in p.read_bytes() for p in project.path.glob("logs/**/*.log"))
    project.write("data/b.csv", "k,v\nSECRET\n").chmod(0o600)
    assert "SECRET" in project.cli("run", status=1).stderr
    for path in (p for p in project.path.rglob("*") if p.is_file() and "results" not in p.parts):
        if all(
            each.stat().st_mode & 0o044
            for each in (path, *path.parents[:-1])
            if each.is_relative_to(project.path)
        ):
            assert b"SECRET" not in path.read_bytes(), path
