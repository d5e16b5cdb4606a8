"""Plain text: each line is a row with one column, `line`."""

from codecs import BOM_UTF8
from dataclasses import dataclass, replace

from tallyflow.config.dataset import Dataset
from tallyflow.formats.blocks import Block, Head
from tallyflow.formats.fields import Fields
from tallyflow.formats.parser import Batch, LineParser, Needs


def open_parser(dataset: Dataset, head: Head, needs: Needs) -> "LinesParser":
    return LinesParser(dataset.traits.columns, cr_only=LineParser.ends_lines_with_cr(head))


@dataclass(frozen=True)
class LinesParser(LineParser):
    def parse(self, block: Block) -> Batch:
        if BOM_UTF8[:1] in block.data:  # files that were joined each bring their mark
            data = block.data.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
            block = replace(block, data=data)
        lines = Fields.split(self.as_text(block), b"", 1)
        return Batch(lines.block, lambda _: lines.records(), lines.starts, lines.ends, len(lines))
