"""Chooses the files whose columns a run may cache, and tells which ones it can read from the cache."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress

from tallyflow.config.base import normalize_name
from tallyflow.errors import is_disk_full
from tallyflow.plan.column_store import ColumnStore, ColumnUse
from tallyflow.plan.nodes import Aggregate
from tallyflow.plan.scan import Scan
from tallyflow.plan.sql import tree
from tallyflow.plan.sql.ranges import limits_in
from tallyflow.plan.sql.row_expression import row_expression
from tallyflow.sources.input_file import InputFile
from tallyflow.stages.run import Run
from tallyflow.store import spare
from tallyflow.store.contents import Content
from tallyflow.store.workspace import is_piped

ASSUMED_SHARE = 0.5  # of a file's text that its columns take, until some of the dataset's are known
ASSUMED_INFLATION = 4
SMALL_TEXT, MOST_SMALL_FILES = 64 << 10, 200  # among so many, such a file is parsed quicker
FULL_DISK = "full disk"  # marks a run that stores no more columns


def column_store(run: Run, scans: list[Scan]) -> ColumnStore | None:
    """Return the store for scans of one dataset; None if they neither read nor keep columns."""
    of_rows = [scan for scan in scans if scan.output.is_repeatable]
    if not of_rows or of_rows[0].reading.traits.binary:
        return None
    is_off = run.config.dataset(of_rows[0].dataset).cache_columns is False
    return None if is_off else ColumnStore(of_rows[0].reading, run.workspace.columns)


def plan_columns(
    run: Run, scans: list[Scan], files: list[InputFile], unread: list[int], rescan: bool
) -> dict[str, int]:
    """Return the room for each unread file whose columns are to be stored, by its id.

    Files are admitted in their order until the room is used up, so a dataset that does not fit keeps its share.
    """
    if not (columns := column_store(run, scans)) or run.reads_on_dask(scans[0].dataset):
        return {}
    setting, partials = run.config.dataset(scans[0].dataset).cache_columns, run.partials(scans[0])
    stores_at_once = setting or any(map(_has_moving_range, scans))
    wanted = [
        (file, content)
        for file, content in ((files[n], partials.content(files[n])) for n in unread)
        if (stores_at_once or (content and content.hash and not rescan))
        and (setting or not file.is_object)
        and not is_piped(file.path)
    ]
    small = {file.id for file, content in wanted if _text_size(file, content) < SMALL_TEXT}
    if len(small) > MOST_SMALL_FILES and not setting:
        wanted = [(file, content) for file, content in wanted if file.id not in small]
    if not wanted:
        return {}
    contents = ((file, partials.content(file)) for file in files)
    text_sizes = {columns.name(own.hash, file.path): own.size for file, own in contents if own}
    held = spare.finished_columns(run.workspace)
    own = {
        e.name: e.size for e in held if e.folder == columns.store.folder and e.name in text_sizes
    }
    whole = spare.room_for_columns(run.workspace, run.config.spare_cache_mb, held, own)
    share = sum(own.values()) / (sum(text_sizes[name] for name in own) or 1) or ASSUMED_SHARE
    rooms, left = {}, whole - sum(own.values())
    for file, content in wanted:
        replaced = own.get(columns.name(content.hash, file.path), 0) if content else 0
        if (more := max(0, round(share * _text_size(file, content)) - replaced)) < left:
            rooms[file.id], left = left + replaced, left - more
    return rooms


def _text_size(file: InputFile, content: Content | None) -> int:
    if content and content.size:
        return content.size
    return file.length * (ASSUMED_INFLATION if file.compression else 1)


def _has_moving_range(scan: Scan) -> bool:
    """Tell whether a scan groups by a date that its condition bounds, as for the last week."""
    if not isinstance(output := scan.output, Aggregate):
        return False
    keys = set(map(normalize_name, output.key_columns())) | (
        {"time"} if output.time_step else set()
    )
    bounded = [name for name, condition in scan.job_filter.predicates if condition.bounded_by_time]
    for sql in scan.job_filter.expressions:
        limits = (
            limit for part in tree.conjuncts(row_expression(sql).tree) for limit in limits_in(part)
        )
        bounded += (limit.column for limit in limits if limit.is_date)
    return not keys.isdisjoint(map(normalize_name, bounded))


def column_uses(
    run: Run, scans: list[Scan], files: list[InputFile], rooms: dict[str, int]
) -> dict[str, ColumnUse]:
    """Return, by their ids, how the files that these scans are about to read use the cache."""
    if not (columns := column_store(run, scans)):
        return {}
    partials, setting = run.partials(scans[0]), run.config.dataset(scans[0].dataset).cache_columns
    rooms = {} if (run.workspace.live / FULL_DISK).exists() else rooms
    uses = {}
    for file in files:
        content = partials.content(file)
        takes_all = bool(setting or (content and content.hash))
        uses[file.id] = ColumnUse(columns, content, rooms.get(file.id, 0), takes_all)
    return uses


def cached_files(run: Run, scans: list[Scan], files: list[InputFile]) -> set[str]:
    """Return the ids of those files that the scans are expected to read from cached columns."""
    columns = column_store(run, scans)
    if not (columns and files and (names := columns.store.names())):
        return set()
    from tallyflow.jobs import collector_of

    run.load_kernels()
    if any(
        collector_of(scan, run.root).literals or not scan.output.is_repeatable for scan in scans
    ):
        return set()
    takes_all = any(scan.output.takes_all_columns() for scan in scans)
    if takes_all and columns.reading.traits.is_nested:
        return set()
    named, partials = (
        set[str]().union(*(scan.named_columns for scan in scans)),
        run.partials(scans[0]),
    )
    cached = set()
    for file in files:
        name = columns.name(content.hash, file.path) if (content := partials.content(file)) else ""
        if name in names and (stored := columns.store.load(name)):
            left_out = stored.states.facts["left_out"]
            if not (left_out and takes_all) and named.isdisjoint(left_out):
                cached.add(file.id)
    return cached


def forget_columns(run: Run, scans: list[Scan], files: list[InputFile]) -> None:
    """Drop what is cached of these files."""
    if of_rows := [scan for scan in scans if scan.output.is_repeatable]:
        columns, partials = (
            ColumnStore(of_rows[0].reading, run.workspace.columns),
            run.partials(of_rows[0]),
        )
        contents = ((file, partials.content(file)) for file in files)
        columns.store.drop_all({columns.name(own.hash, file.path) for file, own in contents if own})


def make_room(run: Run) -> bool:
    """Drop all cached columns, and have this run store no more. Tell whether there were any."""
    had_any = any(os.scandir(run.workspace.columns)) if run.workspace.columns.is_dir() else False
    shutil.rmtree(run.workspace.columns, ignore_errors=True)
    with suppress(OSError):
        (run.workspace.live / FULL_DISK).mkdir(parents=True)
    return had_any


def despite_cached_columns(run: Run, work: Callable[[], None]) -> None:
    """Do a step's work. If the disk is full, give up the cached columns for it, and try once more."""
    try:
        work()
    except Exception as error:
        if not (is_disk_full(error) and make_room(run)):
            raise
        work()
