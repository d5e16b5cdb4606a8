"""A file of text, cut into blocks for its format's parser."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import chain

from tallyflow.config.dataset import Dataset
from tallyflow.formats.blocks import Block, Cutter, take_head
from tallyflow.formats.parser import Footer, Needs, Parser
from tallyflow.formats.sieve import Sieve
from tallyflow.sources.source import Source

Literals = tuple[bytes, ...]


class TextFile:
    def __init__(self, source: Source, dataset: Dataset) -> None:
        self.source, self.dataset = source, dataset
        self.head, self.taken = take_head(source.text)
        self.footer: Footer | None = None

    def parser(self, needs: Needs) -> Parser:
        module = import_module(f"tallyflow.formats.{self.dataset.traits.module}")
        parser: Parser = module.open_parser(self.dataset, self.head, needs)
        return parser

    def blocks(self, parser: Parser, views: list[Literals]) -> Iterator[tuple[Literals, Block]]:
        """Each block, once for each view: whole, or with only the lines that hold a literal."""
        self.footer = parser.footer(self.dataset.skip_footer, lambda: self._again(parser))
        cut = self._cut(parser, views)
        if not self.footer:
            return cut
        kept = self.footer.left_out((block for _, block in cut), lambda: not self.source.cut_short)
        return ((views[0], block) for block in kept)

    def _cut(self, parser: Parser, views: list[Literals]) -> Iterator[tuple[Literals, Block]]:
        size, taken = self.source.chunk_size, self.taken
        first = (taken[at : at + size] for at in range(parser.offset, len(taken), size))
        cutters = {
            view: Sieve(view) if view else Cutter(parser.cut(), parser.first_line) for view in views
        }
        for chunk in parser.translate(chain(first, self.source.text)):
            for view, cutter in cutters.items():
                yield from ((view, block) for block in cutter.feed(chunk))
        for view, cutter in cutters.items():
            yield from ((view, block) for block in cutter.drain(self.source.cut_short))

    def _again(self, parser: Parser) -> Iterable[Block]:
        file = TextFile(self.source.again(), self.dataset)
        return (block for _, block in file._cut(parser, [()]))
