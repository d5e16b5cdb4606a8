"""Leaves out the files whose paths fail a scan's conditions, as if they were not listed."""

from contextlib import suppress

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.plan.path_filter import scan_of_paths
from tallyflow.plan.scan import Scan
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.path_columns import LINE_NUMBER, path_columns
from tallyflow.stages.run import Run
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record


def unpruned(run: Run, scan: Scan, files: list[InputFile]) -> list[InputFile]:
    """Return the files that the scan must read.

    `files` must be all the dataset's files, since their paths together give the types.
    """
    dataset = run.config.datasets.get(scan.dataset)
    if not (scan.job_filter or scan.dataset_filter) or not dataset or dataset.manifest:
        return files
    has_more = dataset.from_path or any("=" in file.path for file in files)
    offered = {"file"}.union(*(path_columns(f.path, dataset.from_path) for f in files if has_more))
    offered &= scan.named_columns - {LINE_NUMBER}
    if not offered or len(files) < 2:
        return files
    with suppress(TallyError):  # the scan will name the fault
        offered -= set(map(normalize_name, run.head(scan.dataset).columns))  # those come first
        pruned = _remembered(run, scan, [file.path for file in files], offered)
        # Without any file, the columns would have no types.
        return [file for file in files if file.path not in pruned] or files[:1]
    return files


def _remembered(run: Run, scan: Scan, paths: list[str], offered: set[str]) -> set[str]:
    """Return the pruned paths. Each step of a run asks, and only the first loads the engines."""
    record = run.workspace.state / "forecasts" / f"{scan.key}.{scan.dataset}.pruned"
    question = digest(paths, sorted(offered))
    known_question, pruned = read_record(record) or ("", [])
    if known_question != question:
        pruned = _pruned(run, scan, paths, offered)
        if run.workspace.state.is_dir():
            with suppress(OSError):
                write_record(record, [question, pruned])
    return set(pruned)


def _pruned(run: Run, scan: Scan, paths: list[str], offered: set[str]) -> list[str]:
    if not (of_paths := scan_of_paths(scan, offered, run.root)):
        return []
    from tallyflow.scan.path_rows import passing_rows

    run.load_kernels()
    names = sorted(offered & of_paths.named_columns | {"file"})
    given = ((path, path_columns(path, scan.reading.from_path)) for path in paths)
    rows = {path: own for path, own in given if all(own.get(name) is not None for name in names)}
    columns = {name: [own[name] or "" for own in rows.values()] for name in names}
    if not rows or (passing := passing_rows(of_paths, columns, run.root)) is None:
        return []
    kept = set(passing)
    return [path for number, path in enumerate(rows) if number not in kept]
