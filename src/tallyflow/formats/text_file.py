"""Cuts a file of text into blocks for its format's parser."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from tallyflow.config.dataset import Dataset
from tallyflow.formats.blocks import LONGEST_LINE, Block
from tallyflow.formats.parser import (
    Footer,
    Head,
    Header,
    Literals,
    Needs,
    NewColumnsError,
    Parser,
    Position,
    Unparsed,
)
from tallyflow.formats.prefilter import Prefilter
from tallyflow.formats.row_text import Opening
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
        if not comment and data.count(b"\n", 0, size // 8) >= HEAD_LINES:  # as in most files
            return Head(data[:size], False)
        comments = sum(data.count(end + comment.encode()) for end in ends) if comment else 0
        if size > LONGEST_LINE or any(data.count(end) - comments >= HEAD_LINES for end in ends):
            return Head(data[:size], False)
        size *= 4
    return Head(data, not source.cut_short)


class TextFile:
    """Reads one file in a text format: its head first, and then its blocks."""

    def __init__(self, source: Source, dataset: Dataset, head: Head | None = None) -> None:
        """Read the file's head. If `head` is given, nothing is read, and the file has no blocks to give."""
        self.source, self.dataset = source, dataset
        self.head = head or head_of(source, dataset.comment)
        self.footer: Footer | None = None
        self._opening = Opening()
        self._end: Position | None = None

    def header(self, needs: Needs) -> Parser:
        module = import_module(f"tallyflow.formats.{self.dataset.traits.module}")
        parser: Parser = module.open_parser(self.dataset, self.head, needs)
        if not needs.all_columns:
            return parser
        full = parser.with_all_columns(lambda: self._again(parser, needs.start))
        if not needs.start:
            return full
        if not set(full.columns) <= set(needs.start.columns):
            raise NewColumnsError
        return replace(full, columns=tuple(needs.start.columns))

    def blocks(
        self, header: Header, prefilters: list[Literals], start: Position | None = None
    ) -> Iterator[tuple[Literals, Unparsed]]:
        assert isinstance(header, Parser)
        first_line = start.line if start else 1
        searches = {
            literals: Prefilter(literals, first_line) for literals in prefilters if literals
        }
        block = None
        for block in self.row_blocks(header, start):
            self._opening.add(block)
            for literals in prefilters:
                if kept := searches[literals].sift(block) if literals else block:
                    yield literals, partial(header.parse, kept)
        for literals, search in searches.items():
            if kept := search.rest():
                yield literals, partial(header.parse, kept)
        if block and (start or self._opening.is_full):
            size, line = self.source.hashed.size, block.first_line + block.lines
            self._end = Position(size, line, header.cutter.ends_blank(block), header.columns)

    def row_blocks(self, parser: Parser, start: Position | None = None) -> Iterable[Block]:
        """Return the blocks between the header, or `start`, and the footer."""
        self.footer, blocks = self.footer_of(parser), self._cut(parser, start)
        if self.footer:
            return self.footer.left_out(blocks, lambda: not self.source.cut_short)
        return blocks

    def footer_of(self, parser: Parser) -> Footer | None:
        return parser.footer(self.dataset.skip_footer, lambda: self._again(parser))

    def beside_the_head(self) -> list[Any] | None:
        """Return what `reopen_file` needs beside the head, as JSON; None if only the file itself will do."""
        return []

    @property
    def may_be_cut(self) -> bool:
        """Tell whether the last row may be only the start of one."""
        return self.source.hashed.last_byte not in (b"\n", b"\r") and not self.dataset.skip_footer

    def opening(self) -> list[str]:
        return self._opening.marks(self.may_be_cut)

    def end(self) -> Position | None:
        # More lines would change a whole head's layout, a footer, or a line without its end.
        source = self.source
        is_final = not self.head.whole and source.hashed.last_byte == b"\n"
        may_grow = source.file.can_grow and self.dataset.traits.is_by_lines and not source.cut_short
        return self._end if is_final and may_grow and not self.dataset.skip_footer else None

    def _cut(self, parser: Parser, start: Position | None) -> Iterator[Block]:
        source, cutter = self.source, parser.cutter.resumed() if start else parser.cutter
        if start:
            source.skip_to(start.size)
        else:
            source.skip(parser.offset)
        line = start.line if start else parser.first_line
        for block in cutter.blocks(
            source.read_into, source.chunk_size, line, lambda: source.cut_short, source.threads > 1
        ):
            if start and block.first_line == start.line:
                block.after_blank = start.after_blank
            yield block

    def _again(self, parser: Parser, start: Position | None = None) -> Iterator[Block]:
        with self.source.reopened() as source:
            yield from TextFile(source, self.dataset)._cut(parser, start)
