"""Writes what is wanted of each product, which is all that parsing the workflow changes."""

import os
from contextlib import suppress
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.sources.history.folder import HistoryFolder
from tallyflow.stages.excluded import outdated_summaries
from tallyflow.stages.fetch import must_ask_server
from tallyflow.stages.forms import is_form_open
from tallyflow.stages.inventory import (
    Inventory,
    is_staged,
    shard_count,
    suits_a_process_a_core,
    survey,
)
from tallyflow.stages.report import reported_jobs
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.workflow.markers import Markers, Trigger


def ask_for_all(run: Run, markers: Markers, cores: int) -> dict[str, Inventory | None]:
    """Write all triggers, and return each dataset's inventory; None if it cannot be listed yet."""
    config = run.config
    run.workspace.prepare()
    markers.drop_unless_sound()
    asked = {job for job in config.jobs if _ask_for_table(run, markers, job)}
    for job in config.jobs:
        for product in ("plot", "check"):
            markers.wanted(product, job).set(markers.job_digest(product, job))
    inventories: dict[str, Inventory | None] = dict.fromkeys(run.scanned_datasets())
    for dataset in inventories:
        asks_server = must_ask_server(run, dataset)
        if config.dataset(dataset).fetch:
            Trigger(Path(markers.of_dataset("fetch.wanted", dataset))).set("", asks_server)
        with suppress(TallyError, OSError):  # its plan will say why, unless another rule mends it
            inventories[dataset] = survey(run, dataset)
        _ask_for_plan(run, markers, dataset, inventories[dataset], asked)
        shards = _shards(
            run, markers, dataset, None if asks_server else inventories[dataset], cores
        )
        markers.wanted_plan(dataset).amend(shards=shards)
    _ask_for_report(run, markers)
    return inventories


def _ask_for_report(run: Run, markers: Markers) -> None:
    # A run without Snakemake may have put another config's page in its place.
    replaced = run.workspace.report.exists() and reported_jobs(run) != list(run.config.jobs)
    anyway = replaced or bool(outdated_summaries(run))
    Trigger(Path(markers.of_config("report.wanted"))).set(digest(run.config.model_dump()), anyway)


def _ask_for_table(run: Run, markers: Markers, job: str) -> bool:
    result = run.result(job)
    try:
        result.require_free(run.result_files(job))
        # What an interrupted run has merged has no checksums yet, so it is merged again.
        sound = run.is_intact(job) and not run.merged(job).exists()
    except TallyError:
        sound = False
    if asked := markers.wanted("table", job).set(markers.job_digest("table", job), not sound):
        result.reset_future_times()
    return asked


def _ask_for_plan(
    run: Run, markers: Markers, dataset: str, inventory: Inventory | None, asked: set[str]
) -> None:
    is_planned = os.path.exists(markers.of_dataset("plan.json", dataset))
    lacking = not inventory or any(inventory.unread.get(job) for job in asked)
    lacking |= not is_planned and not asked.isdisjoint(run.jobs_on(dataset))
    # Its scans may yet change, even if those of the split form are as they were.
    lacking |= any(is_form_open(run, job) for job in run.jobs_on(dataset))
    settings = run.config.dataset(dataset)
    lacking |= bool(
        inventory and settings.keep and HistoryFolder(dataset, settings, run.root).is_due
    )
    if markers.wanted_plan(dataset).set(
        markers.plan_digest(inventory) if inventory else "", lacking
    ):
        for job in run.jobs_on(dataset):
            run.result(job).reset_future_times()


def _shards(
    run: Run, markers: Markers, dataset: str, inventory: Inventory | None, cores: int
) -> int:
    """Return the inventory's count of shards if it stands, or else enough for the unread bytes."""
    planned, wanted = markers.plan(dataset), markers.wanted_plan(dataset)
    path = markers.of_dataset("plan.json", dataset)
    if planned and inventory and os.stat(path).st_mtime_ns >= wanted.path.stat().st_mtime_ns:
        return len(planned.shards)
    settings = run.config.datasets.get(dataset)
    in_sight = inventory and settings and all(map(os.path.exists, settings.after))
    unread = inventory.unread_files() if inventory and in_sight else None
    in_place = not (run.on_cluster or is_staged(run, dataset) or run.reads_on_dask(dataset))
    if in_place and unread and suits_a_process_a_core(unread, cores):
        return cores
    return shard_count(run, dataset, unread, cores)
