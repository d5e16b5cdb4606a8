"""The workflow through real Snakemake."""

import os
import re
import shutil
import signal
import stat

import pytest
from project import wait_for

pytestmark = pytest.mark.workflow
BY_KEY = {"by": ["k"]}
# Holds the scan at the file that says "wait", until a file `waited` appears.
GATED = {
    "kind": "mapreduce",
    "map": 'read -r x; if [ "$x" = wait ]; then touch ${x}ing; until [ -e ${x}ed ]; do sleep 0.1; done; fi; echo "$x"',
}


def rules_run(output):
    return set(re.findall(r"^ *(?:local)?rule (\w+):", output, re.MULTILINE))


def results_of(project):
    paths = (project.path / "results").rglob("*")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_the_demo(project):
    said = project.snakemake(config=None)
    assert "synthetic" in said and "No file for 6 hours" in said
    assert project.rows(job="demo_peak")[0][0] == "2008-11-04T23:00:00-05:00"
    assert project.summary("demo_delivery")["check"]["passed"]
    assert project.result("plot.png", "demo_obama").read_bytes().startswith(b"\x89PNG")
    assert not list(project.scratch.iterdir())
    assert "Nothing to be done" in project.snakemake(config=None)
    graph = project.snakemake("--rulegraph", config=None)
    stages = [
        "sample",
        "stage",
        "scan",
        "collide",
        "reduce",
        "aggregate",
        "check",
        "plot",
        "report",
        "cleanup",
    ]
    assert all(f'label = "{stage}"' in graph for stage in stages)


def test_only_the_users_jobs_run_with_values_as_text_and_config_overrides(project):
    project.write("elsewhere/data/a.csv", "k\nno\n01234\nfalse\n668\n")
    project.write(
        "my.yaml",
        "datasets: {d: {files: data}}\njobs: {j: {kind: rows, dataset: d, where: {k: [no, 01234]}}}",
    )
    project.snakemake("--directory", "elsewhere", config="my.yaml")
    table = project.path / "elsewhere/results/j/table.csv"
    assert table.read_text() == "k\nno\n01234\n"
    assert sorted(os.listdir("elsewhere/results")) == ["j", "report.html"]
    project.snakemake(
        "--directory", "elsewhere", "--config", "jobs={j: {where: {k: no}}}", config="my.yaml"
    )
    assert table.read_text() == "k\nno\n"


def test_a_dry_run_tells_the_truth_and_changes_no_result(project):
    path = project.write("data/a.csv", "k\na\n")
    project.configure({}, BY_KEY | {"plot": {}}).snakemake()
    assert "Nothing to be done" in project.snakemake("-n")
    before = path.stat()
    path.write_text("k\nb\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - 10**12))
    stored = results_of(project)
    foretold = project.snakemake("-n")
    assert "scan" in rules_run(foretold) and results_of(project) == stored
    assert rules_run(foretold) == rules_run(project.snakemake())
    assert project.rows() == [["b", "1"]]
    project.configure({}, BY_KEY | {"plot": {"title": "New"}})
    assert rules_run(project.snakemake()) == {"plot", "report", "cleanup", "all"}


def test_explicit_targets_follow_changes_without_snakemakes_own_records(project):
    project.write("data/a.csv", "k,v\na,1\n")
    project.write("data/b.csv", "k,v\nb,2\n")
    project.configure({}, BY_KEY).snakemake("results/j/table.csv")
    shutil.rmtree(".snakemake")
    os.unlink("data/b.csv")
    project.snakemake("results/j/table.csv")
    assert project.rows() == [["a", "1"]]
    shutil.rmtree(".snakemake")
    os.utime(project.result("table.csv"), (2**32, 2**32))
    project.configure({}, {"by": ["v"], "plot": {}}).snakemake("results/j/plot.png")
    assert project.rows() == [["1", "1"]]


def test_any_file_name(project):
    names = ["{x}", "<x>", "new\nline", os.fsdecode(b"\xff"), "-rf", "$(touch hacked)", "[a]*"]
    for name in names:
        project.write(f"data/{name}.csv.gz", "k\na\n")
    project.configure({"stage": True, "duplicates": "count"}, BY_KEY).snakemake()
    assert project.rows() == [["a", "7"]] and len(project.rows("files.csv")) == 7
    assert not os.path.exists("hacked")


def test_a_failed_run_names_all_damage_keeps_the_old_result_and_leaves_no_copy(project):
    project.write("data/a.csv.gz", "k\na\n")
    project.configure({"stage": True}, BY_KEY)
    assert "staged" in project.snakemake() and not list(project.scratch.iterdir())
    project.write("data/b.csv.gz", "<html>", raw=True)
    project.write("data/c.csv.zst", b"\x28\xb5\x2f\xfd", raw=True)
    project.write("data/d.csv.gz", "k\nd\n")
    said = project.snakemake(status=1)
    assert "d: data/b.csv.gz: an HTML page" in said and "d: data/c.csv.zst: truncated" in said
    assert project.rows() == [["a", "1"]] and project.summary()["stale"] is True
    assert "data/b.csv.gz" in (project.path / "results/report.html").read_text()
    assert not list(project.scratch.iterdir())
    for name in ("b.csv.gz", "c.csv.zst"):
        os.unlink(f"data/{name}")
    stored = project.partials()
    project.snakemake()
    assert set(project.partials()) <= set(stored) and project.summary()["files"]["read"] == 0
    assert len(project.rows()) == 2 and project.summary()["stale"] is False


def test_a_run_that_cannot_start_marks_the_result_stale(project):
    project.write("data/a.csv", "k\na\n")
    project.run({}, BY_KEY)
    os.rename("data", "away")
    assert "no file matches" in project.snakemake(status=1) and project.summary()["stale"]
    os.rename("away", "data")
    project.snakemake()
    assert not project.summary()["stale"]


def test_short_scratch_means_reading_in_place(project):
    project.write("data/big.csv", "k\n" + "a\n" * 600_000)
    said = project.configure({"stage": True}, BY_KEY, scratch={"budget_mb": 1}).snakemake()
    assert "reading 1 file in place" in said and project.rows() == [["a", "600000"]]


@pytest.mark.parametrize("whole_group", [True, False])
def test_kill_9_resumes_and_a_second_live_run_is_refused(project, whole_group):
    for name, word in {"a": "one", "b": "two", "z": "wait"}.items():
        project.write(f"data/{name}", f"{word}\n")
    run = project.start(
        project.configure({"format": "lines", "stage": True}, GATED).snakemake_command()
    )
    wait_for(
        lambda: os.path.exists("waiting") and sum(not p.suffix for p in project.partials()) == 2
    )
    (staged,) = project.scratch.glob("tallyflow-*")
    assert stat.S_IMODE(staged.stat().st_mode) == 0o700
    reporting = ["--report-after-run", "--report", "made.html"] * whole_group
    assert "Another run is at work" in project.snakemake(*reporting, status=1)
    (os.killpg if whole_group else os.kill)(run.pid, signal.SIGKILL)
    wait_for(lambda: not staged.exists() and not project.processes())
    project.write("waited", "")
    project.snakemake()
    assert project.outputs() == [b"one\ntwo\nwait\n"]
    assert project.summary()["files"].items() >= {"total": 3, "read": 1, "reused": 2}.items()


def test_trial_and_clean(project):
    project.write("data/a.csv", "k\na\n")
    said = project.configure({}, BY_KEY).snakemake("trial")
    assert "1 matched" in said and "forecast" in said
    assert not project.partials() and not project.result("table.csv").exists()
    assert "forecast" not in project.snakemake()
    project.snakemake("clean")
    assert not project.partials() and project.rows() == [["a", "1"]]
    project.snakemake()
    assert project.partials()


def test_purge_harms_neither_another_config_nor_the_users_files(project):
    project.write("data/a.csv", "k\na\n")
    notes = [project.write("results/notes/idea.txt", "mine")]
    project.configure(
        jobs={"one": BY_KEY | {"plot": {}}, "also": {"kind": "mapreduce", "map": "cat"}}
    ).run()
    os.rename("config.yaml", "one.yaml")
    project.configure(jobs={"two": BY_KEY | {"where": {"k": "a"}}}).snakemake()
    notes.append(project.write("results/one/comment.txt", "mine"))
    stored = project.partials()
    project.snakemake("purge", config="one.yaml")
    assert sorted(os.listdir("results")) == ["notes", "one", "report.html", "two"]
    assert not project.result("table.csv", "one").exists()
    assert set() < set(project.partials()) < set(stored) and project.rows(job="two") == [["a", "1"]]
    project.configure(jobs={"notes": BY_KEY})
    assert "tallyflow did not make it" in project.snakemake(status=1)
    project.snakemake("purge")
    assert all(note.read_text() == "mine" for note in notes)


def test_a_failed_check_keeps_the_table_and_fails_each_run(project):
    project.write("data/a.csv", "k\na\n")
    project.configure({}, BY_KEY | {"expect": {"a": 2}})
    for targets in ([], [], ["results/j/table.csv"]):
        assert "k 'a': rows expected 2, found 1" in project.snakemake(*targets, status=1)
    assert project.rows("check.csv") == [["a", "rows", "2", "1", "-1", "differs"]]
    project.configure({}, BY_KEY | {"expect": {"a": 1}})
    assert rules_run(project.snakemake()).isdisjoint({"scan", "aggregate", "publish"})


@pytest.mark.parametrize(
    ("cores", "variables", "wanted"), [("3", {}, 3), ("all", {"SLURM_NTASKS": "1"}, 1)]
)
def test_a_scan_keeps_to_its_cores(project, cores, variables, wanted):
    project.write("data/a", "x\n")
    # The map command looks at the scan that started it, where the tally has started Polars.
    threads = 'cat >/dev/null; sleep 1; echo "$(cat /proc/$PPID/task/*/comm | grep -c "^polars-[0-9]") $OMP_NUM_THREADS"'
    project.configure(
        {"format": "lines"},
        jobs={
            "j": {"kind": "mapreduce", "map": threads},
            "t": {"where": {"line": {"regex": "[xy]"}}},
        },
    )
    project.snakemake("--cores", cores, env=os.environ | variables)
    assert project.outputs() == [b"%d 1\n" % wanted]
