"""Lines whose columns are the named groups of a regular expression."""

from dataclasses import dataclass

import polars as pl

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.formats.batch import Rows, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.logs.cutter import log_cutter
from tallyflow.formats.parser import LINES, Head, Parser, split_lines
from tallyflow.kernels.text import Text


def open_pattern(pattern: str, head: Head) -> "PatternParser":
    try:
        groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
    except pl.exceptions.PolarsError as error:
        problem = str(error).partition("\n\n")[0]
        raise TallyError(f"the dataset's pattern is not valid: {problem}") from None
    named = [name for name in groups if not name.isdecimal()]
    whole = ["line"] * ("line" not in map(normalize_name, named))
    return PatternParser((*named, *whole), log_cutter(head), pattern=pattern)


@dataclass(frozen=True, kw_only=True)
class PatternParser(Parser):
    pattern: str

    def parse(self, block: Block) -> "PatternBatch":
        return PatternBatch(block, self.pattern)


class PatternBatch(TextBatch):
    def __init__(self, block: Block, pattern: str) -> None:
        super().__init__(block, split_lines(block, LINES))
        lines = self.records.column(self.kept, 0)
        text = lines.to_polars()
        groups = text.str.extract_groups(pattern).struct.unnest()
        self.groups = {normalize_name(group.name): group for group in groups}
        self.drop_blank(~lines.trimmed().filled())
        # A line may match though none of the groups takes part.
        doubtful = groups.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
        if doubtful[self.kept].any():
            matches = text.str.contains(pattern).to_numpy()
            self.drop(~matches[self.kept], "it does not match the pattern")

    def column(self, name: str, rows: Rows) -> Text:
        if name in self.groups:
            return Text.from_polars(self.groups[name])[self.records_of(rows)]
        return self.records.column(self.records_of(rows), 0)
