"""Groups a folder's files into tables by their headers, and finds those that are not data."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.sources.archives import ARCHIVE_NAME
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.members import Streams
from tallyflow.sources.workbooks import WORKBOOK_NAME
from tallyflow.stages.sniff import Sample, head_cells, listed_files
from tallyflow.wording import counted, free_name, listed

Settings = dict[str, Any]

DOCUMENT_NAME = re.compile(
    r"(?i)(^|/)(read.?me|licen[cs]e|notice|changelog|(md5|sha\d+)sums?)(\.txt)?$"
    r"|\.(md|rst|pdf|docx?|odt|pptx?|rtf|html?|png|jpe?g|gif|svg|md5|sha\d*|sig|asc|py|r|sh|sql|ya?ml|ipynb)$"
)
DATA_NAME = re.compile(r"(?i)\.([ctp]sv|(nd)?jsonl?|parquet|log|dat|gz|bz2|xz|zst)(\.\w+)?$")
# With one of these, the user has said what the files are.
DESCRIBING_KEYS = {"format", "columns", "sheet", "aliases", "optional", "fetch", "manifest", "keep"}
ALIKE = 0.8  # the share of all their columns that files of unlike names must have in common


class FileHeader(NamedTuple):
    """Describes a file, or one of a workbook's several sheets."""

    file: InputFile
    settings: Settings  # its evident format, and its sheet
    columns: frozenset[str] = frozenset()  # none if its head cannot be read

    @property
    def stem(self) -> str:
        """Return its name without the ending and the numbers, which the parts of a table share."""
        name = self.settings.get("sheet") or PurePath(self.file.path).name.partition(".")[0]
        return "_".join(re.findall("[a-z]+", name.lower()))

    def belongs_with(self, other: "FileHeader") -> bool:
        if not (self.columns and other.columns):
            return self.stem == other.stem and self.settings.get("sheet") == other.settings.get(
                "sheet"
            )
        fewer, more = sorted((self.columns, other.columns), key=len)
        shared = len(fewer & more)
        if self.settings != other.settings:
            return False
        if self.stem == other.stem:
            return 2 * shared >= len(fewer)
        return shared >= ALIKE * len(fewer | more) or (fewer <= more and 2 * shared > len(more))


@dataclass
class FolderTables:
    """Holds a dataset for each table, by a name that its files suggest, and the files that are not data."""

    datasets: dict[str, Settings] = field(default_factory=dict)
    paths: dict[str, list[str]] = field(default_factory=dict)
    not_data: list[str] = field(default_factory=list)

    def described(self) -> Iterator[str]:
        """Yield a line for each table, and one for what is left out."""
        for name, paths in self.paths.items():
            yield f"Table {name}: {counted(len(paths), 'file')}: {listed(paths, 3)}"
        if self.not_data:
            yield f"Not data, and left out: {listed(self.not_data, 20)}"


def tables_in(files: list[str], reading: Settings, never_data: list[Path]) -> FolderTables | None:
    """Return the tables in the folders and archives among `files`; None if all is one table."""
    if reading.keys() & DESCRIBING_KEYS or not any(map(_holds_files, files)):
        return None
    settings = {"files": files, **reading}
    try:
        inputs = listed_files(settings, Path(), list(map(str, never_data)))
    except TallyError:  # the run will name it
        return None
    groups, tables = _grouped(list(_members(settings, inputs))), FolderTables()
    grouped = {member.file.path for group in groups for member in group}
    tables.not_data = [file.path for file in inputs if file.path not in grouped]
    if not groups or (len(groups) == 1 and not tables.not_data):
        return None
    for group in groups:
        name = free_name(_name_of(group), tables.datasets)
        tables.paths[name] = [member.file.path for member in group]
        tables.datasets[name] = _dataset(group, inputs, reading)
    return tables


def _holds_files(path: str) -> bool:
    return os.path.isdir(path) or bool(ARCHIVE_NAME.search(path))


def _members(settings: Settings, inputs: list[InputFile]) -> Iterator[FileHeader]:
    with closing(Streams()) as streams:
        for file in sorted(inputs, key=lambda file: (file.stored, file.offset)):
            if DOCUMENT_NAME.search(file.path):
                continue
            member = _member(settings, file, {}, streams)
            sheets = [] if member.columns else _sheets_of(file)
            of_sheets = [_member(settings, file, {"sheet": name}, streams) for name in sheets]
            yield from [own for own in of_sheets if len(own.columns) > 1] or [member]


def _member(settings: Settings, file: InputFile, own: Settings, streams: Streams) -> FileHeader:
    of_sheet = file._replace(sheet=own["sheet"]) if own else file
    try:
        sample = Sample(settings, files=[of_sheet], streams=streams)
        own = own | sample.evident_settings()
        names = head_cells(settings | own, of_sheet, Path(), streams)
    except TallyError:
        return FileHeader(file, own)
    return FileHeader(file, own, frozenset(re.sub(r"[\W_]", "", normalize_name(n)) for n in names))


def _sheets_of(file: InputFile) -> list[str]:
    """Return the names of a workbook's visible sheets, if it has several."""
    if file.member or not WORKBOOK_NAME.search(file.path):
        return []
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(file.stored) as workbook:
            sheets = workbook.sheets_metadata
    except (CalamineError, OSError):  # the run will name it
        return []
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return names if len(names) > 1 else []


def _grouped(members: list[FileHeader]) -> list[list[FileHeader]]:
    """Group the members. One that is no table is left out, unless its name says that it should be one."""
    groups: list[list[FileHeader]] = []
    kinds: dict[
        tuple[object, ...], tuple[FileHeader, list[FileHeader]]
    ] = {}  # one of each, and its group
    for member in sorted(members, key=lambda member: len(member.columns) < 2):
        kind = member.stem, member.columns, *member.settings.values()
        group = next((own for other, own in kinds.values() if member.belongs_with(other)), None)
        path = member.file.path
        is_data = len(member.columns) > 1 or DATA_NAME.search(path) or WORKBOOK_NAME.search(path)
        if group is None and is_data:
            groups.append(group := [])
        if group is not None:
            group.append(member)
            if member.columns or len(group) == 1:
                kinds.setdefault(kind, (member, group))
    return groups


def _name_of(group: list[FileHeader]) -> str:
    stems = {member.stem for member in group}
    shared = os.path.commonprefix([stem.split("_") for stem in stems])  # noqa: RUF071
    folder = os.path.commonpath([os.path.dirname(f"./{member.file.path}") for member in group])
    name = "_".join(shared) if shared != ["part"] else ""
    return (name or "_".join(re.findall("[a-z]+", PurePath(folder).name.lower())) or "data")[:60]


def _dataset(group: list[FileHeader], inputs: list[InputFile], reading: Settings) -> Settings:
    stored = sorted({member.file.stored for member in group})
    paths, archives = {member.file.path for member in group}, set(stored)
    others = [file.path for file in inputs if file.stored in archives and file.path not in paths]
    exclude = [*reading.get("exclude", ()), *map(glob.escape, others)]
    dataset = {"files": as_patterns(stored), **group[0].settings, **reading}
    return dataset | {"exclude": exclude} if exclude else dataset


def as_patterns(files: list[str]) -> list[str]:
    """Return a plain glob that matches exactly `files`, so that new files join, or else `files`."""
    names = [os.path.basename(file) for file in files]
    start = re.sub(r"\d.*", "", os.path.commonprefix(names))  # noqa: RUF071
    ending = os.path.commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
    ending = ending[ending.index(".") :] if "." in ending else ""
    for name in (f"*{glob.escape(ending)}", f"{glob.escape(start)}*{glob.escape(ending)}"):
        pattern = os.path.join(glob.escape(os.path.dirname(files[0])), name)
        if len(files) > 1 and sorted(glob.glob(pattern)) == sorted(files):
            return [pattern]
    return files
