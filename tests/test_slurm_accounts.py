"""A site whose accounting enforces accounts, QOS and their limits."""

import json
import sys

import pytest
from project import wait_for
from test_slurm import PROFILE, assert_finished, assert_nothing_left, start_held
from test_slurm_faults import assert_refused_before_any_work, one_line

pytestmark = [pytest.mark.workflow, pytest.mark.slurm, pytest.mark.xdist_group("slurm")]
SITE = [
    "add qos short MaxWall=7 MaxTRESPerJob=cpu=2,mem=1500M",
    "add qos long MaxWall=2-00:00:00 MaxTRESPerNode=mem=2560M",
    "add qos shared MaxTRESPerUser=cpu=1",
    "add qos floor MaxWall=30",
    "add account physics",
    "add user root account=physics qos=normal,short,long,shared defaultqos=short MaxWall=9 MaxTRESPerJob=cpu=3",
    "add cluster other",
    "add account physics cluster=other",
    "add user root account=physics cluster=other MaxWall=1",
]
NO_LIMIT = 10**9
NODE_MB = 14_400


@pytest.fixture(scope="module", autouse=True)
def accounting(lab):
    lab.up(accounting=True)
    for change in SITE:
        lab.run("sacctmgr", "--immediate", *change.split())
    wait_for(lambda: "MaxWallPJ=9" in lab.run("scontrol", "show", "assoc_mgr"))
    lab.run("scontrol", "update", "PartitionName=urgent", "QoS=floor")
    yield
    lab.up()


@pytest.mark.parametrize(
    ("resource", "words"),
    [
        ("slurm_account=nobody", "Invalid account or account/partition combination"),
        ("qos=gold", "Invalid qos specification"),
        ("qos=short", "Invalid qos specification"),  # it exists, but not for the default account
    ],
)
def test_a_wrong_account_or_qos_is_refused_before_any_work(cluster, lab, resource, words):
    assert_refused_before_any_work(cluster, lab, resource, words)


@pytest.mark.parametrize(
    ("partition", "account", "qos", "cores", "mem_mb", "minutes"),
    [
        ("", "", "", 4, NODE_MB, NO_LIMIT),
        ("", "physics", "", 2, 1500, 7),
        ("", "Physics", "normal", 3, NODE_MB, 9),
        ("", "physics", "long", 3, 2560, 2880),
        ("", "physics", "shared", 1, NODE_MB, 9),
        ("urgent", "physics", "short", 2, 1500, 30),
        ("small", "physics", "long", 2, 1500, 6),
    ],
)
def test_slurm_starts_a_job_at_the_limits(cluster, lab, partition, account, qos, cores, mem_mb, minutes):  # fmt: skip
    program = (
        "from tallyflow.engines.slurm.limits import *\n"
        f"print(list(limits_at(SubmitTarget('', {partition!r}, {account!r}, {qos!r}), 4)))"
    )
    limits = json.loads(lab.run(sys.executable, "-c", program))
    assert limits == [cores, mem_mb, NO_LIMIT, minutes]
    place = {"partition": partition, "account": account, "qos": qos}
    options = [f"--{key}={value}" for key, value in place.items() if value]
    size = [f"-c{cores}", f"--mem={mem_mb}", f"--time={min(minutes, 10_000)}"]
    assert lab.run("srun", "--immediate=30", *options, *size, "echo", "started") == "started\n"


def test_a_retry_keeps_within_the_accounts_default_qos(cluster, lab):
    run = start_held(cluster, lab, flags=["--default-resources", "slurm_account=physics"])
    lab.run("scancel", *lab.running())
    assert run.wait(300) == 0, cluster.background_log()
    scans = [job for job in lab.jobs(cluster.path) if "scan" in job["Comment"]]
    asked = [(job["QOS"], job["NumCPUs"], job["TimeLimit"]) for job in scans]
    assert asked == [("short", "2", "00:07:00")] * 2 and scans[1]["MinMemoryNode"] == "1500M"
    assert_finished(cluster, lab)


def test_a_request_of_the_users_over_a_qos_fails_the_run(cluster, lab):
    flags = ["--default-resources", "slurm_account=physics", "--set-resources", "scan:runtime=100"]
    said = one_line(cluster).cli("run", *PROFILE, *flags, status=1).stderr
    assert "can never start (QOSMaxWallDurationPerJobLimit)" in said
    assert_nothing_left(lab)
