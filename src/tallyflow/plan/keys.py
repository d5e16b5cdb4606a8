"""Adds to a job's plan the scan that finds repeated keys, for each dataset that has a `key`.

The job's own scans then leave out the lines that are replaced, before any of their conditions.
"""

from dataclasses import replace
from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.config.root import Config
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.nodes import KeyedRows
from tallyflow.plan.row_scans import plan_rows
from tallyflow.plan.scan import Filter, Scan


def with_key_scans(plan: JobPlan, config: Config, root: Path) -> JobPlan:
    datasets = {scan.dataset: config.dataset(scan.dataset) for scan in plan.scans}
    zones = {scan.dataset: scan.zone for scan in plan.scans}
    key_scans = {
        name: _key_scan(name, dataset, zones[name], root)
        for name, dataset in datasets.items()
        if dataset.key
    }
    if not key_scans:
        return plan
    records = {name: repeats_record(scan, datasets[name]) for name, scan in key_scans.items()}
    scans = (
        replace(scan, line_sets=scan.line_sets or records.get(scan.dataset, ""))
        for scan in plan.scans
    )
    plain = plan.plain and with_key_scans(plan.plain, config, root)
    return replace(plan, scans=(*scans, *key_scans.values()), plain=plain)


def repeats_record(key_scan: Scan, dataset: Dataset) -> str:
    """Return the name of the record that lists the lines which no job is to see."""
    return f"{key_scan.key}.{key_scan.dataset}.{dataset.on_repeat}.lines"


def _key_scan(name: str, dataset: Dataset, zone: str, root: Path) -> Scan:
    named = tuple(dict.fromkeys([*dataset.key, *dataset.order_by]))
    output = KeyedRows(named, is_placed=True, key=tuple(dataset.key))
    scan = plan_rows(name, dataset, output, Filter(), zone if dataset.where else "UTC", root)
    # The other cells only tell whether two rows differ. They are planned without their declared
    # types, so that a cell which does not fit can be corrected by a later row.
    return replace(scan, output=replace(output, takes_all=dataset.on_repeat != "fail"))
