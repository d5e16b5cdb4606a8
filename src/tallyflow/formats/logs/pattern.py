"""Reads lines whose columns are the named groups of a regular expression."""

from dataclasses import dataclass

from tallyflow.config.base import normalize_name
from tallyflow.formats.batch import RowNumbers, TextBatch
from tallyflow.formats.blocks import Block
from tallyflow.formats.logs.cutter import log_cutter
from tallyflow.formats.parser import LINES, Head, Parser, split_lines
from tallyflow.kernels.text import Text
from tallyflow.values.regexes import Captures, group_names, has_match, require_valid


def open_pattern(pattern: str, head: Head) -> "PatternParser":
    """Return the parser with a column for each named group, and `line` unless a group has that name."""
    require_valid(pattern, "the dataset's pattern is not valid")
    named = [name for name in group_names(pattern) if not name.isdecimal()]
    whole = [] if "line" in map(normalize_name, named) else ["line"]
    return PatternParser((*named, *whole), log_cutter(head), pattern=pattern)


@dataclass(frozen=True, kw_only=True)
class PatternParser(Parser):
    """Reads the blocks of a file by a regular expression."""

    pattern: str

    def parse(self, block: Block) -> "PatternBatch":
        return PatternBatch(block, self.pattern)


class PatternBatch(TextBatch):
    """Holds what a pattern captures in the lines of one block, and rejects those that do not match."""

    def __init__(self, block: Block, pattern: str) -> None:
        super().__init__(block, split_lines(block, LINES))
        lines = self.records.column(self.kept, 0)
        self.captures = Captures(lines, pattern)
        self.groups = {normalize_name(name): name for name in self.captures.names}
        self.drop_blank(~lines.trimmed().filled())
        # A line may match though none of the groups takes part.
        if self.captures.nothing_captured()[self.kept].any():
            self.drop(~has_match(lines, pattern)[self.kept], "it does not match the pattern")

    def column(self, name: str, rows: RowNumbers) -> Text:
        if name in self.groups:
            return self.captures.text(self.groups[name])[self.records_of(rows)]
        return self.records.column(self.records_of(rows), 0)
