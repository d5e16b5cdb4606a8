"""Merges a job's partials into its table, and accounts for them in its summary."""

import platform
import shutil
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tallyflow.about import __version__
from tallyflow.config.jobs.base import PRESENTATION
from tallyflow.errors import TallyError
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.ledger_faults import faults_of, too_many_rejects
from tallyflow.merge.rejects import DatasetRejects, rejects_by_dataset
from tallyflow.plan.versions import library_versions
from tallyflow.stages import changes, digests, guesses
from tallyflow.stages.inventory import (
    Inventory,
    changed_during_run,
    distinct_scans,
    planned_scans,
    require_as_planned,
)
from tallyflow.stages.ledgers import open_ledger
from tallyflow.stages.line_sets import list_failing_rows, replaced_rows
from tallyflow.stages.replan import is_live
from tallyflow.stages.run import Run, new_id
from tallyflow.stages.scan import (
    files_parsed,
    leave_out_repeats,
    mending,
    read_with_other_lines,
    settle,
)
from tallyflow.store.files import content_digest
from tallyflow.store.records import write_record
from tallyflow.system import machine, scratch

SUMMARY_FORMAT = 1


def wanted_digest(run: Run, name: str, inventories: list[Inventory]) -> str:
    """Return what the job's table is to be made from, given the inventory of each of its datasets."""
    for inventory in inventories:
        if name in inventory.faults:
            raise TallyError(inventory.faults[name])
        require_as_planned(inventory, name, run.plan(name).scans_of(inventory.dataset))
    return digests.table_digest(run, name, [inventory.listing for inventory in inventories])


def open_ledgers(
    run: Run, name: str, inventories: list[Inventory], checks_parts: bool = False
) -> list[Ledger]:
    """Return a ledger for each of the job's scans, by dataset, with its types settled.

    `checks_parts` verifies the parts, but for those that the Finish checks as it reads them.
    """

    def as_stored() -> list[Ledger]:
        return [
            open_ledger(run, name, scan, inventory.files)
            for inventory in inventories
            for scan in planned_scans(run, inventory, name)
        ]

    def settled() -> list[Ledger]:
        for inventory in inventories:
            own = planned_scans(run, inventory, name)
            leave_out_repeats(run, inventory, own)
            if own[0].output.awaits_a_job:
                list_failing_rows(run, name, own)
                read_with_other_lines(run, inventory)
        ledgers = as_stored()
        if unsettled := {ledger.scan.dataset for ledger in ledgers if ledger.wrongly_guessed()}:
            for inventory in inventories:
                if inventory.dataset in unsettled:
                    scans = [
                        scan
                        for scan in distinct_scans(run, inventory)
                        if not scan.output.awaits_a_job or scan.key in inventory.scans[name]
                    ]
                    settle(run, inventory, [scan for scan in scans if scan.guesses_types])
            ledgers = as_stored()
        for ledger in ledgers:
            if checks_parts and not ledger.scan.output.is_read_by_finish:
                ledger.require_sound_parts()
        return ledgers

    return mending(run, inventories, settled)


def verify(
    run: Run, name: str, inventories: list[Inventory], checks_parts: bool = True
) -> list[Ledger]:
    """Name every fault that the scans found, and fail if the settings do not allow it."""
    run.mark_stale(name)
    run.result(name).require_free(run.result_files(name))
    _keep_edited_drafts(run, name)
    shutil.rmtree(run.merged(name), ignore_errors=True)
    ledgers = open_ledgers(run, name, inventories, checks_parts)
    for ledger in ledgers:
        if ledger.scan.guesses_types:
            guesses.save(run, ledger.scan, ledger.types)
    judge(run, name, ledgers)
    return ledgers


def judge(run: Run, name: str, ledgers: list[Ledger]) -> None:
    """Raise if any of the job's datasets has a fault, or too many rejects."""
    for rejects in rejects_by_dataset(ledgers).values():
        _require_no_fault(run, name, rejects)


def _require_no_fault(run: Run, name: str, rejects: DatasetRejects) -> None:
    """Judge one of the job's datasets. Of its scans, the first with a fault speaks for all."""
    job, hour_users = run.config.jobs[name], run.kind(name).users_of_the_hour()
    faults = next(filter(None, (faults_of(own, job, hour_users) for own in rejects.ledgers)), [])
    if excess := too_many_rejects(rejects):
        from tallyflow.outputs.tables import write_rejects

        listing = run.workspace.log(name, "rejects.csv")
        write_rejects(listing, rejects.listed())
        excess[-1] += f" They are listed in {run.workspace.shown(listing)}."
    if faults or excess:
        entries = (entry for ledger in rejects.ledgers for entry in ledger.entries)
        run.console.transcript += dict.fromkeys(
            f"{file.path}: {stored.fault.message}" for file, stored in entries if stored.fault
        )
        message = "\n".join(faults + excess)
        named = (file for file in rejects.opened if file.kept and file.path in message)
        for file in islice(named, 1):
            message += f"\n{file.path} is gone, and is read from {file.kept}. To withdraw it, list it in `exclude`."
        raise TallyError(message)


def _keep_edited_drafts(run: Run, name: str) -> None:
    result = run.result(name)
    for draft, written in result.summary().get("drafts", {}).items():
        if (result.path / draft).is_file() and content_digest(result.path / draft) != written:
            raise TallyError(
                f"{result.shown}/{draft} was edited, and a new result would replace it. "
                f"Move it out of {result.shown}."
            )


def merged(
    run: Run, name: str, inventories: list[Inventory], opened: Callable[[], list[Ledger]]
) -> tuple[list[Ledger], dict[str, Any]]:
    """Open the ledgers and merge them. If a part proves damaged, read its file and start again."""

    def attempt() -> tuple[list[Ledger], dict[str, Any]]:
        ledgers = opened()
        return ledgers, merge(run, name, ledgers, run.merged(name))

    return mending(run, inventories, attempt)


def merge(run: Run, name: str, ledgers: list[Ledger], folder: Path) -> dict[str, Any]:
    """Write the job's table into the folder, and return what its summary should say of the merge."""
    from tallyflow.engines.spark.launcher import SparkLauncher
    from tallyflow.merge.merging import Merging
    from tallyflow.outputs.tables import TableWriter

    machine.stay_interruptible()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run.load_kernels()
    spark = SparkLauncher(
        name, run.config, run.root, folder, run.threads, run.mem_mb, run.on_cluster, run.log
    )
    with TableWriter(folder, run.config.jobs[name].verbatim) as writer:
        merging = Merging(
            ledgers,
            run.threads,
            run.mem_mb,
            partial(scratch.private_folder, run.config.scratch.dir, run.root),
            name,
            run.config,
            run.root,
            run.plan(name),
            {other: run.result(other).path for other in run.upstream[name]},
            folder,
            writer,
            run.console,
            spark,
            run.head,
        )
        run.kind(name).merge(merging)
    guarded = {"guarded_cells": writer.csv.guarded_cells} if writer.csv.guarded_cells else {}
    return merging.facts | {"table_rows": writer.rows} | guarded


def summarise(
    run: Run,
    name: str,
    inventories: list[Inventory],
    ledgers: list[Ledger],
    digest: str,
    facts: dict[str, Any],
) -> None:
    """Write the merged result's summary and listings, and mark it as ready to be published."""
    from tallyflow.outputs import account, lineage, warnings

    if digest != wanted_digest(run, name, inventories):
        raise changed_during_run(name, [])
    folder = run.merged(name)
    upstream = {other: run.result(other).summary() for other in run.upstream[name]}
    summary: dict[str, Any] = {"format": SUMMARY_FORMAT, "job": name, "stale": False}
    peeked = sum(len(ledger.files) for ledger in ledgers if ledger.is_peek)
    read = peeked or sum(files_parsed(run, inventory, name) for inventory in inventories)
    summary |= account.account_for(ledgers, run.root, folder, read)
    summary["rows"] |= replaced_rows(run, ledgers)
    _count_changes(run, name, ledgers, summary)
    emptied = Counter(summary["emptied"]) + Counter(facts.get("emptied", {}))
    summary |= facts | {"emptied": dict(emptied)}
    # Only what all its scans require of the time narrows the hours behind the table.
    scans = [ledger.scan for ledger in ledgers if ledger.scan.output.accounts_for_rows]
    first = scans[0].predicates if scans else ()
    predicates = [p for p in first if all(p in scan.predicates for scan in scans)]
    lineage.inherit(summary, run.config.jobs[name], predicates, upstream, folder / "table.parquet")
    if not ledgers:
        summary["rows"]["matched"] = summary["table_rows"]
    if drafts := run.kind(name).drafts():
        summary["drafts"] = {draft: content_digest(folder / draft) for draft in drafts}
    summary |= _provenance(run, name, digest)
    run.console.transcript += warnings.log_lines(summary)
    # A file that could not be read this time must be tried again, so the table is not current.
    cacheable = (
        all(ledger.cacheable for ledger in ledgers) and not run.plan(name).finish.is_volatile
    )
    cacheable &= not peeked
    # Live files never rest, so their result is as current as one can be.
    listings = {e.dataset: e.listing for e in inventories if not is_live(run, e.dataset)}
    for ledger in ledgers:
        ledger.save_snapshot()
    write_record(
        folder / "ready.json", {"summary": summary, "cacheable": cacheable, "listings": listings}
    )


def _count_changes(run: Run, name: str, ledgers: list[Ledger], summary: dict[str, Any]) -> None:
    """Add to the summary what has become of the files, and keep their identities for the next result."""
    before, identities, total = changes.last_inputs(run, name), {}, Counter[str]()
    for dataset, rejects in rejects_by_dataset(ledgers).items():
        stored = rejects.ledgers[0].stored
        is_binary = stored.scan.reading.traits.binary
        inputs = [changes.Input.of(f, stored.content(f), is_binary) for f in rejects.opened]
        identities[dataset] = {file.path: file.identity for file in inputs}
        counts = changes.count_changes(before.get(dataset, {}), inputs)
        total += counts
        if own := summary.get("datasets", {}).get(dataset):
            own["files"] |= {change: counts[change] for change in changes.CHANGES}
    summary["files"] |= {change: total[change] for change in changes.CHANGES}
    write_record(run.merged(name) / changes.INPUTS, identities)


def _provenance(run: Run, name: str, digest: str) -> dict[str, Any]:
    config = run.config
    job = config.jobs[name].model_dump(by_alias=True, exclude_unset=True, exclude=set(PRESENTATION))
    settings = {"job": job}
    if dataset := config.datasets.get(config.dataset_of(name) or ""):
        settings["dataset"] = dataset.model_dump(exclude_unset=True)
    elif not config.dataset_of(name) and (read := run.datasets_of(name)):
        listed = {n: config.datasets[n] for n in read if n in config.datasets}
        settings["datasets"] = {n: own.model_dump(exclude_unset=True) for n, own in listed.items()}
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
