"""Merges a job's partials into its table, and accounts for them in its summary."""

import platform
import shutil
from datetime import UTC, datetime
from functools import partial
from typing import Any

from tallyflow.about import __version__
from tallyflow.config.jobs.base import PRESENTATION
from tallyflow.errors import TallyError
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.versions import library_versions
from tallyflow.stages import digests
from tallyflow.stages.inventory import Plan, changed_during_run, require_as_planned
from tallyflow.stages.run import Run, new_id
from tallyflow.store.files import content_digest, write_json
from tallyflow.system import machine, scratch

SUMMARY_FORMAT = 1


def wanted_digest(run: Run, name: str, plan: Plan | None) -> str:
    """What the job's table is to be made from. An sql job has no plan."""
    if plan and name in plan.faults:
        raise TallyError(plan.faults[name])
    if plan:
        require_as_planned(plan, name, digests.spec_of(run, name))
    return digests.table_digest(run, name, plan.listing if plan else "")


def open_ledger(run: Run, name: str, plan: Plan | None) -> Ledger | None:
    if not plan:
        return None
    store, dataset = run.workspace.partials(plan.specs[name]), run.config.dataset(plan.dataset)
    return Ledger(name, run.config.scan_job(name), dataset, plan.files, store)


def verify(run: Run, name: str, plan: Plan | None) -> Ledger | None:
    """Name every fault that the scans found, and fail if the settings do not allow it."""
    run.mark_stale(name)
    run.result(name).require_free(run.result_files(name))
    _keep_edited_drafts(run, name)
    shutil.rmtree(run.merged(name), ignore_errors=True)
    ledger = open_ledger(run, name, plan)
    if ledger and (faults := ledger.faults()):
        run.console.transcript += [f"{f.path}: {p.fault}" for f, p in ledger.entries if p.fault]
        if ledger.has_too_many_rejects():
            from tallyflow.outputs.tables import write_rejects

            listing = run.workspace.log(name, "rejects.csv")
            write_rejects(listing, ledger.rejects())
            faults[-1] += f" They are listed in {run.workspace.shown(listing)}."
        raise TallyError("\n".join(faults))
    return ledger


def _keep_edited_drafts(run: Run, name: str) -> None:
    result = run.result(name)
    for draft, written in result.summary().get("drafts", {}).items():
        if (result.path / draft).is_file() and content_digest(result.path / draft) != written:
            raise TallyError(
                f"{result.shown}/{draft} was edited, and a new result would replace it. "
                f"Move it out of {result.shown}."
            )


def merge(run: Run, name: str, ledger: Ledger | None) -> dict[str, Any]:
    """Write the job's table, and give what its summary should say of the merge."""
    from tallyflow.engines.spark.launcher import Spark
    from tallyflow.merge.merging import Merging
    from tallyflow.outputs.tables import TableWriter

    machine.stay_interruptible()
    folder = run.merged(name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if ledger:
        run.load_kernels()
        ledger.require_sound_parts()
    spark = Spark(
        name, run.config, run.root, folder, run.threads, run.mem_mb, run.on_cluster, run.log
    )
    with TableWriter(folder) as writer:
        merging = Merging(
            name,
            run.config,
            run.root,
            ledger,
            {each: run.result(each).path for each in run.upstream[name]},
            folder,
            writer,
            run.threads,
            run.mem_mb,
            run.console,
            partial(scratch.private_folder, run.config.scratch.dir, run.root),
            spark,
        )
        run.kind(name).merge(merging)
    return merging.facts | {"table_rows": writer.rows}


def summarise(
    run: Run,
    name: str,
    plan: Plan | None,
    ledger: Ledger | None,
    digest: str,
    facts: dict[str, Any],
    read: int,
) -> None:
    """Finish the merged result. `read` is how many of its files this run has read."""
    from tallyflow.outputs import account, lineage, warnings

    if digest != wanted_digest(run, name, plan):
        raise changed_during_run(name, [])
    folder = run.merged(name)
    upstream = {each: run.result(each).summary() for each in run.upstream[name]}
    summary: dict[str, Any] = {"format": SUMMARY_FORMAT, "job": name, "stale": False}
    summary |= account.account_for(ledger, run.root, folder, read) | facts
    lineage.inherit(summary, run.config.jobs[name], upstream, folder / "table.parquet")
    if not ledger:
        summary["rows"]["matched"] = summary["table_rows"]
    if drafts := run.kind(name).drafts():
        summary["drafts"] = {draft: content_digest(folder / draft) for draft in drafts}
    summary |= _provenance(run, name, digest)
    run.console.transcript += warnings.log_lines(summary)
    # A file that could not be read this time must be tried again, so the table is not current.
    lasting = not ledger or ledger.lasting
    listing = ledger and [file.id for file, _ in ledger.entries]
    write_json(folder / "ready.json", {"summary": summary, "lasting": lasting, "files": listing})


def _provenance(run: Run, name: str, digest: str) -> dict[str, Any]:
    config = run.config
    job = config.jobs[name].model_dump(by_alias=True, exclude_unset=True, exclude=set(PRESENTATION))
    settings = {"job": job}
    if dataset := config.datasets.get(config.dataset_of(name) or ""):
        settings["dataset"] = dataset.model_dump(exclude_unset=True)
    return {
        "run": new_id(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "synthetic": config.demo,
        "digest": digest,
        "input_digest": digest.partition("-")[2],
        "settings": settings,
        "versions": {
            "tallyflow": __version__,
            "python": platform.python_version(),
            **library_versions(),
        },
    }
