"""A workbook's sheet as a file of CSV text, with all the rules that such a file meets."""

import io
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, WrongSettingError
from tallyflow.formats.blocks import Block
from tallyflow.formats.csv.batch import CsvBatch
from tallyflow.formats.csv.parser import CsvParser
from tallyflow.formats.excel.package import TOO_LARGE
from tallyflow.formats.excel.sheet import INNER_LINE_END, read_sheet
from tallyflow.formats.parser import Needs, Parser
from tallyflow.formats.text_file import TextFile
from tallyflow.kernels.codes import LF
from tallyflow.sources.input_file import InputFile
from tallyflow.sources.signatures import is_workbook_content
from tallyflow.sources.source import Source

LARGEST = 200 * 10**6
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
                "not a workbook. Fetch it again, or leave it out with exclude; format: csv reads "
                "text files and workbooks together."
            )
    source.note_progress(1)
    return SheetFile(workbook, source, dataset)


class SheetFile(TextFile):
    def __init__(self, workbook: bytes, source: Source, dataset: Dataset) -> None:
        mark = dataset.decimal_mark or "."
        sheet = read_sheet(workbook, source.file.sheet, mark, source.sample_size)
        super().__init__(
            TextSource(sheet.text, source.chunk_size, source.sample_size),
            dataset.model_copy(update=AS_IT_IS_SPELT),
        )
        self.name, self.hidden = f"sheet {sheet.name!r}", sheet.hidden
        self.head = self.head._replace(row_name=f"{self.name}, row")

    def header(self, needs: Needs) -> Parser:
        try:
            parser = super().header(needs)
        except TallyError as error:
            raise type(error)(f"{self.name}: {error}") from None
        return replace(
            SheetParser(**{each.name: getattr(parser, each.name) for each in fields(parser)}),
            columns=tuple(name.replace(INNER_LINE_END, "\n") for name in parser.columns),
            skipped=(*parser.skipped, *(f"the hidden sheet {name}" for name in self.hidden)),
            has_iso_times=True,
        )


@dataclass(frozen=True, kw_only=True)
class SheetParser(CsvParser):
    def parse(self, block: Block) -> CsvBatch:
        batch, text = super().parse(block), block.data[: block.size]
        np.putmask(text, text == ord(INNER_LINE_END), LF)
        return batch


class TextSource(Source):
    """Reads UTF-8 text that is held in memory."""

    def __init__(self, text: bytes, chunk_size: int, sample_size: int | None) -> None:
        super().__init__(InputFile("", "", len(text)), Path(), "utf-8", chunk_size, sample_size)
        self.text = text

    def open_stored(self) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self.text))

    def reopened(self, location: Path | None = None) -> "TextSource":
        return TextSource(self.text, self.chunk_size, self.sample_size)
