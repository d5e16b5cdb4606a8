"""Reads plain text, in which each line is a row with one column, `line`."""

from dataclasses import dataclass

from tallyflow.config.dataset import Dataset
from tallyflow.formats.batch import RowNumbers, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.logs.cutter import log_cutter
from tallyflow.formats.parser import LINES, Head, Needs, Parser, split_lines
from tallyflow.kernels.text import Text
from tallyflow.values.types import TEXT


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> Parser:
    """Return the parser for whole lines, or for the groups of the dataset's `pattern`."""
    if dataset.pattern:
        from tallyflow.formats.logs.pattern import open_pattern

        return open_pattern(dataset.pattern, head)
    return LinesParser(dataset.traits.columns, log_cutter(head), types={"line": TEXT})


class LinesBatch(TextBatch):
    """Holds the lines of one block as a single column."""

    def column(self, name: str, rows: RowNumbers) -> Text:
        return self.records.column(self.records_of(rows), 0)


@dataclass(frozen=True)
class LinesParser(Parser):
    """Reads each line of a block as a row."""

    def parse(self, block: Block) -> LinesBatch:
        return LinesBatch(block, split_lines(block, LINES))
