"""File systems without working locks, old SLURMs, containers, and /tmp in memory.

The lab cannot be any of the first three, so stand-ins play them.
"""

import os
import random
import shutil
import signal
import threading
import time

import pytest
from project import BIN, wait_for
from test_workflow import BY_KEY, GATED

from tallyflow.errors import TallyError
from tallyflow.store import lock
from tallyflow.system import scratch

# Python runs this at its start.
SITE = """
import errno, fcntl, os, socket
def flock(*_):
    if os.environ["FLOCK"] == "absent":
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
fcntl.flock = flock
socket.gethostname = lambda: os.environ["HOST"]
"""
# Before 22.05, a step that claims memory waits for the job's other steps.
OLD_SRUN = """#!/bin/sh
case "$*" in *--mem=0*) ;; *) exec sleep 600;; esac
while [ "${1#--}" != "$1" ]; do shift; done
touch "$0.used"; exec "$@"
"""


def on_host(project, host, flock):
    site = project.write("../site/sitecustomize.py", SITE).parent
    path = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
    project.prefix = ["env", f"PYTHONPATH={path}", f"HOST={host}", f"FLOCK={flock}"]


@pytest.mark.workflow
@pytest.mark.parametrize("flock", ["absent", "local to a node"])
def test_the_lock_holds_between_login_nodes(project, flock):
    project.write("data/a", "wait\n")
    on_host(project, "login1", flock)
    run = project.start(project.configure({"format": "lines"}, GATED).snakemake_command())
    wait_for(lambda: os.path.exists("waiting"))
    on_host(project, "login2", flock)
    assert f"process {run.pid} on login1" in project.snakemake(status=1)
    assert os.path.exists(".tallyflow/run/setting.json")
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    project.write("waited", "")
    (claim,) = project.path.glob(".tallyflow/claims/*")
    if flock == "absent":  # on its own host, a dead run is known at once
        on_host(project, "login1", flock)
    else:
        os.utime(claim, (time.time() - lock.LEASE - 1,) * 2)
    project.snakemake()
    assert project.outputs() == [b"wait\n"] and not claim.exists()
    assert project.cli("count", "--format", "lines", "data").stdout == "rows\n1\n"


def test_claims_exclude_each_other_without_flock(tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    inside, seen = [], []

    def work(seed):
        rng = random.Random(seed)
        for shared in (rng.random() < 0.5 for _ in range(8)):
            with lock.holding(tmp_path / "lock", shared=shared):
                inside.append(shared)
                time.sleep(0.002)
                seen.append(list(inside))
                inside.remove(shared)

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 40 and all(all(each) or each == [False] for each in seen)


def test_a_held_claim_is_kept_fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "REFRESH_EVERY", 0.01)
    with lock.holding(tmp_path / "lock"):
        (claim,) = (tmp_path / "lock").iterdir()
        os.utime(claim, (0, 0))
        assert wait_for(lambda: claim.stat().st_mtime)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Inside a SLURM job, with only `sleep` and `touch` to be found."""
    (folder := tmp_path / "programs").mkdir()
    for name in ("sleep", "touch"):
        (folder / name).symlink_to(shutil.which(name))
    for name, value in {"PATH": folder, "SLURM_JOB_ID": 1, "SLURMD_NODENAME": "n1"}.items():
        monkeypatch.setenv(name, str(value))
    return folder


@pytest.mark.parametrize("srun", [OLD_SRUN, "#!/bin/sh\nexec sleep 600", "#!/bin/sh\nexit 1", None])
def test_staging_with_an_old_a_stuck_a_refusing_or_no_srun(project, programs, monkeypatch, srun):
    monkeypatch.setattr(scratch, "START_TIMEOUT", 3)
    if srun:
        project.write(programs / "srun", srun).chmod(0o755)
    project.write("data/a.csv", "k\na\n")
    assert "staged" in project.run({"stage": True}, BY_KEY).said and project.rows() == [["a", "1"]]
    assert (programs / "srun.used").exists() == (srun == OLD_SRUN)
    assert not list(project.scratch.iterdir())


def test_no_folder_is_made_that_could_outlive_its_job(project, programs):
    with pytest.raises(TallyError, match="no scratch folder"):
        scratch.open_folder(None, project.path, 0)
    assert not list(project.scratch.iterdir())


@pytest.mark.workflow
def test_a_local_run_needs_no_which(project, tmp_path):
    (folder := tmp_path / "programs").mkdir()
    (folder / "bash").symlink_to(shutil.which("bash"))
    project.write("data/a.csv", "k\na\n")
    project.configure({}, BY_KEY).cli("run", env=os.environ | {"PATH": f"{BIN}:{folder}"})
    assert project.rows() == [["a", "1"]]


def test_what_spills_avoids_a_tmpfs_unless_it_was_chosen(project, tmpfs, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmpfs))
    project.write(".tallyflow/made", "")
    with scratch.private_folder(None, project.path) as folder:
        assert folder.is_relative_to(project.path / ".tallyflow")
    with scratch.private_folder(str(tmpfs), project.path) as folder:
        assert folder.parent == tmpfs
