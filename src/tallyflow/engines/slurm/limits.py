"""Asks what SLURM would grant a job, before any is submitted."""

import re
from typing import NamedTuple

from tallyflow.engines.slurm.accounts import accounting_caps
from tallyflow.errors import TallyError
from tallyflow.system.allocation import SlurmError, minutes_of, run_slurm

UNLIMITED = 10**9
USABLE_SHARE = 0.9  # of a node's memory, since a site may keep some for the system
TRANSIENT_REFUSAL = "node not available|not available now|busy|temporarily"  # a real job would wait
WHERE_TO_SET = (
    "Set slurm_account, slurm_partition and qos under default-resources in the profile "
    "(slurm/config.yaml); `sinfo -s` lists the partitions, and `sshare -U` your accounts."
)


class Limits(NamedTuple):
    """Holds the most that one job may ask for."""

    cores: int = UNLIMITED
    mem_mb: int = UNLIMITED
    mem_mb_per_core: int = UNLIMITED
    minutes: int = UNLIMITED


class SubmitTarget(NamedTuple):
    """Says where jobs are submitted. An empty name stands for SLURM's default."""

    cluster: str
    partitions: str
    account: str
    qos: str


def limits_at(place: SubmitTarget, cores: int) -> Limits:
    """Return the limits that fit every partition of `place`, for a job that wants `cores`."""
    wanted, limits = place.partitions.split(","), [Limits()]
    try:
        for line in _run(place, "scontrol", "--all", "--oneliner", "show", "partition"):
            keys = dict(re.findall(r"(\S+?)=(\S*)", line))
            is_default = keys.get("Default") == "YES"
            if keys.get("PartitionName") in wanted or (is_default and wanted == [""]):
                limits.append(_limits_of(keys, place, cores))
    except SlurmError:  # another scheduler; or a fault that the first submission will name
        return Limits()
    return Limits(*map(min, zip(*limits, strict=True)))


def _run(place: SubmitTarget, command: str, *arguments: str) -> list[str]:
    cluster = [f"--clusters={place.cluster}"] if place.cluster else []
    return run_slurm(command, *cluster, *arguments).splitlines()


def _limits_of(partition: dict[str, str], place: SubmitTarget, cores: int) -> Limits:
    name, qos = partition["PartitionName"], partition.get("QoS", "")
    caps = accounting_caps(_cluster_name(place), name, qos, place.account, place.qos)

    def limit(key: str, resource: str = "") -> int:
        value = partition.get(key, "")
        own = int(value) if value.isdigit() else UNLIMITED
        return min([own, *(cap.amount for cap in caps if cap.resource == resource)])

    listed = _run(place, "sinfo", "--exact", "--noheader", f"--partition={name}", "-o%c %m")
    sizes = filter(None, (re.match(r"(\d+) (\d+)", line) for line in listed))
    nodes = [(int(size[1]), int(size[2])) for size in sizes] or [(UNLIMITED, UNLIMITED)]
    cores = min(cores, limit("MaxCPUsPerNode", "cpu"), max(count for count, _ in nodes))
    memory = int(USABLE_SHARE * max(size for count, size in nodes if count >= cores))
    times = [cap.amount for cap in caps if cap.resource == "minutes"]
    minutes = min([minutes_of(partition.get("MaxTime", "")) or UNLIMITED, *times])
    return Limits(cores, min(memory, limit("MaxMemPerNode", "mem")), limit("MaxMemPerCPU"), minutes)


def _cluster_name(place: SubmitTarget) -> str:
    """Return this cluster's name, since one accounting database may serve several."""
    if place.cluster:
        return place.cluster
    settings = (line.partition("=") for line in _run(place, "scontrol", "show", "config"))
    return next((value.strip() for key, _, value in settings if key.strip() == "ClusterName"), "")


def require_acceptance(options: list[str]) -> None:
    """Let sbatch judge a small job with these options, without submitting it."""
    try:
        run_slurm("sbatch", "--test-only", "--time=1", "--mem=100", *options, "--wrap=true")
    except SlurmError as refusal:
        if not re.search(TRANSIENT_REFUSAL, str(refusal)):
            raise refused(str(refusal)) from None


def refused(words: str) -> TallyError:
    """Return the error for jobs that SLURM refuses, with its reason and the settings to check."""
    return TallyError(f"SLURM refuses this run's jobs: {' '.join(words.split())}\n{WHERE_TO_SET}")
