"""Merges a job's partials into its table, and accounts for them in its summary."""

import platform
from datetime import UTC, datetime
from typing import Any

import pyarrow.parquet as pq

from tallyflow import __version__, state
from tallyflow.planning import digests
from tallyflow.results import attention, folder, lineage
from tallyflow.results.account import account_for
from tallyflow.results.ledger import Ledger
from tallyflow.results.merging import Merging
from tallyflow.steps.step import Step

SUMMARY_FORMAT = 1


def collide(step: Step) -> None:
    merging = Merging(step)
    step.plan.config.job(step.name).merge(merging)
    step.facts["facts"] = merging.facts


reduce = collide


def aggregate(step: Step) -> None:
    plan, merging = step.plan, Merging(step)
    wanted, job = plan.jobs[step.name], plan.config.job(step.name)
    if wanted.wide_rule:
        facts = state.read_json(plan.marker(wanted.wide_rule, step.name))["facts"]
        ledger: Ledger | None = Ledger(step, read_parts=False)
    else:
        job.merge(merging)
        facts, ledger = merging.facts, merging.ledger if wanted.dataset else None
    summary: dict[str, Any] = {"format": SUMMARY_FORMAT, "job": step.name, "stale": False}
    summary |= account_for(ledger, merging.folder) | facts
    upstream = {name: folder.read_summary(name) for name in wanted.upstream}
    summary["complete"] &= all(each["complete"] for each in upstream.values())
    summary["upstream_warnings"] = lineage.upstream_warnings(upstream)
    table = merging.folder / "table.parquet"
    if coverage := lineage.coverage_of(job, summary, list(upstream.values()), table):
        summary["coverage"] = coverage
    summary["table_rows"] = pq.read_metadata(table).num_rows
    if not wanted.dataset:
        summary["rows"]["matched"] = summary["table_rows"]
    summary |= _provenance(step)
    state.write_json(merging.folder / "summary.json", summary)
    # A file that could not be read this time must be tried again, so the table is not current.
    stored = wanted.store.names() if summary["damaged"] else None
    step.facts["lasting"] = not (ledger and stored is not None) or all(
        f.id in stored for f, _ in ledger.entries
    )
    with step.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
        log.writelines(f"{note}\n" for note in attention.warnings(summary))
        for kind in ("missing", "doubled"):
            log.writelines(
                f"{kind} hour: {hour}\n" for hour in summary.get("hours", {}).get(kind, ())
            )


def _provenance(step: Step) -> dict[str, Any]:
    plan, wanted = step.plan, step.plan.jobs[step.name]
    job = plan.config.job(step.name)
    settings = {
        "job": job.model_dump(by_alias=True, exclude_unset=True, exclude={"plot", "expect"})
    }
    if wanted.dataset and not plan.is_chained(wanted.dataset):
        settings["dataset"] = plan.config.datasets[wanted.dataset].model_dump(exclude_unset=True)
    libraries = digests.versions(*digests.SCANNING_LIBRARIES, *digests.MERGING_LIBRARIES)
    return {
        "run": plan.run_id,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "synthetic": plan.config.demo,
        "digest": wanted.digests["table"],
        "input_digest": wanted.digests["table"].partition("-")[2],
        "settings": settings,
        "versions": {"tallyflow": __version__, "python": platform.python_version(), **libraries},
    }
