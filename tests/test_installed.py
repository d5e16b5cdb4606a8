"""The README's own path: `pip install .` into a clean environment, and each way to run from it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from project import ROOT
from test_module import host, lines_counted
from test_slurm import PROFILE, assert_nothing_left
from test_wikipedia import HITS, SANDY

# One process runs them all, so that there is one install and one SLURM cluster.
pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("slurm")]
SUMS = {"by": ["k"], "sum": ["v"]}
SUMMED = [["a", "2", "4"], ["b", "1", "2"]]
WORKFLOW_FILES = ("Snakefile", "rules", "scripts", "profiles", "config")


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """A fresh venv with the wheel that pip builds, and only the dependencies that it declares."""
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    # Compiling every module of every library would double the time.
    options = ["--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([*pip, "install", *options, ROOT], env=variables, check=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def installed(environment, monkeypatch):
    """Activates the environment, and hides the one that runs the tests."""
    others = [each for each in os.get_exec_path() if not Path(each, "tallyflow").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(environment / "bin"), *others]))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # pip has compiled nothing
    return environment


def as_clone(project):
    for name in WORKFLOW_FILES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, project.path / name)
    if not (project.path / "slurm").is_symlink():
        (project.path / "slurm").symlink_to("profiles/slurm")
    return project


def with_sums(project, name="config.yaml"):
    project.write("data/a.csv.gz", "k,v\na,1\nb,2\n")
    project.write("data/b.csv.bz2", "k,v\na,3\n")
    return project.configure({}, SUMS, name=name)


def test_the_wheel_is_what_runs(project, installed):
    where = "import tallyflow; print(tallyflow.SNAKEFILE)"
    snakefile = Path(project.call(["python", "-c", where]).stdout.strip())
    assert snakefile.is_relative_to(installed) and snakefile.is_file()
    assert "No module named pytest" in project.call(["python", "-m", "pytest"], status=1).stderr


@pytest.mark.parametrize("name", ["snakemake", "snakemake-executor-plugin-slurm", "numba", "isal"])
def test_a_library_whose_internals_we_use_is_held_at_its_tested_minor_version(installed, name):
    (metadata,) = installed.glob("lib/*/site-packages/tallyflow-*.dist-info/METADATA")
    lines = metadata.read_text().splitlines()
    required = (Requirement(x.split(": ")[1]) for x in lines if x.startswith("Requires-Dist: "))
    (allowed,) = (each.specifier for each in required if each.name == name)
    tested = Version(version(name))
    assert tested in allowed and f"{tested.major}.{tested.minor + 1}" not in allowed


def test_the_clones_snakefile_with_the_clones_own_default_config(project, installed):
    with_sums(as_clone(project), "config/config.yaml")
    project.call(["snakemake", "--cores", "2"])
    assert project.rows() == SUMMED and not (project.path / "demo_data").exists()
    assert "Nothing to be done" in project.call(["snakemake", "--cores", "2"]).text


def test_tallyflow_run(project, installed):
    with_sums(project).call(["tallyflow", "run"])
    assert project.rows() == SUMMED


@pytest.mark.parametrize("snakefile", ["str(tallyflow.SNAKEFILE)", repr(str(ROOT / "Snakefile"))], ids=["wheel", "clone"])  # fmt: skip
def test_a_module(project, installed, snakefile):
    host(with_sums(project))
    recipe = (project.path / "Snakefile").read_text()
    project.write("Snakefile", recipe.replace("str(tallyflow.SNAKEFILE)", snakefile))
    project.call(["snakemake", "--cores", "2", "--force-use-threads"])
    assert project.rows() == SUMMED and lines_counted(project) == 3


@pytest.mark.slurm
@pytest.mark.parametrize("command", ["snakemake", "tallyflow"])
def test_on_slurm(cluster, lab, installed, command):
    with_sums(cluster)
    if command == "snakemake":
        as_clone(cluster).call(["snakemake", *PROFILE, "--configfile", "config.yaml"])
    else:
        (cluster.path / "slurm").unlink()  # so the profile is the wheel's
        cluster.call(["tallyflow", "run", *PROFILE])
    assert cluster.rows() == SUMMED and lab.jobs(cluster.path)
    assert_nothing_left(lab)


def test_one_run_in_the_clone_gives_the_known_answers_for_the_real_files(
    project, installed, real_data
):
    def wiki(files, form, **more):
        return {"files": f"{real_data}/wiki/{files}", "format": form, **more}

    spectrum = sorted((real_data / "csv/csv-spectrum/csvs").iterdir())
    datasets = {
        "sandy": wiki("pagecounts_sandy", "pagecounts"),
        "stats": wiki("wikistats", "wikistats"),
        "views": wiki("pageviews", "pageviews"),
        "days": wiki("pageview_complete", "pageview_complete"),
        "broken": wiki("broken", "pagecounts", on_damaged="skip"),
        "odd": wiki("odd_lines.txt", "pagecounts"),
        "votes": {"files": f"{real_data}/csv/kerg2.csv"},
        "payments": {"files": f"{real_data}/csv/airedale.csv", "skip_footer": 1},
    } | {f"{path.stem}_csv": {"files": str(path)} for path in spectrum}
    obama = {"language": "en", "title": {"contains": "Barack_Obama"}}
    voters = {"where": {"Gruppenname": "Wahlberechtigte"}, "by": ["Gebietsart"], "sum": ["Anzahl"]}
    jobs = {
        "lines": {"dataset": "sandy"},
        "hourly": {"dataset": "sandy", "every": "hour", **SANDY},
        "daily": {"dataset": "sandy", "every": "day", "timezone": "America/New_York", **SANDY},
        "obama": {"dataset": "stats", "where": obama, **HITS},
        "languages": {"dataset": "views", "by": ["language"], **HITS},
        "complete": {"dataset": "days", **HITS},
        "readable": {"dataset": "broken", **HITS},
        "escapes": {"dataset": "odd"},
        "voters": {"dataset": "votes", **voters},
        "paid": {"dataset": "payments", "sum": ["Amount"]},
    } | {path.stem: {"kind": "rows", "dataset": f"{path.stem}_csv"} for path in spectrum}
    as_clone(project).configure(datasets=datasets, jobs=jobs, name="real.yaml")
    project.call(["snakemake", "--cores", "2", "--configfile", "real.yaml"])

    assert project.rows(job="lines") == [["41587"]]
    assert len(project.summary("lines")["hours"]["missing"]) == 26
    hourly = {time: int(hits) for time, _, hits in project.rows(job="hourly")}
    assert (sum(hourly.values()), min(hourly)) == (1_699_721, "2012-10-24T23:00:00+00:00")
    assert max(hourly.values()) == hourly["2012-10-29T18:00:00+00:00"] == 23_115
    daily = {time[5:10]: int(hits) for time, _, hits in project.rows(job="daily")}
    assert (daily["10-29"], daily["10-30"], daily["11-04"]) == (312_069, 313_495, 99_757)
    assert project.rows(job="obama") == [["8", "13970"]]
    rows, hits = Counter(), Counter()
    for language, *counts in project.rows(job="languages"):
        rows[language], hits[language] = map(int, counts)
    assert (rows.total(), hits.total(), hits["en.m"], rows[""]) == (995, 3040, 1217, 2)
    assert project.summary("complete")["rows"]["read"] == 35
    assert project.rows(job="complete")[0][1] == "56"
    states = {Path(row[0]).name: (row[4], row[6]) for row in project.rows("files.csv", "readable")}
    assert states == {
        "pagecounts-20081021-090000.gz": ("1", "ok"),
        "pagecounts-20110116-100000.gz": ("0", "ok"),
        "pagecounts-20111008-180001.gz": ("0", "damaged"),
    }
    assert project.rows(job="escapes") == [["7"]]

    voters_by_area = {area: total for area, _, total in project.rows(job="voters")}
    assert voters_by_area == dict.fromkeys(["Bund", "Land", "Wahlkreis"], "61181072")
    assert project.summary("voters")["rows"]["read"] == 18_818
    assert project.rows(job="paid")[0][1] == "1438056.25"
    assert len(spectrum) == 11
    for path in spectrum:
        answer = (path.parents[1] / "json" / f"{path.stem}.json").read_text()
        # Copies of newlines_crlf.csv that went through git have lost their CRs.
        wanted = json.loads(answer if b"\r" in path.read_bytes() else answer.replace("\\r", ""))
        with project.result("table.csv", path.stem).open(newline="", encoding="utf-8") as table:
            assert list(csv.DictReader(table)) == wanted
