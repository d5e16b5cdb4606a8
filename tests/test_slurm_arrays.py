"""Job arrays, whose tasks squeue lists as one job unless it is told otherwise."""

import sys

import pytest
from lab import NODES
from test_slurm import PROFILE, assert_nothing_left

pytestmark = [pytest.mark.workflow, pytest.mark.slurm, pytest.mark.xdist_group("slurm")]
STATUSES = """
from tallyflow.engines.slurm.queue import Queue
print(*sorted(f"{job} {status.state}" for job, status in Queue("held").statuses().items()), sep=",")
"""
# Each task has a step of the same name. The last one ends its own, while both are running.
TASK = """
import os, pathlib, subprocess, time
from tallyflow.system import allocation

def wait(name):
    while not os.path.exists(name):
        time.sleep(0.1)

task, node = os.environ["SLURM_ARRAY_TASK_ID"], allocation.this_node()
command = [*allocation.step_command(node, "daemon"), "sh", "-c", f"touch up{task}; until [ -e done ]; do sleep 0.1; done"]
step = subprocess.Popen(command, env=allocation.step_environment())
wait("up1"), wait("up2")
nodes = allocation.job_nodes()
if task == "2":
    allocation.signal_steps("daemon")
    step.wait(20)
    pathlib.Path("done").touch()
pathlib.Path(f"seen{task}").write_text(f"{node} {nodes == [node]} {step.wait() == 0}")
"""


def test_each_pending_task_has_a_status(cluster):
    submit = ["sbatch", "--parsable", "--hold", "--array=1-3", "--job-name=held", "--wrap=true"]
    array = cluster.call(submit).stdout.strip()
    seen = cluster.call([sys.executable, "-c", STATUSES]).stdout.strip()
    assert seen.split(",") == [f"{array}_{task} PENDING" for task in (1, 2, 3)]


def test_a_task_sees_only_its_own_nodes_and_steps(cluster):
    cluster.write("task.py", TASK)
    options = ["--wait", "--array=1-2", "--exclusive", "--time=1"]
    cluster.call(["sbatch", *options, f"--wrap={sys.executable} task.py"])
    first, last = ((cluster.path / f"seen{task}").read_text().split() for task in (1, 2))
    assert {first[0], last[0]} == set(NODES)
    assert (first[1:], last[1:]) == (["True", "True"], ["True", "False"])


def test_a_run_that_is_asked_for_arrays(cluster, lab):
    """The plugin makes an array only of jobs that happen to be ready together, so none is required."""
    cluster.write("data/a", "x\nx\n")
    job = {"kind": "mapreduce", "map": "cat", "reduce": "uniq -c"}
    cluster.configure({"format": "lines"}, jobs={"j": job, "k": job | {"reduce": "wc -l"}})
    late = ["--default-resources", "slurm_extra='--begin=now+4'"]
    said = cluster.snakemake(*PROFILE, "--slurm-array-jobs=all", *late)
    assert [cluster.outputs(job)[0].split() for job in "jk"] == [[b"2", b"x"], [b"2"]]
    assert "vanished" not in said
    assert_nothing_left(lab)
