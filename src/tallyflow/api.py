"""`tallyflow.run` and `tallyflow.sql`: the stages in order, in this process."""

import mmap
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tallyflow.config.load import read_config, validate
from tallyflow.console import Console
from tallyflow.errors import SpoiltCacheError, TallyError, addressed, faults_explained
from tallyflow.outputs import warnings
from tallyflow.outputs.progress import ProgressDisplay
from tallyflow.plan.sql.database import connect, quoted_text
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
from tallyflow.store.results import ResultFolder
from tallyflow.store.workspace import Workspace
from tallyflow.system import machine
from tallyflow.system.meter import Meter

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


class Result:
    """One job's result. It stays as this run left it, whatever later runs write."""

    def __init__(self, result: ResultFolder) -> None:
        self.folder: Path = result.path
        self.summary: dict[str, Any] = result.summary()
        self.warnings: list[str] = warnings.problems(self.summary) + warnings.warnings(self.summary)
        with (self.folder / "table.parquet").open("rb") as file:
            self._parquet = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd
        import pyarrow as pa

        content = pa.BufferReader(pa.py_buffer(self._parquet))
        return pd.read_parquet(content, dtype_backend="numpy_nullable")

    @cached_property
    def arrow(self) -> "pa.Table":
        """Return the table with every value exact."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.read_table(pa.BufferReader(pa.py_buffer(self._parquet)))

    def __repr__(self) -> str:
        return f"<Result of {self.summary['job']}: {self.summary['table_rows']:,} rows>"


class QueryResult(Result):
    """The answer to `tallyflow.sql`. Its folder is gone."""

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Return the table with the types that DuckDB's `.df()` gives."""
        zones = (getattr(field.type, "tz", None) for field in self.arrow.schema)
        with connect({}) as database:
            database.execute(f"set TimeZone = {quoted_text(next(filter(None, zones), 'UTC'))}")
            frame: pd.DataFrame = database.from_arrow(self.arrow).df()
        return frame


def sql(
    query: str,
    /,
    *,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    timezone: str | None = None,
    directory: str | os.PathLike[str] = ".",
    cores: int | None = None,
    messages: TextIO | None = None,
    **datasets: str | os.PathLike[str] | Mapping[str, Any],
) -> QueryResult:
    """Answer one SELECT, and leave only the cache in `directory`.

    Its tables are quoted paths, the datasets and jobs of `config`, and each further keyword, which
    gives a dataset's path or its settings.
    """
    from tallyflow.stages.lone_query import LoneQuery

    with faults_explained():
        root = Path(directory).resolve(strict=True)
        base = dict(
            config if isinstance(config, Mapping) else read_config(Path(config)) if config else {}
        )
        given = {
            name: dict(each) if isinstance(each, Mapping) else {"files": os.fspath(each)}
            for name, each in datasets.items()
        }
        lone = LoneQuery(query, base | {"datasets": base.get("datasets", {}) | given}, root)
        given |= {name: {"files": path} for name, path in lone.paths.items()}
        name, job = lone.job_name(), {"timezone": timezone} if timezone else {}
        given = {key: lone.dataset(each) for key, each in given.items()}
        try:
            return _answer(name, lone.as_config(name, given, job), root, cores, messages)
        except TallyError as error:
            message = str(error).replace(f"jobs.{name}.", "").replace(f"{name}: ", "")
            raise TallyError(message) from None


def _answer(
    name: str, config: dict[str, Any], root: Path, cores: int | None, messages: TextIO | None
) -> QueryResult:
    """Run the config in a private folder, and return the result of one job."""
    with private_folder(root) as folder:
        results, logs = (str(each.relative_to(root)) for each in (folder.results, folder.logs))
        try:
            private = config | {"results": results, "logs": logs}
            run(private, directory=root, cores=cores, messages=messages, wait=True)
        except TallyError as error:
            if logs in str(error):
                folder.keep_logs()
            raise
        return QueryResult(Workspace(root, results).result(name))


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    directory: str | os.PathLike[str] = ".",
    cores: int | None = None,
    messages: TextIO | None = None,
    wait: bool = False,
) -> dict[str, Result]:
    """Bring every job of `config`, a YAML file or its content, up to date.

    The config's paths start at `directory`. `cores` defaults to all that are granted. Messages
    and progress go to `messages`, such as `sys.stderr`. With `wait`, another run in the same
    folder is waited for instead of being an error.

    Raises `TallyError` for a fault or a failed check, after finishing the jobs that have none.
    """
    with faults_explained():
        sources = [] if isinstance(config, Mapping) else [os.path.abspath(config)]
        settings = config if isinstance(config, Mapping) else read_config(Path(config))
        valid = validate(settings, sources)
        root, threads = Path(directory).resolve(strict=True), cores or machine.cores()
        memory = machine.memory_share_mb(valid.memory_mb)
        this = Run(root, valid, sources, Console(messages), threads, memory)
        with (
            exclusive(this.workspace, this.console, wait),
            ProgressDisplay(this.workspace, messages),
        ):
            failures = _Stages(this).run_all()
            if failures:
                raise TallyError("\n".join(failures))
            return {name: Result(this.result(name)) for name in valid.jobs}


class _Stages:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.inventories: dict[str, Inventory] = {}
        self.fetched: set[str] = set()
        self.usages: dict[str, list[dict[str, Any]]] = {name: [] for name in run.config.jobs}

    def run_all(self) -> list[str]:
        run, started = self.run, time.time()
        failures: list[str] = []
        unmade: set[str] = set()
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
        with suppress(*[OSError] if failures else []):
            report.report(run, failures if unmade else [])
            clean.cleanup(run)
        for line in report.closing_lines(run, started):
            run.console.show(line)
        return failures

    def _make_table(self, name: str) -> None:
        try:
            self._merge(name)
        except SpoiltCacheError:  # what was spoilt has been dropped, so one more plan mends it
            for dataset in self.run.datasets_of(name):
                del self.inventories[dataset]
            self._merge(name)

    def _merge(self, name: str) -> None:
        run = self.run
        made = list(map(self._scanned, run.datasets_of(name)))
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
                    fetch(run, each)
                    self.fetched.add(each)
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
