"""Computes the digests of all that a table, a plot or a check is made from."""

from tallyflow.config.jobs.base import EMPTY_TABLE
from tallyflow.plan.versions import all_code, named_contents
from tallyflow.stages.run import Run
from tallyflow.store.files import digest


def settings_digest(run: Run, name: str) -> str:
    settings: list[object] = [run.plan(name).key, run.config.demo]
    for dataset_name in run.datasets_of(name):
        dataset = run.config.dataset(dataset_name)
        manifests = [dataset.manifest] if dataset.manifest else []
        settings += [
            dataset.merge_settings(),
            named_contents(f"datasets.{dataset_name}.manifest", run.root, manifests),
        ]
    return digest(settings, all_code())


def table_digest(run: Run, name: str, listings: list[str]) -> str:
    """Return the digest of all that the table is made from. `listings` has that of each dataset's files."""
    upstream = [run.result(other).summary().get("run") for other in run.upstream[name]]
    is_plain = len(listings) == 1 and not upstream
    return f"{settings_digest(run, name)}-{listings[0] if is_plain else digest(listings, upstream)}"


def plot_settings(run: Run, name: str) -> str:
    job = run.config.jobs[name]
    return digest((plot := job.drawn()) and plot.model_dump(), job.title)


def check_settings(run: Run, name: str) -> str:
    job = run.config.jobs[name]
    expected = job.expected()
    is_a_file = expected != EMPTY_TABLE and not run.config.control_of(name)
    files = [expected] if isinstance(expected, str) and is_a_file else []
    contents = named_contents(f"jobs.{name}.expect", run.root, files)
    return digest(expected, contents, job.allowance())


def why_pending(run: Run, name: str, wanted: str) -> str:
    """Return why the job's table must be made; nothing if it was made from `wanted` and is whole."""
    result = run.result(name)
    summary = result.summary()
    made_settings, _, made_inputs = summary.get("digest", "").partition("-")
    settings, _, inputs = wanted.partition("-")
    if not summary:
        return "it has not run yet"
    if made_settings != settings:
        return "its settings, or the code that runs it, changed"
    if made_inputs != inputs:
        return "its input changed"
    if summary["stale"]:
        return "its last run did not finish"
    if run.plan(name).finish.is_volatile:
        return "its query reads the clock or draws at random"
    if result.stamp("table") != wanted:
        return "its stored state is missing"
    return "" if run.is_intact(name) else "a file of its result is missing or was edited"
