"""A file of text, cut into blocks for its format's parser."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module

from tallyflow.config.dataset import Dataset
from tallyflow.formats.blocks import LONGEST_LINE, Block
from tallyflow.formats.parser import Footer, Head, Header, Literals, Needs, Parser, Unparsed
from tallyflow.formats.prefilter import Prefilter
from tallyflow.sources.source import Source

HEAD_BYTES = 1 << 17
HEAD_LINES = 200


def head_of(source: Source, comment: str | None = None) -> Head:
    """Return enough lines to learn a layout from. Only a BOM is taken from `source`."""
    if source.peek(HEAD_BYTES).startswith(BOM_UTF8):
        source.skip(len(BOM_UTF8))
    size = HEAD_BYTES
    while len(data := source.peek(size + 1)) > size:
        ends = (b"\n", b"\r")
        comments = sum(data.count(end + comment.encode()) for end in ends) if comment else 0
        if size > LONGEST_LINE or any(data.count(end) - comments >= HEAD_LINES for end in ends):
            return Head(data[:size], False)
        size *= 4
    return Head(data, not source.cut_short)


class TextFile:
    def __init__(self, source: Source, dataset: Dataset) -> None:
        self.source, self.dataset = source, dataset
        self.head = head_of(source, dataset.comment)
        self.footer: Footer | None = None

    def header(self, needs: Needs) -> Parser:
        module = import_module(f"tallyflow.formats.{self.dataset.traits.module}")
        parser: Parser = module.open_parser(self.dataset, self.head, needs)
        return parser.with_all_columns(lambda: self._again(parser)) if needs.all_columns else parser

    def blocks(
        self, header: Header, prefilters: list[Literals]
    ) -> Iterator[tuple[Literals, Unparsed]]:
        assert isinstance(header, Parser)
        parser = header
        self.footer = parser.footer(self.dataset.skip_footer, lambda: self._again(parser))
        blocks: Iterable[Block] = self._cut(parser)
        if self.footer:
            blocks = self.footer.left_out(blocks, lambda: not self.source.cut_short)
        searches = {literals: Prefilter(literals) for literals in prefilters if literals}
        for block in blocks:
            for literals in prefilters:
                if kept := searches[literals].sift(block) if literals else block:
                    yield literals, partial(parser.parse, kept)
        for literals, search in searches.items():
            if kept := search.rest():
                yield literals, partial(parser.parse, kept)

    def _cut(self, parser: Parser) -> Iterator[Block]:
        source = self.source
        source.skip(parser.offset)
        return parser.cutter.blocks(
            source.read_into, source.chunk_size, parser.first_line, lambda: source.cut_short
        )

    def _again(self, parser: Parser) -> Iterator[Block]:
        with self.source.reopened() as source:
            yield from TextFile(source, self.dataset)._cut(parser)
