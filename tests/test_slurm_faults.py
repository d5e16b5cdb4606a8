"""What ordinary sites do to a run: refusals, limits, preemption and dropped connections."""

import os
import shutil
import signal
import sys

import psutil
import pytest
from project import wait_for
from test_slurm import PROFILE, assert_finished, assert_nothing_left, start_held

pytestmark = [pytest.mark.workflow, pytest.mark.slurm, pytest.mark.xdist_group("slurm")]
SMALL = ("--default-resources", "slurm_partition=small")
# Runs a command on a terminal, which closes when this process is killed.
ON_A_TERMINAL = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]


def one_line(cluster, **top):
    cluster.write("data/a", "x\n")
    return cluster.configure({"format": "lines"}, {}, **top)


def assert_refused_before_any_work(cluster, lab, resource, words):
    flags = [*PROFILE, "--default-resources", resource]
    said = one_line(cluster).cli("run", *flags, status=1).stderr
    assert words in said and "slurm/config.yaml" in said and len(said.splitlines()) == 2
    assert not lab.jobs(cluster.path) and not cluster.path.joinpath("results").exists()


@pytest.mark.parametrize(
    ("resource", "words"),
    [
        ("slurm_partition=nowhere", "invalid partition specified: nowhere"),
        ("slurm_extra='--nodelist=n9'", "Invalid node name"),
    ],
)
def test_a_refusal_comes_before_any_work_with_its_reason(cluster, lab, resource, words):
    assert_refused_before_any_work(cluster, lab, resource, words)


def test_the_refusal_of_one_rules_job_has_sbatchs_words(cluster, lab):
    flags = ["--set-resources", "scan:slurm_partition=nowhere", "stage:slurm_partition=nowhere"]
    said = one_line(cluster).cli("run", *PROFILE, *flags, status=1).stderr
    assert "Error: d: SLURM refuses" in said and "invalid partition specified: nowhere" in said


def test_a_retry_keeps_within_the_partition(cluster, lab):
    run = start_held(cluster, lab, flags=SMALL)
    lab.run("scancel", *lab.running())
    assert run.wait(300) == 0, cluster.background_log()
    scans = [job for job in lab.jobs(cluster.path) if "scan" in job["Comment"]]
    assert [(job["NumCPUs"], job["TimeLimit"]) for job in scans] == [("2", "00:06:00")] * 2
    assert scans[0]["MinMemoryNode"] != scans[1]["MinMemoryNode"] == "1500M"
    assert_finished(cluster, lab)


def test_a_scan_that_runs_out_of_time_goes_on_while_it_finishes_files(cluster, lab):
    run = start_held(cluster, lab, flags=["--retries", "0"])
    cluster.write("wait_order", "sleep 600")
    for _ in range(2):  # the second job finishes no file
        wait_for(lambda: os.path.exists("waiting"))
        os.unlink("waiting")
        lab.run_out_of_time(*lab.running())
    assert run.wait(300) == 1 and len(lab.jobs(cluster.path)) == 2
    said = cluster.background_log()
    assert said.count("so it goes on") == 1 and "ran out of time. Choose another" in said
    assert_nothing_left(lab)


def test_a_job_that_can_never_start_fails_the_run(cluster, lab):
    flags = [*SMALL, "--set-resources", "scan:runtime=100"]
    said = one_line(cluster).cli("run", *PROFILE, *flags, status=1).stderr
    assert "can never start (PartitionTimeLimit)" in said and "scan:runtime=" in said
    assert len(lab.jobs(cluster.path)) == 1
    assert_nothing_left(lab)


def test_progress_says_why_a_job_is_pending(cluster, lab):
    held = ["--default-resources", "slurm_extra='--hold'"]
    run = cluster.start(one_line(cluster).snakemake_command(*PROFILE, *held))
    wait_for(lambda: "1 job pending (JobHeldUser)" in cluster.background_log())
    lab.run("scontrol", "release", lab.jobs(cluster.path)[0]["JobId"])
    assert run.wait(120) == 0 and cluster.rows() == [["1"]]


def test_a_preempted_job_is_retried(cluster, lab):
    run = start_held(cluster, lab)
    lab.run("sbatch", "-purgent", "--exclusive", "-N2", "-o/dev/null", "-D/", "--wrap=true")
    assert run.wait(300) == 0, cluster.background_log()
    assert lab.jobs(cluster.path)[0]["JobState"] == "PREEMPTED"
    assert "was preempted. Trying again" in cluster.background_log()
    assert_finished(cluster, lab)


def test_a_job_that_slurm_has_forgotten_is_retried(cluster, lab):
    run = start_held(cluster, lab)
    run.send_signal(signal.SIGSTOP)
    lab.run("scancel", *lab.running())
    try:
        lab.remember_jobs_for(2)
        wait_for(lambda: not lab.jobs(cluster.path))
    finally:
        lab.remember_jobs_for(600)
    run.send_signal(signal.SIGCONT)
    assert run.wait(300) == 0, cluster.background_log()
    assert "vanished from the queue. Trying again" in cluster.background_log()
    assert_finished(cluster, lab)


def test_a_closed_terminal_cancels_the_jobs(cluster, lab):
    terminal = start_held(cluster, lab, prefix=ON_A_TERMINAL)
    (snakemake,) = psutil.Process(terminal.pid).children()
    terminal.kill()
    assert_nothing_left(lab)
    wait_for(lambda: not snakemake.is_running() or snakemake.status() == "zombie")
    assert [job["JobState"] for job in lab.jobs(cluster.path)] == ["CANCELLED"]


def test_after_kill_9_the_next_run_ends_its_own_jobs_and_no_other(cluster, lab, tmp_path):
    run = start_held(cluster, lab)
    (left,) = lab.running()
    other = lab.run("sbatch", "--parsable", "-o/dev/null", "--wrap=sleep 600").strip()
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    copy = shutil.copytree(cluster.path, tmp_path / "copy", symlinks=True)
    cluster.snakemake("--directory", copy, config=str(copy / "config.yaml"))
    assert sorted(lab.running()) == sorted([left, other])
    assert "Ending 1 SLURM job that an earlier run left" in cluster.snakemake(*PROFILE)
    assert lab.running() == [other]
    lab.run("scancel", other)
    assert_finished(cluster, lab)


def test_a_tmpfs_is_used_only_if_chosen_and_then_asked_for(cluster, lab, tmpfs):
    cluster.write("data/a", ("x" * 999 + "\n") * 200_000)
    cluster.configure({"format": "lines"}, {})
    said = cluster.snakemake(*PROFILE, env=os.environ | {"TMPDIR": str(tmpfs)})
    assert f"reading in place, since {tmpfs} is a tmpfs" in said
    cluster.configure({"format": "lines"}, {}, scratch={"dir": str(tmpfs)})
    cluster.snakemake("clean")
    cluster.path.joinpath("data/a").touch()
    assert f"staged 200.0 MB in {tmpfs}" in cluster.snakemake(*PROFILE)
    first, second = (int(job["MinMemoryNode"][:-1]) for job in lab.jobs(cluster.path))
    assert second >= first + 200 and cluster.rows() == [["200000"]]
    assert_nothing_left(lab)
    assert not list(tmpfs.iterdir())
