"""Defines `tallyflow.run` and `tallyflow.sql`, which run the steps in order, in this process."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TextIO

from tallyflow.config.load import read_config, validate
from tallyflow.config.python_values import as_written
from tallyflow.console import Console, reworded
from tallyflow.errors import TallyError, faults_explained
from tallyflow.outputs.notebook_progress import NotebookProgress, in_notebook
from tallyflow.outputs.progress import ProgressDisplay
from tallyflow.outputs.result import Result, Results
from tallyflow.sources.frames import is_frame, write_frame
from tallyflow.stages import plot
from tallyflow.stages.clean import forget_pipes
from tallyflow.stages.exclusive import exclusive
from tallyflow.stages.in_order import InOrder
from tallyflow.stages.run import Run
from tallyflow.store.private import PrivateFolder, private_folder
from tallyflow.store.workspace import Workspace
from tallyflow.system import machine
from tallyflow.system.garbage import seldom_collected

if TYPE_CHECKING:
    from distributed import Client

PathOrSettings = str | os.PathLike[str] | Mapping[str, Any]  # a path, or the settings themselves
QUERY = "query"  # what the result of `sql` is called


class ArrowStreamable(Protocol):
    """A table that offers Arrow's stream, as those of pandas, Polars and Arrow do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@seldom_collected()
def sql(
    query: str,
    /,
    *,
    params: Mapping[str, Any] | Iterable[Any] = (),
    config: PathOrSettings | None = None,
    timezone: str | None = None,
    directory: str | os.PathLike[str] = ".",
    cores: int | None = None,
    messages: TextIO | None = None,
    client: "Client | None" = None,
    **tables: PathOrSettings | Iterable[str | os.PathLike[str]] | ArrowStreamable,
) -> Result:
    """Answer one SELECT, and leave only the cache in `directory`.

    Its tables are quoted paths, calls of `read`, the datasets and jobs of `config`, and each
    further keyword. That gives a dataset's path, its paths or its settings; or a table of pandas,
    Polars or Arrow, or an earlier result. `params` has the values of `$name`, or of `?`.

    If a check of the config fails, the `TallyError` has the answer in `results["query"]`.
    """
    from tallyflow.stages.lone_query import LoneQuery

    with faults_explained(), private_folder(root := Path(directory).resolve(strict=True)) as folder:
        base = _read(config) if config else {}
        frames = {name: table for name, table in tables.items() if is_frame(table)}
        copies = {name: folder.input / str(n) / "frame" for n, name in enumerate(frames)}
        spelt_out = {
            name: table if isinstance(table, Mapping) else {"files": copies.get(name, table)}
            for name, table in tables.items()
        }
        given = as_written({"datasets": spelt_out})["datasets"]
        datasets = base.get("datasets", {}) | given
        lone = LoneQuery(query, base | {"datasets": datasets}, root, params)

        def reword(message: str) -> str:
            for name, copy in copies.items():
                message = message.replace(str(copy), name).replace(
                    str(copy.relative_to(root)), name
                )
            return lone.respelled(message, as_dicts=tables)

        messages = messages and reworded(messages, reword)
        try:
            for name, frame in frames.items():
                write_frame(name, frame, copies[name])
            tell = Console(messages).show
            given = {
                name: lone.dataset(name, own, tell) for name, own in (given | lone.tables).items()
            }
            job = as_written({"timezone": timezone} if timezone else {})
            settings = lone.as_config(lone.job_name, given, job)
            folder.keep_states_as({lone.job_name: lone.state_name()})
            result = _answer(lone.job_name, settings, folder, root, cores, messages, client)
        except TallyError as error:
            error.args = (reword(str(error)),)
            raise
        finally:
            if frames:
                forget_pipes(Workspace(root), Console(messages))
        result.warnings = list(map(reword, result.warnings))
        return result


def _answer(
    name: str,
    config: dict[str, Any],
    folder: PrivateFolder,
    root: Path,
    cores: int | None,
    messages: TextIO | None,
    client: "Client | None",
) -> Result:
    """Run the config in a private folder, and return the result of one job."""
    results, logs = (str(path.relative_to(root)) for path in (folder.results, folder.logs))
    try:
        private = config | {"results": results, "logs": logs}
        finished = run(
            private, directory=root, cores=cores, messages=messages, wait=True, client=client
        )
    except TallyError as error:
        if logs in str(error):
            folder.keep_logs()
        error.results = _of_lone_query(error.results, name)
        raise
    return _of_lone_query({name: finished[name]}, name)[QUERY]


def _of_lone_query(results: Mapping[str, Result], name: str) -> Results:
    """Forget the results' folders, which are about to go, and give the query's a plain name."""
    for result in results.values():
        result.folder = None
    if name in results and QUERY not in results:
        results[name].name = QUERY
    return Results({result.name: result for result in results.values()})


def _read(config: PathOrSettings) -> dict[str, Any]:
    return as_written(config) if isinstance(config, Mapping) else read_config(Path(config))


@seldom_collected()
def run(
    config: PathOrSettings,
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
