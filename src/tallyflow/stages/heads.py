"""Finds a dataset's columns in the first rows of its files, and remembers them while those stay."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.plan.heads import DatasetHead
from tallyflow.plan.versions import all_code, named_contents
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.path_columns import path_columns
from tallyflow.sources.s3_client import bare_etag, head_object
from tallyflow.store.files import digest
from tallyflow.store.records import read_record, write_record
from tallyflow.store.workspace import Workspace, is_piped

TRIED_FILES = 20  # to find one that is readable and has rows


def head_of(
    dataset: Dataset,
    workspace: Workspace,
    list_files: Callable[[], list[InputFile]],
    of_all_files: bool,
) -> DatasetHead:
    """Return what the first file shows, or with `of_all_files` what they all do."""
    root = workspace.root
    lookups = named_contents("lookup", root, [lookup.file for lookup in dataset.lookup])
    path = workspace.state / "heads" / f"{digest(dataset.model_dump(), lookups, all_code())}.json"
    stored = read_record(path)
    if stored:
        with suppress(OSError):
            path.touch()  # one that is long unused is deleted
    if stored and not of_all_files:
        first = InputFile.from_json(stored["file"])
        if _is_current(first, root) or (dataset.may_grow and first.has_only_grown(root)):
            return DatasetHead(*stored["head"])
    files = list_files()
    if dataset.may_grow:  # the few lines of a new log might suggest another plan in mid-run
        files.sort(key=lambda file: -file.size)
    listing = digest([file.id for file in files]) if of_all_files else ""
    if stored and listing and stored["listing"] == listing:
        return DatasetHead(*stored["head"])
    head, source = _read(
        dataset, root, files if of_all_files else files[:TRIED_FILES], of_all_files
    )
    if source and workspace.state.is_dir() and not is_piped(source.path):
        with suppress(OSError):
            write_record(path, {"head": head, "file": source, "listing": listing})
    return head


def _is_current(file: InputFile, root: Path) -> bool:
    """Tell whether the file is as it was in an earlier run. One request spares listing all objects."""
    if not file.is_object:
        return file.unchanged(root)
    with suppress(TallyError):  # the listing will name the fault
        now = head_object(file.stored)
        return now is not None and bare_etag(now.etag) == bare_etag(file.etag)
    return False


def _read(
    dataset: Dataset, root: Path, files: list[InputFile], every_one: bool
) -> tuple[DatasetHead, InputFile | None]:
    """Return the head, and the first file with rows. The scan will name any file's fault."""
    from tallyflow.formats.sampling import first_cells
    from tallyflow.scan.lookup import LookupTable

    columns, unlisted = list[str](), [*dataset.optional]
    source, is_open, ambiguous = None, True, dict[str, str]()
    with closing(Streams()) as streams:
        for file in files:
            unlisted += path_columns(file.path, dataset.from_path)
            with suppress(TallyError):
                header, cells = first_cells(file, root, dataset, streams)
                columns += [*header.computed, *header.columns]
                unlisted += header.unlisted
                ambiguous |= {key: f"{file.path}: {why}" for key, why in header.ambiguous.items()}
                is_open = header.rows_name_columns
                if not source and any(map(len, cells.values())):
                    source = file
            if source and not every_one:
                break
    columns += (
        name for lookup in dataset.lookup for name in LookupTable(lookup, root, dataset).columns
    )
    if dataset.has_time:
        unlisted.append("time")
    columns += dataset.derive
    columns, unlisted = list(dict.fromkeys(columns)), list(dict.fromkeys(unlisted))
    return DatasetHead(columns, unlisted, is_open, ambiguous), source
