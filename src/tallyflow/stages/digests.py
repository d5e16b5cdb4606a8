"""Digests of all that a table, a plot or a check is made from, and whether each is current."""

from tallyflow.config.jobs.base import EMPTY_TABLE, PRESENTATION
from tallyflow.jobs import scan_kind_of
from tallyflow.plan.spec import Spec
from tallyflow.plan.versions import all_code, named_contents
from tallyflow.sources.manifest import read_manifest
from tallyflow.stages.run import Run
from tallyflow.store.files import digest


def spec_of(run: Run, name: str) -> Spec:
    job = run.config.scan_job(name)
    dataset, checksum = run.config.dataset(job.dataset), None
    if dataset.manifest:
        named_contents(f"datasets.{job.dataset}.manifest", run.root, [dataset.manifest])
        checksum = read_manifest(dataset.manifest, run.root).algorithm
    return scan_kind_of(job).spec(name, dataset, run.root, checksum)


def settings_digest(run: Run, name: str) -> str:
    settings: list[object] = [
        run.config.jobs[name].model_dump(exclude=set(PRESENTATION)),
        run.kind(name).merge_inputs(name, run.root),
        run.config.demo,
    ]
    if dataset_name := run.config.dataset_of(name):
        dataset = run.config.dataset(dataset_name)
        manifests = [dataset.manifest] if dataset.manifest else []
        settings += [spec_of(run, name).key, dataset.merge_settings()]
        settings.append(named_contents(f"datasets.{dataset_name}.manifest", run.root, manifests))
    return digest(settings, all_code())


def table_digest(run: Run, name: str, listing: str) -> str:
    """`listing` is the digest of the job's files."""
    upstream = [run.result(each).summary().get("run") for each in run.upstream[name]]
    return f"{settings_digest(run, name)}-{digest(listing, upstream) if upstream else listing}"


def plot_settings(run: Run, name: str) -> str:
    job = run.config.jobs[name]
    return digest((plot := job.drawn()) and plot.model_dump(), job.title)


def check_settings(run: Run, name: str) -> str:
    expected = run.config.jobs[name].expected()
    files = [expected] if isinstance(expected, str) and expected != EMPTY_TABLE else []
    return digest(expected, named_contents(f"jobs.{name}.expect", run.root, files))


def why_pending(run: Run, name: str, wanted: str) -> str:
    """Why the job's table must be made; nothing if it was made from `wanted` and is whole."""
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
    if result.stamp("table") != wanted:
        return "its stored state is missing"
    return "" if result.is_intact() else "a file of its result is missing or was edited"
