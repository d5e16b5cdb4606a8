"""Compares what is wanted with what is stored, and plans the difference. Writes nothing."""

import heapq
import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from tallyflow import state
from tallyflow.config.root import Config
from tallyflow.inputs import InputFile, find_files
from tallyflow.kinds.base import RowJob, ScanJob
from tallyflow.messages import counted
from tallyflow.planning import digests
from tallyflow.planning.plan import JobPlan, Plan, Shard
from tallyflow.results import folder
from tallyflow.results.manifest import read_manifest

MB = 1_000_000
LARGE_MERGE = 64 * MB
LARGEST_SHARD = 50_000 * MB  # keeps a cluster job that reads in place to an hour or so
THREADS_PER_PROCESS = 8  # beyond this, Python's global lock starts to hold threads up


@dataclass
class Request:
    """What the command line asks for."""

    cores: int = 1
    sources: list[str] = field(default_factory=list)  # the config files
    trial_only: bool = False
    everything: bool = False  # redo current results too
    rescan: bool = False
    careful: bool = False  # open each stored partial instead of trusting its name
    under_slurm: bool = False


def local_threads(cores: int) -> int:
    return cores // math.ceil(cores / THREADS_PER_PROCESS)


def named_files(config: Config) -> list[str]:
    """Files that the config names for another purpose, and that are therefore never data."""
    manifests = [dataset.manifest for dataset in config.datasets.values()]
    expected = [job.expected() for job in config.jobs.values()]
    lists = [
        f for job in config.jobs.values() if isinstance(job, RowJob) for f in job.reading_files()
    ]
    return [path for path in [*manifests, *expected, *lists] if isinstance(path, str)]


def plan_run(plan: Plan, request: Request) -> None:
    """Fill in the jobs, shards and trials of `plan`."""
    config = plan.config
    unread: dict[str, dict[InputFile, list[str]]] = {}
    inputs: dict[str, str] = {}
    for name, upstream in config.upstream().items():
        job = config.job(name)
        dataset = job.dataset if isinstance(job, ScanJob) else None
        results = [*folder.TABLE_FILES, *job.extra_results()]
        wanted = plan.jobs[name] = JobPlan(name, dataset, upstream, results, job.wide_rule)
        folder.require_ours(name)
        if dataset and dataset not in inputs:
            plan.set_files(dataset, _files_of(plan, dataset, request))
            inputs[dataset] = state.digest("".join(file.id for file in plan.files(dataset)))
        _digest(plan, wanted, inputs.get(dataset or "", ""))
        _compare(plan, wanted, request)
        if dataset and ("table" in wanted.pending or request.trial_only):
            for file in _unread(plan, wanted, request):
                unread.setdefault(dataset, {}).setdefault(file, []).append(name)
            _weigh(plan, wanted, request)
        elif not dataset:
            sources = [plan.jobs[each] for each in upstream]
            wanted.large = any(s.large for s in sources) or _table_bytes(sources) > LARGE_MERGE / 4
    for dataset, work in unread.items():
        _cut_shards(plan, dataset, work, request)
    plan.report_digest = state.digest([job.digests for job in plan.jobs.values()])
    current = state.REPORT.exists() and state.read_json(state.REPORT_STAMP) == plan.report_digest
    plan.report_pending = not current or any(job.pending for job in plan.jobs.values())
    folder.require_our_report()


def _files_of(plan: Plan, dataset: str, request: Request) -> list[InputFile]:
    if not plan.is_chained(dataset):
        never = [*request.sources, *named_files(plan.config)]
        return find_files(dataset, plan.config.datasets[dataset], never)
    # A job's output is known by the digest that it is made from, before it exists. One that is
    # made anew is read anew, since a command need not give the same lines twice.
    maker = plan.jobs[dataset]
    made = folder.read_summary(dataset).get("run") if "table" not in maker.pending else plan.run_id
    paths = [maker.folder / name for name in maker.results if name.startswith("out/")]
    guess = sum(file.size for file in plan.files(maker.dataset or "")) // len(paths)
    return [
        InputFile(
            str(path), state.digest(made, path), path.stat().st_size if path.exists() else guess
        )
        for path in paths
    ]


def _digest(plan: Plan, wanted: JobPlan, inputs: str) -> None:
    name, config = wanted.name, plan.config
    job = config.job(name)
    wanted.merge_files = digests.by_file(name, job.merge_files())
    settings = [digests.merging(name, job)]
    manifest = None
    if isinstance(job, ScanJob):
        dataset = config.dataset(job.dataset)
        settings.append(digests.judging(job.dataset, dataset))
        manifest = dataset.manifest
        wanted.checksum = read_manifest(manifest).algorithm if manifest else None
        wanted.reading_files = digests.by_file(name, job.reading_files())
        wanted.reading = digests.reading(name, job, dataset, wanted.checksum)
        wanted.trial = state.digest(wanted.reading, job.model_dump(include={"reduce", "engine"}))
    else:
        makers = [plan.jobs[each] for each in wanted.upstream]
        inputs = state.digest([each.digests["table"] for each in makers])
    table = wanted.digests["table"] = f"{state.digest(settings, wanted.reading)}-{inputs}"
    if plot := job.drawn():
        wanted.digests["plot"] = state.digest(table, plot.model_dump())
    if (expected := job.expected()) is not None or manifest:
        named = digests.contents(
            f"jobs.{name}.expect", [expected] if isinstance(expected, str) else []
        )
        wanted.digests["check"] = state.digest(table, expected, named)


def _compare(plan: Plan, wanted: JobPlan, request: Request) -> None:
    summary = folder.read_summary(wanted.name)
    files = {"table": wanted.results, "plot": folder.PLOT_FILES, "check": folder.CHECK_FILES}

    def is_current(product: str) -> bool:
        stamped = state.read_json(state.stamp_path(wanted.name, product)) == wanted.digests[product]
        return stamped and all((wanted.folder / name).exists() for name in files[product])

    made_from, table = summary.get("digest", "-").split("-"), wanted.digests["table"].split("-")
    reasons = {
        "it has not run yet": not summary,
        "its settings, or the code that runs it, changed": made_from[0] != table[0],
        "its input changed": made_from[1:] != table[1:],
        "its last run did not finish": summary.get("stale"),
        "a job that it reads must run": any(
            "table" in plan.jobs[u].pending for u in wanted.upstream
        ),
        "a result or its stored state is missing": not is_current("table"),
        "a result was edited": is_current("table") and _edited(wanted),
        "it was forced": request.everything,
    }
    wanted.reason = next((reason for reason, holds in reasons.items() if holds), "")
    wanted.pending = [each for each in wanted.digests if wanted.reason or not is_current(each)]
    if wanted.pending and not wanted.reason:
        failed = "check" in wanted.pending and summary.get("check", {}).get("passed") is False
        wanted.reason = "its check failed" if failed else f"its {wanted.pending[0]} changed"


def _edited(job: JobPlan) -> bool:
    contents = state.read_json(state.stamp_path(job.name, "contents"))
    return not contents or any(
        state.content_digest(job.folder / name) != digest for name, digest in contents.items()
    )


def _unread(plan: Plan, wanted: JobPlan, request: Request) -> list[InputFile]:
    store, files = wanted.store, plan.files(wanted.dataset or "")
    stored = set() if request.rescan else store.names()
    unread = [f for f in files if f.id not in stored or (request.careful and not store.load(f.id))]
    wanted.unread_files, wanted.unread_bytes = len(unread), sum(file.size for file in unread)
    parts = (name for name in stored if name.endswith(".parquet"))
    wanted.stored_bytes = sum(os.stat(store.folder / name).st_size for name in parts)
    if unread and "input" in wanted.reason:
        wanted.reason += f" ({counted(len(unread), 'new or changed file')})"
    return unread


def _weigh(plan: Plan, wanted: JobPlan, request: Request) -> None:
    """Decide whether the job needs a trial, and whether its merge is large."""
    dataset, job = wanted.dataset or "", plan.config.scan_job(wanted.name)
    forecast = state.read_json(state.forecast_path(wanted.name)) or {}
    tried = forecast.get("trial") == wanted.trial
    if request.trial_only or request.rescan or not tried:
        plan.trials.setdefault(dataset, []).append(wanted.name)
    growth = forecast["partial_bytes_per_byte"] if tried else float(not job.partials_stay_small())
    wanted.large = wanted.stored_bytes + growth * wanted.unread_bytes > LARGE_MERGE


def _table_bytes(jobs: list[JobPlan]) -> int:
    tables = (Path(job.folder, "table.parquet") for job in jobs)
    return sum(table.stat().st_size for table in tables if table.exists())


def _cut_shards(
    plan: Plan, dataset: str, work: dict[InputFile, list[str]], request: Request
) -> None:
    config = plan.config
    stage = config.dataset(dataset).stage
    staged = request.under_slurm if stage is None else stage
    total = sum(file.size for file in work)
    at_once = (config.cluster.max_cores if plan.on_cluster else request.cores) // plan.threads
    smallest = config.cluster.min_shard_mb * MB if plan.on_cluster else 8 * MB
    largest = 0.9 * config.scratch.budget_mb * MB if staged else LARGEST_SHARD
    needed = math.ceil(total / largest) if staged or plan.on_cluster else 1
    count = min(len(work), max(1, needed, min(at_once, int(total // smallest))))
    shards: list[list[InputFile]] = [[] for _ in range(count)]
    loads = [(0, number) for number in range(count)]
    for file in sorted(work, key=lambda file: -file.size):
        load, number = loads[0]
        shards[number].append(file)
        heapq.heapreplace(loads, (load + file.size + 1, number))
    for number, files in enumerate(shards):
        name, sizes = f"{dataset}.{number}", [file.size for file in files]
        jobs = sorted({job for file in files for job in work[file]})
        plan.shards[name] = Shard(dataset, jobs, len(files), sum(sizes), max(sizes), staged)
        plan.set_work(name, [(file, work[file]) for file in files])
