"""However a run ends, the earlier result stays and nothing else does."""

import os
import signal
import subprocess

import pytest
from conftest import require
from project import BIN, wait_for
from test_workflow import BY_KEY, GATED

pytestmark = pytest.mark.workflow
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
ON_A_SMALL_DISK = """
cp -a results before && mount -t tmpfs -o size=400k tmpfs results && cp -a before/. results
"$@"; status=$?
cp -a results after; exit $status
"""


def test_each_signal_ends_all_that_the_run_started(project):
    project.write("data/a", "one\n")
    project.configure({"format": "lines", "stage": True}, GATED).run()
    project.write("data/z", "wait\n")
    tallyflow, snakemake = [BIN / "tallyflow", "run"], project.snakemake_command()
    for command, number in [
        (tallyflow, signal.SIGTERM),
        (tallyflow, signal.SIGKILL),
        (snakemake, signal.SIGHUP),
        (snakemake, signal.SIGINT),
    ]:
        run = project.start(command)
        wait_for(lambda: os.path.exists("waiting"))
        run.send_signal(number)
        status = run.wait(30)  # the scan is held for good, so a run that waits for it never ends
        if number != signal.SIGKILL:
            assert status == 130 and "Stopped." in project.background_log()
        assert "Traceback" not in project.background_log()
        wait_for(lambda: not project.processes() and not os.listdir(project.scratch), 20)
        assert project.outputs() == [b"one\n"] and project.summary()["stale"]
        os.unlink("waiting")
    project.write("waited", "")
    project.cli("run")
    assert project.outputs() == [b"one\nwait\n"] and project.summary()["files"]["read"] == 1


def test_a_step_in_snakemakes_own_process_does_not_hold_a_signal_up(project):
    project.write("data/a", "wait\n")
    run = project.start(project.configure({"format": "lines"}, GATED).snakemake_command("trial"))
    wait_for(lambda: os.path.exists("waiting"))
    run.terminate()
    assert run.wait(30) == 130
    wait_for(lambda: not project.processes() and not os.listdir(project.scratch), 20)
    project.write("waited", "")
    assert project.run().outputs() == [b"wait\n"]
    assert not list(project.path.rglob("trial-*"))


def test_a_full_disk_in_publish_keeps_the_earlier_result(project):
    allowed = subprocess.run([*OWN_MOUNTS, "true"], check=False).returncode == 0
    require(allowed, "a small disk needs a mount namespace, which this user may not make")
    project.write("data/a.csv", "k\na\n")
    project.run({}, BY_KEY | {"plot": {}})
    project.write("data/b.csv", "k\n" + "".join(f"{n:040}\n" for n in range(20_000)))
    command = [*OWN_MOUNTS, "sh", "-c", ON_A_SMALL_DISK, "-", *project.snakemake_command()]
    said = project.call(command, status=1).text
    assert "publish failed" in said and "The disk is full" in said
    before, after = (
        {path.name: path.read_bytes() for path in (project.path / top / "j").iterdir()}
        for top in ("before", "after")
    )
    assert b'"stale": true' in after.pop("summary.json") and before.pop("summary.json")
    assert after == before
    project.configure({}, BY_KEY).snakemake()
    assert len(project.rows()) == 20_001
