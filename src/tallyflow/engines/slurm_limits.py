"""What SLURM would grant a job, asked before any is submitted."""

import os
import re
from typing import NamedTuple

from tallyflow.engines.slurm import SlurmError, ask
from tallyflow.errors import TallyError

UNLIMITED = 10**9
USABLE_SHARE = 0.9  # of a node's memory, since a site may keep some for the system
PASSING = "node not available|not available now|busy|temporarily"  # a real job would wait
WHERE_TO_SET = (
    "Set slurm_account, slurm_partition and qos under default-resources in the profile "
    "(slurm/config.yaml); `sinfo -s` lists the partitions, and `sshare -U` your accounts."
)


class Limits(NamedTuple):
    cores: int = UNLIMITED
    mem_mb: int = UNLIMITED
    mem_mb_per_core: int = UNLIMITED
    minutes: int = UNLIMITED


def partition_limits(names: str, cluster: str, cores: int) -> Limits:
    """What fits each of these partitions, or the default one, for a job that wants `cores`."""
    wanted = (names or os.environ.get("SBATCH_PARTITION", "")).split(",")
    at, found = [f"--clusters={cluster}"] * bool(cluster), [Limits()]
    try:
        for line in ask("scontrol", *at, "--all", "--oneliner", "show", "partition").splitlines():
            keys = dict(re.findall(r"(\S+?)=(\S*)", line))
            is_default = keys.get("Default") == "YES"
            if keys.get("PartitionName") in wanted or (is_default and wanted == [""]):
                found.append(_limits_of(keys, at, cores))
    except SlurmError:  # another scheduler; or a fault that the first submission will name
        return Limits()
    return Limits(*map(min, zip(*found, strict=True)))


def _limits_of(partition: dict[str, str], at: list[str], cores: int) -> Limits:
    def limit(key: str) -> int:
        return int(value) if (value := partition.get(key, "")).isdigit() else UNLIMITED

    name = partition["PartitionName"]
    listed = ask("sinfo", *at, "--exact", "--noheader", f"--partition={name}", "-o%c %m")
    nodes = [(int(c), int(m)) for c, m in re.findall(r"^(\d+) (\d+)", listed, re.MULTILINE)]
    nodes = nodes or [(UNLIMITED, UNLIMITED)]
    cores = min(cores, limit("MaxCPUsPerNode"), max(count for count, _ in nodes))
    memory = int(USABLE_SHARE * max(size for count, size in nodes if count >= cores))
    minutes = UNLIMITED
    if time := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", partition.get("MaxTime", "")):
        minutes = (int(time[1] or 0) * 24 + int(time[2])) * 60 + int(time[3])
    return Limits(cores, min(memory, limit("MaxMemPerNode")), limit("MaxMemPerCPU"), minutes)


def require_acceptance(options: list[str]) -> None:
    """Let sbatch judge a small job with these options, without submitting it."""
    try:
        ask("sbatch", "--test-only", "--time=1", "--mem=100", *options, "--wrap=true")
    except SlurmError as refusal:
        if not re.search(PASSING, str(refusal)):
            raise refused(str(refusal)) from None


def refused(words: str) -> TallyError:
    return TallyError(f"SLURM refuses this run's jobs: {' '.join(words.split())}\n{WHERE_TO_SET}")
