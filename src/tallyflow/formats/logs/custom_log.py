"""Reads a web server's log in the layout that the dataset's `log_format` gives."""

from dataclasses import dataclass

import numpy as np

from tallyflow.config.dataset import Dataset
from tallyflow.config.log_layout import KNOWN, LogField, log_layout
from tallyflow.formats.batch import RowNumbers, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.logs.cells import QUESTION_MARK, split_request, unescaped, with_zero_for_dash
from tallyflow.formats.logs.cursor import DASH, holds, is_dash
from tallyflow.formats.logs.cutter import log_cutter
from tallyflow.formats.logs.log_fields import LogFields
from tallyflow.formats.parser import LINES, Head, Needs, Parser, split_lines
from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text

SLASH = ord("/")
SIZES = ("body_bytes_sent", "bytes_sent")
AMBIGUOUS = "a value holds a dash, so the line fits the log_format in two ways"


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "CustomLogParser":
    assert dataset.log_format
    return CustomLogParser(dataset.traits.columns, log_cutter(head), log_format=dataset.log_format)


@dataclass(frozen=True, kw_only=True)
class CustomLogParser(Parser):
    """Reads the blocks of a log by its `log_format`."""

    log_format: str

    def parse(self, block: Block) -> "CustomLogBatch":
        return CustomLogBatch(block, self.log_format)


class CustomLogBatch(TextBatch):
    """Holds the lines of one block of a log, split into the fields of its `log_format`."""

    def __init__(self, block: Block, log_format: str) -> None:
        super().__init__(block, split_lines(block, LINES))
        lines, self.layout = self.records.column(self.kept, 0), log_layout(log_format)
        self.fields = LogFields(lines, self.layout)
        self.parts: dict[int, dict[str, Text]] = {}  # by the number of their field
        self.drop_blank(~lines.trimmed().filled())
        if not self.fields.fits.all():
            self.drop(~self.fields.fits[self.kept], "it does not fit the log_format")
        if self.fields.ambiguous.any():
            self.drop(self.fields.ambiguous[self.kept], AMBIGUOUS)

    def column(self, name: str, rows: RowNumbers) -> Text:
        number = self.layout.columns[name]
        field, whole = self.layout.fields[number], self.fields[number]
        if self.layout.escape == "default":  # the others write nothing for a value that is unset
            whole = _without_unset_parts(field, whole)
        variable, cells = field.variable, whole
        if name in KNOWN.get(variable, ()):
            if number not in self.parts:
                self.parts[number] = _parts(variable, whole)
            cells = self.parts[number][name]
        cells = Text(whole.data, cells.starts, cells.ends, whole.content_flags)
        cells = cells[self.records_of(rows)]
        if variable in SIZES:
            return with_zero_for_dash(cells)
        return unescaped(cells.emptied(is_dash(cells)), self.layout.escape)


def _without_unset_parts(field: LogField, cells: Text) -> Text:
    """Take off the dashes that nginx writes for the last variables of a joined field."""
    if field.ends_in_arguments:
        cells = _without_last_dash(cells, ~holds(cells, QUESTION_MARK))
    if field.variable == "host_with_uri":
        cells = _without_last_dash(cells, ~holds(cells, SLASH))
    return cells


def _without_last_dash(cells: Text, rows: Mask) -> Text:
    last = np.maximum(cells.ends, 1) - 1
    ends = np.where(rows & cells.filled() & (cells.data[last] == DASH), last, cells.ends)
    return Text(cells.data, cells.starts, ends, cells.content_flags)


def _parts(variable: str, cells: Text) -> dict[str, Text]:
    """Return the columns that a known variable's field holds."""
    if variable == "request":
        return split_request(cells)
    if variable == "query_with_mark":
        return {"query": cells.partition(QUESTION_MARK)[1]}
    if len(KNOWN[variable]) == 1:
        return {KNOWN[variable][0]: cells}
    path, query = cells.partition(QUESTION_MARK)
    if variable != "host_with_uri":
        return {"path": path, "query": query}
    host, _ = path.partition(SLASH)
    return {"vhost": host, "path": Text(path.data, host.ends, path.ends), "query": query}
