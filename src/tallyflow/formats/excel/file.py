"""Opens a workbook's sheet as a file of CSV text, so that all the rules of CSV apply."""

import io
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv.parser import CsvParser
from tallyflow.formats.excel.batch import SheetBatch
from tallyflow.formats.excel.cells import INNER_LINE_END
from tallyflow.formats.excel.footer import SheetFooter
from tallyflow.formats.excel.grid import Grid
from tallyflow.formats.excel.markup import TOO_LARGE
from tallyflow.formats.excel.sheet import Sheet, read_sheet
from tallyflow.formats.parser import Head, Needs, Parser, Position
from tallyflow.formats.text_file import TextFile
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.signatures import is_workbook_content
from tallyflow.sources.source import Source

LARGEST = 200 * 10**6
SAMPLED_SHEETS, SAMPLED_BYTES = 4, 2 << 20  # enough for the trial
AS_IT_IS_SPELT = {"separator": ",", "quote": '"', "escape": None, "ragged": False}


def open_workbook(source: Source, dataset: Dataset) -> TextFile:
    """Return the file's sheet. Text that is merely named .xls, as many exports are, is read as text."""
    with source.reopened() as own, own.explaining_damage():
        stored = own.open_stored()
        if is_workbook_content(stored.peek(8)):
            if source.file.length > LARGEST:
                raise TallyError(f"over {LARGEST // 10**6} MB, {TOO_LARGE}")
            workbook = stored.read()
        elif source.file.path.lower().endswith(".xls"):
            return TextFile(source, dataset)
        else:
            raise WrongSettingError(
                "not a workbook. Fetch it again, or leave it out with `exclude`; `format: csv` reads "
                "text files and workbooks together."
            )
    source.note_progress(1)
    return SheetFile(workbook, source, dataset)


@dataclass(frozen=True)
class Workbook:
    """Stands for a workbook by its hash, and gives up its content once, so that a cache holds none."""

    hash: bytes
    content: list[bytes] = field(compare=False)


@lru_cache(SAMPLED_SHEETS)
def _sampled_sheet(workbook: Workbook, name: str, decimal_mark: str, most: int) -> Sheet:
    """Return the head of a sheet. A run samples each several times, and calamine loads it whole."""
    return read_sheet(workbook.content.pop(), name, decimal_mark, most)


class SheetFile(TextFile):
    """Reads one sheet of a workbook, which it first turns into CSV text in memory."""

    def __init__(self, workbook: bytes, source: Source, dataset: Dataset) -> None:
        mark = dataset.decimal_mark or "."
        if source.sample_size:
            most = max(source.sample_size, SAMPLED_BYTES)
            sheet = _sampled_sheet(
                Workbook(xxh3_128_digest(workbook), [workbook]), source.file.sheet, mark, most
            )
        else:
            sheet = read_sheet(workbook, source.file.sheet, mark, None)
        super().__init__(
            TextSource(sheet.grid.text, source.chunk_size, source.sample_size),
            dataset.model_copy(update=AS_IT_IS_SPELT),
        )
        self.name, self.grid = f"sheet {sheet.name!r}", sheet.grid
        self.passed_over = sheet.passed_over
        self.head = self.head._replace(row_name=f"{self.name}, row")

    def header(self, needs: Needs) -> Parser:
        try:
            parser = self._lowest_header(needs)
        except TallyError as error:
            raise type(error)(f"{self.name}: {error}") from None
        of_csv = {part.name: getattr(parser, part.name) for part in fields(parser)}
        is_sample = bool(self.source.sample_size)
        return replace(
            SheetParser(**of_csv, grid=self.grid, path=needs.path, is_sample=is_sample),
            columns=tuple(name.replace(INNER_LINE_END, "\n") for name in parser.columns),
            skipped=(*parser.skipped, *self.passed_over),
            has_iso_times=True,
        )

    def beside_the_head(self) -> list[Any] | None:
        grid = self.grid
        totals, continued = list(grid.totals.items()), sorted(grid.continued_lines)
        return None if grid.unknown_lines else [self.name, self.passed_over, totals, continued]

    def _lowest_header(self, needs: Needs) -> Parser:
        """Return the parser of the header's last row, if merged names make it several rows high."""
        parser, lower = super().header(needs), copy(self)
        dataset = self.dataset
        is_set = dataset.skip_rows is not None or dataset.skip_rows_after_header or dataset.columns
        while not is_set and parser.first_line in self.grid.continued_lines:
            lower.dataset = dataset.model_copy(update={"skip_rows": parser.first_line - 1})
            parser = TextFile.header(lower, needs)
        return parser


class ReopenedSheet(SheetFile):
    """Stands for a sheet whose cells are cached. The workbook is loaded only if rows must be added up."""

    def __init__(self, source: Source, dataset: Dataset, head: Head, beside: list[Any]) -> None:
        TextFile.__init__(self, source, dataset.model_copy(update=AS_IT_IS_SPELT), head)
        self.name, self.passed_over, totals, continued = beside
        self.grid = Grid(b"", np.zeros((0, 0), np.uint8), 0, dict(totals), [], set(continued))

    def _again(self, parser: Parser, start: Position | None = None) -> Iterator[Block]:
        with self.source.reopened() as source:
            yield from open_workbook(source, self.dataset)._cut(parser, start)


@dataclass(frozen=True, kw_only=True)
class SheetParser(CsvParser):
    """Reads the blocks of a sheet's CSV text, with the grid that describes its cells."""

    grid: Grid = field(compare=False)
    path: str
    is_sample: bool

    def parse(self, block: Block) -> SheetBatch:
        return SheetBatch(block, self.layout, self.positions, self.grid, self.is_sample)

    def footer(self, skip: int, reread: Callable[[], Iterable[Block]]) -> SheetFooter:
        return SheetFooter(self.layout, self.parse, skip, reread, self.grid, self.path)


class TextSource(Source):
    """Reads UTF-8 text that is held in memory."""

    def __init__(self, text: bytes, chunk_size: int, sample_size: int | None) -> None:
        super().__init__(InputFile("", "", len(text)), Path(), "utf-8", chunk_size, sample_size)
        self.text = text

    def open_stored(self) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self.text))

    def reopened(self, location: Path | None = None) -> "TextSource":
        return TextSource(self.text, self.chunk_size, self.sample_size)
