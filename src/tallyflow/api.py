"""`tallyflow.run` and `tallyflow.sql`: the stages in order, in this process."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tallyflow.config.load import read_config, validate
from tallyflow.config.python_values import as_written
from tallyflow.console import Console
from tallyflow.errors import TallyError, addressed, faults_explained
from tallyflow.outputs.notebook_progress import NotebookProgress, in_notebook
from tallyflow.outputs.progress import ProgressDisplay
from tallyflow.outputs.result import Result, Results
from tallyflow.stages import check, clean, demo, digests, merge, plot, report, trial
from tallyflow.stages.exclusive import exclusive
from tallyflow.stages.fetch import fetch
from tallyflow.stages.inventory import Inventory, is_staged, take_inventory
from tallyflow.stages.publish import publish
from tallyflow.stages.replan import steady_inventory
from tallyflow.stages.run import Run
from tallyflow.stages.scan import scan
from tallyflow.stages.stage import stage
from tallyflow.store.private import private_folder
from tallyflow.system import machine
from tallyflow.system.meter import Meter

if TYPE_CHECKING:
    from distributed import Client

Settings = str | os.PathLike[str] | Mapping[str, Any]  # a path, or the settings themselves
QUERY = "query"  # what the result of `sql` is called


def sql(
    query: str,
    /,
    *,
    config: Settings | None = None,
    timezone: str | None = None,
    directory: str | os.PathLike[str] = ".",
    cores: int | None = None,
    messages: TextIO | None = None,
    client: "Client | None" = None,
    **datasets: Settings | Iterable[str | os.PathLike[str]],
) -> Result:
    """Answer one SELECT, and leave only the cache in `directory`.

    Its tables are quoted paths, the datasets and jobs of `config`, and each further keyword, which
    gives a dataset's path, its paths or its settings.

    If a check of the config fails, the `TallyError` has the answer in `results["query"]`.
    """
    from tallyflow.stages.lone_query import LoneQuery

    with faults_explained():
        root = Path(directory).resolve(strict=True)
        base = _read(config) if config else {}
        spelt_out = {
            name: each if isinstance(each, Mapping) else {"files": each}
            for name, each in datasets.items()
        }
        given = as_written({"datasets": spelt_out})["datasets"]
        lone = LoneQuery(query, base | {"datasets": base.get("datasets", {}) | given}, root)
        given |= {name: {"files": path} for name, path in lone.paths.items()}
        job = as_written({"timezone": timezone} if timezone else {})
        given = {key: lone.dataset(each) for key, each in given.items()}
        settings = lone.as_config(lone.job_name, given, job)
        return _answer(lone.job_name, lone.state_name(), settings, root, cores, messages, client)


def _answer(
    name: str,
    state_name: str,
    config: dict[str, Any],
    root: Path,
    cores: int | None,
    messages: TextIO | None,
    client: "Client | None",
) -> Result:
    """Run the config in a private folder, and return the result of one job."""
    with private_folder(root) as folder:
        folder.keep_state_as(name, state_name)
        results, logs = (str(each.relative_to(root)) for each in (folder.results, folder.logs))
        try:
            private = config | {"results": results, "logs": logs}
            made = run(
                private, directory=root, cores=cores, messages=messages, wait=True, client=client
            )
        except TallyError as error:
            if logs in str(error):
                folder.keep_logs()
            error.results = _of_lone_query(error.results, name)
            raise
        return _of_lone_query({name: made[name]}, name)[QUERY]


def _of_lone_query(results: Mapping[str, Result], name: str) -> Results:
    """Forget the results' folders, which are about to go, and give the query's a plain name."""
    for result in results.values():
        result.folder = None
    if name in results and QUERY not in results:
        results[name].name = QUERY
    return Results({each.name: each for each in results.values()})


def _read(config: Settings) -> dict[str, Any]:
    return as_written(config) if isinstance(config, Mapping) else read_config(Path(config))


def run(
    config: Settings,
    *,
    directory: str | os.PathLike[str] = ".",
    cores: int | None = None,
    messages: TextIO | None = None,
    wait: bool = False,
    client: "Client | None" = None,
) -> Results:
    """Bring every job of `config`, a YAML file or its content, up to date.

    The config's paths start at `directory`. `cores` defaults to all that are granted. Messages
    and progress go to `messages`, such as `sys.stderr`. Without it, only a long run in a notebook
    shows its progress. With `wait`, another run in the same folder is waited for instead of being
    an error. With a `client`, the scans run on its Dask cluster.

    Raises `TallyError` for a fault or a failed check, after finishing the jobs that have none. Its
    `results` has the tables that were finished.
    """
    with faults_explained():
        sources = [] if isinstance(config, Mapping) else [os.path.abspath(config)]
        valid = validate(_read(config), sources)
        root, threads = Path(directory).resolve(strict=True), cores or machine.cores()
        memory = machine.memory_share_mb(valid.memory_mb)
        this = Run(root, valid, sources, Console(messages), threads, memory, client=client)
        stages = _Stages(this)
        with exclusive(this.workspace, this.console, wait), _progress(stages, messages):
            failures = stages.run_all()
            results = Results(
                {name: _result(this, name) for name in valid.jobs if name not in stages.unmade}
            )
        if failures:
            raise TallyError("\n".join(failures)).with_results(results)
        return results


def _progress(stages: "_Stages", messages: TextIO | None) -> AbstractContextManager[None]:
    if messages is None and in_notebook():
        return NotebookProgress(stages.run.workspace, lambda: stages.step)
    return ProgressDisplay(stages.run.workspace, messages)


def _result(run: Run, name: str) -> Result:
    has_plot = bool(run.config.jobs[name].drawn()) and plot.plot_is_current(run, name)
    return Result(name, run.config, run.result(name), has_plot)


class _Stages:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.step = "Starting"  # what is being done, in words
        self.unmade: set[str] = set()  # the jobs without a current table
        self.inventories: dict[str, Inventory] = {}
        self.fetched: set[str] = set()
        self.usages: dict[str, list[dict[str, Any]]] = {name: [] for name in run.config.jobs}

    def run_all(self) -> list[str]:
        run, unmade, started = self.run, self.unmade, time.time()
        failures: list[str] = []
        report.require_free_report(run)
        if run.config.demo:
            demo.write_demo_data(run.workspace)
        for name, upstream in run.upstream.items():
            unmade.add(name)
            try:
                if not unmade.intersection(upstream):
                    with faults_explained():
                        self._make_table(name)
                        unmade.remove(name)
                        self._check_and_draw(name)
            except TallyError as error:
                failures.append(addressed(error, name, run.config.names()))
                if name in unmade:
                    with suppress(OSError):
                        run.mark_stale(name)
        failures = list(dict.fromkeys(failures))
        self.step = "Writing the report"
        with suppress(*[OSError] if failures else []):
            report.report(run, failures)
            clean.cleanup(run)
        for line in report.closing_lines(run, started):
            run.console.show(line)
        return failures

    def _make_table(self, name: str) -> None:
        run = self.run
        made = list(map(self._scanned, run.datasets_of(name)))
        self.step = f"Making the table of {name}"
        wanted = merge.wanted_digest(run, name, made)
        if digests.why_pending(run, name, wanted):
            self._tell_snakemake(name)
            run.log = run.workspace.log(name, f"{run.kind(name).merge_rule}.log")
            with self._metered(run.kind(name).merge_rule, [name]):
                ledgers = merge.verify(run, name, made)
                facts = merge.merge(run, name, ledgers)
                merge.summarise(run, name, made, ledgers, wanted, facts)
            publish(run, name, self.usages[name])

    def _scanned(self, dataset: str) -> Inventory:
        if dataset not in self.inventories:
            run, jobs = self.run, self.run.jobs_on(dataset)
            for each in run.planned_with(dataset):
                if each not in self.fetched:
                    self.step = f"Fetching {each}"
                    fetch(run, each)
                    self.fetched.add(each)
            self.step = f"Reading {dataset}"
            made = take_inventory(run, dataset)
            with self._metered("trial", jobs):
                made.faults |= trial.trial(run, made)
            for shard in range(len(made.shards)):
                with self._metered("scan", jobs):
                    staged = stage(run, made, shard) if is_staged(run, dataset) else None
                    scan(run, made, shard, staged)
            self.inventories[dataset] = steady_inventory(run, made)
        return self.inventories[dataset]

    def _check_and_draw(self, name: str) -> None:
        run = self.run
        self.step = f"Drawing and checking {name}"
        if run.config.jobs[name].drawn() and not plot.plot_is_current(run, name):
            self._tell_snakemake(name)
            plot.plot(run, name)
        if run.is_checked(name) and not check.check_is_current(run, name):
            self._tell_snakemake(name)
            check.check(run, name)
        check.verdict(run, name)

    def _tell_snakemake(self, name: str) -> None:
        """Remove the job's markers, so that a later workflow run looks at it afresh."""
        shutil.rmtree(self.run.workspace.markers / "jobs" / name, ignore_errors=True)

    @contextmanager
    def _metered(self, rule: str, jobs: list[str]) -> Iterator[None]:
        meter = Meter()
        yield
        for job in jobs:
            self.usages[job].append(meter.usage(rule, job, self.run.threads))
