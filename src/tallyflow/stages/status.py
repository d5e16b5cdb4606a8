"""Says what is out of date and why, and what a run would read. It changes nothing."""

from collections import Counter
from contextlib import closing, suppress
from functools import cache, partial
from typing import NamedTuple

from tallyflow.errors import TallyError
from tallyflow.plan.scan_partials import ScanPartials
from tallyflow.sources.fetch.mirror import NotFetchedError
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.stages import digests
from tallyflow.stages.changes import Input, count_changes, describe_changes, last_inputs
from tallyflow.stages.check import check_is_current
from tallyflow.stages.column_cache import cached_files
from tallyflow.stages.fetch import must_ask_server
from tallyflow.stages.inventory import Inventory, survey
from tallyflow.stages.plot import plot_is_current
from tallyflow.stages.pruning import unpruned
from tallyflow.stages.run import Run
from tallyflow.store.contents import Content
from tallyflow.wording import counted, size


class Outlook(NamedTuple):
    """Says what a run would find in one dataset, for one job."""

    changes: Counter[str]
    to_parse: list[int]  # the bytes of each file
    cached: int  # the files that it would read from their cached columns


def status(run: Run) -> list[str]:
    """Return a line for each job that says whether it is current, and if not, why."""
    surveyed = cache(partial(survey, run, careful=True))
    lines, pending = [], set[str]()
    recognised: dict[tuple[str, str], Content | None] = {}
    for name, upstream in run.upstream.items():
        datasets = run.datasets_of(name)
        try:
            inventories = list(map(surveyed, datasets))
        except NotFetchedError as error:
            pending.add(name)
            lines.append(f"{name}: stale, since {str(error).partition(': ')[2]}")
            continue
        wanted = digests.table_digest(run, name, [inventory.listing for inventory in inventories])
        reason = digests.why_pending(run, name, wanted)
        if not reason and pending.intersection(upstream):
            reason = "a job that it reads must run"
        outlooks = [
            _outlook(run, name, inventory, recognised) for inventory in inventories if reason
        ]
        if reason:
            pending.add(name)
        if "input" in reason and outlooks:
            changes = sum((outlook.changes for outlook in outlooks), Counter[str]())
            reason += f" (files: {describe_changes(changes) or 'only touched'})"
        sizes = [length for outlook in outlooks for length in outlook.to_parse]
        reads = f"{counted(len(sizes), 'file')} ({size(sum(sizes))})" if sizes else "no input"
        if cached := sum(outlook.cached for outlook in outlooks):
            reads += f", and the cached columns of {counted(cached, 'file')}"
        if reason := reason or _after_the_table(run, name):
            lines.append(f"{name}: stale, since {reason}. A run would read {reads}.")
        else:
            asks = any(must_ask_server(run, dataset) for dataset in datasets)
            lines.append(f"{name}: current{', unless the server has news' if asks else ''}")
    return lines


def _outlook(
    run: Run, job: str, inventory: Inventory, recognised: dict[tuple[str, str], Content | None]
) -> Outlook:
    scans = run.plan(job).scans_of(inventory.dataset)
    stores = list(map(run.partials, scans))
    wanted = {file.id for scan in scans for file in unpruned(run, scan, inventory.files)}
    unread = [inventory.files[number] for number in inventory.unread[job]]
    contents = {file.id: stores[0].content(file) for file in inventory.files}
    unknown = [file for file in unread if not contents[file.id]]
    place = inventory.dataset
    fresh = [file for file in unknown if not recognised.get((place, file.id))]
    recognised |= {
        (place, key): content for key, content in _recognised(run, fresh, stores).items()
    }
    contents |= {file.id: recognised.get((place, file.id)) for file in unknown}
    is_binary = stores[0].scan.reading.traits.binary
    inputs = [Input.of(f, contents[f.id], is_binary) for f in inventory.files if f.id in wanted]
    cached = cached_files(run, scans, unread)
    to_parse = (_bytes_to_parse(f, contents[f.id], stores) for f in unread if f.id not in cached)
    return Outlook(
        count_changes(last_inputs(run, job).get(inventory.dataset, {}), inputs),
        [length for length in to_parse if length is not None],
        len(cached),
    )


def _recognised(run: Run, files: list[InputFile], stores: list[ScanPartials]) -> dict[str, Content]:
    """Return the content of each file whose head shows that it may be known, by the file's id."""
    if not files or not any(partials.names for partials in stores):
        return {}

    from tallyflow.formats.opening import source_of
    from tallyflow.scan.reuse import catalogue_for

    catalogue, reading, contents = catalogue_for(stores), stores[0].scan.reading, {}
    with closing(Streams()) as streams:
        for file in sorted(files, key=lambda file: file.offset):
            with suppress(TallyError), source_of(file, run.root, reading, streams) as source:
                if content := catalogue.recognise(source, reading):
                    contents[file.id] = content
    return contents


def _bytes_to_parse(
    file: InputFile, content: Content | None, stores: list[ScanPartials]
) -> int | None:
    """Return how much of the stored file a run would parse; None if its content is known."""
    if not file.size:
        return None
    if not content or not content.hash:
        return file.size
    suffixes = [(partials.store, partials.path_suffix(file.path)) for partials in stores]
    if all(store.load(content.hash + suffix) for store, suffix in suffixes):
        return None
    for earlier in reversed(content.begins):
        earlier_partials = [store.load(earlier + suffix) for store, suffix in suffixes]
        if ends := [
            stored.bookmark["end"][0] for stored in earlier_partials if stored and stored.bookmark
        ]:
            share = 1 - ends[0] / content.size if len(ends) == len(earlier_partials) else 1
            return round(file.size * share)
    return file.size


def _after_the_table(run: Run, name: str) -> str:
    if run.is_checked(name):
        if not check_is_current(run, name):
            return "its check changed"
        if not run.result(name).summary()["check"]["passed"]:
            return "its check failed"
    drawn = run.config.jobs[name].drawn()
    return "its plot changed" if drawn and not plot_is_current(run, name) else ""
