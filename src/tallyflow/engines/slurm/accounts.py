"""Finds the limits that SLURM's accounting puts on one job, through its account and its QOS."""

import getpass
import re
from typing import NamedTuple

from tallyflow.system.allocation import SlurmError, minutes_of, run_slurm

# A job over a cap on all of a user's jobs is accepted too, and then waits for ever.
ACCOUNT_CAPS = ("MaxWall", "MaxTRES", "MaxTRESPerNode", "GrpTRES")
QOS_CAPS = (*ACCOUNT_CAPS, "MaxTRESPerUser", "MaxTRESPerAccount")
MEGABYTES = {"": 1, "M": 1, "G": 1 << 10, "T": 1 << 20, "P": 1 << 30}

Association = dict[str, str]


class Cap(NamedTuple):
    """Holds one limit that SLURM's accounting puts on a job."""

    resource: str  # minutes, cpu or mem
    amount: int


def accounting_caps(
    cluster: str, partition: str, partition_qos: str, account: str, qos: str
) -> list[Cap]:
    """Return the caps on a job. An empty `account` or `qos` stands for the user's default."""
    try:
        association = _association(cluster, partition, account)
        listed = {record["Name"]: record for record in _show(["qos"], "Name", *QOS_CAPS)}
    except SlurmError:  # a site without accounting
        return []
    allowed = association.get("QOS", "")
    qos = qos or association.get("DefaultQOS") or ("normal" if "," in allowed else allowed)
    caps: dict[tuple[str, str], int] = {}
    for record in (association, listed.get(qos.lower(), {}), listed.get(partition_qos, {})):
        caps |= _caps_of(record)  # in SLURM's order: the later one wins, even if it is larger
    return [Cap(resource, amount) for (_, resource), amount in caps.items()]


def _association(cluster: str, partition: str, account: str) -> Association:
    subject = ["user", getpass.getuser(), "withassoc", f"cluster={cluster}"]
    records = _show(
        subject, "DefaultAccount", "Account", "Partition", "DefaultQOS", "QOS", *ACCOUNT_CAPS
    )
    by_partition = {
        record["Partition"]: record
        for record in records
        if record["Account"] == (account.lower() or record["DefaultAccount"])
    }
    return by_partition.get(partition.lower()) or by_partition.get("", {})


def _show(subject: list[str], *columns: str) -> list[Association]:
    """Run `sacctmgr show`, and return its rows."""
    layout = ["--noheader", "--parsable2"]
    output = run_slurm("sacctmgr", *layout, "show", *subject, f"format={','.join(columns)}")
    rows = (line.split("|") for line in output.splitlines())
    return [dict(zip(columns, row, strict=True)) for row in rows if len(row) == len(columns)]


def _caps_of(record: Association) -> dict[tuple[str, str], int]:
    """Return the record's caps, keyed by the cap's name and its resource."""
    caps = {
        (name, resource): int(float(number) * MEGABYTES[unit])
        for name in QOS_CAPS
        for resource, number, unit in re.findall(
            r"(?:^|,)(cpu|mem)=([\d.]+)([MGTP]?)", record.get(name, "")
        )
    }
    if minutes := minutes_of(record.get("MaxWall", "")):
        caps["MaxWall", "minutes"] = minutes
    # A cap of 0 bars every job, and SLURM's own words will say so.
    return {key: amount for key, amount in caps.items() if amount}
