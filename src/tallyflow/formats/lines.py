"""Plain text: each line is a row with one column, `line`."""

from dataclasses import dataclass

from tallyflow.config.dataset import Dataset
from tallyflow.reading.blocks import Block, Head
from tallyflow.reading.fields import Fields
from tallyflow.reading.parser import LineParser, Needs, Parsed


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "LinesParser":
    return LinesParser(dataset.traits.columns, cr_only=LineParser.ends_lines_with_cr(head))


@dataclass(frozen=True)
class LinesParser(LineParser):
    def parse(self, block: Block) -> Parsed:
        lines = Fields.split(self.as_text(block), b"", 1)
        return Parsed(lines.block, lambda _: lines.records(), lines.starts, lines.ends, len(lines))
