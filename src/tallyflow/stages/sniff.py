"""Looks at the start of a dataset's first file to tell its format."""

import json
import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from tallyflow.config.dataset import Dataset, with_implied_format
from tallyflow.config.load import validate
from tallyflow.errors import TallyError
from tallyflow.formats.blocks import LONGEST_LINE
from tallyflow.formats.csv.dialect import first_rows
from tallyflow.formats.json.lines import DOCUMENT_START
from tallyflow.formats.json.wrapped_tables import is_by_columns, likely_records
from tallyflow.formats.parser import Head
from tallyflow.formats.text_file import head_of
from tallyflow.kernels.text import Text
from tallyflow.sources import signatures
from tallyflow.sources.archives import Archives
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.listing import OwnFiles, find_files
from tallyflow.sources.members import Streams
from tallyflow.sources.source import Source
from tallyflow.sources.workbooks import is_workbook
from tallyflow.stages.guessed_records import Question, chosen_records, describe_choice
from tallyflow.store.workspace import Workspace

LINES_OF_FORMAT = {
    "access_log": r'\S+( \S+){2,} \[\d\d/\w{3}/\d{4}:[^]]+\] ".*" (\d{3}|-) (\d+|-)( .*)?',
    "wikistats": r"\d{8} \d{6} \S+ \S+ \d+ \d+",
    "pageview_complete": r"\S+ \S+ (\S+ )?(desktop|mobile-\w+) \d+ ([A-X]\d+)+",
    "pageviews": r"\S+ \S+ \d+ 0",
    "pagecounts": r"\S+ \S+ \d+ \d+",
}
JSON_NAME = r"(?i)\.(nd)?jsonl?(\.(gz|bz2|xz|zst))?$"
JSON_LINES_NAME = r"(?i)\.(ndjson|jsonl)(\.\w+)?$"
SAMPLED_SHEET = 1 << 20
TABULAR_NAME = r"(?i)\.[ct]sv(\.\w+)?$"


def _dataset(settings: dict[str, Any], root: Path) -> Dataset:
    config = {"datasets": {"input": settings}, "jobs": {"j": {"kind": "rows", "dataset": "input"}}}
    return validate(config, ["options"]).datasets["input"].with_layout_read(root)


def listed_files(settings: dict[str, Any], root: Path, never_data: list[str]) -> list[InputFile]:
    """Return the inputs of the dataset that has these settings."""
    workspace = Workspace(root.absolute())
    cache = workspace.state / "archives" if workspace.state.is_dir() else None
    layouts = [layout] if isinstance(layout := settings.get("layout"), str) else []
    dataset, archives = _dataset(settings, root), Archives(workspace.root, cache)
    # A command may be asked about a config's result, such as results/job/table.parquet.
    names_a_result = any(workspace.owns((root / path).parent) for path in dataset.files)
    own = OwnFiles(
        lambda folder: not names_a_result and workspace.owns(folder), never_data + layouts
    )
    return find_files("input", dataset, workspace.root, own, archives)


def head_cells(
    settings: dict[str, Any], file: InputFile, root: Path, streams: Streams
) -> dict[str, Text]:
    """Return each column's cells in the first block of a file that has these settings."""
    from tallyflow.formats.sampling import first_cells

    return first_cells(file, root, _dataset(settings, root), streams)[1]


def first_columns(settings: dict[str, Any], root: Path = Path()) -> dict[str, Text]:
    """Return each column's first cells, from the dataset's first file that is not empty."""
    settings = settings | format_setting(settings, root)
    with closing(Streams()) as streams:
        return head_cells(settings, Sample(settings, root).file, root, streams)


class Sample:
    """Holds the head of a dataset's first file that is readable and not empty."""

    def __init__(
        self,
        settings: dict[str, Any],
        root: Path = Path(),
        files: list[InputFile] | None = None,
        streams: Streams | None = None,
    ) -> None:
        """List the dataset's files, unless some `files` are given."""
        self.dataset = _dataset(settings, root)
        self.files = files or listed_files(settings, root, [])
        self.head, faults = Head(b"", True), []
        for file in self.files[:20]:
            try:
                with Source(
                    file, root / file.stored, self.dataset.encoding, streams=streams
                ) as source:
                    with source.explaining_damage():
                        self.is_parquet = bool(
                            re.match(signatures.PARQUET, source.open_stored().peek(8))
                        )
                    self.head = Head(b"-", True) if self.is_parquet else self._head_of(source)
            except TallyError as error:
                faults.append(f"{file.path}: {error}")
            if self.head.data.strip():
                self.path, self.file, self._root = file.path, file, root
                return
        raise TallyError("\n".join(faults) or "the files are empty.")

    def _head_of(self, source: Source) -> Head:
        if not is_workbook(source.file, self.dataset):
            return head_of(source)
        from tallyflow.formats.excel.file import open_workbook

        source.sample_size = SAMPLED_SHEET
        return open_workbook(source, self.dataset).head

    def rows(self) -> list[list[str]]:
        try:
            return first_rows(self.dataset, self.head)
        except TallyError as error:
            raise TallyError(f"{self.path}: {error}") from None

    def numbered_columns(self) -> list[str]:
        """Return the names "1", "2" and so on for the columns of a file without a header."""
        return [str(n + 1) for n in range(max(map(len, self.rows()), default=1))]

    def evident_settings(self) -> dict[str, str]:
        """Return the format, unless it is CSV, and where the records of JSON are."""
        name = self.evident_format()
        records = likely_records(self.head) if name == "json" else ""
        records = "" if is_by_columns(self.head, records) else records  # the scan refuses it
        return {key: value for key, value in (("format", name), ("records", records)) if value}

    def longest_row(self) -> bytes:
        """Return as much of the file as one row could take up."""
        if self.head.whole or len(self.head.data) >= LONGEST_LINE:
            return self.head.data
        with Source(self.file, self._root / self.file.stored, self.dataset.encoding) as source:
            return source.peek(LONGEST_LINE)

    def evident_format(self) -> str | None:
        """Return the format if the sample could not be mistaken for CSV, or else None."""
        if self.is_parquet:
            return "parquet"
        if self.head.row_name != "line":
            return None  # a sheet
        is_named_lines = re.search(JSON_LINES_NAME, self.path)
        if DOCUMENT_START.match(self.head.data) or (
            not is_named_lines and likely_records(self.head)
        ):
            return "json"
        lines = self.head.data.decode(errors="replace").split("\n")
        if not self.head.whole:
            lines.pop()  # it may be cut short
        lines = [line.strip() for line in lines if line.strip()][:200]
        if re.search(JSON_NAME, self.path) or 2 * sum(map(_is_object, lines)) > len(lines):
            return "jsonl"
        for name, pattern in LINES_OF_FORMAT.items():
            fitting = sum(bool(re.fullmatch(pattern, line)) for line in lines)
            if fitting > 0.8 * len(lines) and not re.search(TABULAR_NAME, self.path):
                return name
        return None


def format_setting(
    settings: dict[str, Any],
    root: Path = Path(),
    question: Question | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> dict[str, str]:
    """Return the files' evident format as a setting, unless it is CSV. The run reports faults.

    The `question` decides what the rows of a JSON object are, and `tell` is given that choice.
    """
    if settings.keys() & {"format", "separator", "columns"}:
        return {}
    if implied := with_implied_format(settings).get("format"):
        return {"format": implied}
    try:
        sample = Sample(settings, root)
        evident = sample.evident_settings()
        text = sample.longest_row() if question and "records" in evident else b""
    except TallyError:
        return {}
    if "records" in evident:
        if question:
            evident["records"] = chosen_records(sample.path, text, evident["records"], question)
        tell(describe_choice(sample.path, evident["records"]))
    return evident


def _is_object(line: str) -> bool:
    try:
        return line.startswith("{") and isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
