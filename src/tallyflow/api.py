"""`tallyflow.run` and `tallyflow.sql`: the steps in order, in this process."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tallyflow.config.load import read_config, validate
from tallyflow.config.python_values import as_written
from tallyflow.console import Console
from tallyflow.errors import TallyError, faults_explained
from tallyflow.outputs.notebook_progress import NotebookProgress, in_notebook
from tallyflow.outputs.progress import ProgressDisplay
from tallyflow.outputs.result import Result, Results
from tallyflow.stages import plot
from tallyflow.stages.exclusive import exclusive
from tallyflow.stages.in_order import InOrder
from tallyflow.stages.run import Run
from tallyflow.store.private import private_folder
from tallyflow.system import machine
from tallyflow.system.garbage import seldom_collected

if TYPE_CHECKING:
    from distributed import Client

Settings = str | os.PathLike[str] | Mapping[str, Any]  # a path, or the settings themselves
QUERY = "query"  # what the result of `sql` is called


@seldom_collected()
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
        given = {key: lone.dataset(each, Console(messages).show) for key, each in given.items()}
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


@seldom_collected()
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
        run = Run(root, valid, sources, Console(messages), threads, memory, client=client)
        runner = InOrder(run)
        with exclusive(run.workspace, run.console, wait), _progress(runner, messages):
            runner.run_all()
            results = Results(
                {name: _result(run, name) for name in valid.jobs if name not in runner.unmade}
            )
        if runner.failures:
            raise TallyError("\n".join(runner.failures)).with_results(results)
        return results


def _progress(runner: InOrder, messages: TextIO | None) -> AbstractContextManager[None]:
    if messages is None and in_notebook():
        return NotebookProgress(runner.run.workspace, lambda: runner.doing)
    return ProgressDisplay(runner.run.workspace, messages)


def _result(run: Run, name: str) -> Result:
    has_plot = bool(run.config.jobs[name].drawn()) and plot.plot_is_current(run, name)
    return Result(name, run.config, run.result(name), has_plot)
