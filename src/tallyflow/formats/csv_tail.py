"""A CSV file's last records: holds back those of `skip_footer`, and has the rest judged."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Protocol

import polars as pl

from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError, shorten
from tallyflow.formats.blocks import Block, shown
from tallyflow.formats.csv_cells import amount
from tallyflow.formats.csv_footer import Ending
from tallyflow.formats.csv_layout import Layout
from tallyflow.formats.parser import LastRecord
from tallyflow.store.partials import LISTED_SKIPS, Partial


class Records(Protocol):
    @property
    def layout(self) -> Layout: ...

    def last_records(self, block: Block, count: int) -> list[tuple[int, bytes]]: ...

    def column_at(self, block: Block, position: int) -> pl.Series: ...


class Tail:
    def __init__(self, parser: Records, skip: int, reread: Callable[[], Iterable[Block]]) -> None:
        self.parser, self.skip, self.reread = parser, skip, reread
        self.dropped: list[bytes] = []
        self.column_sum = cache(self._column_sum)

    def left_out(self, blocks: Iterable[Block], whole: Callable[[], bool]) -> Iterator[Block]:
        """`blocks` without their last `skip` records, unless they prove not to be the whole file."""
        if not self.skip:
            yield from blocks
            return
        held: deque[tuple[Block, list[tuple[int, bytes]]]] = deque()
        records = 0
        for block in blocks:
            if last := self.parser.last_records(block, self.skip):
                held.append((block, last))
                records += len(last)
            else:
                yield block  # it holds no row, so its place is of no account
            while held and records - len(held[0][1]) >= self.skip:
                records -= len(held[0][1])
                yield held.popleft()[0]
        spared = max(0, records - self.skip) if whole() else records
        for block, last in held:
            dropped, spared = last[spared:], max(0, spared - len(last))
            self.dropped += [text for _, text in dropped]
            if not dropped:
                yield block
            elif end := dropped[0][0]:
                yield replace(
                    block,
                    data=block.data[:end],
                    delimiters=None if block.delimiters is None else block.delimiters[:end],
                    strays=[stray for stray in block.strays if stray[0] < end],
                )

    def judge(self, dataset: Dataset, partial: Partial, last_records: list[LastRecord]) -> None:
        """Record what was dropped, and refuse a footer that the job has counted."""
        layout = self.parser.layout
        kept = [each.text for each in last_records]
        tail = [layout.dialect.cells_if_valid(text) for text in kept + self.dropped]
        rows, mark = partial.read + len(self.dropped), dataset.decimal_mark
        ending = Ending(layout.width, layout.sample, tail, rows, self.column_sum, mark)
        if self.dropped:
            partial.skipped += map(shown, self.dropped[:LISTED_SKIPS])
            partial.skipped_lines += len(self.dropped)
            partial.footer = ending.looks_like_footer(len(kept))
        ends_in_reject = kept and len(tail[len(kept) - 1]) != layout.width and partial.rejects
        if ends_in_reject and (last := partial.rejects[-1]).line == last_records[-1].line:
            reason = f"{last.reason} (skip_footer leaves out a footer)"
            partial.rejects[-1] = last._replace(reason=reason)
        last_counted = max((n for n, r in enumerate(last_records) if r.counted), default=-1)
        if dataset.count_total_row or last_counted < 0:
            return
        start = ending.footer_start(lambda index: index <= last_counted)
        if start is not None:
            raise TallyError(
                f"line {last_records[start].line:,} looks like a total or a footer, not a "
                f"row: {shorten(shown(kept[start]))!r}. Leave it out with the dataset's "
                f"skip_footer: {len(tail) - start}, or set count_total_row: true if it is data."
            )

    def _column_sum(self, position: int, mark: str) -> float:
        total = 0.0
        for block in self.reread():
            counts = self.parser.column_at(block, position).rename("cell").value_counts()
            total += sum(amount(cell, mark) * count for cell, count in counts.iter_rows())
        return total
